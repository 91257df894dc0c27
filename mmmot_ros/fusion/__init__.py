"""Camera features, and the networks that fuse them with the LiDAR's."""
