"""The loop of a node: find inputs, assemble frames, hand them to the worker, and report."""

import math
import os
import time
from collections.abc import Callable
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node

from mmmot_ros.errors import InputError, MmmotError
from mmmot_ros.messages.assembler import Assembler
from mmmot_ros.messages.problems import Problems
from mmmot_ros.nodes.outputs import Outputs
from mmmot_ros.nodes.parameters import read_config
from mmmot_ros.nodes.subscriptions import Subscriptions
from mmmot_ros.nodes.worker import Worker
from mmmot_ros.pipeline import Pipeline

_SEARCH_PERIOD, _WATCH_PERIOD, _STATUS_PERIOD = (
    0.02,
    0.25,
    1.0,
)  # s between looks at the graph, and reports
_MAX_THREADS = 4
_PATIENCE = 2.0  # s without inputs before the log says why


class Server:
    """Receives on the executor's thread and tracks on the worker's."""

    def __init__(self, node: Node, tracking: bool) -> None:
        self._node, self._log = node, node.get_logger()
        self._config = read_config(node)
        self._problems = Problems(lambda text: self._log.warning(text))
        self._subscriptions = Subscriptions(node, self._config, self._receive)
        self._assembler: Assembler | None = None
        self._waiting_for = self._told = ""
        self._log.info("loading; the first start on a machine also compiles, which takes a minute")
        # One core is left for DDS and decoding: a network's threads all stall when one is held up.
        threads = self._config.threads or min(
            max(len(os.sched_getaffinity(0)) - 1, 1), _MAX_THREADS
        )
        self._worker = Worker(
            Pipeline(self._config.updated({"threads": threads})),
            Outputs(node, tracking),
            self._problems,
        )
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._reported = 0, 0

    def serve(self, going_on: Callable[[], bool]) -> None:
        """Track until told to stop."""
        executor = SingleThreadedExecutor()
        executor.add_node(self._node)
        self._worker.start()
        try:
            while going_on() and self._worker.is_alive() and not self._worker.warm.wait(0.1):
                pass
            self._log.info("ready")
            next_look, next_status = 0.0, time.monotonic() + _PATIENCE
            while going_on() and self._worker.is_alive():
                if (now := time.monotonic()) >= next_look:
                    self._look_for_inputs()
                    next_look = now + (_WATCH_PERIOD if self._received else _SEARCH_PERIOD)
                if now >= next_status:
                    self._report_status()
                    next_status = now + _STATUS_PERIOD
                deadline = self._assembler.deadline if self._assembler else math.inf
                executor.spin_once(timeout_sec=max(min(next_look, deadline) - now, 0.001))
                for bundle in self._assembler.ready(time.monotonic()) if self._assembler else ():
                    self._worker.put(bundle)
            if going_on():
                raise self._worker.failure or MmmotError(
                    "the tracking thread ended; see the error above"
                )
        finally:
            self._worker.stop()
            self._log.info(", ".join(f"{count} {name}" for name, count in self._counts().items()))

    @property
    def _received(self) -> int:
        return self._assembler.received if self._assembler else 0

    def _counts(self) -> dict[str, int]:
        return {
            "frames received": self._received,
            "tracked": self._worker.tracked,
            "dropped": self._worker.dropped,
        }

    def _receive(self, topic: str, message: Any) -> None:
        if self._assembler:
            self._assembler.add(topic, message, time.monotonic())

    def _look_for_inputs(self) -> None:
        before = self._subscriptions.inputs
        try:
            inputs = self._subscriptions.refresh()
        except InputError as error:
            self._waiting_for = str(error)
            return
        self._waiting_for = ""
        if inputs != before:
            self._assembler = self._assembler or Assembler(inputs, self._config, self._problems)
            self._assembler.set_inputs(inputs)
            self._log.info(f"tracking {', '.join([inputs.lead, *inputs.clouds, *inputs.cameras])}")

    def _report_status(self) -> None:
        """Log why there are no inputs, once for each cause, and publish the counts."""
        if self._waiting_for not in ("", self._told):
            self._log.warning(f"waiting: {self._waiting_for}")
        self._told = self._waiting_for
        (tracked, dropped), self._reported = (
            self._reported,
            (self._worker.tracked, self._worker.dropped),
        )
        if self._worker.dropped > dropped:
            level, text = DiagnosticStatus.WARN, "dropping frames"
        elif self._worker.tracked > tracked:
            level, text = DiagnosticStatus.OK, "tracking"
        else:
            level, text = (
                DiagnosticStatus.ERROR,
                self._waiting_for or "no frame was tracked in the last second",
            )
        values = [
            KeyValue(key=name, value=str(count))
            for name, count in (self._counts() | dict(self._problems.counts)).items()
        ]
        message = DiagnosticArray(
            status=[
                DiagnosticStatus(
                    level=level,
                    name=self._node.get_fully_qualified_name(),
                    message=text,
                    values=values,
                )
            ]
        )
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._diagnostics.publish(message)
