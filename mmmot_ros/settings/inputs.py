"""Settings of inputs."""

from dataclasses import dataclass

from mmmot_ros.settings.declaring import setting


@dataclass(frozen=True)
class InputSettings:
    """Which topics and frames are used, and how the node treats them."""

    points: tuple[str, ...] = setting(
        (),
        "PointCloud2 topics. Several are merged at the first one's rate. Empty: the only one.",
    )
    images: tuple[str, ...] = setting(
        (),
        "Image or CompressedImage topics, or `none`. Empty: every camera with a CameraInfo.",
    )
    detections: str = setting(
        "", "A Detection3DArray or Autoware DetectedObjects topic to track in place of a cloud."
    )
    base_frame: str = setting("base_link", "The vehicle's frame, with z up.")
    world_frame: str = setting(
        "odom", "The fixed frame that tracking runs in. If TF has no such frame, its root is used."
    )
    output_frame: str = setting(
        "", "The frame of the results. Empty: the frame that tracking runs in."
    )
    max_image_offset: float = setting(
        0.11, "The furthest an image's stamp may be from its cloud's.", "s", (0, 1)
    )
    max_wait: float = setting(
        0.15, "How long a cloud waits for its pose and its images.", "s", (0, 5)
    )
    queue_size: int = setting(
        4,
        "Frames that may wait in the node. Beyond that the oldest is dropped.",
        "frames",
        (1, 1000),
    )
