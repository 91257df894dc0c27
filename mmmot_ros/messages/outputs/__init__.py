"""Tracks as ROS messages, and how they look."""
