"""`detector_node`: detection alone, for a second computer or another consumer."""

from mmmot_ros.nodes import tracker


def main() -> int:
    """Run the node."""
    return tracker.main("mmmot_detector", tracking=False)
