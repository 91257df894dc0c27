"""What every kind of input offers: frames to track, their labels, and its own form of results."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from mmmot_ros.datasets.labels import Truth
from mmmot_ros.frame import Frame
from mmmot_ros.messages.bundle import Bundle
from mmmot_ros.objects import Tracks


class Step(NamedTuple):
    """One frame of a sequence."""

    number: int
    frame: Frame
    bundle: Bundle | None = None  # for frames that came from messages


#: The steps of one sequence, each with the pipeline's answer.
Tracked = Iterable[tuple[Step, Tracks]]


class Dataset(ABC):
    """One or more sequences of frames."""

    #: The number of frames in each sequence, by name.
    lengths: Mapping[str, int]
    #: Whether frames bring their own detections.
    has_detections: bool
    #: The files that it is read from, and the names of those that `write` makes.
    sources: Sequence[Path]
    result_names: Sequence[str]

    @abstractmethod
    def steps(self, name: str) -> Iterator[Step]:
        """Yield a sequence's frames. This never reads labels."""

    @abstractmethod
    def truths(self, name: str) -> Mapping[int, Truth]:
        """Return a sequence's labels for every frame number."""

    @abstractmethod
    def write(self, folder: Path, results: Iterable[tuple[str, Tracked]]) -> None:
        """Write the results of each named sequence into an empty folder."""
