"""One input or sequence as a piece of work, which any process can do and a rerun can skip."""

import argparse
import functools
import hashlib
import json
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import cv2

from mmmot_ros.cli.shared import open_input, pipeline_for, printed_problems
from mmmot_ros.cli.tracking import Tracking, check_sources
from mmmot_ros.config import Config
from mmmot_ros.errors import MmmotError
from mmmot_ros.memory import keep_freed_memory
from mmmot_ros.messages.problems import Problems

TRACKED, SKIPPED, FAILED, UNFINISHED = "tracked", "skipped", "failed", "unfinished"
#: Options that do not change a job's results, or do so through the settings.
_ELSEWHERE = ("inputs", "out", "jobs", "cluster", "config", "set", "profile")
_loaded = threading.local()  # the latest pipeline of each thread


class Outcome(NamedTuple):
    """What became of a job."""

    status: str
    frames: int = 0
    seconds: float = 0.0
    cause: str = ""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Job:
    """All that a worker needs to know. Its paths are absolute."""

    path: Path
    sequence: str  # empty for the whole input
    folder: Path
    options: argparse.Namespace
    config: Config
    method: str  # a digest of the code, the models and the settings
    data: str  # a digest of the input's files

    @property
    def name(self) -> str:
        """The job as the user knows it."""
        return f"{self.path} {self.sequence}".strip()

    @property
    def key(self) -> str:
        """Differs whenever the results would."""
        return _digest([self.method, self.data, self.sequence, str(self.folder)])

    @property
    def _receipt(self) -> Path:
        return self.folder / f".finished-{_digest([self.sequence])}"

    def finished(self) -> Outcome | None:
        """Return the outcome of an earlier run, if its results are current and untouched."""
        try:
            receipt = json.loads(self._receipt.read_bytes())
            results = [self.folder / name for name in receipt["names"]]
            current = (receipt["key"], receipt["files"]) == (self.key, files_digest(results))
            return Outcome(SKIPPED, receipt["frames"]) if current else None
        except (OSError, ValueError, LookupError, TypeError):
            return None

    def run(self, in_worker: bool = True) -> Outcome:
        """Track, and return what became of it. In a worker it keeps to one thread, and is quiet."""
        warnings: list[str] = []
        start = time.monotonic()
        try:
            problems = Problems(warnings.append) if in_worker else printed_problems()
            frames = self._track(problems, in_worker)
        except Exception as error:
            own = isinstance(error, MmmotError | OSError)
            cause = " ".join((str(error) if own else repr(error)).split())
            return Outcome(FAILED, 0, time.monotonic() - start, cause, tuple(warnings))
        return Outcome(TRACKED, frames, time.monotonic() - start, "", tuple(warnings))

    def _track(self, problems: Problems, in_worker: bool) -> int:
        config = self.config
        if in_worker:
            keep_freed_memory()
            cv2.setNumThreads(1)
            config = config.updated({"threads": config.threads or 1})
        dataset = open_input(self.path, self.options, config, problems)
        check_sources(dataset, self.folder)
        wanted = self.method, config, dataset.has_detections
        if getattr(_loaded, "wanted", None) != wanted:
            _loaded.pipeline = pipeline_for([dataset], config)
            _loaded.wanted = wanted
        tracking = Tracking(
            dataset,
            _loaded.pipeline,
            self.options.offline,
            self.options.video,
            [self.sequence] if self.sequence else None,
            quiet=in_worker,
        )
        names = tracking.replace_results(self.folder, self.key)
        receipt = {"key": self.key, "names": names, "frames": tracking.frames}
        receipt["files"] = files_digest(self.folder / name for name in names)
        self._receipt.write_text(json.dumps(receipt), "utf-8")
        return tracking.frames


def method_digest(config: Config, options: argparse.Namespace) -> str:
    """Return a digest of what decides the results, apart from the input."""
    chosen = {name: value for name, value in vars(options).items() if name not in _ELSEWHERE}
    others = [options.detections, options.poses, *options.camera_detections]
    named = [Path(getattr(config, name)) for name in file_settings(config)]
    files = files_digest([*named, *filter(None, others)])
    return _digest([_package_digest(), repr(config), repr(chosen), files])


def file_settings(config: Config) -> list[str]:
    """Return the settings that name a file or a folder."""
    names = [s.name for s in fields(config) if s.name.endswith(("profile", "_model", "onnx"))]
    return [
        name for name in names if getattr(config, name) and Path(getattr(config, name)).exists()
    ]


def files_digest(paths: Iterable[Path], apart_from: Path | None = None) -> str:
    """Return a digest of the names, sizes and times of these files, and of all in these folders."""
    files = [file for path in paths for file in (path, *sorted(path.rglob("*"))) if file.is_file()]
    kept = [file for file in files if not (apart_from and file.is_relative_to(apart_from))]
    return _digest(f"{file} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in kept)


@functools.cache
def _package_digest() -> str:
    root = Path(__file__).parents[1]
    files = sorted([*root.rglob("*.py"), *root.glob("models/*")])
    return _digest(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()[:16]
