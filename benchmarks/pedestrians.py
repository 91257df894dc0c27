"""Pedestrian AP on the Argoverse drive, for a detector that was trained without it.

usage: pedestrians.py MODEL
"""

import sys

from common import data_folder, header, row
from precision import Precision

from mmmot_ros import Config, Pipeline
from mmmot_ros.datasets.labelled import labelled_drives
from mmmot_ros.messages.problems import Problems


def main(model: str) -> None:
    """Print the area under the envelope of precision over recall."""
    config = Config(detector_model=model, images="none", association="mahalanobis")
    pipeline, people = Pipeline(config), Precision(("pedestrian",), 30.0, 0.5)
    (drive,) = labelled_drives(
        data_folder() / "recordings/argoverse", None, config, Problems(print)
    )
    for frame, truth in drive:
        people.add(frame, truth, pipeline.detect(frame)[0])
    header("Labels", "Highest recall", "AP")
    row(people.wanted, *people.figures())


if __name__ == "__main__":
    main(sys.argv[1])
