"""Where the shipped models are, and how results are written without harming earlier ones."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mmmot_ros.errors import InputError

SHIPPED = Path(__file__).parent / "models"


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield an empty folder whose entries replace those in `folder` if the block succeeds."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but results need a folder")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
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
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path whose file replaces `path` once the block has succeeded."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but the result is a file")
    with staging(path.parent) as folder:
        yield folder / path.name
