"""Training the fusion."""
