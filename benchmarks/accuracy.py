"""Accuracy through the command line: from raw sensors, and on other detectors' KITTI boxes.

usage: accuracy.py [recordings] [boxes] [camera] [ghosts]
"""

import sys
import tempfile
from pathlib import Path

from common import (
    EQUAL_RECALL,
    TRAINING,
    VALIDATION,
    at_equal_recall,
    data_folder,
    header,
    listed,
    mmmot,
    row,
    scores,
)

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
    }
    general: Variants = {
        "general profile": (),
        "general, `self_calibration=false`": ("--set", "self_calibration=false"),
    }
    runs = [
        ("pointrcnn", VALIDATION, (), fitted | more | general),
        ("pointrcnn", TRAINING, (), fitted),
    ]
    kitti(out, [*runs, ("pvrcnn", VALIDATION, (), fitted | general)])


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


def ghosts(out: Path) -> None:
    """Print what a camera detector leaves of the false tracks, on the validation sequences."""
    root, profile = data_folder() / "kitti_tracking", out / "profile.yaml"
    lidar = root / "training", "--detections", root / "pointrcnn", "--poses", root / "poses"
    validation, runs = ("--sequences", listed(VALIDATION)), []
    for inputs, thresholds in (
        (lidar, (0.5,)),
        (
            (*lidar, "--camera-detections", root / "rrc"),
            (0.2, 0.35, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99),
        ),
    ):
        mmmot("fit", *inputs, "--sequences", listed(TRAINING), "--out", profile)
        for least in thresholds:
            options = "--profile", profile, "--set", f"min_existence={least}"
            mmmot("track", *inputs, *validation, *options, "--out", out)
            runs.append(scores(root / "training", out, *validation))
    header("At equal recall", *EQUAL_RECALL)
    for measure, groups in runs[0].items():
        for group in (own for own in groups if own != "cyclist"):  # RRC finds none
            alone, *curve = (run[measure][group] for run in runs)
            row(f"{group}, {measure}", *at_equal_recall(alone, curve))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (recordings, boxes, camera, ghosts)}
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or parts:
            parts[name](Path(scratch))
