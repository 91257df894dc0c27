"""Choose the topics to read, from those of a bag or of the live graph."""

from collections.abc import Mapping
from dataclasses import dataclass

from mmmot_ros.config import Config, suggestion
from mmmot_ros.errors import InputError

CLOUD = "sensor_msgs/msg/PointCloud2"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
DETECTION_TYPES = (
    "vision_msgs/msg/Detection3DArray",
    "autoware_perception_msgs/msg/DetectedObjects",
)


@dataclass(frozen=True)
class Inputs:
    """The topics that frames are made from."""

    lead: str  # a cloud or detections: each message is one frame
    clouds: tuple[str, ...]  # further clouds, to merge with the leading one
    cameras: Mapping[str, str]  # image topic: its CameraInfo topic
    transforms: tuple[str, ...]
    of_detections: bool = False

    @property
    def topics(self) -> set[str]:
        """Every topic to read."""
        return {self.lead, *self.clouds, *self.cameras, *self.cameras.values(), *self.transforms}


def is_static(topic: str) -> bool:
    """Say whether a transform topic holds static transforms."""
    return topic.endswith("tf_static")


def choose_inputs(types: Mapping[str, str], config: Config) -> Inputs:
    """Choose among topics, given with their types. Raises InputError without a leading one."""
    if config.detections or config.detector == "external":
        named = (config.detections,) if config.detections else ()
        (lead,) = choose_topics(types, DETECTION_TYPES, named, "detections")
        return Inputs(lead, (), {}, choose_transforms(types), of_detections=True)
    lead, *clouds = choose_topics(types, (CLOUD,), config.points, "points")
    return Inputs(lead, tuple(clouds), choose_cameras(types, config), choose_transforms(types))


def offers_only_detections(types: Mapping[str, str]) -> bool:
    """Say whether there is no cloud, but there are detections other than a tracker's own output."""
    offered = [topic for topic in _of_type(types, DETECTION_TYPES) if not topic.endswith("/tracks")]
    return bool(offered) and CLOUD not in types.values()


def choose_transforms(types: Mapping[str, str]) -> tuple[str, ...]:
    """Return /tf and /tf_static where they exist, and otherwise any topics of their type."""
    found = _of_type(types, (TRANSFORMS,))
    return tuple([topic for topic in found if topic in ("/tf", "/tf_static")] or found)


def choose_topics(
    types: Mapping[str, str], kinds: tuple[str, ...], named: tuple[str, ...], setting: str
) -> tuple[str, ...]:
    """Return the topics that a setting names or, if it is empty, the only topic of these kinds."""
    found = _of_type(types, kinds)
    kind = " or ".join(name.rsplit("/", 1)[1] for name in kinds)
    if named:
        by_name = {topic.lstrip("/"): topic for topic in found}
        for name in named:
            if name.lstrip("/") not in by_name:
                raise InputError(f"there is no {kind} topic {name}{suggestion(name, found)}")
        return tuple(dict.fromkeys(by_name[name.lstrip("/")] for name in named))
    if not found:
        among = f" among {', '.join(sorted(types))}" if types else ""
        raise InputError(f"there is no {kind} topic{among}")
    if len(found) > 1:
        raise InputError(
            f"there are several {kind} topics ({', '.join(found)}); choose with `{setting}`"
        )
    return (found[0],)


def choose_cameras(types: Mapping[str, str], config: Config) -> dict[str, str]:
    """Return the image topics to use, each with its CameraInfo topic."""
    if config.images == ("none",):
        return {}
    infos = _of_type(types, (CAMERA_INFO,))
    if config.images:
        named = choose_topics(types, (IMAGE, COMPRESSED_IMAGE), config.images, "images")
        return {
            topic: _info_beside(topic, infos) or f"{_namespace(topic)}/camera_info"
            for topic in named
        }
    # A camera often offers one picture on several topics. Take one: uncompressed, and in colour.
    offered = [
        topic
        for topic in _of_type(types, (IMAGE, COMPRESSED_IMAGE))
        if "depth" not in topic.lower()
    ]
    offered.sort(key=lambda topic: (types[topic] != IMAGE, "color" not in topic, "mono" in topic))
    image_of_info = {_info_beside(topic, infos): topic for topic in reversed(offered)}
    return dict(sorted((topic, info) for info, topic in image_of_info.items() if info))


def _of_type(types: Mapping[str, str], kinds: tuple[str, ...]) -> list[str]:
    return sorted(topic for topic, kind in types.items() if kind in kinds)


def _namespace(image: str) -> str:
    return image.removesuffix("/compressed").rpartition("/")[0]


def _info_beside(image: str, infos: list[str]) -> str:
    for place in (image.removesuffix("/compressed"), _namespace(image)):
        if f"{place}/camera_info" in infos:
            return f"{place}/camera_info"
    return ""
