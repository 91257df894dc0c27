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
    rclpy.init(args=sys.argv, signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name, automatically_declare_parameters_from_overrides=True)
    try:
        serve(node, going_on)
    except ExternalShutdownException:
        pass
    except MmmotError as error:
        node.get_logger().fatal(str(error))
        return 1
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        node.destroy_node()
        rclpy.try_shutdown()
    return 0
