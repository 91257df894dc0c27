"""Training the LiDAR detector."""
