"""The command line: its options, and the one place where errors become exit codes."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from mmmot_ros.cli.data_options import add_half, add_inputs, add_scored, add_sequences, count
from mmmot_ros.errors import MmmotError, missing_library
from mmmot_ros.memory import keep_freed_memory


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def make_parser() -> argparse.ArgumentParser:
    """Return the parser of every command."""
    settings = _Parser(add_help=False)
    settings.add_argument("--config", type=Path, metavar="FILE", help="a YAML file of settings")
    settings.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="change one setting; repeatable",
    )
    settings.add_argument("--profile", type=Path, metavar="FILE", help="a profile from `mmmot fit`")

    parser = _Parser(prog="mmmot", description="Track objects in 3D from a LiDAR and cameras.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, parents=[settings])

    demo = command(
        "demo", "Track a simulated drive; write its bag, the tracks, a video and scores."
    )
    demo.add_argument(
        "--out", type=Path, default=Path("out/demo"), metavar="DIR", help="default: out/demo"
    )
    demo.add_argument("--frames", type=count, help="the drive's length at 10 Hz; default: 100")

    track = command("track", "Track the objects in bags or data sets.")
    add_inputs(track)
    track.add_argument("--out", type=Path, required=True, metavar="DIR", help="where results go")
    track.add_argument(
        "--offline", action="store_true", help="also use future frames, for labelling logs"
    )
    track.add_argument("--video", action="store_true", help="also draw the tracks into a video")
    workers = track.add_mutually_exclusive_group()
    workers.add_argument("--jobs", type=count, metavar="N", help="use N processes of this machine")
    workers.add_argument("--cluster", metavar="ADDRESS", help="use this Dask scheduler's workers")

    fit = command("fit", "Fit the tracker to one detector on labelled data.")
    add_inputs(fit)
    fit.add_argument("--out", type=Path, required=True, metavar="FILE", help="the profile to write")

    add_scored(command("eval", "Score results against labels."))

    doctor = command("doctor", "Say what a bag or the live graph holds, and what is wrong.")
    doctor.add_argument("bag", type=Path, nargs="?", metavar="BAG", help="default: the live graph")
    doctor.add_argument(
        "--out",
        type=Path,
        default=Path("out/doctor"),
        metavar="DIR",
        help="for the pictures and the parameter file; default: out/doctor",
    )
    doctor.add_argument("--seconds", type=count, help="how much to examine; default: 20, live 5")

    train = command("train", "Train a model on labelled data.")
    add_sequences(train)
    add_half(train)
    parts = "detector", "fusion", "appearance", "switcher", "transmot", "dman"
    train.add_argument("part", choices=parts)
    train.add_argument(
        "inputs",
        type=Path,
        nargs="*",
        metavar="INPUT",
        help="a KITTI, nuScenes or MOTChallenge folder, or a recording with a labels.csv",
    )
    train.add_argument("--out", type=Path, required=True, metavar="FILE", help="the model to write")
    train.add_argument("--steps", type=count, help="default: as for the shipped model")
    train.add_argument("--batch", type=count, help="the detector's crops in a step; default: 16")
    train.add_argument(
        "--start", type=Path, metavar="FILE", help="fine-tune this model, `shipped` or `simulated`"
    )
    train.add_argument(
        "--teacher",
        type=Path,
        metavar="FILE",
        help="a detector that finds the parked vehicles which the labels lack",
    )
    train.add_argument(
        "--without", action="append", default=[], metavar="PART", help="of a cue, to ablate it"
    )
    train.add_argument("--seed", type=int, default=0)

    export = command("export", "Write the networks as ONNX files.")
    export.add_argument("--out", type=Path, required=True, metavar="DIR", help="where they go")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit code."""
    options = make_parser().parse_args(arguments)
    keep_freed_memory()
    if sys.stderr.isatty():
        importlib.import_module("mmmot_ros.cli.compiling").announce_compiling()
    else:  # a log keeps every state of a progress bar
        os.environ.setdefault("TQDM_MININTERVAL", "30")
    try:
        # Imported late, so that --help and light commands do not wait for torch.
        importlib.import_module(f"mmmot_ros.cli.{options.command}").run(options)
    except (MmmotError, OSError) as error:
        print(f"mmmot: {' '.join(str(error).split())}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(f"mmmot: {missing_library(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("mmmot: interrupted", file=sys.stderr)
        return 130
    return 0
