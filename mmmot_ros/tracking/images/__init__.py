"""The state model of boxes in an image."""
