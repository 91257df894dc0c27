"""`tracker_node`: the whole pipeline in one process."""

from collections.abc import Callable

from rclpy.lifecycle import LifecycleNode

from mmmot_ros.nodes.running import run_node


def main(name: str = "mmmot", tracking: bool = True) -> int:
    """Run the node."""

    def serve(node: LifecycleNode, going_on: Callable[[], bool]) -> None:
        # Imported late, so that a library that this Python lacks is reported like any other error.
        from mmmot_ros.nodes.lifecycle import Lifecycle

        Lifecycle(node, tracking).serve(going_on)

    return run_node(name, serve, LifecycleNode)
