"""Average precision by the distance between centres."""

import numpy as np

from mmmot_ros import Detections, Frame
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.geometry.boxes import count_points

MIN_POINTS = 5


class Precision:
    """Collects the detections of some classes within a range. A hit lies within `reach` metres."""

    def __init__(self, labels: tuple[str, ...], limit: float, reach: float) -> None:
        self._labels, self._limit, self._reach = labels, limit, reach
        self._outcomes: list[tuple[float, bool]] = []
        self.wanted = 0

    def add(self, frame: Frame, truth: Truth, found: Detections) -> None:
        """Match one frame. Labels with too few points count neither way."""
        boxes = truth.boxes[np.isin(truth.labels, self._labels)]
        near = np.hypot(*boxes[:, :2].T) <= self._limit
        scored = near & (count_points(frame.points, boxes) >= MIN_POINTS)
        free = np.ones(len(boxes), bool)
        self.wanted += scored.sum()
        for n in np.argsort(-found.scores):
            if found.labels[n] in self._labels and np.hypot(*found.boxes[n, :2]) <= self._limit:
                distances = np.where(free, np.hypot(*(boxes - found.boxes[n])[:, :2].T), np.inf)
                if distances.min(initial=np.inf) > self._reach:
                    self._outcomes.append((found.scores[n], False))
                    continue
                free[distances.argmin()] = False
                if scored[distances.argmin()]:
                    self._outcomes.append((found.scores[n], True))

    def figures(self) -> tuple[float, float]:
        """Return the highest recall, and the area under the envelope of precision over recall."""
        right = np.array([hit for _, hit in sorted(self._outcomes, key=lambda own: -own[0])], bool)
        precision = np.cumsum(right) / np.arange(1, len(right) + 1)
        envelope = np.maximum.accumulate(precision[::-1])[::-1]
        return float(100 * right.sum() / self.wanted), float(
            100 * envelope[right].sum() / self.wanted
        )
