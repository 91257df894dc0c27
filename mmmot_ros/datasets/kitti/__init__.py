"""The KITTI layouts: tracking, object detection and raw drives."""
