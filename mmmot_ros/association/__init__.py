"""Three papers' matching cues, on one image backbone, one history and one interface."""
