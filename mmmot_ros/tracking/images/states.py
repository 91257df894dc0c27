"""Observe and predict boxes in an image. Noise grows with inverse depth (Khurana et al. 2021)."""

import math

import numpy as np

from mmmot_ros.arrays import Array, Record, compiled
from mmmot_ros.geometry.rectangles import covered_share, overlap
from mmmot_ros.tracking import kalman
from mmmot_ros.tracking.images.agility import (
    ACCELERATION,
    DRIFT,
    INITIAL_RATE,
    SWERVE,
    TURN,
    agility_of,
    approach,
    cut_off,
)
from mmmot_ros.tracking.images.records import ASPECT, GROWTH, NEAR, TALL
from mmmot_ros.tracking.neighbours import sort_order
from mmmot_ros.tracking.observations import logit_of
from mmmot_ros.tracking.records import OBSERVATION, VX, VY, X, Y

LOGIT_LIMIT, SHARP_LOGIT = 6.0, 2.5  # a surer box than the second is no more exact
_DEPTH_ERROR, _DEPTH_DRIFT = 0.1, 0.15  # shares of the inverse depth; the second after a second
_CAMERA_MEMORY = 0.15  # s, over which the camera keeps up its motion
_HABIT = 3.0  # s, over which it is judged how restless the camera is
_MIN_SHAKE = 10.0**2  # (pixels / s)^2
_BORDER = 0.02  # of the image, by which a box that was cut off may still reach beyond it
_CALM = 0.5  # the agility beyond which a track's own motion drowns the camera's


@compiled
def fill_rectangle(state: Array, rectangle: Array) -> None:
    """Fill in the left, top, right and bottom of a state or an observation."""
    half = state[TALL] / 2
    rectangle[0], rectangle[2] = state[X] - half * state[ASPECT], state[X] + half * state[ASPECT]
    rectangle[1], rectangle[3] = state[Y] - half, state[Y] + half


@compiled
def track_rectangles(tracks: Array) -> Array:
    """Return the rectangle of every track."""
    rectangles = np.empty((len(tracks), 4))
    for n in range(len(tracks)):
        fill_rectangle(tracks[n].mean, rectangles[n])
    return rectangles


@compiled
def seen_rectangles(observations: Array) -> Array:
    """Return the rectangle of every observation."""
    rectangles = np.empty((len(observations), 4))
    for m in range(len(observations)):
        fill_rectangle(observations[m].values, rectangles[m])
    return rectangles


@compiled
def inverse_depth(depth: Array, view: Record, x: float, y: float, state: Array) -> float:
    """Return the median in the middle of a box of a state's size at x and y; 0 if unmeasured."""
    if not depth.size:
        return 0.0
    samples, count = np.empty(15), 0
    for i in range(15):
        across = (x + (i % 3 - 1) * 0.2 * state[TALL] * state[ASPECT]) / view.size[0]
        down = (y + (i // 3 - 2) * 0.15 * state[TALL]) / view.size[1]
        if 0 <= across < 1 and 0 <= down < 1:
            value = depth[int(down * depth.shape[0]), int(across * depth.shape[1])]
            if 0 < value < np.inf:
                samples[count], count = 1 / value, count + 1
    return samples[sort_order(samples[:count])[count // 2]] if count > 4 else 0.0


@compiled
def observe_image(
    boxes: Array,
    scores: Array,
    labels: Array,
    size: tuple[float, float],
    depth: Array,
    views: Array,
    noises: Array,
) -> Array:
    """Return the observations, best first, and learn the image's size and the scale of depths."""
    view, noise, keys = views[0], noises[0], np.empty(len(boxes))
    for m in range(len(boxes)):
        keys[m] = boxes[m, 0] + (boxes[m, 3] + boxes[m, 2] / math.pi) / math.pi
        for i in range(2):
            view.size[i] = max(view.size[i], boxes[m, 2 + i])
    if size[0] > 0:
        view.size[0], view.size[1] = size
    for m in range(len(boxes)):
        for i in range(2):
            beyond = max(-boxes[m, i], boxes[m, 2 + i] - size[i])
            view.unbounded = view.unbounded or not size[i] or beyond > _BORDER * size[i]
    observations = np.zeros(len(boxes), OBSERVATION)
    order = sort_order(keys)  # by place, so that the order of the input changes nothing
    order = order[sort_order(-scores[order])]
    for m, row in enumerate(order):
        seen, box = observations[m], boxes[row]
        seen.row = row
        seen.label = labels[row]
        seen.score = scores[row]
        seen.size = NEAR
        seen.logit = min(max(logit_of(scores[row]), -LOGIT_LIMIT), LOGIT_LIMIT)
        values, height = seen.values, max(box[3] - box[1], 1e-3)
        values[X], values[Y] = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        values[TALL] = height
        values[ASPECT] = max(box[2] - box[0], 1e-3) / height
        cover = 0.0
        for other in order:
            if scores[other] < 0.5:
                break
            if boxes[other, 3] > box[3]:
                cover = max(cover, covered_share(box, boxes[other]))
        for i in range(NEAR):
            unit = values[ASPECT] if i == ASPECT else height
            error = noise.error[i] * math.exp(-noise.error_slope[i] * min(seen.logit, SHARP_LOGIT))
            error *= 1 + noise.error_when_covered[i] * cover
            values[i] -= noise.bias[i] * unit
            seen.noise[i, i] = (error * unit) ** 2
        near = inverse_depth(depth, view, values[X], values[Y], values)
        if near > 0:
            values[NEAR] = near
            seen.noise[NEAR, NEAR] = (_DEPTH_ERROR * near) ** 2
            seen.size = NEAR + 1
            if seen.logit > 0:
                view.gauge += (0.02 if view.gauge else 1.0) * (height / near - view.gauge)
    return observations


@compiled
def predict_image(
    tracks: Array,
    observations: Array,
    dt: float,
    warp: Array,
    views: Array,
    noises: Array,
    paces: Array,
) -> None:
    """Advance every track by dt seconds, into an image that `warp` maps the last one onto."""
    view, noise, step = views[0], noises[0], max(dt, 0.0)
    zoom = math.sqrt(warp[0, 0] * warp[1, 1] - warp[0, 1] * warp[1, 0])
    for n in range(len(tracks)):
        track = tracks[n]
        mean, height = track.mean, track.mean[TALL]
        track.agility = agility_of(track, paces, dt)
        if track.misses:
            mean[GROWTH] *= math.exp(-step / 0.3)
        elif track.agility:
            approach(mean, dt * track.agility**2)
        kalman.predict(mean, track.covariance, dt, False)
        mean[TALL] = max(mean[TALL], height / 2)
        _add_motion_noise(track, step, view, noise)
        if dt > 0:
            for first, shift in ((X, 1.0), (VX, 0.0)):
                x, y = mean[first], mean[first + 1]
                for i in range(2):
                    mean[first + i] = warp[i, 0] * x + warp[i, 1] * y + shift * warp[i, 2]
            mean[TALL] *= zoom
            if track.agility > _CALM and not (track.misses or view.unbounded):
                cut_off(mean, view.size)  # as the detector will
    if dt > 0 and len(tracks):
        view.step = dt
        _follow_camera(tracks, observations, dt, view)
        _note_restlessness(warp, zoom, dt, view)


@compiled
def _add_motion_noise(track: Record, dt: float, view: Record, noise: Record) -> None:
    mean, P, free = track.mean, track.covariance, track.agility
    scale = mean[TALL]
    if mean[NEAR] > 0 and view.gauge > 0:
        scale = min(max(view.gauge * mean[NEAR], scale / 2), 2 * scale)
    for i in range(3):
        power = (noise.acceleration[i] * ACCELERATION[i] ** free * scale) ** 2
        power += (i == X) * (SWERVE * free**2 * view.size[0]) ** 2
        drift = (noise.drift[i] * DRIFT[i] ** free * scale) ** 2
        kalman.add_linear_noise(P, i, VX + i, power, drift, dt)
    P[ASPECT, ASPECT] += (noise.drift[ASPECT] * DRIFT[ASPECT] ** free * mean[ASPECT]) ** 2 * dt
    P[NEAR, NEAR] += (_DEPTH_DRIFT * mean[NEAR]) ** 2 * dt if mean[NEAR] > 0 else 1e6


@compiled
def _note_restlessness(warp: Array, zoom: float, dt: float, view: Record) -> None:
    """Average how fast the image's centre moves and its scale changes."""
    squared = 0.0
    for i in range(2):
        moved = (warp[i, 0] * view.size[0] + warp[i, 1] * view.size[1] - view.size[i]) / 2
        squared += ((moved + warp[i, 2]) / dt + view.rate[i]) ** 2
    view.watched = min(view.watched + dt, _HABIT)
    weight = min(dt / view.watched, 1.0)
    view.pan += weight * (math.sqrt(squared) - view.pan)
    view.zoom += weight * (abs(math.log(zoom)) / dt - view.zoom)


@compiled
def _follow_camera(tracks: Array, observations: Array, dt: float, view: Record) -> None:
    """Move all tracks by the shift that the clear matches share, which no warp has explained.

    The more such shifts there have lately been, the more readily the next one is believed.
    """
    for i in range(2):
        view.rate[i] *= math.exp(-dt / _CAMERA_MEMORY)
    _shift(tracks, view.rate[0] * dt, view.rate[1] * dt, 0.0, 0.0)
    boxes, found = track_rectangles(tracks), seen_rectangles(observations)
    residuals = np.empty((len(tracks), 2))
    variances = np.empty((len(tracks), 2))
    count = 0
    for n in range(len(tracks)):
        track, best, most = tracks[n], -1, 0.3
        if track.misses or track.hits < 3 or not track.confirmed or track.agility > _CALM:
            continue
        for m in range(len(observations)):
            if observations[m].score < 0.5:
                break
            shared = overlap(boxes[n], found[m])
            if shared > most and observations[m].logit >= 0:
                best, most = m, shared
        if best >= 0:
            for i in range(2):
                residuals[count, i] = observations[best].values[i] - track.mean[i]
                variances[count, i] = observations[best].noise[i, i] + track.covariance[i, i]
            count += 1
    if count < 2:
        return
    x, x_variance = _common_shift(residuals[:count, 0], variances[:count, 0], view, 0, dt)
    y, y_variance = _common_shift(residuals[:count, 1], variances[:count, 1], view, 1, dt)
    _shift(tracks, x, y, x_variance, y_variance)


@compiled
def _common_shift(
    residuals: Array, variances: Array, view: Record, axis: int, dt: float
) -> tuple[float, float]:
    """Return the shift along one axis and its variance, and update the camera's rate and shake."""
    mean = residuals[sort_order(residuals.copy())[len(residuals) // 2]]
    precision = 0.0
    for _ in range(2):
        total = precision = 0.0
        for k in range(len(residuals)):
            weight = 1 / (variances[k] + (residuals[k] - mean) ** 2 / 2)
            total += weight * residuals[k]
            precision += weight
        mean = total / precision
    excess = (mean**2 - 1 / precision) / dt**2
    view.shake[axis] = max(view.shake[axis] + min(dt / 0.5, 1.0) * (excess - view.shake[axis]), 0.0)
    prior = (view.shake[axis] + _MIN_SHAKE) * dt**2
    gain = prior / (prior + 1 / precision)
    view.rate[axis] += gain * mean / dt
    return gain * mean, gain / precision


@compiled
def _shift(tracks: Array, x: float, y: float, x_variance: float, y_variance: float) -> None:
    for n in range(len(tracks)):
        track = tracks[n]
        if track.agility > _CALM:
            continue
        track.mean[X] += x
        track.mean[Y] += y
        track.covariance[X, X] += x_variance
        track.covariance[Y, Y] += y_variance


@compiled
def start_rates(tracks: Array, views: Array, noises: Array, paces: Array) -> None:
    """Set how little is known of the new tracks' motion."""
    for n in range(len(tracks)):
        track = tracks[n]
        if track.frames == 1:
            P, free = track.covariance, agility_of(track, paces, views[0].step)
            P[VX, VY] = P[VY, VX] = 0.0
            for i in range(3):
                rate = noises[0].initial_rate[i] * INITIAL_RATE**free
                P[VX + i, VX + i] = (rate * track.mean[TALL]) ** 2
            P[VX, VX] += (TURN * free**2 * views[0].size[0]) ** 2
