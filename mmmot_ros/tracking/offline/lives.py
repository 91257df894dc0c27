"""One track's whole life: smoothed, and described for the offline models."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.tracking.inputs import CAMERA_HINDSIGHT_INPUTS
from mmmot_ros.tracking.offline.smoothing import Timeline, smooth
from mmmot_ros.tracking.records import NOTE, OBSERVATION, VEHICLE

#: A track's observation in one frame, and what the cameras made of a track in one frame.
HIT = np.dtype(
    [("frame", "i8"), ("id", "i8"), ("alias", "i8"), ("trust", "f8"), ("seen", OBSERVATION)]
)
_NOTED = ("time_unlooked", "camera", "rectangle", "overlap", "share", "cover")
LOOK = np.dtype(
    [("frame", "i8"), ("id", "i8"), ("existence", "f8"), *((name, NOTE[name]) for name in _NOTED)]
)
_NEARBY = 0.35  # s, the reach of the `nearby` inputs


class Life(NamedTuple):
    """One track in every frame from its first hit to its last."""

    identity: int
    label: int
    alias: int
    frames: Array
    owners: Array  # the identity that it had online
    rows: Array  # of the detections, or -1 in a gap
    means: Array
    covariances: Array
    judged: Array  # where a camera detector had it in view
    cameras: Array  # which one found it, or -1
    rectangles: Array
    inputs: Array  # CAMERA_HINDSIGHT_INPUTS


def life_of(timeline: Timeline, hits: Array, looks: Array, classes: Array, rules: Array) -> Life:
    """Return the life that a run of hits makes. `looks` may be those of every track."""
    seen, hit_frames = hits["seen"].copy(), hits["frame"].copy()
    label = int(np.bincount(seen["label"], np.logaddexp(0, seen["logit"])).argmax())
    means, covariances = smooth(timeline, hit_frames, seen, label, classes, rules)
    frames = np.arange(hit_frames[0], hit_frames[-1] + 1)
    rows = np.full(len(frames), -1)
    hit = np.zeros(len(frames), bool)
    rows[hit_frames - frames[0]] = seen["row"]
    hit[hit_frames - frames[0]] = True

    # Each frame takes the look at the piece of track that was last hit.
    own = looks[slice(*np.searchsorted(looks["frame"], (frames[0], frames[-1] + 1)))]
    owners = hits["id"][np.cumsum(hit) - 1]
    own = own[own["id"] == owners[own["frame"] - frames[0]]]
    shown, judged = np.zeros(len(frames), LOOK), np.zeros(len(frames), bool)
    shown[own["frame"] - frames[0]], judged[own["frame"] - frames[0]] = own, True
    found = (shown["overlap"] > 0) & (shown["time_unlooked"] == 0)

    times = timeline.times[frames]
    columns = {
        **_describe_hits(times, hit, seen["logit"], hits["trust"]),
        **_describe_looks(times, judged, shown),
        "missed": rows < 0,
        "vehicle": classes["family"][label] == VEHICLE,
        "log_range": np.log1p(np.hypot(*(means[:, :2] - timeline.poses[frames, :2, 3]).T)),
    }
    inputs = np.empty((len(frames), len(CAMERA_HINDSIGHT_INPUTS)))
    for i, name in enumerate(CAMERA_HINDSIGHT_INPUTS):
        inputs[:, i] = columns[name]
    return Life(
        int(hits["id"][0]),
        label,
        int(hits["alias"][-1]),
        frames,
        owners,
        rows,
        means,
        covariances,
        judged,
        np.where(found, shown["camera"], -1),
        shown["rectangle"],
        inputs,
    )


def _nearby(times: Array) -> Callable[[Array | float, Array], Array]:
    """Return a function that spreads values at some of the times over those around them."""
    period = max(np.ptp(times) / max(len(times) - 1, 1), 0.01)
    reach = int(3 * _NEARBY / period) + 1
    kernel = np.exp(-np.abs(np.arange(-reach, reach + 1)) * period / _NEARBY)

    def nearby(values: Array | float, where: Array) -> Array:
        spread = np.zeros(len(times))
        spread[where] = values
        return np.convolve(spread, kernel / kernel.sum())[reach:-reach]

    return nearby


def _describe_hits(times: Array, hit: Array, logits: Array, trusts: Array) -> dict[str, Array]:
    nearby, hit_times = _nearby(times), times[hit]
    weight = nearby(1.0, hit) + 1.5e-4
    before, after = np.cumsum(hit) - 1, np.cumsum(hit) - hit
    return {
        "log_gap": np.log1p((hit_times[after] - hit_times[before]) / 0.1),
        "nearby_logit": nearby(logits, hit) / weight,
        "nearby_hits": weight,
        "mean_logit": logits.mean(),
        "best_logit": logits.max(),
        "log_hits": np.log(min(len(logits), 100)),
        "hit_rate": hit.mean(),
        "mean_trust": trusts.mean(),
        "best_trust": trusts.max(),
        "nearby_trust": nearby(trusts, hit) / weight,
        "time_from_start": np.sqrt(np.minimum(times - times[0], 3)),
        "time_to_end": np.sqrt(np.minimum(times[-1] - times, 3)),
    }


def _describe_looks(times: Array, judged: Array, looks: Array) -> dict[str, Array | float]:
    nearby, sighted = _nearby(times), looks["overlap"] > 0
    return {
        "trust": np.log((looks["existence"] + 1e-3) / (1.001 - looks["existence"])),
        "sighted": sighted,
        "nearby_sightings": nearby(1.0, sighted) / (nearby(1.0, judged) + 1.5e-4),
        "sighting_rate": sighted.sum() / max(judged.sum(), 1),
        "log_sightings": np.log1p(np.minimum(sighted.sum(), 100)),
        **{name: looks[name] for name in ("overlap", "share", "cover")},
    }
