"""`detector_node`: detection alone, for a second computer or another consumer."""

from mmmot_ros.nodes.running import run_node
from mmmot_ros.nodes.server import Server


def main() -> int:
    """Run the node."""
    return run_node(
        "mmmot_detector", lambda node, going_on: Server(node, tracking=False).serve(going_on)
    )
