"""Fit a profile to one detector on labelled sequences. It needs no torch."""
