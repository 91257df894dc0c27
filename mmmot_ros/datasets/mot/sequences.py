"""Find MOTChallenge's sequences, and read what each says of itself."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from mmmot_ros.datasets.tables import data_rows, read_text
from mmmot_ros.errors import InputError

_MARKS = ("seqinfo.ini", "det/det.txt", "gt/gt.txt")
_MAX_LENGTH = 10**6


@dataclass(frozen=True)
class Clip:
    """One sequence, or half of one."""

    folder: Path
    length: int  # of the whole
    frames: range  # they count from 1
    rate: float | None  # Hz
    size: tuple[int, int] | None
    images: Path

    @property
    def name(self) -> str:
        """The sequence's name, which is its folder's."""
        return self.folder.name


def find_challenge(path: Path, numbers: Sequence[int] | None, half: str | None) -> list[Clip]:
    """Return the chosen sequences of a MOTChallenge folder; none if `path` is something else."""
    folders = _sequences([path]) or _sequences(path.glob("*")) or _sequences(path.glob("train/*"))
    if not folders:
        if half is not None:
            raise InputError(f"--half needs a MOTChallenge folder, and {path} is none")
        return []
    if numbers is not None:
        for number in set(numbers) - set(map(_number, folders)):
            raise InputError(f"{path} has no sequence {number}")
        folders = [folder for folder in folders if _number(folder) in numbers]
    return [_clip(folder.absolute(), half) for folder in folders]


def _sequences(folders: Iterable[Path]) -> list[Path]:
    return sorted(own for own in folders if any((own / mark).is_file() for mark in _MARKS))


def _number(folder: Path) -> int | None:
    """Return the 2 of MOT17-02-FRCNN."""
    digits = re.findall(r"\d+", folder.absolute().name)
    return int(digits[-1]) if digits else None


def _clip(folder: Path, half: str | None) -> Clip:
    path = folder / "seqinfo.ini"
    lines = (line.partition("=") for line in read_text(path).split("\n")) if path.exists() else ()
    info = {
        name.strip().lower(): re.split(r"\s[#;]", value)[0].strip(" \t\"'")
        for name, _, value in lines
    }

    def number(name: str, highest: float) -> float | None:
        if name.lower() not in info:
            return None
        text = info[name.lower()].replace(",", ".")
        if not re.fullmatch(r"\d+(\.\d*)?", text) or not 0 < float(text) <= highest:
            raise InputError(f"{path}: {name} must be above 0 and at most {highest}, not {text!r}")
        return float(text)

    images = folder / info.get("imdir", "img1")
    length = int(number("seqLength", _MAX_LENGTH) or _counted_length(folder, images))
    width = number("imWidth", 10**5)
    height = number("imHeight", 10**5)
    middle = length // 2 + 2
    frames = range(
        middle if half == "second" else 1,
        min(middle, length + 1) if half == "first" else length + 1,
    )
    size = (int(width), int(height)) if width and height else None
    return Clip(folder, length, frames, number("frameRate", 1000), size, images)


def _counted_length(folder: Path, images: Path) -> int:
    numbers = [int(file.stem) for file in images.glob("*.*") if file.stem.isdecimal()]
    if not numbers and (folder / "det/det.txt").exists():
        numbers = [row.whole(0, 1, _MAX_LENGTH) for row in data_rows(folder / "det/det.txt")]
    if not numbers or max(numbers) > _MAX_LENGTH:
        raise InputError(f"{folder} needs a seqinfo.ini with a seqLength")
    return max(numbers)
