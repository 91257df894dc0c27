"""Autoware's lidar_centerpoint: a pair of ONNX files with their manifest."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.detection.public.locating import locate_model
from mmmot_ros.detection.public.pillars import (
    POINTS_PER_PILLAR,
    Grid,
    in_lidar_frame,
    make_pillars,
    sizes_from,
    strongest,
    suppress,
)
from mmmot_ros.detection.public.sweeps import Sweeps
from mmmot_ros.errors import ModelError
from mmmot_ros.frame import Frame
from mmmot_ros.networks.sessions import open_session
from mmmot_ros.objects import Detections, our_label

_OUTPUTS = ("heatmap", "reg", "height", "dim", "rot", "vel")
# By the encoder's width: which of x, y, z, intensity, lag and the six offsets it takes.
_FEATURES = {
    9: [0, 1, 2, 4, 5, 6, 7, 8, 9],
    10: [0, 1, 2, 4, 5, 6, 7, 8, 9, 10],
    11: list(range(11)),
}
_MIN_SCORE, _MIN_ROTATION, _MAX_BOXES = 0.35, 0.3, 3000
_MIN_DISTANCE, _MAX_OVERLAP = 0.5, 0.1


class AutowareDetector:
    """Runs the pillar encoder and the head in ONNX Runtime."""

    def __init__(self, config: Config) -> None:
        folder = locate_model(config.detector_model)
        manifest = folder / "ml_package.param.yaml"
        try:
            model = yaml.safe_load(manifest.read_bytes())["/**"]["ros__parameters"]["model_params"]
            lower, upper = np.array(model["point_cloud_range"], float).reshape(2, 3)
            self._grid = Grid(lower, upper, np.array(model["voxel_size"], float).reshape(3))
            self._labels = [our_label(name) for name in model["class_names"]]
            self._stride = int(model["downsample_factor"])
            self._limit = int(model["max_voxel_size"])
            self._features = _FEATURES[model["encoder_in_feature_size"]]
            self._has_twist = bool(model.get("has_twist"))
        except KeyError as error:
            raise ModelError(f"{manifest} lacks a usable entry for {error}") from error
        except (OSError, yaml.YAMLError, TypeError, ValueError) as error:
            raise ModelError(f"cannot read {manifest}: {error}") from error
        rows, columns = self._grid.shape
        encoder_shapes = {"input_features": (POINTS_PER_PILLAR, len(self._features))}
        head_shapes = {"spatial_features": (rows, columns)} | dict.fromkeys(
            _OUTPUTS, (rows // self._stride, columns // self._stride)
        )
        head_shapes["heatmap"] = (len(self._labels), *head_shapes["heatmap"])  # type: ignore[assignment]
        self._encoder = _session(folder / "pts_voxel_encoder.onnx", config, encoder_shapes)
        self._head = _session(folder / "pts_backbone_neck_head.onnx", config, head_shapes)
        self._sweeps = Sweeps(2, np.eye(4))

    def __call__(self, frame: Frame) -> Detections:
        """Return a frame's detections."""
        points, to_lidar = self._sweeps.add(frame)
        points[:, 3] *= 255
        pillars = make_pillars(points, self._grid, self._limit)
        count = len(pillars.cells)
        fixed = self._encoder.get_inputs()[0].shape[0]
        inputs = np.zeros(
            (
                fixed if isinstance(fixed, int) else max(count, 1),
                POINTS_PER_PILLAR,
                len(self._features),
            ),
            np.float32,
        )
        inputs[pillars.pillar, pillars.rank] = pillars.features[:, self._features]
        encoded = self._encoder.run(None, {"input_features": inputs})[0].reshape(len(inputs), -1)
        canvas = np.zeros((1, encoded.shape[1], *self._grid.shape), np.float32)
        canvas.reshape(encoded.shape[1], -1)[:, pillars.cells] = encoded[:count].T
        heat, *maps = (batch[0] for batch in self._head.run(_OUTPUTS, {"spatial_features": canvas}))

        (rows, columns), scores = strongest(heat.max(0), _MIN_SCORE, _MAX_BOXES)
        labels = np.array(self._labels)[heat[:, rows, columns].argmax(0)]
        offsets, height, sizes, rotation, velocity = (part[:, rows, columns].T for part in maps)
        boxes = np.column_stack(
            [
                self._grid.centres(rows, columns, offsets[:, :2], self._stride),
                height[:, 0],
                sizes_from(sizes[:, [1, 0, 2]]),
                -np.arctan2(rotation[:, 0], rotation[:, 1]) - np.pi / 2,
            ]
        )
        sure = (np.hypot(rotation[:, 0], rotation[:, 1]) >= _MIN_ROTATION) | (
            labels == "pedestrian"
        )
        kept = _apart(boxes, np.flatnonzero(sure))
        kept = kept[suppress(boxes[kept], scores[kept], _MAX_OVERLAP)]
        velocities = velocity[kept, :2] if self._has_twist and len(self._sweeps) > 1 else None
        return in_lidar_frame(
            to_lidar, boxes[kept], scores[kept], labels[kept].tolist(), velocities
        )


def _apart(boxes: Array, best_first: Array) -> Array:
    """Drop the boxes whose centre is near a better one's."""
    kept = []
    while len(best_first):
        kept.append(best_first[0])
        best_first = best_first[
            np.hypot(*(boxes[best_first, :2] - boxes[kept[-1], :2]).T) >= _MIN_DISTANCE
        ]
    return np.array(kept, np.int64)


def _session(path: Path, config: Config, shapes: dict[str, Any]) -> Any:
    """Open a model whose named inputs and outputs must end in these shapes."""
    session = open_session(path, config.device, config.threads, {})
    found = {port.name: port.shape for port in (*session.get_inputs(), *session.get_outputs())}
    for name, shape in shapes.items():
        if name not in found:
            raise ModelError(f"{path} has no {name!r}, only {list(found)}")
        if any(
            isinstance(have, int) and have != want
            for have, want in zip(found[name][::-1], shape[::-1], strict=False)
        ):
            raise ModelError(
                f"{path}: {name!r} has the shape {found[name]}, but the manifest implies {shape}"
            )
    return session
