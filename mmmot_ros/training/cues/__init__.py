"""Training the further papers' cues."""
