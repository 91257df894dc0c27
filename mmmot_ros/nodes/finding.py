"""Choose the inputs on a live graph, where topics come and go."""

from rclpy.node import Node

from mmmot_ros.config import Config
from mmmot_ros.errors import ConfigError, InputError
from mmmot_ros.messages.topics import (
    CLOUD,
    IMAGE,
    ODOMETRY,
    RECTANGLES,
    Inputs,
    choose_inputs,
    of_type,
    offers_only_detections,
)

#: The settings that name topics which may be missing, with a type that stands in meanwhile.
_OPTIONAL = {
    "points": CLOUD,
    "images": IMAGE,
    "camera_detections": RECTANGLES,
    "odometry": ODOMETRY,
}


class InputFinder:
    """Resolves the settings' topic names, and keeps to a cloud once it is chosen."""

    def __init__(self, node: Node, config: Config) -> None:
        self._node = node
        self._expected: dict[str, str] = {}
        self._inputs: Inputs | None = None
        for setting in (*_OPTIONAL, "detections"):
            value = getattr(config, setting)
            names = [self._resolve(setting, name) for name in _names(value)]
            config = config.updated({setting: ",".join(names)})
            if setting in _OPTIONAL:
                self._expected |= dict.fromkeys(set(names) - {"none"}, _OPTIONAL[setting])
        if config.points and not config.detections and config.detector != "external":
            self._expected.pop(config.points[0], None)
        self._config = config

    def _resolve(self, setting: str, name: str) -> str:
        try:
            return name if name == "none" else str(self._node.resolve_topic_name(name))
        except Exception as error:  # rclpy does not export the type
            raise ConfigError(f"the topic {name!r} in `{setting}` is invalid: {error}") from error

    def choose(self, types: dict[str, str]) -> Inputs:
        """Choose among the graph's topics. Raises InputError while there is nothing to track."""
        config, before = self._config, self._inputs
        if before is not None and not (config.points or before.of_detections):
            # Stay with the chosen cloud for as long as it is published, whatever else appears.
            others = [topic for topic in of_type(types, CLOUD) if topic != before.lead]
            moved = len(others) == 1 and not self._node.count_publishers(before.lead)
            config = config.updated({"points": others if moved else [before.lead]})
        try:
            self._inputs = choose_inputs(self._expected | types, config)
        except InputError as error:
            if offers_only_detections(types) and not config.detections:
                raise InputError(
                    f"{error}; to track another detector's topic, name it in `detections`"
                ) from error
            raise
        return self._inputs


def _names(value: str | tuple[str, ...]) -> tuple[str, ...]:
    return value if isinstance(value, tuple) else (value,) * bool(value)
