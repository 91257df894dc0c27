"""Settings of perception."""

from dataclasses import dataclass

from mmmot_ros.settings.declaring import setting


@dataclass(frozen=True)
class PerceptionSettings:
    """The detector and the fusion."""

    device: str = setting(
        "auto",
        "Where the networks run. `auto` takes a GPU if there is one.",
        choices=("auto", "cpu", "cuda"),
    )
    threads: int = setting(
        0,
        "CPU threads for the networks. 0: every core; in a node, all but one and at most 4.",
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
        "",
        "The detector's weights. For `builtin`: a file, `simulated`, or empty for ours.",
    )
    fusion_model: str = setting("", "A file from `mmmot train fusion`. Empty: the shipped one.")
    detection_range: float = setting(
        54.0, "How far the detector looks ahead, behind and to each side.", "m", (8, 160)
    )
