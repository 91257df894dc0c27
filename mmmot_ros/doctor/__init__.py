"""Examine a bag or a live graph, and say what would stop or harm tracking."""
