"""Readers and writers of recordings, labels and results."""
