"""Judge how a node is doing, and say so in its log and on /diagnostics."""

import re
import time
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from mmmot_ros.config import Config
from mmmot_ros.messages.problems import Problems, SetupError
from mmmot_ros.messages.rates import LOSS_FIX, Rate
from mmmot_ros.messages.topics import Inputs
from mmmot_ros.nodes.worker import Worker

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR


class Entry(NamedTuple):
    """One line of the diagnostics."""

    subject: str  # empty for the node as a whole
    level: Any
    text: str
    values: dict[str, Any]


class Status(NamedTuple):
    """The node's own entry, and those of its timing and its inputs."""

    entries: list[Entry]

    @property
    def failing(self) -> bool:
        """Whether no tracks come out."""
        return bool(self.entries[0].level == ERROR)


class Health:
    """Watches the inputs and the worker."""

    def __init__(self, log: Any, problems: Problems, worker: Worker) -> None:
        self._log, self._problems, self._worker = log, problems, worker
        self._rates: defaultdict[str, Rate] = defaultdict(Rate)
        self._counted: Counter[str] = Counter()
        self._lost, self._told = 0, ""
        #: Why there are no inputs.
        self.waiting_for = ""
        self.restart()

    def restart(self) -> None:
        """Give the inputs time to come."""
        self._began = time.monotonic()

    def hear(self, topic: str, message: Any, arrival: float) -> None:
        """Count a message."""
        self._rates[topic].add(message, arrival)

    def lost(self, inputs: Inputs | None) -> int:
        """Return how many leading messages never arrived."""
        return self._rates[inputs.lead].lost if inputs else 0

    def status(self, inputs: Inputs | None, counts: dict[str, int], config: Config) -> Status:
        """Judge the time since the last call, and log a new reason for silence."""
        now, problems = time.monotonic(), self._problems
        if inputs and (lost := self.lost(inputs)) > self._lost:
            cause = SetupError(f"the gaps in its stamps would hold {lost}", LOSS_FIX)
            problems.report(f"lost messages on {inputs.lead}", cause)
            self._lost = lost
        counted = Counter(dict(problems.counts))
        troubles = list(counted - self._counted)
        self._counted = counted
        troubles = [*filter(None, [self._worker.decoder.mode]), *troubles]
        if now - self._worker.progressed <= config.input_timeout:
            level = WARN if troubles else OK
            text = "; ".join(troubles) or "tracking"
            if self._told:
                self._log.info("tracks are coming")
            self._told = ""
        elif now - self._began <= config.input_timeout:
            level, text = WARN, "starting"
        else:
            level, text = ERROR, self._silence(inputs, now, config)
            if (wording := re.sub(r"\d", "", text)) != self._told:
                self._log.warning(text)
            self._told = wording
        topics = sorted(inputs.topics, key=lambda t: (t != inputs.lead, t)) if inputs else []
        heard = [self._input(topic, inputs, now, config) for topic in topics if inputs]
        return Status([Entry("", level, text, counts | counted), self._timing(), *heard])

    def _silence(self, inputs: Inputs | None, now: float, config: Config) -> str:
        if self.waiting_for or inputs is None:
            return f"waiting: {self.waiting_for}"
        rate = self._rates[inputs.lead]
        if not rate.count:
            return f"waiting: {inputs.lead} has a publisher, but no message has come; {LOSS_FIX}"
        if now - rate.arrival > config.input_timeout / 2:
            return f"{inputs.lead} has been silent for {now - rate.arrival:.0f} s; check its driver"
        cause = self._problems.latest or "the last one is still in hand"
        return f"{inputs.lead} arrives, but no new frame is tracked: {cause}"

    def _timing(self) -> Entry:
        frames, values = list(self._worker.timings), {}
        for stage in frames[-1] if frames else ():
            times = 1000 * np.array([seconds[stage] for seconds in frames if stage in seconds])
            values[f"{stage}, median ms"] = f"{np.median(times):.2f}"
            values[f"{stage}, longest ms"] = f"{times.max():.2f}"
        return Entry("timing", OK, f"over the last {len(frames)} frames", values)

    def _input(self, topic: str, inputs: Inputs, now: float, config: Config) -> Entry:
        rate = self._rates[topic]
        values: dict[str, Any] = {"received": rate.count}
        if topic not in (inputs.lead, *inputs.partners):
            return Entry(topic, OK, "heard" if rate.count else "not heard", values)
        values |= {"rate, Hz": f"{rate.hertz:.1f}", "lost": rate.lost}
        if now - rate.arrival > config.input_timeout:
            return Entry(topic, ERROR if topic == inputs.lead else WARN, "silent", values)
        return Entry(topic, OK, "arriving", values)


class Diagnostics:
    """The publisher of /diagnostics."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)

    def publish(self, status: Status | None) -> None:
        """Publish a status, or that the node is not active."""
        name = self._node.get_fully_qualified_name()
        message = DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.status = [
            DiagnosticStatus(
                level=level,
                name=f"{name}: {subject}" if subject else name,
                message=text,
                hardware_id=name,
                values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
            )
            for subject, level, text, values in (
                status.entries if status else [Entry("", WARN, "not active", {})]
            )
        ]
        self._publisher.publish(message)

    def publish_fault(self, error: Exception) -> None:
        """Say why the node ends."""
        if self._node.context.ok():
            self.publish(Status([Entry("", ERROR, f"ended: {error}", {})]))
