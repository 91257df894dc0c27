"""Patches of labelled images around objects and around background, and crops drawn from them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.datasets.labelled import Drive
from mmmot_ros.fusion.regions import CROP, covers, roi_align, widened
from mmmot_ros.geometry.boxes import containing_box
from mmmot_ros.geometry.projection import project_boxes, rectangle_areas, rectangle_overlaps
from mmmot_ros.objects import VEHICLES

BACKGROUND, VEHICLE, PERSON = range(3)
_KINDS = dict.fromkeys(VEHICLES, VEHICLE) | dict.fromkeys(("pedestrian", "cyclist"), PERSON)
_SIDE, _CONTEXT = 80, 0.35  # pixels of a patch; its margin, as a share of the box
_BACKGROUND_TRIES, _LONE_TRIES = 12, 150  # in each image of a drive, and in a drive's first
_MIN_POINTS = 8
_MAX_LAG = 6  # images between two views of an object


class Picture(NamedTuple):
    """A labelled image."""

    image: Array
    rectangles: Array  # of all that is labelled, or was left unlabelled on purpose
    kinds: Array  # -1 for a rectangle that is no good example
    ids: Array


def pictures_of(drive: Drive) -> Iterator[Picture]:
    """Yield a drive's images, with its 3D labels projected into them."""
    for frame, truth in drive:
        reached = np.ones(len(truth.ids), bool)  # what the LiDAR misses stands behind something
        if frame.points is not None and frame.cameras:
            owners = containing_box(frame.points, truth.boxes, 0.0)
            reached = np.bincount(owners + 1, minlength=len(reached) + 1)[1:] >= _MIN_POINTS
        for camera in frame.cameras:
            if camera.image is not None:
                rectangles, shares = project_boxes(camera, truth.boxes)
                ranges, everything = np.hypot(*truth.boxes[:, :2].T), np.arange(len(shares))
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


def _background(rng: np.random.Generator, picture: Picture, count: int) -> Array:
    """Return rectangles shaped and placed like objects, but on none."""
    height, width = picture.image.shape[:2]
    tall = width * np.exp(rng.uniform(-3.9, -1.7, count))
    wide = tall * np.exp(rng.uniform(-1.0, 1.0, count))
    objects = picture.rectangles[picture.kinds > 0]
    horizon = np.median(objects[:, 1]) if len(objects) else height / 2
    left, top = rng.uniform(0, width - wide), horizon + tall * rng.normal(0, 0.35, count)
    rectangles = np.column_stack([left, top, left + wide, top + tall])
    shared = rectangle_overlaps(rectangles, picture.rectangles)
    areas = rectangle_areas(rectangles)[:, None]
    larger = np.maximum(areas, rectangle_areas(picture.rectangles))
    free = (shared.sum(1) < 0.35 * areas[:, 0]) & (shared < 0.25 * larger).all(1)
    return rectangles[free & (top > 0) & (top + tall < height)]


class Patches:
    """Every patch of some drives. Each drive comes with a factor on how often it is drawn."""

    def __init__(
        self, rng: np.random.Generator, drives: Iterable[tuple[Iterable[Picture], float]]
    ) -> None:
        self._rng = rng
        self._patches: list[Array] = []
        self._background: list[Array] = []  # for each picture, its patches of background
        self._objects: list[dict[int, tuple[int, int]]] = []  # and by identity, patch and kind
        self._ends: list[int] = []  # and where its drive's pictures end
        weights = []
        for pictures, factor in drives:
            first = len(self._objects)
            for number, picture in enumerate(pictures):
                self._add(picture, _BACKGROUND_TRIES if number else _LONE_TRIES)
            count = len(self._objects) - first
            self._ends += [len(self._objects)] * count
            weights += [factor / max(count, 1) ** 0.5] * count  # a drive's images repeat each other
        self._weights = np.array(weights)

    def _add(self, picture: Picture, tries: int) -> None:
        def keep(rectangle: Array) -> int:
            self._patches.append(roi_align(picture.image, widened(rectangle, _CONTEXT), _SIDE))
            return len(self._patches) - 1

        large = (picture.rectangles[:, 2:] - picture.rectangles[:, :2]).min(1) >= 8
        self._objects.append(
            {
                picture.ids[n]: (keep(picture.rectangles[n]), picture.kinds[n])
                for n in np.flatnonzero((picture.kinds > 0) & large)
            }
        )
        self._background.append(np.array([*map(keep, _background(self._rng, picture, tries))]))

    @property
    def has_objects(self) -> bool:
        """Whether there is anything to learn from."""
        return any(self._objects)

    def draw(self, pairs: int, others: int) -> tuple[Array, Array]:
        """Return crops and their kinds: two views each of some objects, then background."""
        rng, kinds = self._rng, []
        crops: list[Array] = []
        chances = self._weights * np.sqrt([len(objects) for objects in self._objects])
        for picture in rng.choice(len(chances), pairs, p=chances / chances.sum()):
            # Neighbours in one picture share their light, so only their own looks tell them apart.
            first, light = self._objects[picture], self._light()
            second = self._objects[min(picture + rng.integers(_MAX_LAG), self._ends[picture] - 1)]
            for identity in rng.permutation(list(first))[: min(4, pairs - len(crops) // 2)]:
                for patch, kind in (first[identity], second.get(identity, first[identity])):
                    crops.append(self._crop(patch, light))
                    kinds.append(kind)
        chances = self._weights * [len(patches) > 0 for patches in self._background]
        for picture in rng.choice(len(chances), others, p=chances / chances.sum()):
            crops.append(self._crop(rng.choice(self._background[picture]), self._light()))
        return np.array(crops), np.array(kinds + [BACKGROUND] * others)

    def _light(self) -> Array:
        """Return a random change of colour, as a matrix on BGR and 1."""
        rng = self._rng
        hue = cv2.Rodrigues(np.ones(3) * rng.normal(0, 0.6 if rng.random() < 0.3 else 0.05))[0]
        saturation = rng.uniform(0.5, 1.4) * (rng.random() < 0.92)
        matrix = (saturation * hue + (1 - saturation) / 3) * np.exp(rng.normal(0, 0.25))
        return np.column_stack([matrix, rng.normal(0, 14) + rng.normal(0, 3, 3)])

    def _crop(self, patch: int, light: Array) -> Array:
        """Cut a patch as a slightly wrong box would, in other light and at another distance."""
        rng, box = self._rng, _SIDE / (1 + 2 * _CONTEXT)
        centre, half = (
            _SIDE / 2 + rng.normal(0, 0.06 * box, 2),
            box / 2 * np.exp(rng.normal(0, 0.1, 2)),
        )
        half[0] *= rng.choice([-1, 1])
        crop = roi_align(
            self._patches[patch], widened(np.hstack([centre - half, centre + half])), CROP
        )
        if rng.random() < 0.3:
            side = int(rng.integers(14, 36))
            crop = cv2.resize(
                cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA), (CROP, CROP)
            )
        return cv2.transform(crop, light * np.exp(rng.normal(0, 0.08)))
