"""The state model of 3D boxes."""
