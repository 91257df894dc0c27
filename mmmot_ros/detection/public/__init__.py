"""Detectors that run other projects' published weights."""
