"""Accuracy through the command line: from raw sensors, and on other detectors' KITTI boxes.

usage: accuracy.py [recordings] [boxes] [camera]
"""

import sys
import tempfile
from pathlib import Path

from common import TRAINING, VALIDATION, data_folder, header, listed, mmmot, row, scores

PUBLISHED = Path(__file__).parents[1] / "config/chiu2020.yaml"
Variants = dict[str, tuple[object, ...]]
#: The detector, the sequences to score, the options of `fit`, and those of each `track`.
Runs = list[tuple[str, tuple[int, ...], tuple[object, ...], Variants]]


def recordings(out: Path) -> None:
    """Print ground-plane scores of the validation recordings."""
    header("Recording", "Settings", "HOTA", "DetA", "AssA", "Switches", "False", "Missed")
    variants = {
        "default": (),
        "`images=none`": ("--set", "images=none"),
        "`association=mahalanobis`": ("--set", "association=mahalanobis"),
        "`--offline`": ("--offline",),
        "`detector_model=simulated`": ("--set", "detector_model=simulated"),
    }
    for name in ("kitti_0001", "lyft"):
        for variant, options in variants.items():
            bag = data_folder() / "recordings" / name / "bag"
            mmmot("track", bag, *options, "--out", out)
            (groups,) = scores(bag, out).values()
            row(
                name,
                variant,
                *(
                    groups["vehicle"][key]
                    for key in ("HOTA", "DetA", "AssA", "switches", "false", "missed")
                ),
            )


def kitti(out: Path, runs: Runs) -> None:
    """Print the official scores, each with a profile that was fitted on the other group."""
    root = data_folder() / "kitti_tracking"
    profile = out / "profile.yaml"
    header(
        "Detector",
        "Scored on",
        "Settings",
        "Car HOTA",
        "Car switches",
        "Pedestrian HOTA",
        "Vehicle ground-plane HOTA",
    )
    for detector, group, fitting, variants in runs:
        inputs = (root / "training", "--detections", root / detector, "--poses", root / "poses")
        other = listed(TRAINING if group == VALIDATION else VALIDATION)
        mmmot("fit", *inputs, "--sequences", other, *fitting, "--out", profile)
        for variant, options in variants.items():
            fitted = () if variant.startswith("general") else ("--profile", profile)
            mmmot("track", *inputs, "--sequences", listed(group), *fitted, *options, "--out", out)
            image, ground = scores(root / "training", out, "--sequences", listed(group)).values()
            figures = (
                image["car"]["HOTA"],
                image["car"]["switches"],
                image["pedestrian"]["HOTA"],
                ground["vehicle"]["HOTA"],
            )
            row(detector, "validation" if group == VALIDATION else "other ten", variant, *figures)


def boxes(out: Path) -> None:
    """Score other detectors' 3D boxes alone."""
    fitted: Variants = {"fitted": ()}
    more = {
        "fitted, `--offline`": ("--offline",),
        "fitted, `chiu2020.yaml`": ("--config", PUBLISHED),
        "general profile": (),
    }
    runs = [("pointrcnn", VALIDATION, (), fitted | more), ("pointrcnn", TRAINING, (), fitted)]
    kitti(out, [*runs, ("pvrcnn", VALIDATION, (), fitted)])


def camera(out: Path) -> None:
    """Score them together with a camera detector's boxes."""
    rrc = ("--camera-detections", data_folder() / "kitti_tracking/rrc")
    more = {"fitted, `--offline`": (*rrc, "--offline"), "general profile": rrc}
    runs: Runs = [
        ("pointrcnn", VALIDATION, rrc, {"fitted": rrc} | more),
        ("pointrcnn", VALIDATION, (), {"fitted without camera boxes": rrc}),
        ("pointrcnn", TRAINING, rrc, {"fitted": rrc}),
    ]
    kitti(out, runs)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recordings, boxes, camera)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
