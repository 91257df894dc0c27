"""The latest messages of a sensor that is paired with the leading one."""

from collections import deque
from typing import Any

from mmmot_ros.messages.headers import JUMP_BACK, stamp_of

KEPT = 32  # messages of each stream, and clouds that wait


class Stream:
    """The latest messages of a camera, a camera detector or a further LiDAR, with their stamps."""

    def __init__(self) -> None:
        self.messages: deque[tuple[int, Any]] = deque(maxlen=KEPT)
        #: It let a cloud wait in vain. No other waits for it until it speaks again.
        self.silent = False

    def add(self, message: Any) -> None:
        """Take in a message."""
        stamp = stamp_of(message)
        if self.messages and stamp < self.messages[-1][0] - JUMP_BACK:
            self.messages.clear()
        self.messages.append((stamp, message))
        self.silent = False

    def settled(self, stamp: int, tolerance: int) -> bool:
        """Say whether no later message could be a better partner for a stamp."""
        if not self.messages:
            return False
        newest = self.messages[-1][0]
        period = newest - self.messages[-2][0] if len(self.messages) > 1 else 0
        expected = newest + 0.9 * period
        return not 0 < stamp - newest < JUMP_BACK or expected - stamp > min(
            stamp - newest, tolerance
        )

    def nearest(self, stamp: int) -> tuple[int, Any]:
        """Return the nearest message with its stamp, and forget the older ones."""
        best = min(reversed(self.messages), key=lambda entry: abs(entry[0] - stamp))
        while len(self.messages) > 2 and self.messages[1][0] < min(best[0], stamp):
            self.messages.popleft()
        return best
