"""Listen to the live graph for a while, for `mmmot doctor`."""

import time
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor

from mmmot_ros.config import Config
from mmmot_ros.doctor.visit import Visit
from mmmot_ros.messages.problems import Problems
from mmmot_ros.messages.topics import CLOUD
from mmmot_ros.nodes.running import start_ros
from mmmot_ros.nodes.subscriptions import Subscriptions

_SETTLED, _DISCOVERY = 1.5, 10.0  # s without a new topic, and at most
_MAX_BYTES = 1 << 30


def visit_graph(config: Config, problems: Problems, seconds: float) -> Visit:
    """Hear the inputs first and examine them afterwards, so that examining loses no message."""
    heard: list[tuple[str, Any, float]] = []
    held = 0

    def receive(topic: str, message: Any, _: float) -> None:
        nonlocal held
        heard.append((topic, message, time.time()))
        held += len(getattr(message, "data", ()))

    start_ros([])
    try:
        node = rclpy.create_node("mmmot_doctor")
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        subscriptions = Subscriptions(node, receive, problems)
        visit = Visit(types := _discovered(subscriptions), config, problems)
        # Only what the node would use, since listening makes publishers compress and send.
        used = visit.inputs.topics if visit.inputs else set()
        topics = used & set(types)
        subscriptions.follow({t: types[t] for t in sorted(topics, key=lambda t: types[t] == CLOUD)})
        visit.unreliable = {topic for topic in topics if not subscriptions.is_reliable(topic)}
        end = time.monotonic() + seconds
        while time.monotonic() < end and held < _MAX_BYTES:
            executor.spin_once(timeout_sec=0.1)
    finally:
        rclpy.try_shutdown()
    for record in heard:
        visit.add(*record)
    visit.catch_up(heard[-1][2] if visit.frames else float("inf"))
    return visit


def _discovered(subscriptions: Subscriptions) -> dict[str, str]:
    """Return the graph's topics once some have appeared, and no more do."""
    start = changed = time.monotonic()
    types: dict[str, str] = {}
    while (now := time.monotonic()) < start + _DISCOVERY and (
        not types or now < changed + _SETTLED
    ):
        time.sleep(0.1)
        if (latest := subscriptions.graph()) != types:
            types, changed = latest, now
    return types
