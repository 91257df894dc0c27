"""Settings as ROS parameters."""

from dataclasses import fields
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from mmmot_ros.config import Config

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def given_parameters(node: Node) -> dict[str, Any]:
    """Return the parameters that a node was started with, apart from ROS's own."""
    parameters: dict[str, Any] = node.get_parameters_by_prefix("")
    return {name: own.value for name, own in parameters.items() if not name.startswith(_OF_ROS)}


def read_config(node: Node) -> Config:
    """Return the defaults, changed by the `config` file and then by the other parameters.

    The node must declare its overrides automatically. An empty value counts as not given, which
    lets launch files pass on all their arguments. Afterwards every setting can be read back.
    """
    given = given_parameters(node)
    file = given.pop("config", "")
    config = Config.load(str(file)) if file else Config()
    config = config.updated(
        {name: value for name, value in given.items() if value not in ("", None)}
    )
    for setting in fields(config):
        if setting.name in given:
            node.undeclare_parameter(setting.name)
        value = getattr(config, setting.name)
        about = ParameterDescriptor(description=setting.metadata["text"], read_only=True)
        node.declare_parameter(
            setting.name,
            ",".join(value) if isinstance(value, tuple) else value,
            about,
            ignore_override=True,
        )
    return config
