"""Start and stop a node as a program."""

import signal
import sys
from collections.abc import Callable

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from mmmot_ros.errors import MmmotError
from mmmot_ros.memory import keep_freed_memory


def run_node(name: str, serve: Callable[[Node, Callable[[], bool]], None]) -> int:
    """Call `serve` with a new node and a function that says whether to go on. Returns the exit code.

    A signal only ends the going on, so that no callback is cut off half way and the second SIGINT,
    which `ros2 launch` forwards after the terminal's own, is harmless.
    """
    stopping: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: stopping.append(received))
    keep_freed_memory()
    rclpy.init(args=sys.argv, signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name, automatically_declare_parameters_from_overrides=True)
    try:
        serve(node, lambda: not stopping)
    except ExternalShutdownException:
        pass
    except MmmotError as error:
        node.get_logger().fatal(str(error))
        return 1
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    return 0
