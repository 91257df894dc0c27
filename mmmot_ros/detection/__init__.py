"""The LiDAR detector: levelling, cells, the centre-based network and box refinement."""
