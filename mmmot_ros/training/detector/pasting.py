"""Paste pieces into a scan so that they hide, and are hidden by, what is already there."""

import math

import numpy as np

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.boxes import footprint_contains, footprints_overlap

_COLUMNS, _ROWS = 1200, 96  # of the depth buffer
_TOP, _ROW_HEIGHT = 0.2, 0.0085  # as the tangent of elevation
_MIN_SEEN = 0.12  # of a piece's points
_CLEARANCE, _SHARED, _PERSON_LENGTH = 0.15, 0.2, 1.3  # m
_TILE, _TILES = 0.25, 640  # the map of obstacles


@compiled
def _pixel(x: float, y: float, z: float, sensor_height: float) -> tuple[int, float]:
    distance = math.sqrt(x * x + y * y) + 1e-3
    column = int((math.atan2(y, x) / (2 * math.pi) + 0.5) * (_COLUMNS - 1e-3))
    row = min(max(int((_TOP - (z - sensor_height) / distance) / _ROW_HEIGHT), 0), _ROWS - 1)
    return row * _COLUMNS + column, distance


@compiled
def view_scene(points: Array, sensor_height: float) -> tuple[Array, Array, Array]:
    """Return each point's pixel, the nearest obstacle in each pixel, and a bit map of obstacles."""
    pixels = np.empty(len(points), np.int32)
    depth = np.full(_ROWS * _COLUMNS, 255, np.uint8)  # in half metres
    blocked = np.zeros((_TILES, _TILES // 8), np.uint8)
    for n in range(len(points)):
        x, y, z = points[n, 0], points[n, 1], points[n, 2]
        pixels[n], distance = _pixel(x, y, z, sensor_height)
        if z > 0.3:
            depth[pixels[n]] = min(depth[pixels[n]], int(min(2 * distance, 255)))
        if 0.35 < z < 2.0:
            column = int(x / _TILE + _TILES / 2)
            blocked[int(y / _TILE + _TILES / 2), column >> 3] |= 1 << (column & 7)
    return pixels, depth, blocked


@compiled
def _is_free(box: Array, blocked: Array, others: Array) -> bool:
    for other in others:
        # People's boxes span their stride, so those of neighbours overlap.
        depth = _SHARED if max(box[3], other[3]) < _PERSON_LENGTH else -_CLEARANCE
        if footprints_overlap(box, other, depth):
            return False
    cos, sin = math.cos(box[6]), math.sin(box[6])
    for along in np.arange(-box[3] / 2, box[3] / 2 + 0.1, 0.2):
        for across in np.arange(-box[4] / 2, box[4] / 2 + 0.1, 0.2):
            column = int((box[0] + cos * along - sin * across) / _TILE + _TILES / 2)
            row = int((box[1] + sin * along + cos * across) / _TILE + _TILES / 2)
            if (
                not (0 <= row < _TILES and 0 <= column < _TILES)
                or blocked[row, column >> 3] & (1 << (column & 7)) != 0
            ):
                return False
    return True


@compiled
def _place(source: Array, cloud: Array, change: Array) -> tuple[Array, Array]:
    """Mirror a piece about its line of sight, scale it, and turn it about the sensor."""
    azimuth, mirror, stretch, lift = change[0], change[1], change[2], change[6]
    own = math.atan2(source[1], source[0])
    distance = math.hypot(source[0], source[1]) * stretch
    box = source.copy()
    box[0], box[1] = distance * math.cos(azimuth), distance * math.sin(azimuth)
    box[2] = source[2] * change[5] + lift
    box[3:6] *= change[3:6]
    box[6] = azimuth + mirror * (source[6] - own)
    cos = math.cos(source[6])
    sin = math.sin(source[6])
    new_cos = math.cos(box[6])
    new_sin = math.sin(box[6])
    points = cloud.copy()
    for n in range(len(cloud)):
        dx, dy = cloud[n, 0] - source[0], cloud[n, 1] - source[1]
        along = (cos * dx + sin * dy) * change[3]
        across = (cos * dy - sin * dx) * change[4] * mirror
        points[n, 0] = box[0] + new_cos * along - new_sin * across
        points[n, 1] = box[1] + new_sin * along + new_cos * across
        points[n, 2] = cloud[n, 2] * change[5] + lift
    return box, points


@compiled
def paste(
    scene: tuple[Array, Array, Array, Array, float],
    view: tuple[Array, Array],
    bank: tuple[Array, Array, Array],
    pieces: Array,
    changes: Array,
) -> tuple[Array, Array, Array, Array]:
    """Paste the pieces that find free ground and can be seen there.

    `scene` is points, their owners, their pixels, boxes and the sensor's height; `view` the depth
    buffer and obstacle map; `bank` points, starts and boxes. Each row of `changes` is azimuth,
    mirror sign, range factor, three size factors and lift. Returns points, owners, boxes, and
    the pieces that were used, whose boxes follow the scene's.
    """
    points, owners, pixels, boxes, sensor_height = scene
    (depth, blocked), (bank_points, starts, bank_boxes) = view, bank
    room = len(points) + (starts[pieces + 1] - starts[pieces]).sum()
    all_points, all_owners = np.empty((room, 4), np.float32), np.empty(room, np.int64)
    all_pixels, all_boxes = np.empty(room, np.int64), np.empty((len(boxes) + len(pieces), 7))
    count, box_count = len(points), len(boxes)
    all_points[:count], all_owners[:count], all_pixels[:count] = points, owners, pixels
    all_boxes[:box_count] = boxes
    shadow = np.full(_ROWS * _COLUMNS, np.inf, np.float32)
    caster = np.empty(_ROWS * _COLUMNS, np.int16)
    used = np.zeros(len(pieces), np.bool_)
    for i, piece in enumerate(pieces):
        box, cloud = _place(
            bank_boxes[piece], bank_points[starts[piece] : starts[piece + 1]], changes[i]
        )
        if footprint_contains(box, 0.0, 0.0, 1.5) or not _is_free(
            box, blocked, all_boxes[:box_count]
        ):
            continue
        end = count
        for n in range(len(cloud)):
            pixel, distance = _pixel(cloud[n, 0], cloud[n, 1], cloud[n, 2], sensor_height)
            if 2 * distance < depth[pixel] + 1:
                all_points[end] = cloud[n]
                all_owners[end] = box_count
                all_pixels[end] = pixel
                end += 1
        if end - count < max(4, _MIN_SEEN * len(cloud)):
            continue
        for n in range(count, end):
            distance = math.hypot(all_points[n, 0], all_points[n, 1])
            # Beams lie further apart than rows, so a point also shades the row below it.
            for pixel in (all_pixels[n], min(all_pixels[n] + _COLUMNS, len(shadow) - 1)):
                if distance < shadow[pixel]:
                    shadow[pixel], caster[pixel] = distance, box_count
        all_boxes[box_count], used[i] = box, True
        count, box_count = end, box_count + 1
    seen = np.empty(count, np.bool_)
    for n in range(count):
        pixel = all_pixels[n]
        hidden = all_points[n, 0] ** 2 + all_points[n, 1] ** 2 > shadow[pixel] ** 2
        seen[n] = not hidden or caster[pixel] == all_owners[n]
    return all_points[:count][seen], all_owners[:count][seen], all_boxes[:box_count], pieces[used]
