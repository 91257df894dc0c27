"""Settings of inputs."""

from dataclasses import dataclass

from mmmot_ros.settings.declaring import setting


@dataclass(frozen=True)
class InputSettings:
    """Which topics and frames are used, and how the node treats them."""

    points: tuple[str, ...] = setting(
        (),
        "PointCloud2 topics. Several are merged at the first one's rate. Empty: the only one. "
        "Beside `detections` it may be `none`.",
    )
    images: tuple[str, ...] = setting(
        (), "Image or CompressedImage topics, or `none`. Empty: every camera with a CameraInfo."
    )
    detections: str = setting(
        "",
        "A Detection3DArray or Autoware DetectedObjects topic to track in place of a cloud, or a "
        "Detection2DArray topic to track in its image.",
    )
    camera_detections: tuple[str, ...] = setting(
        (),
        "Detection2DArray topics of camera detectors, or `none`. Empty: all, unless `images` is "
        "`none`.",
    )
    odometry: str = setting(
        "",
        "An Odometry or stamped pose topic, used where TF has no poses, or `none`. Empty: an "
        "Odometry topic if there is one.",
    )
    ego_motion: bool = setting(
        True, "Without poses, estimate the vehicle's motion from the clouds."
    )
    deskew: bool = setting(
        True,
        "Undo the vehicle's motion during a scan, if its points carry times. Turn it off for a "
        "cloud that is already corrected.",
    )
    base_frame: str = setting("base_link", "The vehicle's frame, with z up.")
    world_frame: str = setting(
        "odom", "The fixed frame that tracking runs in. If TF has no such frame, its root is used."
    )
    output_frame: str = setting(
        "", "The frame of the results. Empty: the world frame or, without poses, the vehicle's."
    )
    max_image_offset: float = setting(
        0.11, "The furthest an image's stamp may be from its cloud's.", "s", (0, 1)
    )
    max_wait: float = setting(
        0.15, "How long a cloud waits for its pose and its images.", "s", (0, 5)
    )
    queue_size: int = setting(
        4,
        "Frames that may wait in the node. Beyond that only the newest is kept, until the node "
        "has caught up.",
        "frames",
        (1, 1000),
    )
    input_timeout: float = setting(
        1.5, "After this long without a tracked frame, the node reports an error.", "s", (0.1, 3600)
    )
    predict_to_now: bool = setting(
        False, "The node predicts tracks to the time of publishing, and stamps them with it."
    )
    autostart: bool = setting(
        True, "The node configures and activates itself. Off: it waits for a lifecycle manager."
    )
