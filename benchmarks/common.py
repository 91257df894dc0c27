"""What the benchmarks share. They find the real data through MMMOT_DATA."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

TRAINING = (0, 2, 3, 4, 5, 7, 9, 11, 17, 20)
VALIDATION = (1, 6, 8, 10, 12, 13, 14, 15, 16, 18, 19)
EQUAL_RECALL = "Ghosts, LiDAR alone", "With the camera", "False boxes, LiDAR alone", "With it"


def data_folder() -> Path:
    """Return the folder of real data, or end the program."""
    if not os.environ.get("MMMOT_DATA"):
        sys.exit("set MMMOT_DATA to the folder of real data (docs/benchmarks.md)")
    return Path(os.environ["MMMOT_DATA"]).absolute()


def mmmot(*arguments: object) -> str:
    """Run the command line as a process of its own, and return what it prints."""
    command = [sys.executable, "-m", "mmmot_ros", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def scores(*arguments: object) -> Any:
    """Return the report of `mmmot eval`."""
    return json.loads(mmmot("eval", *arguments, "--json"))


def at_equal_recall(wanted: dict[str, float], curve: Iterable[dict[str, float]]) -> list[float]:
    """Return the ghosts and false boxes of a run, each followed by a curve's at as many misses."""
    curve = sorted(curve, key=lambda scores: scores["missed"])
    missed = [scores["missed"] for scores in curve]
    return [
        figure
        for key in ("ghosts", "false")
        for figure in (
            wanted[key],
            float(np.interp(wanted["missed"], missed, [own[key] for own in curve], np.nan, np.nan)),
        )
    ]


def header(*cells: object) -> None:
    """Begin a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.1f}" if cell >= 1 else f"{cell:.2g}"


def row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print(
        "|",
        " | ".join(_text(cell) for cell in cells),
        "|",
        flush=True,
    )


def listed(numbers: Iterable[int]) -> str:
    """Return numbers as --sequences takes them."""
    return ",".join(map(str, numbers))
