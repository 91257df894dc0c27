"""A MOTChallenge folder as a data set, which is tracked in the image."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.datasets.dataset import Dataset, Step, Tracked
from mmmot_ros.datasets.detection_files import Entry
from mmmot_ros.datasets.image_boxes import challenge_entry, stack_image_detections
from mmmot_ros.datasets.labels import Truth
from mmmot_ros.datasets.mot.boxes import box_lines
from mmmot_ros.datasets.mot.sequences import Clip
from mmmot_ros.datasets.tables import data_rows
from mmmot_ros.errors import InputError
from mmmot_ros.frame import Camera, Frame
from mmmot_ros.messages.problems import Problems
from mmmot_ros.tracking.classes import least_of_people

HYPOTHESES = "hypotheses"  # the folder beside the results
_USUAL_RATE = 25.0  # Hz


class Challenge(Dataset):
    """Sequences with their public detections, or with another detector's."""

    has_detections = True

    def __init__(
        self,
        clips: Sequence[Clip],
        detections: Path | None,
        warps: Path | None,
        config: Config,
        problems: Problems,
    ) -> None:
        self.clips = {clip.name: clip for clip in clips}
        self._config = config
        self.lengths = {clip.name: len(clip.frames) for clip in clips}
        files = {
            c.name: _file_of(c, detections, len(clips)) if detections else c.folder / "det/det.txt"
            for c in clips
        }
        self._found = stack_image_detections({c.name: _entries(files[c.name], c) for c in clips})
        moves = {clip.name: _file_of(clip, warps, len(clips)) for clip in clips} if warps else {}
        self._warps = {name: _read_warps(path, self.clips[name]) for name, path in moves.items()}
        self.sources = [*files.values(), *moves.values()]
        self.result_names = [HYPOTHESES, *(f"{name}.txt" for name in self.clips)]
        for clip in clips:
            if clip.rate is None:
                text = f"{clip.name} has no frameRate in a seqinfo.ini; taking {_USUAL_RATE:g} Hz"
                problems.report("no frame rate", text)

    def steps(self, name: str) -> Iterator[Step]:
        """Yield frames of one camera, with its image and its depth image where there are any."""
        clip, warps = self.clips[name], self._warps.get(name)
        pictures, depths = _numbered(clip.images), _numbered(clip.folder / "depth")
        size = clip.size or (
            _read_image(min(pictures.values())).shape[1::-1] if pictures else (0, 0)
        )
        if self._config.images == ("none",):
            pictures = {}
        for number in clip.frames:
            camera = Camera.uncalibrated(
                size[0],
                size[1],
                name=name,
                detections=self._found[name][number],
                image=_read_image(pictures[number]) if number in pictures else None,
                warp=None if warps is None else warps[number - 1],
                depth=_read_depth(depths[number]) if number in depths else None,
            )
            yield Step(number, Frame((number - 1) / (clip.rate or _USUAL_RATE), cameras=(camera,)))

    def truths(self, name: str) -> Mapping[int, Truth]:
        """Refuse, since the labels are image boxes."""
        raise InputError(f"{self.clips[name].folder} has no 3D labels")

    def write(self, folder: Path, results: Iterable[tuple[str, Tracked]]) -> None:
        """Write NAME.txt with the likely tracks, and hypotheses/NAME.txt with all places of all."""
        (folder / HYPOTHESES).mkdir()
        least = least_of_people(self._config, in_image=True) * self._config.learned_existence
        for name, tracked in results:
            with (
                (folder / f"{name}.txt").open("w", encoding="utf-8") as likely,
                (folder / HYPOTHESES / f"{name}.txt").open("w", encoding="utf-8") as possible,
            ):
                for (number, _, _), tracks in tracked:
                    boxes = tracks.boxes[:, None]
                    rows = ~tracks.occluded | (tracks.scores >= least)
                    likely.writelines(box_lines(number, tracks, rows, boxes))
                    places = boxes if tracks.hypotheses is None else tracks.hypotheses
                    possible.writelines(box_lines(number, tracks, np.arange(len(tracks)), places))


def _file_of(clip: Clip, path: Path, clips: int) -> Path:
    if path.is_file():
        if clips > 1:
            raise InputError(f"{path} is one file, but several sequences need a folder")
        return path
    for name in (".txt", ".csv", "/det/det.txt", "/det.txt"):
        if (path / f"{clip.name}{name}").is_file():
            return path / f"{clip.name}{name}"
    raise InputError(
        f"{path} has no {clip.name}.txt" if path.exists() else f"{path} does not exist"
    )


def _entries(path: Path, clip: Clip) -> list[Entry]:
    entries = []
    for row in data_rows(path):
        row.expect(7, 8, 9, 10)
        row.whole(0, 1, clip.length)
        entries.append(challenge_entry(row, "pedestrian"))
    return entries


def _read_warps(path: Path, clip: Clip) -> Array:
    """Read lines of a frame, counted from 0 or from 1, and the 2x3 warp into it."""
    warps = {}
    for row in data_rows(path):
        row.expect(7)
        warps[row.whole(0)] = warp = np.reshape(row.numbers(1), (2, 3))
        if not 0.1 < np.linalg.det(warp[:, :2]) < 10:
            raise row.error("this warp mirrors or collapses the image")
    first = 0 if 0 in warps or clip.length not in warps else 1
    for number in range(first + 1, first + clip.length):
        if number not in warps:
            raise InputError(f"{path} has no warp for frame {number}")
    return np.array([warps.get(first + n, np.eye(2, 3)) for n in range(clip.length)])


def _numbered(folder: Path) -> dict[int, Path]:
    return {int(file.stem): file for file in sorted(folder.glob("*.*")) if file.stem.isdecimal()}


def _read_image(path: Path, mode: int = cv2.IMREAD_COLOR) -> Array:
    image = cv2.imread(str(path), mode)
    if image is None:
        raise InputError(f"{path} is not a readable image")
    return image


def _read_depth(path: Path) -> Array:
    if path.suffix.lower() != ".npy":
        return _read_image(path, cv2.IMREAD_ANYDEPTH)
    try:
        return np.asarray(np.load(path))
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a NumPy array: {error}") from error
