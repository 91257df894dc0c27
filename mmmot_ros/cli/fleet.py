"""Track many inputs, here or on a Dask cluster, so that each fails alone and none is done twice."""

import argparse
import copy
import csv
import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from mmmot_ros.cli.jobs import (
    FAILED,
    UNFINISHED,
    Job,
    Outcome,
    file_settings,
    files_digest,
    method_digest,
)
from mmmot_ros.cli.shared import open_input
from mmmot_ros.config import Config
from mmmot_ros.datasets.storage import find_bag
from mmmot_ros.datasets.tables import as_text
from mmmot_ros.errors import InputError, MmmotError, optional_import
from mmmot_ros.files import replacing
from mmmot_ros.messages.problems import Problems

_SUMMARY = "summary.csv"
_COLUMNS = ("input", "sequence", "status", "frames", "seconds", "warnings", "folder", "cause")


def track_all(folders: Sequence[Path], options: argparse.Namespace, config: Config) -> None:
    """Track each input into its folder, and write the summary. Fails at the end if any did."""
    summary = options.out / _SUMMARY
    if summary.exists() and not summary.read_bytes().startswith(",".join(_COLUMNS).encode()):
        raise InputError(f"{summary} is no earlier summary; choose another --out")
    jobs = list(_plan(folders, options, config))
    outcomes = [job.finished() or Outcome(UNFINISHED) for job in jobs]
    due = {n: job for n, job in enumerate(jobs) if outcomes[n].status == UNFINISHED}
    try:
        for n, outcome in _work(due, options):
            outcomes[n] = outcome
            for text in outcome.warnings:
                print(f"warning: {jobs[n].name}: {text}", file=sys.stderr)
            detail = outcome.cause or f"{outcome.frames} frames into {jobs[n].folder}"
            print(f"{outcome.status} {jobs[n].name}: {detail}", flush=True)
    finally:
        _write_summary(summary, jobs, outcomes)
    counts = Counter(outcome.status for outcome in outcomes)
    print(", ".join(f"{count} {status}" for status, count in counts.items()) + f"; see {summary}")
    if causes := [outcome.cause for outcome in outcomes if outcome.status == FAILED]:
        raise MmmotError(f"{len(causes)} of {len(jobs)} failed; the first: {causes[0]}")


def _plan(folders: Sequence[Path], options: argparse.Namespace, config: Config) -> Iterator[Job]:
    """Yield jobs whose paths mean the same to a worker in another directory."""

    def anchored(path: Path | None) -> Path | None:
        return path.resolve() if path and path.exists() else path  # or it names a topic

    options = copy.copy(options)
    options.detections, options.poses = anchored(options.detections), anchored(options.poses)
    options.camera_detections = list(map(anchored, options.camera_detections))
    config = config.updated({n: Path(getattr(config, n)).resolve() for n in file_settings(config)})
    method = method_digest(config, options)
    out = options.out.resolve()
    for given, folder in zip(options.inputs, folders, strict=True):
        path = given.resolve()
        try:
            sequences, data = [""], files_digest(find_bag(path))
        except InputError:
            sequences = _sequences(path, options, config)
            data = files_digest([path], out)
        for sequence in sequences:
            yield Job(path, sequence, folder.resolve(), options, config, method, data)


def _sequences(path: Path, options: argparse.Namespace, config: Config) -> list[str]:
    """Return the sequences of a data set if each has its own result, and else the whole."""
    with suppress(MmmotError, OSError):  # the job will fail in the same way, and say why
        dataset = open_input(path, options, config, Problems(lambda _: None))
        if list(dataset.result_names) == [f"{name}.txt" for name in dataset.lengths]:
            return list(dataset.lengths)
    return [""]


def _work(jobs: dict[int, Job], options: argparse.Namespace) -> Iterator[tuple[int, Outcome]]:
    """Yield each job's number and outcome as it ends."""
    if not (jobs and (options.jobs or options.cluster)):
        yield from ((n, job.run(in_worker=False)) for n, job in jobs.items())
        return
    dask = optional_import("distributed", "--jobs or --cluster")
    with ExitStack() as stack:
        address = options.cluster or stack.enter_context(
            dask.LocalCluster(
                n_workers=min(options.jobs, len(jobs)),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                memory_limit=None,
                silence_logs=logging.ERROR,
            )
        )
        try:
            client = stack.enter_context(dask.Client(address, timeout=10, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach the Dask scheduler at {address}: {error}") from error
        futures = {client.submit(job.run, pure=False): n for n, job in jobs.items()}
        for future in dask.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # such as a bag that has ended several workers
                outcome = Outcome(FAILED, cause=" ".join(str(error).split()))
            yield futures[future], outcome


def _write_summary(path: Path, jobs: list[Job], outcomes: list[Outcome]) -> None:
    with replacing(path) as new, new.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(_COLUMNS)
        for job, (status, frames, seconds, cause, warnings) in zip(jobs, outcomes, strict=True):
            cells = job.path, job.sequence, status, frames, f"{seconds:.1f}", len(warnings)
            table.writerow(as_text(str(cell)) for cell in (*cells, job.folder, cause))
