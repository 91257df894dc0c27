"""Files of detections alone as a data set, without calibration, poses or labels."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from mmmot_ros.datasets.dataset import Dataset, Step, Tracked
from mmmot_ros.datasets.detection_files import find_sequences, read_entries, stack_detections
from mmmot_ros.datasets.kitti.calibration import NOMINAL_RIG
from mmmot_ros.datasets.kitti.results import write_results
from mmmot_ros.datasets.kitti.sensors import PERIOD
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Frame

_KEYFRAME_PERIOD = 0.5  # s in nuScenes


class BoxFiles(Dataset):
    """The sequences in a detector's folder."""

    has_detections = True

    def __init__(self, path: Path) -> None:
        self._path, files = path, find_sequences(path)
        self.sources = [file for own in files.values() for file in own]
        self.result_names = [f"{name}.txt" for name in files]
        entries = {name: read_entries(own) for name, own in files.items()}
        self._found = stack_detections(entries, lambda _, values: NOMINAL_RIG.from_kitti(values))
        self.lengths = {name: max(own, default=-1) + 1 for name, own in self._found.items()}

    def steps(self, name: str) -> Iterator[Step]:
        """Yield frames at 10 Hz, or at 2 Hz for files named after nuScenes scenes."""
        period = _KEYFRAME_PERIOD if name.startswith("scene-") else PERIOD
        for number in range(self.lengths[name]):
            yield Step(number, Frame(number * period, detections=self._found[name][number]))

    def truths(self, name: str) -> Mapping[int, Truth]:
        """Refuse, since there are none."""
        raise InputError(f"{self._path} holds detections alone, and no labels")

    def write(self, folder: Path, results: Iterable[tuple[str, Tracked]]) -> None:
        """Write NAME.txt in KITTI's tracking format."""
        for name, tracked in results:
            write_results(folder / f"{name}.txt", NOMINAL_RIG, tracked)
