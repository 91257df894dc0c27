"""Detections and tracks, as stacked arrays with one row per object."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.errors import InputError

LABELS = ("car", "truck", "bus", "trailer", "motorcycle", "cyclist", "pedestrian", "unknown")
VEHICLES = ("car", "truck", "bus", "trailer")
MAX_DETECTIONS = 100_000
MAX_SIZE = 200.0  # m
MAX_COORDINATE = 1e8  # m
MAX_PIXEL = 1e6

#: What `box_faults` reports, by code.
BOX_FAULTS = (
    "",
    f"its position or yaw is not a finite number below {MAX_COORDINATE:g}",
    f"its length, width and height must be above 0 and at most {MAX_SIZE:g} m",
    "its score is not a probability in 0..1; pass logits through a sigmoid first",
)
#: What `rectangle_faults` reports, by code.
RECTANGLE_FAULTS = (
    "",
    f"its sides are not finite numbers below {MAX_PIXEL:g}",
    "its width and height must be above 0",
    BOX_FAULTS[3],
)
_SYNONYMS = {
    "van": "car",
    "bicycle": "cyclist",
    "bicyclist": "cyclist",
    "motorbike": "motorcycle",
    "person": "pedestrian",
}


def our_label(name: str) -> str:
    """Return our name for a class; other names pass through in lower case."""
    return _SYNONYMS.get(name.lower(), name.lower())


@compiled
def box_faults(boxes: Array, scores: Array) -> tuple[Array, int]:
    """Return each row's index into BOX_FAULTS, and the number of faulty rows."""
    faults = np.zeros(len(boxes), np.int64)
    for n in range(len(boxes)):
        if not 0 <= scores[n] <= 1:
            faults[n] = 3
        for i in range(3, 6):
            if not 0 < boxes[n, i] <= MAX_SIZE:
                faults[n] = 2
        for i in (0, 1, 2, 6):
            if not math.fabs(boxes[n, i]) < MAX_COORDINATE:
                faults[n] = 1
    return faults, int(np.count_nonzero(faults))


@compiled
def rectangle_faults(boxes: Array, scores: Array) -> Array:
    """Return each row's index into RECTANGLE_FAULTS."""
    faults = np.zeros(len(boxes), np.int64)
    for n in range(len(boxes)):
        if not 0 <= scores[n] <= 1:
            faults[n] = 3
        if not (boxes[n, 2] > boxes[n, 0] and boxes[n, 3] > boxes[n, 1]):
            faults[n] = 2
        for i in range(4):
            if not math.fabs(boxes[n, i]) < MAX_PIXEL:
                faults[n] = 1
    return faults


def _numbers(name: str, values: Any, columns: tuple[int, ...]) -> Array:
    try:
        array = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from error
    if array.ndim == 0 or array.shape[1:] != columns:
        if array.size:
            wanted = f"(N, {columns[0]})" if columns else "(N,)"
            raise InputError(f"{name} must have the shape {wanted}, not {array.shape}")
        return array.reshape(0, *columns)
    return array


def _columns(
    boxes: Any, width: int, scores: Any, labels: Iterable[Any]
) -> tuple[Array, Array, list[str]]:
    boxes, scores = _numbers("boxes", boxes, (width,)), _numbers("scores", scores, ())
    if isinstance(labels, str):
        raise InputError("labels must hold one name per box, not a single string")
    names = labels.tolist() if isinstance(labels, np.ndarray) else list(labels)
    count = len(boxes)
    if len(scores) != count or len(names) != count:
        raise InputError(f"there are {count} boxes, {len(scores)} scores and {len(names)} labels")
    if count > MAX_DETECTIONS:
        raise InputError(f"{count} detections in one frame exceed the limit of {MAX_DETECTIONS}")
    return boxes, scores, names


class Detections:
    """One frame's boxes from any detector.

    Args:
        boxes: (N, 7) x, y, z of the centre, length, width, height and yaw, with z up.
        scores: (N,) confidences in 0..1.
        labels: N class names, such as "car".
        velocities: optional (N, 2) velocities over the ground, along the boxes' x and y axes.
            A row of NaN means that the velocity is not known.
    """

    __slots__ = ("boxes", "labels", "scores", "velocities")

    def __init__(
        self, boxes: Any, scores: Any, labels: Iterable[Any], velocities: Any = None
    ) -> None:
        self.boxes, self.scores, self.labels = _columns(boxes, 7, scores, labels)
        self.velocities = None if velocities is None else _numbers("velocities", velocities, (2,))
        if self.velocities is not None and len(self.velocities) != len(self):
            raise InputError(f"there are {len(self)} boxes and {len(self.velocities)} velocities")
        faults, faulty = box_faults(self.boxes, self.scores)
        if faulty:
            row = int(np.flatnonzero(faults)[0])
            raise InputError(f"detection {row} cannot be used: {BOX_FAULTS[faults[row]]}")

    def __len__(self) -> int:
        return len(self.boxes)

    def __add__(self, other: "Detections") -> "Detections":
        parts = self, other
        velocities = [
            np.full((len(p), 2), np.nan) if p.velocities is None else p.velocities for p in parts
        ]
        boxes, scores = np.vstack([p.boxes for p in parts]), np.hstack([p.scores for p in parts])
        return Detections(boxes, scores, self.labels + other.labels, np.vstack(velocities))

    def __repr__(self) -> str:
        return f"Detections({self.boxes!r}, {self.scores!r}, {self.labels!r})"


class ImageDetections:
    """One image's boxes from any camera detector.

    Args:
        boxes: (N, 4) left, top, right and bottom, in pixels.
        scores: (N,) confidences in 0..1.
        labels: N class names, such as "pedestrian".
    """

    __slots__ = ("boxes", "labels", "scores")

    def __init__(self, boxes: Any, scores: Any, labels: Iterable[Any]) -> None:
        self.boxes, self.scores, self.labels = _columns(boxes, 4, scores, labels)
        faults = rectangle_faults(self.boxes, self.scores)
        for row in np.flatnonzero(faults):
            raise InputError(f"detection {row} cannot be used: {RECTANGLE_FAULTS[faults[row]]}")

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        return f"ImageDetections({self.boxes!r}, {self.scores!r}, {self.labels!r})"


@dataclass(slots=True)
class Tracks:
    """The objects believed to exist in one frame.

    In an image, boxes are (N, 4) left, top, right and bottom. Velocities (N, 2) and covariances
    (N, 2, 2) are then those of the centre, in pixels.
    """

    ids: Array  # (N,) identities; a tracker never uses one twice
    boxes: Array  # (N, 7) x, y, z, length, width, height, yaw
    velocities: Array  # (N, 3) m/s
    yaw_rates: Array  # (N,) rad/s
    covariances: Array  # (N, 11, 11) over the box, the velocity and the yaw rate, in that order
    scores: Array  # (N,) probability that the object exists
    labels: Array  # (N,) class names
    occluded: Array  # (N,) True where the object is reported although nothing saw it
    detection_indices: Array  # (N,) the row of this frame's matching detection, or -1
    #: With camera detections: (N, 4) each track's rectangle in the image that shows it best, or
    #: NaN; and (N,) that camera's index, or -1.
    image_boxes: Array | None = None
    cameras: Array | None = None
    #: Each track's likeliest places, its own first: (N, k, 3) centres where there was a cloud, or
    #: (N, k, 4) boxes in an image.
    hypotheses: Array | None = None

    @property
    def in_image(self) -> bool:
        """Whether these are tracks in an image."""
        return bool(self.boxes.shape[1] == 4)

    def __len__(self) -> int:
        return len(self.ids)

    def at(self, rows: Array) -> "Tracks":
        """Return some of the tracks."""
        columns = (getattr(self, column.name) for column in fields(self))
        return Tracks(*(None if column is None else column[rows] for column in columns))  # type: ignore[arg-type]
