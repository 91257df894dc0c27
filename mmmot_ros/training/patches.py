"""Patches of labelled images around objects and around background, and crops drawn from them."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.fusion.crops import roi_align
from mmmot_ros.fusion.regions import widened
from mmmot_ros.geometry.rectangles import rectangle_areas, rectangle_overlaps
from mmmot_ros.training.pictures import Picture

_BACKGROUND_TRIES, _LONE_TRIES = 12, 150  # in each image of a drive, and in a drive's first


class Pair(NamedTuple):
    """Two views of one object."""

    patches: tuple[int, int]
    kind: int
    identity: int  # counts from 0 over all drives
    light: Array


def _background(rng: np.random.Generator, picture: Picture, count: int) -> Array:
    """Return rectangles shaped and placed like objects, but on none."""
    height, width = picture.image.shape[:2]
    tall = width * np.exp(rng.uniform(-3.9, -1.7, count))
    wide = tall * np.exp(rng.uniform(-1.0, 1.0, count))
    objects = picture.rectangles[picture.kinds > 0]
    horizon = np.median(objects[:, 1]) if len(objects) else height / 2
    left = rng.uniform(0, width - wide)
    top = horizon + tall * rng.normal(0, 0.35, count)
    rectangles = np.column_stack([left, top, left + wide, top + tall])
    shared = rectangle_overlaps(rectangles, picture.rectangles)
    areas = rectangle_areas(rectangles)[:, None]
    larger = np.maximum(areas, rectangle_areas(picture.rectangles))
    free = (shared.sum(1) < 0.35 * areas[:, 0]) & (shared < 0.25 * larger).all(1)
    return rectangles[free & (top > 0) & (top + tall < height)]


class Patches:
    """Every patch of some drives. Each drive comes with a factor on how often it is drawn.

    A patch has a `size` in pixels, and reaches beyond its box by the share `context` on each side.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        drives: Iterable[tuple[Iterable[Picture], float]],
        size: tuple[int, int] = (80, 80),
        context: float = 0.35,
        with_background: bool = True,
    ) -> None:
        self._rng, self._size, self._context = rng, size, context
        self.identities: dict[tuple[int, int], int] = {}  # by the drive's first picture and its own
        self._patches: list[Array] = []
        self._background: list[Array] = []  # for each picture, its patches of background
        self._objects: list[dict[int, tuple[int, int]]] = []  # and by identity, patch and kind
        self._ends: list[int] = []  # and where its drive's pictures end
        weights = []
        for pictures, factor in drives:
            first = len(self._objects)
            for number, picture in enumerate(pictures):
                tries = _BACKGROUND_TRIES if number else _LONE_TRIES
                self._add(picture, first, tries * with_background)
            count = len(self._objects) - first
            self._ends += [len(self._objects)] * count
            weights += [factor / max(count, 1) ** 0.5] * count  # a drive's images repeat each other
        self._weights = np.array(weights)

    def _add(self, picture: Picture, drive: int, tries: int) -> None:
        def keep(rectangle: Array) -> int:
            around = widened(rectangle[None], self._context)
            self._patches.extend(roi_align(picture.image, around, self._size))
            return len(self._patches) - 1

        large = (picture.rectangles[:, 2:] - picture.rectangles[:, :2]).min(1) >= 8
        self._objects.append(
            {
                self.identities.setdefault((drive, picture.ids[n]), len(self.identities)): (
                    keep(picture.rectangles[n]),
                    picture.kinds[n],
                )
                for n in np.flatnonzero((picture.kinds > 0) & large)
            }
        )
        self._background.append(np.array([*map(keep, _background(self._rng, picture, tries))]))

    def pairs(self, count: int, lag: int = 6) -> list[Pair]:
        """Return objects in two pictures that are less than `lag` apart."""
        rng = self._rng
        pairs: list[Pair] = []
        chances = self._weights * np.sqrt([len(objects) for objects in self._objects])
        while len(pairs) < count:
            picture = int(rng.choice(len(chances), p=chances / chances.sum()))
            # Neighbours in one picture share their light, so only their own looks tell them apart.
            first, light = self._objects[picture], self.light()
            second = self._objects[min(picture + int(rng.integers(lag)), self._ends[picture] - 1)]
            for identity in rng.permutation(list(first))[:4]:
                patch, kind = first[identity]
                pairs.append(Pair((patch, second.get(identity, [patch])[0]), kind, identity, light))
        return pairs[:count]

    def background(self, count: int) -> list[int]:
        """Return patches that show no object, if there are any."""
        chances = self._weights * [len(patches) > 0 for patches in self._background]
        pictures = (
            self._rng.choice(len(chances), count, p=chances / chances.sum())
            if chances.any()
            else ()
        )
        return [self._rng.choice(self._background[picture]) for picture in pictures]

    def light(self) -> Array:
        """Return a random change of colour, as a matrix on BGR and 1."""
        rng = self._rng
        hue = cv2.Rodrigues(np.ones(3) * rng.normal(0, 0.6 if rng.random() < 0.3 else 0.05))[0]
        saturation = rng.uniform(0.5, 1.4) * (rng.random() < 0.92)
        matrix = (saturation * hue + (1 - saturation) / 3) * np.exp(rng.normal(0, 0.25))
        return np.column_stack([matrix, rng.normal(0, 14) + rng.normal(0, 3, 3)])

    def cut(
        self, patch: int, light: Array, shift: Array, scale: Array, size: tuple[int, int]
    ) -> Array:
        """Return the crop of a box that is moved and scaled, in its own sizes. Below 0 mirrors."""
        middle = np.array(self._size) / 2
        half = middle / (1 + 2 * self._context)
        centre = middle + 2 * half * shift
        rectangle = widened(np.hstack([centre - half * scale, centre + half * scale]))
        crop = roi_align(self._patches[patch], rectangle[None], size)[0]
        if self._rng.random() < 0.3:  # as if from further away
            factor = self._rng.uniform(0.3, 0.75)
            small = cv2.resize(crop, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
            crop = cv2.resize(small, size)
        return cv2.transform(crop, light * np.exp(self._rng.normal(0, 0.08)))

    def shaken(self, patch: int, light: Array, size: tuple[int, int]) -> Array:
        """Return the crop of a slightly wrong box."""
        scale = np.exp(self._rng.normal(0, 0.1, 2)) * (self._rng.choice([-1, 1]), 1)
        return self.cut(patch, light, self._rng.normal(0, 0.06, 2), scale, size)
