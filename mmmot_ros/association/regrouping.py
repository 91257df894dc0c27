"""Offline: split tracks where their looks change, and merge the pieces that look alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.association.looks import unit
from mmmot_ros.objects import Tracks

_SPAN, _MIN_CROPS = 10, 4  # crops on each side of a cut; in a piece that may merge
#: The cosines below which a track is split and above which pieces merge, by `Onlooker.relative`.
_COSINES = {True: (0.25, 0.65), False: (0.55, 0.8)}
_MAX_GAP, _SPEED, _SLACK = 4.0, 1.0, 0.7  # s; sizes a second; sizes


@dataclass
class _Piece:
    label: str
    places: list[tuple[int, int]] = field(default_factory=list)  # frame, and row in its Tracks
    embeddings: list[Array] = field(default_factory=list)  # zero without a crop

    def part(self, start: int, stop: int | None) -> "_Piece":
        return _Piece(self.label, self.places[start:stop], self.embeddings[start:stop])


def regrouped(
    frames: Sequence[Tracks], journal: Sequence[tuple[float, Array]], relative: bool = True
) -> list[Tracks]:
    """Return the tracks under new identities, given each frame's stamp and embeddings."""
    unlike, alike = _COSINES[relative and any(tracks.in_image for tracks in frames)]
    stamps = [stamp for stamp, _ in journal]
    whole: dict[int, _Piece] = {}
    for frame, (tracks, (_, own)) in enumerate(zip(frames, journal, strict=False)):
        for row, (identity, index) in enumerate(
            zip(tracks.ids, tracks.detection_indices, strict=True)
        ):
            piece = whole.setdefault(identity, _Piece(tracks.labels[row]))
            piece.places.append((frame, row))
            piece.embeddings.append(
                own[index] if 0 <= index < len(own) else np.zeros(own.shape[1], own.dtype)
            )
    pieces = sorted(
        (part for piece in whole.values() for part in _split(piece, unlike)),
        key=lambda piece: piece.places[0],
    )
    before = _merge(pieces, frames, stamps, alike)
    identities = list(range(len(pieces)))
    ids = [tracks.ids.copy() for tracks in frames]
    for n, piece in enumerate(pieces):
        identities[n] = identities[before.get(n, n)]
        for frame, row in piece.places:
            ids[frame][row] = identities[n]
    return [replace(tracks, ids=own) for tracks, own in zip(frames, ids, strict=True)]


def _split(piece: _Piece, unlike: float) -> list[_Piece]:
    """Cut wherever the crops before and after are least alike, if that is unlike enough."""
    crops = np.flatnonzero(np.any(piece.embeddings, axis=1))
    if len(crops) < 2 * _SPAN:
        return [piece]
    sums = np.cumsum(np.pad(np.array(piece.embeddings, "f4")[crops], ((1, 0), (0, 0))), axis=0)
    means = unit(sums[_SPAN:] - sums[:-_SPAN])
    alike, cuts = (means[_SPAN:] * means[:-_SPAN]).sum(1), []
    while alike.min() < unlike:
        worst = alike.argmin()
        cuts.append(crops[worst + _SPAN])
        alike[max(worst - _SPAN, 0) : worst + _SPAN] = 1
    starts = [0, *sorted(cuts)]
    return list(map(piece.part, starts, [*starts[1:], None]))


def _merge(
    pieces: Sequence[_Piece], frames: Sequence[Tracks], stamps: Sequence[float], alike: float
) -> dict[int, int]:
    """Return each piece's predecessor, taking the most alike pairs first."""

    def end(piece: _Piece, which: int) -> tuple[float, Array, float]:
        frame, row = piece.places[which]
        box = frames[frame].boxes[row]
        if frames[frame].in_image:
            return stamps[frame], (box[:2] + box[2:]) / 2, box[3] - box[1]
        return stamps[frame], box[:2], max(box[3], 1.7)

    usable = [
        n for n, own in enumerate(pieces) if np.any(own.embeddings, axis=1).sum() >= _MIN_CROPS
    ]
    looks = {n: unit(np.sum(pieces[n].embeddings, 0, "f4")) for n in usable}
    starts = np.array([end(pieces[n], 0)[0] for n in usable])
    offers = {}
    for first in usable:
        time, place, size = end(pieces[first], -1)
        for k in range(*np.searchsorted(starts, [time, time + _MAX_GAP], side="right")):
            second = usable[k]
            later, there, _ = end(pieces[second], 0)
            near = np.hypot(*(there - place)) < size * (_SLACK + _SPEED * (later - time))
            apart = pieces[second].places[0][0] > pieces[first].places[-1][0]
            if near and apart and pieces[first].label == pieces[second].label:
                offers[first, second] = looks[first] @ looks[second]
    before: dict[int, int] = {}
    taken = set()
    for (first, second), cosine in sorted(offers.items(), key=lambda offer: -offer[1]):
        if cosine > alike and first not in taken and second not in before:
            before[second] = first
            taken.add(first)
    return before
