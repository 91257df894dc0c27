"""Choose the topics to read, from those of a bag or of the live graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from mmmot_ros.config import Config, suggestion
from mmmot_ros.errors import InputError

CLOUD = "sensor_msgs/msg/PointCloud2"
IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
RECTANGLES = "vision_msgs/msg/Detection2DArray"
ODOMETRY = "nav_msgs/msg/Odometry"
POSE_TYPES = (
    ODOMETRY,
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
)
DETECTIONS = "vision_msgs/msg/Detection3DArray"
DETECTION_TYPES = DETECTIONS, "autoware_perception_msgs/msg/DetectedObjects"
READABLE = (
    CLOUD,
    IMAGE,
    COMPRESSED_IMAGE,
    CAMERA_INFO,
    TRANSFORMS,
    RECTANGLES,
    *POSE_TYPES,
    *DETECTION_TYPES,
)
NONE = ("none",)
_TRACKS = ("/tracks", "/image_tracks")  # a tracker's output
_OUR_DETECTOR = "/mmmot_detector/detections"
#: What a driver must do before its output is a PointCloud2, by the end of the type's name.
_UNDECODED = {
    "/CustomMsg": "start the Livox driver with xfer_format=0",
    "/VelodyneScan": "run velodyne_pointcloud on its packets",
    "/PacketMsg": "run the Ouster driver on its packets",
    "/LaserScan": "a 2D scanner is not enough for 3D tracking",
}


@dataclass(frozen=True)
class Inputs:
    """The topics that frames are made from."""

    lead: str  # a cloud or detections: each message is one frame
    clouds: tuple[str, ...]  # further clouds, to merge with the leading one
    cameras: Mapping[str, str]  # image topic: its CameraInfo topic
    transforms: tuple[str, ...]
    of_detections: bool = False
    #: A camera detector's topic: the CameraInfo topics that it may belong to.
    rectangles: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    odometry: tuple[str, ...] = ()  # one at most
    #: The lead is a camera detector, tracked in its image. That camera needs no CameraInfo.
    in_image: bool = False

    @property
    def partners(self) -> tuple[str, ...]:
        """The topics whose messages are paired with the leading ones."""
        return *self.clouds, *self.cameras, *self.rectangles

    @property
    def infos(self) -> set[str]:
        """The CameraInfo topics."""
        return set(self.cameras.values()).union(*self.rectangles.values()) - {""}

    @property
    def topics(self) -> set[str]:
        """Every topic to read."""
        return {self.lead, *self.partners, *self.infos, *self.transforms, *self.odometry}


def is_relevant(kind: str) -> bool:
    """Say whether topics of a type are inputs, or would explain why there are none."""
    return kind in READABLE or kind.endswith(tuple(_UNDECODED))


def is_static(topic: str) -> bool:
    """Say whether a transform topic holds static transforms."""
    return topic.endswith("tf_static")


def choose_inputs(types: Mapping[str, str], config: Config) -> Inputs:
    """Choose among topics, given with their types. Raises InputError without a leading one."""
    of_detections = bool(config.detections) or config.detector == "external"
    if of_detections:
        named = (config.detections,) if config.detections else ()
        if flat := _choose_flat(types, config):
            return Inputs(flat, (), _image_of(flat, types, config), (), True, in_image=True)
        (lead,) = choose_topics(types, DETECTION_TYPES, named, "detections")
        if lead.endswith(_OUR_DETECTOR):  # it has fused them, and may be on another computer
            config = replace(config, points=config.points or NONE, images=config.images or NONE)
        usable = config.points != NONE and (config.points or len(of_type(types, CLOUD)) == 1)
        clouds = list(choose_topics(types, (CLOUD,), config.points, "points")) if usable else []
    else:
        lead, *clouds = choose_topics(types, (CLOUD,), config.points, "points")
    return Inputs(
        lead,
        tuple(clouds),
        choose_cameras(types, config),
        choose_transforms(types),
        of_detections,
        _choose_rectangles(types, config),
        _choose_odometry(types, config),
    )


def offers_only_detections(types: Mapping[str, str]) -> bool:
    """Say whether there is no cloud, but there are detections other than a tracker's own output."""
    return bool(_detectors(types, RECTANGLES, *DETECTION_TYPES)) and CLOUD not in types.values()


def with_implied_detector(types: Mapping[str, str], config: Config) -> Config:
    """Return settings that track detections, where these topics offer nothing else."""
    implied = offers_only_detections(types) and not config.points
    return config.updated({"detector": "external"}) if implied else config


def _detectors(types: Mapping[str, str], *kinds: str) -> dict[str, str]:
    found = of_type(types, *kinds)
    return {topic: types[topic] for topic in found if not topic.endswith(_TRACKS)}


def _choose_flat(types: Mapping[str, str], config: Config) -> str:
    """Return the camera detector to track in its image: the one named, or the only detector."""
    if config.detections:
        named = config.detections.lstrip("/")
        return next((t for t in of_type(types, RECTANGLES) if t.lstrip("/") == named), "")
    offered = _detectors(types, RECTANGLES)
    if not offered or _detectors(types, *DETECTION_TYPES):
        return ""
    return choose_topics(offered, (RECTANGLES,), config.camera_detections, "detections")[0]


def _image_of(detector: str, types: Mapping[str, str], config: Config) -> dict[str, str]:
    """Return the image that a camera detector looks at, if that is named or beyond doubt."""
    if config.images:
        return dict.fromkeys(list(choose_cameras(types, config))[:1], "")
    images = list(choose_cameras(types, config)) or of_type(types, IMAGE, COMPRESSED_IMAGE)
    beside = [topic for topic in images if _namespace(topic) == _namespace(detector)] or images
    return {beside[0]: ""} if len({_namespace(topic) for topic in beside}) == 1 else {}


def choose_transforms(types: Mapping[str, str]) -> tuple[str, ...]:
    """Return /tf and /tf_static where they exist, and otherwise any topics of their type."""
    found = of_type(types, TRANSFORMS)
    return tuple([topic for topic in found if topic in ("/tf", "/tf_static")] or found)


def choose_topics(
    types: Mapping[str, str], kinds: tuple[str, ...], named: tuple[str, ...], setting: str
) -> tuple[str, ...]:
    """Return the topics that a setting names or, if it is empty, the only topic of these kinds."""
    found = of_type(types, *kinds)
    kind = " or ".join(name.rsplit("/", 1)[1] for name in kinds)
    if named:
        by_name = {topic.lstrip("/"): topic for topic in found}
        for name in named:
            if name.lstrip("/") not in by_name:
                raise InputError(f"there is no {kind} topic {name}{suggestion(name, found)}")
        return tuple(dict.fromkeys(by_name[name.lstrip("/")] for name in named))
    if not found:
        among = f" among {', '.join(sorted(types))}" if types else ""
        hints = [
            f"; for {topic}, {advice}"
            for topic in sorted(types)
            for ending, advice in _UNDECODED.items()
            if CLOUD in kinds and types[topic].endswith(ending)
        ]
        raise InputError(f"there is no {kind} topic{among}{''.join(hints[-1:])}")
    if len(found) > 1:
        raise InputError(
            f"there are several {kind} topics ({', '.join(found)}); choose with `{setting}`"
        )
    return (found[0],)


def choose_cameras(types: Mapping[str, str], config: Config) -> dict[str, str]:
    """Return the image topics to use, each with its CameraInfo topic."""
    if config.images == NONE:
        return {}
    infos = of_type(types, CAMERA_INFO)
    if config.images:
        named = choose_topics(types, (IMAGE, COMPRESSED_IMAGE), config.images, "images")
        return {
            topic: _info_beside(topic, infos) or f"{_namespace(topic)}/camera_info"
            for topic in named
        }
    # A camera often offers one picture on several topics. Take one: uncompressed, and in colour.
    offered = [
        topic for topic in of_type(types, IMAGE, COMPRESSED_IMAGE) if "depth" not in topic.lower()
    ]
    offered.sort(key=lambda topic: (types[topic] != IMAGE, "color" not in topic, "mono" in topic))
    image_of_info = {_info_beside(topic, infos): topic for topic in reversed(offered)}
    return dict(sorted((topic, info) for info, topic in image_of_info.items() if info))


def _choose_rectangles(types: Mapping[str, str], config: Config) -> dict[str, tuple[str, ...]]:
    named = config.camera_detections
    infos = of_type(types, CAMERA_INFO)
    if named == NONE or (not named and (config.images == NONE or not infos)):
        return {}
    topics = (
        choose_topics(types, (RECTANGLES,), named, "camera_detections")
        if named
        else list(_detectors(types, RECTANGLES))
    )
    beside = {topic: _info_beside(topic, infos) for topic in topics}
    return {topic: (info,) if info else tuple(infos) for topic, info in beside.items()}


def _choose_odometry(types: Mapping[str, str], config: Config) -> tuple[str, ...]:
    if (config.odometry,) == NONE:
        return ()
    if config.odometry:
        return choose_topics(types, POSE_TYPES, (config.odometry,), "odometry")
    # A filter's output is better than its inputs, and a short name is likelier the main one.
    found = of_type(types, ODOMETRY)
    return tuple(sorted(found, key=lambda topic: ("filtered" not in topic, len(topic)))[:1])


def of_type(types: Mapping[str, str], *kinds: str) -> list[str]:
    """Return the topics of these types, in order."""
    return sorted(topic for topic, kind in types.items() if kind in kinds)


def _namespace(image: str) -> str:
    return image.removesuffix("/compressed").rpartition("/")[0]


def _info_beside(image: str, infos: list[str]) -> str:
    for place in (image.removesuffix("/compressed"), _namespace(image)):
        if f"{place}/camera_info" in infos:
            return f"{place}/camera_info"
    return ""
