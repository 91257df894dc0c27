"""What one camera's images tell beyond its boxes: how it moves, and how far things are."""
