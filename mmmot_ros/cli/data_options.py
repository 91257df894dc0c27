"""The options that say which data a command reads."""

import argparse
from pathlib import Path


def _sequences(text: str) -> list[int]:
    try:
        return list(dict.fromkeys(int(part) for part in text.split(",")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected numbers such as 1,6,8, not {text!r}") from None


def count(text: str) -> int:
    """Read a whole number above 0."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def add_sequences(parser: argparse.ArgumentParser) -> None:
    """Add the choice of sequences."""
    parser.add_argument(
        "--sequences", type=_sequences, metavar="1,6,8", help="sequences or scenes, by number"
    )


def add_half(parser: argparse.ArgumentParser) -> None:
    """Add the choice between the training and the validation frames."""
    parser.add_argument(
        "--half", choices=("first", "second"), help="of each MOTChallenge sequence; default: both"
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """Add the inputs of `track` and `fit`."""
    add_sequences(parser)
    add_half(parser)
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="INPUT",
        help="a bag, or a KITTI tracking, nuScenes or MOTChallenge folder",
    )
    parser.add_argument(
        "--detections",
        type=Path,
        metavar="PATH",
        help="another detector's files, or its topic in the bag",
    )
    parser.add_argument(
        "--camera-detections",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="a camera detector's files, or its Detection2DArray topic in the bag; repeatable",
    )
    parser.add_argument(
        "--poses", type=Path, metavar="PATH", help="KITTI ego poses, or MOTChallenge image warps"
    )


def add_scored(parser: argparse.ArgumentParser) -> None:
    """Add the labels and results of `eval`."""
    add_sequences(parser)
    add_half(parser)
    parser.add_argument(
        "input",
        type=Path,
        metavar="INPUT",
        help="a recording with a labels.csv, or a KITTI, nuScenes or MOTChallenge folder",
    )
    parser.add_argument(
        "--view",
        type=count,
        metavar="DEGREES",
        help="score a recording this far to each side; default: where it is labelled",
    )
    parser.add_argument("results", type=Path, metavar="RESULTS", help="what `mmmot track` wrote")
    parser.add_argument(
        "--hidden", action="store_true", help="for a recording, also score the hidden objects"
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")
