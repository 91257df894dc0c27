"""`mmmot export`."""

import argparse

from mmmot_ros.cli.shared import config_from
from mmmot_ros.detection.stages import detector_stages
from mmmot_ros.errors import ConfigError
from mmmot_ros.files import staging
from mmmot_ros.fusion.images import image_stage
from mmmot_ros.fusion.model import FusionModel
from mmmot_ros.networks.device import fold_normalisation
from mmmot_ros.networks.onnx import export_stage


def run(options: argparse.Namespace) -> None:
    """Write the detector's networks and the image network as ONNX files."""
    config = config_from(options).updated({"onnx": ""})
    if config.detector != "builtin":
        raise ConfigError(f"only the builtin detector can be exported, not {config.detector}")
    fusion = FusionModel.load(config.fusion_model)
    if fusion.whole_images:
        raise ConfigError(f"{config.fusion_model} has roi_align=features, which cannot be exported")
    stages = *detector_stages(config), image_stage(fusion.images, False, fusion.digest)
    with staging(options.out) as folder:
        for stage in stages:
            fold_normalisation(stage.network)
            export_stage(stage, folder)
    names = ", ".join(f"{stage.name}.onnx" for stage in stages)
    print(f"wrote {names} to {options.out}; run them with --set onnx={options.out}")
