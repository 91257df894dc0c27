"""Pedestrian AP on the Argoverse drive, for a detector that was trained without it.

usage: pedestrians.py MODEL
"""

import sys

import numpy as np
from common import data_folder, header, row

from mmmot_ros import Config, Pipeline
from mmmot_ros.datasets.labelled import labelled_drives
from mmmot_ros.geometry.boxes import count_points
from mmmot_ros.messages.problems import Problems

RANGE, REACH, MIN_POINTS = 30.0, 0.5, 5


def main(model: str) -> None:
    """Print the area under the envelope of precision over recall."""
    config = Config(detector_model=model, images="none", association="mahalanobis")
    pipeline, outcomes, wanted = Pipeline(config), [], 0
    (drive,) = labelled_drives(
        data_folder() / "recordings/argoverse", None, config, Problems(print)
    )
    for frame, truth in drive:
        people = truth.boxes[truth.labels == "pedestrian"]
        points = count_points(frame.points, people)
        scored = (points >= MIN_POINTS) & (np.hypot(*people[:, :2].T) <= RANGE)
        found = pipeline.detect(frame)[0]
        free = np.ones(len(people), bool)
        wanted += scored.sum()
        for n in np.argsort(-found.scores):
            if found.labels[n] == "pedestrian" and np.hypot(*found.boxes[n, :2]) <= RANGE:
                distances = np.where(free, np.hypot(*(people - found.boxes[n])[:, :2].T), np.inf)
                if distances.min(initial=np.inf) > REACH:
                    outcomes.append((found.scores[n], False))
                    continue
                free[distances.argmin()] = False
                if scored[distances.argmin()]:
                    outcomes.append((found.scores[n], True))
    right = np.array([hit for _, hit in sorted(outcomes, key=lambda outcome: -outcome[0])])
    precision = np.cumsum(right) / np.arange(1, len(right) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    header("Labels", "Highest recall", "AP")
    row(wanted, float(100 * right.sum() / wanted), float(100 * envelope[right].sum() / wanted))


if __name__ == "__main__":
    main(sys.argv[1])
