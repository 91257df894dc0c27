"""Settings as ROS parameters."""

from dataclasses import fields

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from mmmot_ros.config import Config

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def read_config(node: Node) -> Config:
    """Return the defaults, changed by the `config` file and then by the other parameters.

    The node must declare its overrides automatically. An empty value counts as not given, which
    lets launch files pass on all their arguments. Afterwards every setting is a read-only parameter.
    """
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
    given = {name: value for name, value in given.items() if not name.startswith(_OF_ROS)}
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
