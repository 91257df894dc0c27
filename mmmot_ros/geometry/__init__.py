"""Boxes, poses and camera projection."""
