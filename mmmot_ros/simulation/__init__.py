"""A simulated street with a LiDAR and a camera."""
