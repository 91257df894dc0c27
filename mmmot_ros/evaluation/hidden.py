"""Score hidden objects on the ground plane. A label that holds under 5 points is hidden."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from mmmot_ros.arrays import Array
from mmmot_ros.evaluation.ground_plane import GROUPS, REACH, Snapshot, inside
from mmmot_ros.evaluation.metrics import Scores
from mmmot_ros.evaluation.top_k import TopK

_GROUP = {label: n for n, labels in enumerate(GROUPS.values()) for label in labels}
_GRACE = 1.0  # s on either side of an occlusion, in which the object must be tracked


def _groups(labels: Array) -> Array:
    return np.array([_GROUP.get(label, -1) for label in labels], int)


def _matches(shot: Snapshot, labels: Array, places: Array) -> tuple[Array, Array]:
    """Match labels one to one with tracks of their group, given (N, k, 3) places."""
    apart = np.linalg.norm(shot.truth.boxes[:, None, None, :2] - places[..., :2], axis=-1).min(-1)
    near = (apart < REACH) & (_groups(shot.truth.labels)[:, None] == _groups(labels))
    rows, columns = linear_sum_assignment(np.where(near, apart - 2 * REACH, 0))
    return rows[near[rows, columns]], columns[near[rows, columns]]


def score_hidden(shots: Iterable[Snapshot], view: float) -> dict[str, Scores]:
    """Return Top-k F1 of vehicles and people together."""
    tally = TopK()
    for shot in shots:
        truth, hidden = shot.truth, shot.hidden
        scored = inside(truth.boxes, view) & (_groups(truth.labels) >= 0)
        labels = np.concatenate([shot.tracks.labels, hidden.labels])
        centres = np.repeat(shot.tracks.boxes[:, None, :3], hidden.places.shape[1], axis=1)
        places = np.concatenate([centres, hidden.places])
        counted = inside(places[:, 0], view) & (_groups(labels) >= 0)
        for k in tally.sizes:
            rows, columns = _matches(shot, labels, places[:, :k])
            found = rows[scored[rows]]
            false = np.delete(counted, columns).sum()
            tally.add(k, ~shot.seen[scored], (np.cumsum(scored) - 1)[found], len(found) + false)
    return tally.scores()


def kept_identities(
    shots: Sequence[Snapshot], period: float, longest: float = 3.0
) -> tuple[int, int]:
    """Count the occlusions of tracked objects that an identity outlasted, and all of them."""
    lives = defaultdict(list)
    for shot in shots:
        rows, columns = _matches(shot, shot.tracks.labels, shot.tracks.boxes[:, None, :3])
        followers = np.full(len(shot.seen), -1)
        followers[rows] = shot.tracks.ids[columns]
        for row in np.flatnonzero(inside(shot.truth.boxes, np.pi)):
            lives[shot.truth.ids[row]].append((shot.seen[row], followers[row]))
    outcomes, grace = [], round(_GRACE / period)
    for life in lives.values():
        seen, followers = np.array(life).T
        for start, end in np.flatnonzero(np.diff([1, *seen, 1])).reshape(-1, 2):
            before = followers[max(start - grace, 0) : start]
            after = followers[end : end + grace]
            before, after = before[before >= 0], after[after >= 0]
            if len(before) and len(after) and (end - start) * period <= longest + 1e-6:
                outcomes.append(before[-1] == after[0])
    return int(sum(outcomes)), len(outcomes)
