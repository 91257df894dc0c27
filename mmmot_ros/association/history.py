"""What the cues remember of each track."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mmmot_ros.arrays import Array
from mmmot_ros.association.looks import Looks

_KEPT = 100  # crops


class Sighting(NamedTuple):
    """One detection of a track."""

    frame: int
    stamp: float
    plot: Array
    score: float
    embedding: Array
    quality: float
    clear: bool
    map: Array


class Crops(deque[Sighting]):
    """One object's latest clear crops. The last before it is lost mostly show whatever hides it."""

    def __init__(self) -> None:
        super().__init__(maxlen=_KEPT)

    def offer(self, crop: Sighting) -> None:
        """Keep a crop that is clear, or better than all that there are."""
        if self and not self[-1].clear and crop.quality >= self[-1].quality:
            self[-1] = crop
        elif crop.clear or not self:
            self.append(crop)

    def spread(self, count: int) -> list[Sighting]:
        """Return so many, evenly spaced from the first to the last."""
        return [self[round(n * (len(self) - 1) / (count - 1))] for n in range(count)]


@dataclass
class Target:
    """One track."""

    recent: deque[Sighting] = field(default_factory=lambda: deque(maxlen=8))
    crops: Crops = field(default_factory=Crops)
    tracked: bool = True  # whether a single-object tracker still follows it
    model: Any = None  # that tracker's own
    state: Any = None  # the cue's own


class History(dict[int, Target]):
    """The live tracks, by identity."""

    frame = 0  # the number of the frame that comes next

    def add(self, ids: Iterable[int], rows: Iterable[int], looks: Looks) -> None:
        """Keep these tracks, each with the detection in its row if there is one."""
        earlier, clear = dict(self), looks.clear()
        self.clear()
        for identity, row in zip(ids, rows, strict=True):
            target = earlier.get(identity)
            if 0 <= row < len(looks.scores):
                target = target or Target()
                sighting = Sighting(
                    self.frame,
                    looks.stamp,
                    looks.places.plots[row].copy(),
                    looks.scores[row],
                    looks.embeddings[row].copy(),
                    looks.qualities[row],
                    clear[row] and looks.shown[row],
                    looks.maps[row].astype("f2"),
                )
                target.recent.append(sighting)
                if looks.shown[row]:
                    target.crops.offer(sighting)
            if target is not None:
                self[identity] = target
        self.frame += 1
