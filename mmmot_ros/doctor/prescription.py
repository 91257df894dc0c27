"""A parameter file for what the doctor has seen."""

from dataclasses import fields
from typing import Any

import yaml

from mmmot_ros.doctor.checks import needed_wait
from mmmot_ros.doctor.visit import Visit


def parameter_file(visit: Visit) -> str:
    """Return the settings that differ from the defaults, with the inputs named."""
    config, values = visit.config, dict[str, Any]()
    if inputs := visit.inputs:
        clouds = inputs.clouds if inputs.of_detections else (inputs.lead, *inputs.clouds)
        config = config.updated(
            {
                "points": clouds or config.points,
                "detections": inputs.lead if inputs.of_detections else "",
                "images": tuple(inputs.cameras) or config.images,
                "camera_detections": tuple(inputs.rectangles) or config.camera_detections,
                "odometry": "".join(inputs.odometry) or config.odometry,
                "max_wait": needed_wait(visit),
            }
        )
    for setting in fields(config):
        if (value := getattr(config, setting.name)) != setting.default:
            values[setting.name] = list(value) if isinstance(value, tuple) else value
    usage = "# ros2 launch mmmot_ros tracker.launch.py config:=FILE, or mmmot track --config FILE\n"
    return usage + yaml.safe_dump({"/**": {"ros__parameters": values}}, sort_keys=False)
