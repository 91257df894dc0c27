"""The thread that tracks, so that receiving messages never waits for the networks."""

import gc
import threading
import traceback
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

from mmmot_ros.errors import InputError, MmmotError
from mmmot_ros.frame import Frame
from mmmot_ros.messages.bundle import Bundle
from mmmot_ros.messages.problems import Problems
from mmmot_ros.nodes.outputs import Outputs
from mmmot_ros.pipeline import Pipeline

_MAX_FAILURES = 20  # in a row: then it is not the messages that are at fault


class Worker(threading.Thread):
    """Tracks queued frames in order. When the queue is full, the oldest frame is dropped.

    A second thread decodes the waiting frames meanwhile.
    """

    def __init__(self, pipeline: Pipeline, outputs: Outputs, problems: Problems) -> None:
        super().__init__(name="tracking")
        self._pipeline, self._outputs, self._problems = pipeline, outputs, problems
        self._queue: deque[tuple[Bundle, Future[Frame | None]]] = deque()
        self._decoder = ThreadPoolExecutor(1, "decoding")
        self._changed, self._stopping = threading.Condition(), False
        self.warm = threading.Event()
        self.tracked = self.dropped = 0
        self.failure: MmmotError | None = None

    def put(self, bundle: Bundle) -> None:
        """Queue a frame."""
        with self._changed:
            if len(self._queue) == self._pipeline.config.queue_size:
                self._queue.popleft()[1].cancel()
                self.dropped += 1
                self._problems.report(
                    "dropped the oldest frame", "tracking is slower than the input"
                )
            self._queue.append((bundle, self._decoder.submit(bundle.decode, self._problems)))
            self._changed.notify()

    def stop(self) -> None:
        """Finish the frame in hand, count the rest as dropped, and wait for the thread to end."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self.join()
        self._decoder.shutdown(cancel_futures=True)
        self.dropped += len(self._queue)

    def run(self) -> None:
        """Track until stopped."""
        self._pipeline.warm_up()  # again, because torch keeps its kernels and its pool by thread
        self._outputs.warm_up()
        gc.freeze()  # or a full collection would walk all of torch, and cost several frames
        self.warm.set()
        failures = 0
        while failures < _MAX_FAILURES:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._stopping)
                if self._stopping:
                    return
                bundle, decoded = self._queue.popleft()
            try:
                self._track(bundle, decoded.result())
                failures = 0
            except InputError as error:
                self._problems.report(f"refused a message on {bundle.topic}", error)
            except Exception:
                failures += 1
                self._problems.report("failed on a frame", traceback.format_exc())
        self.failure = MmmotError(
            f"tracking failed on {failures} frames in a row; see the errors above"
        )

    def _track(self, bundle: Bundle, frame: Frame | None) -> None:
        if frame is None:
            return
        if self._outputs.tracking:
            self._outputs.publish(bundle, frame, self._pipeline.process(frame))
            detections = self._pipeline.detections
        else:
            detections, _ = self._pipeline.detect(frame)
        if frame.detections is None:
            self._outputs.publish_detections(bundle, detections)
        self.tracked += 1
