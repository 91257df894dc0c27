"""rclpy's message classes, by name."""

import functools
import importlib
from typing import Any


@functools.cache
def message_class(name: str) -> Any:
    """Return the class of a type such as "std_msgs/msg/Header", or raise ImportError."""
    package, kind, short = name.split("/")
    return getattr(importlib.import_module(f"{package}.{kind}"), short)
