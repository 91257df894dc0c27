"""Tracks as they look with hindsight."""
