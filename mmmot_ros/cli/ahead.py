"""Work on a recording's next frames while one is tracked."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from mmmot_ros.datasets.dataset import Step
from mmmot_ros.detection.found import Found
from mmmot_ros.perception import Perception

#: Steps in their order, each with what `Perception.detect` gave if that has run.
Prepared = Generator[tuple[Step, Found | None], None, None]
_AT_ONCE = 2  # frames in the detector


def prepared(steps: Iterator[Step], perception: Perception) -> Prepared:
    """Read ahead and, with our detector on a CPU, detect ahead.

    Threads get more done on a frame each than on shares of one, much of which only one can work on.
    """
    steps, finder = _read_ahead(steps), perception.finder
    if not finder.is_builtin or (threads := finder.builtin.device.spare_threads()) < _AT_ONCE:
        yield from ((step, None) for step in steps)
        return
    device, share = finder.builtin.device, max(threads // (_AT_ONCE + 1), 1)
    device.use_threads(share)
    try:
        with ThreadPoolExecutor(_AT_ONCE, "detecting", device.use_threads, (share,)) as pool:
            started = ((step, pool.submit(perception.detect, step.frame)) for step in steps)
            for step, found in _delayed(started):
                yield step, found.result()
    finally:
        device.use_threads(threads)


def _read_ahead(steps: Iterator[Step]) -> Iterator[Step]:
    """Decode clouds and images on another thread. Boxes alone are not worth one."""
    with ThreadPoolExecutor(1, "reading") as reader:
        step = next(steps, None)
        while step:
            following = reader.submit(next, steps, None) if step.frame.sensed else None
            yield step
            step = following.result() if following else next(steps, None)


def _delayed(started: Iterator[tuple[Step, Future[Found]]]) -> Iterator[tuple[Step, Future[Found]]]:
    """Stay some frames behind. An error in reading comes after the frames that preceded it."""
    waiting: deque[tuple[Step, Future[Found]]] = deque()
    try:
        for item in started:
            waiting.append(item)
            if len(waiting) > _AT_ONCE:
                yield waiting.popleft()
    except Exception:
        yield from waiting
        raise
    yield from waiting
