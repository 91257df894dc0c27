"""Accuracy through the command line: from raw sensors, and on other detectors' KITTI boxes."""

import tempfile
from pathlib import Path

from common import TRAINING, VALIDATION, data_folder, header, listed, mmmot, row, scores

PUBLISHED = Path(__file__).parents[1] / "config/chiu2020.yaml"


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


def kitti(out: Path) -> None:
    """Print the official scores, each with a profile that was fitted on the other group."""
    root, profile = data_folder() / "kitti_tracking", out / "profile.yaml"
    header(
        "Detector",
        "Scored on",
        "Settings",
        "Car HOTA",
        "Car switches",
        "Pedestrian HOTA",
        "Vehicle ground-plane HOTA",
    )
    fitted = {"fitted": ("--profile", profile)}
    more = {
        "fitted, `--offline`": ("--profile", profile, "--offline"),
        "fitted, `chiu2020.yaml`": ("--profile", profile, "--config", PUBLISHED),
        "general profile": (),
    }
    camera = ("--camera-detections", root / "rrc")
    with_camera = {"fitted, with RRC": ("--profile", profile, *camera)}
    more_with_camera = {
        "fitted, with RRC, `--offline`": ("--profile", profile, *camera, "--offline"),
        "general profile, with RRC": camera,
    }
    fitted_without = {"fitted without RRC, tracked with it": ("--profile", profile, *camera)}
    for detector, group, fitting, variants in (
        ("pointrcnn", VALIDATION, camera, fitted | more | with_camera | more_with_camera),
        ("pointrcnn", TRAINING, camera, fitted | with_camera),
        ("pvrcnn", VALIDATION, (), fitted | fitted_without),
    ):
        inputs = (
            root / "training",
            "--detections",
            root / detector,
            "--poses",
            root / "poses",
            "--sequences",
        )
        mmmot(
            "fit",
            *inputs,
            listed(TRAINING if group == VALIDATION else VALIDATION),
            *fitting,
            "--out",
            profile,
        )
        for variant, options in variants.items():
            mmmot("track", *inputs, listed(group), *options, "--out", out)
            image, ground = scores(root / "training", out, "--sequences", listed(group)).values()
            figures = (
                image["car"]["HOTA"],
                image["car"]["switches"],
                image["pedestrian"]["HOTA"],
                ground["vehicle"]["HOTA"],
            )
            row(detector, "validation" if group == VALIDATION else "other ten", variant, *figures)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        recordings(Path(scratch))
        kitti(Path(scratch))
