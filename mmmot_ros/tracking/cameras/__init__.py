"""A camera detector's boxes, as witnesses of 3D tracks."""
