"""Where the shipped models are, and how results are written without harming earlier ones."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mmmot_ros.errors import InputError

SHIPPED = Path(__file__).parent / "models"
INCOMPLETE, _MARK = "incomplete", "INCOMPLETE"


@contextmanager
def staging(folder: Path, tag: str = "") -> Iterator[Path]:
    """Yield an empty folder whose entries replace those in `folder` if the block succeeds.

    What a killed process has left under the same tag is removed.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but results need a folder")
    folder.mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f".unfinished-{tag}-*") if tag else ():
        shutil.rmtree(left, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f".unfinished-{tag}-", dir=folder) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        old.mkdir()
        yield new
        names = sorted(entry.name for entry in new.iterdir())
        for name in names:
            _check_replaceable(folder / name, new / name)
        try:
            for name in names:
                if (folder / name).exists():
                    (folder / name).rename(old / name)
                (new / name).rename(folder / name)
        except BaseException:  # also on Ctrl-C: put the earlier result back whole
            for name in names:
                if not (new / name).exists():
                    (folder / name).rename(new / name)
                if (old / name).exists():
                    (old / name).rename(folder / name)
            raise


def _check_replaceable(old: Path, new: Path) -> None:
    """Refuse to replace a folder that holds anything but an earlier version of the result."""
    if old.is_dir():
        for entry in old.iterdir():
            if not (new / entry.name).exists():
                raise InputError(
                    f"{old} holds {entry.name}, which is no earlier result; choose another --out"
                )


@contextmanager
def resulting(folder: Path, worth_keeping: Callable[[], bool], tag: str = "") -> Iterator[Path]:
    """As `staging`, but what a failed block has written is kept, in the subfolder `incomplete`."""
    kept = folder / INCOMPLETE
    with staging(folder, tag) as new:
        (new / _MARK).touch()  # now, since the disk may be full later
        try:
            yield new
        except BaseException as error:
            if worth_keeping():
                with suppress(OSError):
                    if isinstance(error, OSError):
                        _drop_torn_frames(new)
                    _remove_incomplete(kept)
                    new.rename(kept)
            raise
        (new / _MARK).unlink()
    _remove_incomplete(kept)


def is_incomplete(folder: Path) -> bool:
    """Say whether a folder holds the results of a run that did not finish."""
    return (folder / _MARK).is_file()


def check_complete(folder: Path) -> None:
    """Refuse the results of a run that did not finish."""
    if is_incomplete(folder):
        raise InputError(f"{folder} holds the results of a run that did not finish; track again")


def _remove_incomplete(folder: Path) -> None:
    if is_incomplete(folder):
        shutil.rmtree(folder, ignore_errors=True)


def _drop_torn_frames(folder: Path) -> None:
    """Cut off the last frame of each table that was being written, since it may lack rows."""
    sequences = sorted(folder.glob("*.txt"), key=lambda file: file.stat().st_mtime_ns)
    for table in (*folder.glob("*.csv"), *sequences[-1:]):
        with table.open("r+b") as file:
            end, start, number = 0, 0, b""
            for line in file:
                if line.endswith(b"\n") and line.replace(b",", b" ").split()[:1] != [number]:
                    start = end
                    number = b"".join(line.replace(b",", b" ").split()[:1])
                end += len(line)
            file.truncate(start if number.isdigit() else end)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path whose file replaces `path` once the block has succeeded."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but the result is a file")
    with staging(path.parent) as folder:
        yield folder / path.name
