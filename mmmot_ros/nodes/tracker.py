"""`tracker_node`: the whole pipeline in one process."""

from mmmot_ros.nodes.running import run_node
from mmmot_ros.nodes.server import Server


def main() -> int:
    """Run the node."""
    return run_node("mmmot", lambda node, going_on: Server(node, tracking=True).serve(going_on))
