"""Settings of perception."""

from dataclasses import dataclass

from mmmot_ros.settings.declaring import setting


@dataclass(frozen=True)
class PerceptionSettings:
    """The detector and the fusion."""

    device: str = setting(
        "auto",
        "Where the networks run. `auto` takes a GPU if there is one. `tensorrt` needs ONNX files.",
        choices=("auto", "cpu", "cuda", "tensorrt"),
    )
    eager: bool = setting(False, "Run torch in float32 and without CUDA graphs, as a reference.")
    onnx: str = setting(
        "", "A folder from `mmmot export`, to run in ONNX Runtime instead of torch."
    )
    threads: int = setting(
        0,
        "CPU threads for the networks. 0: every core. A node takes at most 4, and leaves one core "
        "free unless it has only two, without bfloat16.",
        "",
        (0, 256),
    )
    detector: str = setting(
        "builtin",
        "`builtin`; `cluster` for obstacles without a network; `autoware` or `openpcdet` for those "
        "projects' weights; `external` when frames bring detections; or your `module:function`.",
    )
    obstacles: bool = setting(
        False, "Also report whatever the detector leaves unexplained, as `unknown`."
    )
    detector_model: str = setting(
        "", "The detector's weights. For `builtin`: a file, `simulated`, or empty for ours."
    )
    fusion_model: str = setting("", "A file from `mmmot train fusion`. Empty: the shipped one.")
    detection_range: float = setting(
        54.0, "How far the detector looks ahead, behind and to each side.", "m", (8, 160)
    )
    max_crops: int = setting(
        20, "How many boxes of a frame the cameras are asked about.", "", (1, 64)
    )
    learned_distance: bool = setting(True, "Add the learned feature distance to the matching cost.")
    distance_weight: float = setting(
        0.25,
        "How much that counts where poses are known, and motion is thus a good guide.",
        "",
        (0, 1),
    )
    learned_birth: str = setting(
        "evidence",
        "`evidence` adds what the image says to a detection's log odds. `probability` replaces "
        "the score by the birth network's, as in the paper.",
        choices=("evidence", "probability", "none"),
    )
    roi_align: str = setting(
        "pixels",
        "For training a new fusion model: cut regions from the image, or from its feature map.",
        choices=("pixels", "features"),
    )
    fused_width: int = setting(72, "Likewise: the fused feature's length.", "", (9, 16384))
    camera_width: int = setting(
        96, "Likewise: the fusion perceptron's hidden units.", "", (8, 4096)
    )
    head_channels: int = setting(64, "Likewise: the first layer of each head.", "", (8, 1024))
    head_width: int = setting(32, "Likewise: the second layer of each head.", "", (8, 1024))
