"""Settings as ROS parameters."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from mmmot_ros.config import Config
from mmmot_ros.errors import ConfigError
from mmmot_ros.settings.live import LIVE

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def given_parameters(node: Node) -> dict[str, Any]:
    """Return the parameters that a node was started with, apart from ROS's own."""
    parameters: dict[str, Any] = node.get_parameters_by_prefix("")
    return {name: own.value for name, own in parameters.items() if not name.startswith(_OF_ROS)}


class Parameters:
    """The defaults, changed by the `config` file and then by the other parameters.

    The node must declare its overrides automatically. An empty value counts as not given, which
    lets launch files pass on all their arguments. `changed` hears of each accepted change.
    """

    def __init__(self, node: Node, changed: Callable[[Config], None]) -> None:
        given = given_parameters(node)
        file = given.get("config", "")
        self.config = (Config.load(str(file)) if file else Config()).updated(
            {
                name: value
                for name, value in given.items()
                if name != "config" and value not in ("", None)
            }
        )
        #: The pipeline is loaded, so only thresholds can change.
        self.frozen = False
        self._changed = changed
        for setting in fields(self.config):
            if setting.name in given:
                node.undeclare_parameter(setting.name)
            value = getattr(self.config, setting.name)
            node.declare_parameter(
                setting.name,
                ",".join(value) if isinstance(value, tuple) else value,
                ParameterDescriptor(description=setting.metadata["text"], dynamic_typing=True),
                ignore_override=True,
            )
        node.add_on_set_parameters_callback(self._set)

    def _set(self, parameters: list[Any]) -> SetParametersResult:
        values = {own.name: own.value for own in parameters if not own.name.startswith(_OF_ROS)}
        try:
            config = self.config.updated(values)
            for name in values.keys() - LIVE if self.frozen else ():
                if getattr(config, name) != getattr(self.config, name):
                    raise ConfigError(
                        f"{name} cannot change while the node is configured; "
                        "restart it, or take it through the lifecycle's cleanup"
                    )
        except ConfigError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.config = config
        self._changed(config)
        return SetParametersResult(successful=True)
