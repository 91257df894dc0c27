"""Fitting the part of a profile that tracks in images."""
