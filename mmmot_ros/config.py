"""Every setting, declared once. Files, `--set`, ROS parameters and the manual derive from this."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import yaml

from mmmot_ros.errors import ConfigError


def _setting(
    default: Any,
    text: str,
    unit: str = "",
    limits: tuple[float, ...] = (),
    choices: tuple[str, ...] = (),
) -> Any:
    return field(
        default=default, metadata={"text": text, "unit": unit, "limits": limits, "choices": choices}
    )


@dataclass(frozen=True)
class Config:
    """The settings of the tracker, the pipeline and the node. Values are checked on creation."""

    points: tuple[str, ...] = _setting(
        (),
        "PointCloud2 topics. Several are merged at the first one's rate. Empty: the only one.",
    )
    images: tuple[str, ...] = _setting(
        (),
        "Image or CompressedImage topics, or `none`. Empty: every camera with a CameraInfo.",
    )
    detections: str = _setting(
        "", "A Detection3DArray or Autoware DetectedObjects topic to track in place of a cloud."
    )
    base_frame: str = _setting("base_link", "The vehicle's frame, with z up.")
    world_frame: str = _setting(
        "odom", "The fixed frame that tracking runs in. If TF has no such frame, its root is used."
    )
    output_frame: str = _setting(
        "", "The frame of the results. Empty: the frame that tracking runs in."
    )
    max_image_offset: float = _setting(
        0.11, "The furthest an image's stamp may be from its cloud's.", "s", (0, 1)
    )
    max_wait: float = _setting(
        0.15, "How long a cloud waits for its pose and its images.", "s", (0, 5)
    )
    queue_size: int = _setting(
        4,
        "Frames that may wait in the node. Beyond that the oldest is dropped.",
        "frames",
        (1, 1000),
    )
    device: str = _setting(
        "auto",
        "Where the networks run. `auto` takes a GPU if there is one.",
        choices=("auto", "cpu", "cuda"),
    )
    threads: int = _setting(
        0,
        "CPU threads for the networks. 0: every core; in a node, all but one and at most 4.",
        "",
        (0, 256),
    )
    detector: str = _setting(
        "builtin",
        "`builtin`; `cluster` for obstacles without a network; `autoware` or `openpcdet` for those "
        "projects' weights; `external` when frames bring detections; or your `module:function`.",
    )
    obstacles: bool = _setting(
        False, "Also report whatever the detector leaves unexplained, as `unknown`."
    )
    detector_model: str = _setting(
        "",
        "The detector's weights. For `builtin`: a file, `simulated`, or empty for ours.",
    )
    fusion_model: str = _setting("", "A file from `mmmot train fusion`. Empty: the shipped one.")
    detection_range: float = _setting(
        54.0, "How far the detector looks ahead, behind and to each side.", "m", (8, 160)
    )
    profile: str = _setting("", "A file from `mmmot fit`. Empty: the general profile.")
    association: str = _setting(
        "combined",
        "`combined` adds the learned feature distance and birth where there is a cloud. "
        "`mahalanobis` uses the boxes alone, and no camera.",
        choices=("combined", "mahalanobis"),
    )
    matching: str = _setting(
        "optimal",
        "Minimise the total cost, or take the cheapest pair first.",
        choices=("optimal", "greedy"),
    )
    gate: float = _setting(11.0, "The largest Mahalanobis distance of a match.", "", (1, 30))
    likelihood: bool = _setting(
        True, "Match by likelihood and confidence. Off: by the Mahalanobis distance alone."
    )
    learned_existence: bool = _setting(
        True,
        "Let the profile's model decide which tracks are reported. Off: count hits and misses.",
    )
    min_existence: float = _setting(
        0.5, "Tracks less likely than this are kept, but not reported.", "", (0, 1)
    )
    person_caution: float = _setting(
        1.5, "Pedestrians and riders are reported at odds this many times lower.", "", (1, 100)
    )
    max_coast: float = _setting(
        0.6, "How long a track is still reported without a detection.", "s", (0, 60)
    )
    birth_score: float = _setting(
        0.0, "Weaker detections extend tracks, but start none.", "", (0, 1)
    )
    birth_hits: int = _setting(3, "Detections that establish a track.", "frames", (1, 100))
    max_misses: int = _setting(
        2, "Misses in a row that end a track when `learned_existence` is off.", "frames", (1, 1000)
    )
    memory: float = _setting(2.5, "How long an established track may go unseen.", "s", (0, 60))
    tentative_memory: float = _setting(0.4, "How long any other track may go unseen.", "s", (0, 60))
    adaptive_noise: bool = _setting(
        True,
        "Remove the detector's bias, and trust weak or wild detections less. Off: one R a class.",
    )
    turning: bool = _setting(True, "Turn a vehicle's velocity with its yaw.")
    heading_from_motion: bool = _setting(
        True, "Tell front from back by vote and by motion. Off: follow the latest detection."
    )
    merge_duplicates: bool = _setting(True, "Keep one of two tracks that stand in the same place.")
    class_voting: bool = _setting(
        True, "Let related classes, such as car and truck, share a track and vote on its label."
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            object.__setattr__(self, setting.name, _checked(setting, getattr(self, setting.name)))

    def updated(self, values: Mapping[str, Any]) -> "Config":
        """Return a copy with other values, which may be given as text."""
        names = [setting.name for setting in fields(self)]
        for name in values:
            if name not in names:
                raise ConfigError(f"unknown setting {name!r}{suggestion(str(name), names)}")
        return replace(self, **values)

    @classmethod
    def load(cls, path: str | Path) -> "Config":
        """Read a YAML file: plain `name: value` lines, or a ROS parameter file."""
        try:
            values = yaml.safe_load(Path(path).read_bytes()) or {}
        except OSError as error:
            raise ConfigError(f"cannot read {path}: {error.strerror}") from error
        except yaml.YAMLError as error:
            raise ConfigError(
                f"{path} is not valid YAML: {' '.join(str(error).split())}"
            ) from error
        if not isinstance(values, dict):
            raise ConfigError(f"{path} must hold `name: value` lines")
        try:
            return cls().updated(_ros_parameters(values) or values)
        except ConfigError as error:
            raise ConfigError(f"{path}: {error}") from error


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return "; did you mean ...?" with the nearest known name, or nothing if none is near."""
    nearest = difflib.get_close_matches(name.lower(), list(known), n=1, cutoff=0.5)
    return f"; did you mean {nearest[0]!r}?" if nearest else ""


def _ros_parameters(values: dict[Any, Any]) -> dict[str, Any]:
    """Collect the sections of a ROS parameter file that apply to any node or to ours."""
    found: dict[str, Any] = {}
    for node, section in values.items():
        if not isinstance(section, dict):
            continue
        if "ros__parameters" not in section:  # a namespace
            found |= _ros_parameters(section)
        elif str(node).rsplit("/", 1)[-1] in ("**", "*", "mmmot"):
            found |= (
                section["ros__parameters"] if isinstance(section["ros__parameters"], dict) else {}
            )
    found.pop("use_sim_time", None)
    return found


def _checked(setting: "Field[Any]", value: Any) -> Any:
    kind, about = type(setting.default), setting.metadata
    try:
        value = _converted(kind, value)
    except (TypeError, ValueError, KeyError, OverflowError):
        wanted = {
            tuple: "a list of names",
            bool: "true or false",
            int: "a whole number",
            float: "a number",
        }
        raise ConfigError(
            f"{setting.name} must be {wanted.get(kind, 'text')}, not {value!r}"
        ) from None
    if about["choices"] and value not in about["choices"]:
        raise ConfigError(
            f"{setting.name} must be one of {', '.join(about['choices'])}, not {value!r}"
        )
    if about["limits"] and not about["limits"][0] <= value <= about["limits"][1]:
        low, high = about["limits"]
        raise ConfigError(f"{setting.name} must be between {low} and {high}, not {value}")
    return value


def _converted(kind: type, value: Any) -> Any:
    if kind is tuple:
        names = value.strip("[]").split(",") if isinstance(value, str) else value
        return tuple(filter(None, (str.strip(name, " '\"") for name in names)))
    if kind is str:
        return str(value) if isinstance(value, Path) else str.strip(value)
    if kind is bool:
        return {"true": True, "false": False}[str(value).lower()]
    return kind(str(value))
