"""Labelled images, from drives with 3D labels and from MOTChallenge."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.labelled import Drive
from mmmot_ros.datasets.mot.boxes import read_labelled
from mmmot_ros.datasets.mot.challenge import Challenge
from mmmot_ros.fusion.regions import covers
from mmmot_ros.geometry.boxes import count_points
from mmmot_ros.geometry.projection import project_boxes
from mmmot_ros.geometry.upright import upright
from mmmot_ros.objects import VEHICLES

BACKGROUND, VEHICLE, PERSON = range(3)
_KINDS = dict.fromkeys(VEHICLES, VEHICLE) | dict.fromkeys(("pedestrian", "cyclist"), PERSON)
_MIN_POINTS = 8
_PICTURE_PERIOD = 0.1  # s


class Picture(NamedTuple):
    """A labelled image."""

    image: Array
    rectangles: Array  # of all that is labelled, or was left unlabelled on purpose
    kinds: Array  # -1 for a rectangle that is no good example
    ids: Array


def pictures_of(drive: Drive) -> Iterator[Picture]:
    """Yield a drive's images, upright and with its 3D labels projected into them."""
    for frame, truth in drive:
        reached = np.ones(len(truth.ids), bool)  # what the LiDAR misses stands behind something
        if frame.points is not None and frame.cameras:
            reached = count_points(frame.points, truth.boxes) >= _MIN_POINTS
        for given in frame.cameras:
            camera = upright(given, frame.mount)
            if camera.image is not None:
                rectangles, shares = project_boxes(camera, truth.boxes)
                ranges = np.hypot(*truth.boxes[:, :2].T)
                everything = np.arange(len(shares))
                hidden = covers(rectangles, ranges, np.ones(len(shares)), everything)
                clear = (shares > 0.4) & (hidden < 0.7) & reached
                kinds = np.where(clear, [_KINDS.get(label, -1) for label in truth.labels], -1)
                unknown = np.full(len(truth.unlabelled), -1)
                yield Picture(
                    camera.image,
                    np.vstack([rectangles, truth.unlabelled]),
                    np.concatenate([kinds, unknown]).astype(np.int64),
                    np.concatenate([truth.ids, unknown]),
                )


def challenge_pictures(dataset: Challenge, name: str) -> Iterator[Picture]:
    """Yield some of a sequence's images, if it has any."""
    clip, latest = dataset.clips[name], -np.inf
    truths = read_labelled(clip.folder, clip.length)
    for number, frame, _ in dataset.steps(name):
        image, truth = frame.cameras[0].image, truths[number]
        if image is None or frame.stamp < latest + _PICTURE_PERIOD - 1e-3:
            continue
        boxes, latest = truth.boxes, frame.stamp
        hidden = covers(boxes, -boxes[:, 3], np.ones(len(boxes)), np.arange(len(boxes)))
        clear = truth.scored & (
            np.where(np.isnan(truth.visibility), 1 - hidden, truth.visibility) > 0.5
        )
        # Where only people are labelled, no part of the image is known to be background.
        rest = np.array([[0, 0, *image.shape[1::-1]]]) * np.isnan(truth.visibility).all()
        yield Picture(
            image,
            np.vstack([boxes, rest]),
            np.append(np.where(clear, PERSON, -1), -1),
            np.append(truth.ids, -1),
        )
