"""Draw tracks into camera images and onto a bird's-eye view of the cloud."""

import functools
from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.frame import Camera, Frame, checked_points
from mmmot_ros.geometry.boxes import box_corners
from mmmot_ros.geometry.poses import invert, transform_point
from mmmot_ros.geometry.projection import project_boxes, project_edges
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.messages.outputs.style import ARROW_TIME, MIN_ARROW_SPEED, Trails, caption, colour_of
from mmmot_ros.objects import Tracks
from mmmot_ros.tracking.neighbours import sort_order

WIDTH, CAMERA_HEIGHT, MAP_HEIGHT = 1280, 400, 560
_SCALE = 11.5  # pixels a metre
_BACKGROUND = 24  # a grey level
_SIDES = [[0, 1], [1, 2], [2, 3], [3, 0]]
_DASHES = np.linspace(0, 1, 6).reshape(3, 2, 1)  # from and to, along an edge


@functools.lru_cache(1024)
def _colour(identity: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in reversed(colour_of(identity)))


def _write(picture: Array, text: str, place: Array, colour: tuple[int, ...]) -> None:
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.4, 1)
    x, y = int(place[0]), int(max(place[1] - 4, height + 2))
    cv2.rectangle(picture, (x - 1, y - height - 1), (x + width + 1, y + 3), (20, 20, 20), -1)
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.4, colour, 1, cv2.LINE_AA)


def _lines(picture: Array, lines: Array, colour: tuple[int, ...], closed: bool = False) -> None:
    pixels = np.minimum(np.maximum(lines + 0.5, -20_000), 20_000).astype(np.int32)
    cv2.polylines(picture, list(pixels), closed, colour, 1, cv2.LINE_AA)


def _edges(picture: Array, ends: Array, colour: tuple[int, ...], occluded: bool) -> None:
    """Draw (N, 2, 2) edges of a box; dashed if the object is hidden."""
    if occluded:
        ends = (ends[:, None, :1] + _DASHES * (ends[:, None, 1:] - ends[:, None, :1])).reshape(
            -1, 2, 2
        )
    _lines(picture, ends, colour)


def camera_view(camera: Camera, tracks: Tracks, scale: float) -> Array:
    """Return a camera's image, scaled, with tracks in the LiDAR's frame or in that image."""
    assert camera.image is not None
    picture = cv2.resize(camera.image, None, fx=scale, fy=scale)
    if tracks.in_image:
        rectangles = tracks.boxes
        shares = np.ones(len(tracks))
        order = tracks.boxes[:, 3].argsort()
        edges = rectangles[:, [[0, 1], [2, 1], [2, 3], [0, 3]]][:, _SIDES] * scale
    else:
        rectangles, shares = project_boxes(camera, tracks.boxes)
        edges = project_edges(camera, tracks.boxes) * scale
        order = np.argsort(-np.hypot(tracks.boxes[:, 0], tracks.boxes[:, 1]))
    for n in order:
        if shares[n] > 0.05:
            visible = edges[n][np.isfinite(edges[n]).all((1, 2))]
            _edges(picture, visible, _colour(tracks.ids[n]), tracks.occluded[n])
            _write(
                picture,
                f"{tracks.labels[n]} {tracks.ids[n]}",
                rectangles[n, :2] * scale,
                _colour(tracks.ids[n]),
            )
    return picture


def cloud_view(image: Array, pixels: Array, points: Array) -> Array:
    """Return an image with points at their pixels, from red when near to blue when far."""
    picture, ranges = image.copy(), np.linalg.norm(points, axis=1)
    shades = np.clip(255 - 85 * np.log(np.maximum(ranges, 1e-3) / 3), 0, 255).astype(np.uint8)
    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_JET).reshape(256, 3)
    order, size = np.argsort(-ranges), 1 + image.shape[1] // 1300
    for down, right in np.ndindex(size, size):
        columns, rows = (pixels[order].astype(np.intp) - (right, down)).clip(0).T
        picture[rows, columns] = colours[shades[order]]
    return picture


@compiled
def _cloud_from_above(points: Array, mount: Array) -> Array:
    """Return the map's grey ground, on which points are lighter the higher they stand."""
    picture = np.full((MAP_HEIGHT, WIDTH), _BACKGROUND, np.uint8)
    places = np.empty((len(points), 2), np.int64)
    heights = np.empty(len(points))
    count = 0
    for n in range(len(points)):
        x, y, z = transform_point(mount, points[n, 0], points[n, 1], points[n, 2])
        column, row = WIDTH / 2 + _SCALE * x, MAP_HEIGHT / 2 - _SCALE * y
        if 0 <= column < WIDTH and 0 <= row < MAP_HEIGHT and abs(z) < np.inf:
            places[count, 0], places[count, 1], heights[count] = row, column, z
            count += 1
    few = heights[: count : 1 + count // 500].copy()
    ground = few[sort_order(few)[len(few) // 4]] if count else 0.0
    for n in range(count):
        shade = min(70 + 90 * max(heights[n] - ground, 0.0), 210.0)
        picture[places[n, 0], places[n, 1]] = max(picture[places[n, 0], places[n, 1]], shade)
    return picture


def map_view(points: Array, mount: Array, tracks: Tracks, trails: Sequence[Array]) -> Array:
    """Return the view from above, with the vehicle in the middle and heading right."""

    def pixels(places: Array) -> Array:
        return places[..., :2] * (_SCALE, -_SCALE) + (WIDTH / 2, MAP_HEIGHT / 2)

    grey = _cloud_from_above(checked_points(points), np.ascontiguousarray(mount, float))
    picture = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    _lines(
        picture, pixels(np.array([[[1.5, 0], [-1, 0.8], [-1, -0.8]]])), (255, 255, 255), closed=True
    )
    corners = pixels(box_corners(tracks.boxes)[:, :4])
    moving = np.hypot(*tracks.velocities[:, :2].T) >= MIN_ARROW_SPEED
    colours = list(map(_colour, tracks.ids))
    # Captions come first, so that they cover no box. One above the map would stand there alone.
    for n in np.flatnonzero(corners[:, :, 1].max(1) > 0).tolist():
        text = caption(tracks.ids[n], tracks.labels[n], tracks.velocities[n], tracks.occluded[n])
        _write(picture, text if moving[n] else str(tracks.ids[n]), corners[n].min(0), colours[n])
    centres = tracks.boxes[:, :3]
    arrows = pixels(np.stack([centres, centres + ARROW_TIME * tracks.velocities], axis=1))
    for n, (start, end) in enumerate(np.clip(arrows, -2e4, 2e4).astype(int).tolist()):
        _lines(picture, pixels(trails[n])[None], tuple(part // 2 for part in colours[n]))
        _edges(picture, corners[n, _SIDES], colours[n], tracks.occluded[n])
        if moving[n]:
            cv2.arrowedLine(picture, start, end, colours[n], 1, cv2.LINE_AA, tipLength=0.15)
    return picture


def _filling(camera: Camera, tracks: Tracks) -> Array:
    """Return one camera's view at the size of the whole picture; blank if it has no image."""
    picture = np.full((CAMERA_HEIGHT + MAP_HEIGHT, WIDTH, 3), _BACKGROUND, np.uint8)
    image = picture if camera.image is None else camera.image
    scale = min(len(picture) / len(image), WIDTH / image.shape[1])
    view = camera_view(replace(camera, image=image), tracks, scale)[: len(picture), :WIDTH]
    picture[: len(view), : view.shape[1]] = view
    return picture


class Painter:
    """Draws one picture for each of a recording's frames: its cameras above its map."""

    def __init__(self) -> None:
        self._trails = Trails()

    def paint(self, frame: Frame, tracks: Tracks) -> Array:
        """Return the picture of a frame and of the tracks that the pipeline gave for it."""
        if tracks.in_image:
            return _filling(frame.cameras[0], tracks)
        strip = np.full((CAMERA_HEIGHT, WIDTH, 3), _BACKGROUND, np.uint8)
        in_lidar = transform_tracks(invert(frame.to_world), tracks)
        cameras = [camera for camera in frame.cameras if camera.image is not None]
        rows = 1 + (len(cameras) > 3)
        columns = -(-len(cameras) // rows)
        for n, camera in enumerate(cameras):
            width, height = WIDTH // columns, CAMERA_HEIGHT // rows
            scale = min(width / camera.calibration.width, height / camera.calibration.height)
            view = camera_view(camera, in_lidar, scale)[:height, :width]
            top = n // columns * height + (height - len(view)) // 2
            left = n % columns * width + (width - view.shape[1]) // 2
            strip[top : top + len(view), left : left + view.shape[1]] = view
        to_vehicle = np.eye(4) if frame.pose is None else invert(frame.pose)
        points = np.zeros((0, 3)) if frame.points is None else frame.points
        trails = self._trails.extend(frame.stamp, tracks, to_vehicle)
        above = map_view(points, frame.mount, transform_tracks(to_vehicle, tracks), trails)
        return np.vstack([strip, above])
