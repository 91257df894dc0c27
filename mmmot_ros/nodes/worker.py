"""The thread that tracks, so that receiving messages never waits for the networks."""

import gc
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from mmmot_ros.config import Config
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Frame
from mmmot_ros.messages.bundle import Bundle
from mmmot_ros.messages.decoder import Decoder
from mmmot_ros.messages.problems import Problems, SetupError
from mmmot_ros.nodes.outputs import Outputs
from mmmot_ros.nodes.running import Fault
from mmmot_ros.pipeline import Pipeline

DROPPED = "dropped a frame"
_MAX_FAILURES = 20  # in a row: then it is not the messages that are at fault
_STUCK = 60.0  # s on one frame
#: After an error that names one of these, the process cannot use its GPU.
_DEVICE_WORDS = "CUDA", "cuDNN", "CUBLAS", "TensorRT"
_SLOW = SetupError(
    "tracking is slower than the input", "use a GPU, fewer `images` or a smaller detection_range"
)

#: The decoded frame, if it could be, and the seconds that decoding took.
_Decoded = tuple[tuple[Bundle, Frame] | None, float]


class Worker:
    """Tracks queued frames in order, while a second thread decodes those that wait.

    A burst of `queue_size` frames loses none. After an overflow only the newest frame is kept,
    until the worker finds itself idle again.
    """

    def __init__(
        self, pipeline: Pipeline, decoder: Decoder, outputs: Outputs, problems: Problems
    ) -> None:
        self._pipeline, self._outputs, self._problems = pipeline, outputs, problems
        self.decoder = decoder
        self._decoding = ThreadPoolExecutor(1, "decoding")
        self._queue: deque[tuple[Bundle, float, Future[_Decoded]]] = deque()
        self._orders: deque[Callable[[], None]] = deque()
        self._changed = threading.Condition()
        self._room = pipeline.config.queue_size
        self._stopping = self._overloaded = False
        self._busy_since: float | None = None
        self._failure: Exception | None = None
        self.tracked = self.dropped = self.refused = 0
        #: When a frame with a new stamp was last tracked.
        self.progressed, self._stamp = -float("inf"), 0.0
        #: The seconds that each stage took, for the latest frames.
        self.timings: deque[dict[str, float]] = deque(maxlen=100)
        self._warm = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tracking", daemon=True)
        self._thread.start()
        try:
            self._warm.wait()
            self.check()
        except BaseException:
            self.stop()
            raise

    def put(self, bundle: Bundle) -> None:
        """Queue a frame."""
        with self._changed:
            self._overloaded |= len(self._queue) >= self._room
            for _ in range(self._drop_waiting() if self._overloaded else 0):
                self._problems.report(DROPPED, _SLOW)
            self._queue.append(
                (bundle, time.monotonic(), self._decoding.submit(self._decode, bundle))
            )
            self._changed.notify()

    def reset(self) -> None:
        """Drop the waiting frames, and forget every track before the next one."""
        with self._changed:
            self._drop_waiting()
            self._orders.append(self._pipeline.reset)

    def retune(self, config: Config) -> None:
        """Use other thresholds from the next frame on."""
        self._room = config.queue_size
        self._orders.append(lambda: self._pipeline.retune(config))

    def check(self) -> None:
        """Raise what has ended the thread, or holds it up for good."""
        if self._failure:
            raise self._failure
        if (since := self._busy_since) and time.monotonic() - since > _STUCK:
            self._failure = Fault(f"one frame has taken over {_STUCK:.0f} s, so the device hangs")
            raise self._failure

    def stop(self) -> None:
        """Finish the frame in hand, count the rest as dropped, and wait for the thread to end."""
        with self._changed:
            self._stopping = True
            self._drop_waiting()
            self._changed.notify()
        self._thread.join(1.0 if self._failure else _STUCK)
        self._decoding.shutdown()
        gc.unfreeze()

    def _drop_waiting(self) -> int:
        count = len(self._queue)
        while self._queue:
            self._queue.pop()[2].cancel()
        self.dropped += count
        return count

    def _decode(self, bundle: Bundle) -> _Decoded:
        start = time.monotonic()
        return self.decoder.decode(bundle), time.monotonic() - start

    def _run(self) -> None:
        try:
            self._pipeline.warm_up()  # again: torch keeps its kernels and its pool by thread
            self._pipeline.perception.rehearse()
            self.decoder.warm_up()
            self._outputs.warm_up()
            gc.freeze()  # or a full collection would walk all of torch, and cost several frames
            self._warm.set()
            self._serve()
        except Exception as error:
            self._failure = error
        finally:
            self._warm.set()

    def _serve(self) -> None:
        failures = 0
        while failures < _MAX_FAILURES:
            with self._changed:
                self._busy_since = None
                self._overloaded &= bool(self._queue)
                self._changed.wait_for(lambda: self._queue or self._stopping)
                if self._stopping:
                    return
                bundle, queued, decoding = self._queue.popleft()
                self._busy_since = time.monotonic()
            try:
                while self._orders:
                    self._orders.popleft()()
                decoded, seconds = decoding.result()
                if decoded:
                    self._track(*decoded, {"wait": queued - bundle.arrival, "decode": seconds})
                    failures = 0
                    continue
            except InputError as error:
                self._problems.report(f"refused a message on {bundle.topic}", error)
            except Exception as error:
                if any(word in str(error) for word in _DEVICE_WORDS):
                    self.refused += 1
                    raise Fault(f"the device failed: {' '.join(str(error).split())}") from error
                failures += 1
                self._problems.report("failed on a frame", traceback.format_exc())
            self.refused += 1
        raise Fault(f"tracking failed on {failures} frames in a row; see the errors above")

    def _track(self, bundle: Bundle, frame: Frame, seconds: dict[str, float]) -> None:
        pipeline, start = self._pipeline, time.monotonic()
        if self._outputs.tracking:
            tracks = pipeline.process(frame)
            seconds |= pipeline.seconds
            to_now = pipeline.config.predict_to_now
            hurried = bool(self._queue)
            seconds |= self._outputs.publish(bundle, frame, tracks, to_now, hurried)
            detections = pipeline.detections
        else:
            detections, _ = pipeline.detect(frame)
            seconds["detect"] = time.monotonic() - start
        if bundle.of_cloud:
            self._outputs.publish_detections(bundle, detections)
        self.timings.append(seconds)
        if frame.stamp != self._stamp:
            self.progressed, self._stamp = time.monotonic(), frame.stamp
        self.tracked += 1
