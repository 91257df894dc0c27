"""Start and stop a node as a program."""

import contextlib
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import Any

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from mmmot_ros.errors import MmmotError, missing_library
from mmmot_ros.memory import keep_freed_memory

#: Exit codes. Starting again may cure a fault, but not a wrong set-up.
WRONG_SETUP, FAULT = 1, 3


class Fault(MmmotError):
    """The node cannot go on, although its set-up is sound."""


def start_ros(arguments: list[str]) -> None:
    """Initialise rclpy, which refuses to start unless it can write its log."""
    home = os.environ.get("ROS_HOME") or "~/.ros"
    folder = os.path.expanduser(os.environ.get("ROS_LOG_DIR") or f"{home}/log")
    with contextlib.suppress(OSError):
        os.makedirs(folder, exist_ok=True)
    if not os.access(folder, os.W_OK):
        os.environ["ROS_LOG_DIR"] = tempfile.mkdtemp(prefix="mmmot-log-")
    rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)


def run_node(name: str, serve: Callable[[Any, Callable[[], bool]], None], kind: type = Node) -> int:
    """Call `serve` with a new node and a function that says whether to go on; return an exit code.

    While `serve` is loading, a signal stops it at once. Afterwards it only ends the going on, so
    that no callback is cut off and the second SIGINT, which `ros2 launch` forwards, is harmless.
    """
    loading, stopping = True, False

    def stop(*_: object) -> None:
        nonlocal stopping
        first, stopping = not stopping, True
        if first and loading:
            sys.exit(0)

    def going_on() -> bool:
        nonlocal loading
        loading = False
        return not stopping

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    keep_freed_memory()
    start_ros(sys.argv)
    node = kind(name, automatically_declare_parameters_from_overrides=True)
    try:
        serve(node, going_on)
    except ExternalShutdownException:
        pass
    except Exception as error:
        node.get_logger().fatal(explanation(error))
        wrong = isinstance(error, MmmotError | ModuleNotFoundError) and not isinstance(error, Fault)
        return WRONG_SETUP if wrong else FAULT
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        node.destroy_node()
        rclpy.try_shutdown()
    return 0


def explanation(error: Exception) -> str:
    """Return what to log about an error that stops the node."""
    if isinstance(error, ModuleNotFoundError):
        return missing_library(error)
    return (
        str(error) if isinstance(error, MmmotError) else "".join(traceback.format_exception(error))
    )
