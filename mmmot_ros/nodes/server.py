"""A configured node's work: find inputs, assemble frames, and hand them to the worker."""

import math
import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from rclpy.node import Node

from mmmot_ros.config import Config
from mmmot_ros.detection.practice import practice_frames
from mmmot_ros.errors import InputError
from mmmot_ros.messages.assembler import Assembler
from mmmot_ros.messages.decoder import Decoder
from mmmot_ros.messages.problems import LoggedProblems, Problems
from mmmot_ros.messages.topics import Inputs
from mmmot_ros.nodes.finding import InputFinder
from mmmot_ros.nodes.health import Health, Status
from mmmot_ros.nodes.outputs import Outputs
from mmmot_ros.nodes.running import explanation
from mmmot_ros.nodes.subscriptions import Subscriptions
from mmmot_ros.nodes.worker import Worker
from mmmot_ros.pipeline import Pipeline

_SEARCH_PERIOD, _WATCH_PERIOD = 0.02, 0.25  # s between looks at the graph
_MAX_THREADS = 4


def _pipeline_for(config: Config) -> Pipeline:
    """Leave a core to DDS and decoding, since torch's threads all stall when one is held up."""
    cores = len(os.sched_getaffinity(0))
    threads = config.threads or min(max(cores - 1, 1), _MAX_THREADS)
    pipeline = Pipeline(config.updated({"threads": threads}))
    finder = pipeline.perception.finder
    if cores == 2 and not config.threads and finder.is_builtin and finder.builtin.device.tiles:
        finder.builtin.device.use_threads(2)  # ours take over each other's work, and one is too few
    return pipeline


class Server:
    """Receives on the executor's thread and tracks on the worker's."""

    def __init__(self, node: Node, config: Config, tracking: bool) -> None:
        self._config, self._log = config, node.get_logger()
        self._problems = problems = Problems(lambda text: self._log.warning(text))
        self._subscriptions = Subscriptions(node, self._receive, problems)
        self._finder = InputFinder(node, config)
        self._assembler: Assembler | None = None
        self._inputs: Inputs | None = None
        self._next_look = math.inf
        self._log.info("loading; the first start on a machine also compiles, which takes a minute")
        self._pipeline = pipeline = _pipeline_for(config)
        self._outputs = Outputs(node, tracking)
        self._worker = Worker(pipeline, Decoder(config, problems), self._outputs, problems)
        self._health = Health(self._log, problems, self._worker)
        self._logged = LoggedProblems(problems)
        self._fusing: Future[bool] | None = None

    def activate(self) -> None:
        """Begin to look for inputs."""
        self._next_look, self._outputs.active = 0.0, True
        self._health.restart()
        self._log.info("ready")

    def deactivate(self) -> None:
        """Let go of the inputs and of the tracks."""
        self._next_look, self._outputs.active = math.inf, False
        self._subscriptions.follow({})
        self._pass_on(math.inf)
        self.reset()

    def reset(self) -> None:
        """Forget every track."""
        self._worker.reset()
        self._outputs.clear_markers()

    def retune(self, config: Config) -> None:
        """Go on with other thresholds."""
        self._config = config
        self._worker.retune(config)

    def close(self) -> None:
        """Stop for good, and account for every frame."""
        self.deactivate()
        self._worker.stop()
        self._outputs.close()
        self._logged.close()
        self._log.info(", ".join(f"{count} {name}" for name, count in self._counts().items()))

    def work(self) -> float:
        """Do what is due, and return the seconds until more may be."""
        self._pass_on(now := time.monotonic())
        self._worker.check()
        if now >= self._next_look:
            self._look_for_inputs()
            flowing = self._assembler and self._assembler.received
            self._next_look = now + (_WATCH_PERIOD if flowing else _SEARCH_PERIOD)
        return min(self._next_look, self._assembler.deadline if self._assembler else math.inf) - now

    def status(self) -> Status | None:
        """Return the state of health; None while inactive."""
        if not self._outputs.active:
            return None
        status = self._health.status(self._inputs, self._counts(), self._config)
        if status.failing:
            self._outputs.clear_markers()
        return status

    def _pass_on(self, now: float) -> None:
        for bundle in self._assembler.ready(now) if self._assembler else ():
            self._worker.put(bundle)

    def _counts(self) -> dict[str, int]:
        assembler, worker = self._assembler, self._worker
        return {
            "frames received": assembler.received if assembler else 0,
            "tracked": worker.tracked,
            "dropped": worker.dropped,
            "refused": worker.refused + (assembler.skipped if assembler else 0),
            "lost on the way": self._health.lost(self._inputs),
        }

    def _receive(self, topic: str, message: Any, arrival: float) -> None:
        if self._assembler:
            self._assembler.add(topic, message, arrival)
            self._health.hear(topic, message, arrival)

    def _look_for_inputs(self) -> None:
        types = self._subscriptions.graph()
        try:
            inputs = self._finder.choose(types)
        except InputError as error:
            self._health.waiting_for = str(error)
            return
        self._health.waiting_for = ""
        fused = inputs.of_detections and not inputs.in_image and (inputs.clouds or inputs.cameras)
        if fused and not self._can_fuse():
            inputs = replace(inputs, clouds=(), cameras={})
        # The leading topic comes last, so that its first message finds the others.
        topics = sorted(inputs.topics & set(types), key=lambda topic: topic == inputs.lead)
        self._subscriptions.follow({topic: types[topic] for topic in topics})
        if inputs != self._inputs:
            self._inputs = inputs
            self._assembler = self._assembler or Assembler(inputs, self._config, self._problems)
            self._assembler.set_inputs(inputs)
            self._log.info(f"tracking {', '.join([inputs.lead, *inputs.partners])}")

    def _can_fuse(self) -> bool:
        """Load the networks that boxes alone did not need, without holding up any frame."""
        if self._fusing is None:
            loader = ThreadPoolExecutor(1, "loading")
            self._fusing = loader.submit(self._load_fusion)
            loader.shutdown(wait=not self._counts()["frames received"])
        return self._fusing.done() and self._fusing.result()

    def _load_fusion(self) -> bool:
        try:
            for frame in practice_frames(with_boxes=True):
                self._pipeline.detect(frame)
        except Exception as error:
            self._problems.report("tracking without clouds and images", explanation(error))
            return False
        return True
