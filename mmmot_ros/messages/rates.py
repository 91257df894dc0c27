"""How often a topic's messages come, and how many never did."""

import statistics
from collections import deque
from typing import Any

from mmmot_ros.frame import is_jump
from mmmot_ros.messages.headers import SECOND, stamp_of

LOSS_FIX = (
    "check the driver; if it publishes best-effort, make it reliable, or give it larger DDS "
    "buffers as config/large_messages.xml does"
)
_WINDOW = 32


class Rate:
    """Counts one topic's messages. Gaps in its stamps reveal losses, under any DDS vendor."""

    def __init__(self) -> None:
        self.count = 0
        self.arrival = -float("inf")  # of the latest message
        self._stamp = self._lost = 0
        self._steps: deque[int] = deque()

    def add(self, message: Any, arrival: float) -> None:
        """Count a message, or None for a corrupt one, with its arrival in seconds."""
        if message is None:
            stamp = self._stamp + (self._steps[-1] if self._steps else 0)
        else:
            stamp = (hasattr(message, "header") and stamp_of(message)) or round(arrival * SECOND)
        step = stamp - self._stamp
        self._stamp = stamp
        self.arrival = arrival
        if self.count and step > 0 and not is_jump(step / SECOND):
            self._steps.append(step)
        if len(self._steps) == 2 * _WINDOW:
            self._lost += self._missing(_WINDOW)
            for _ in range(_WINDOW):
                self._steps.popleft()
        self.count += 1

    @property
    def hertz(self) -> float:
        """The rate at which the sensor sends; 0 until that is known."""
        return SECOND / statistics.median_low(self._steps) if self._steps else 0.0

    @property
    def lost(self) -> int:
        """The number of messages that the gaps would have held."""
        return self._lost + self._missing(len(self._steps))

    def _missing(self, count: int) -> int:
        rate = self.hertz / SECOND
        return sum(max(int(step * rate + 0.4) - 1, 0) for step in list(self._steps)[:count])
