"""OpenPCDet's checkpoints of PointPillars for KITTI and of CenterPoint on pillars for nuScenes."""

from pathlib import Path

import numpy as np
import torch

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.detection.found import Found
from mmmot_ros.detection.network import features_at
from mmmot_ros.detection.public.locating import locate_model
from mmmot_ros.detection.public.pcdet_networks import CENTRE_GROUPS, CentrePillars, PointPillars
from mmmot_ros.detection.public.pillars import (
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
from mmmot_ros.geometry.poses import invert, planar_pose, transform_points
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.weights import digest_of, fill_strictly
from mmmot_ros.objects import Detections

_KITTI = Grid(np.array([0, -39.68, -3]), np.array([69.12, 39.68, 1]), np.array([0.16, 0.16, 4]))
_NUSCENES = Grid(np.array([-51.2, -51.2, -5]), np.array([51.2, 51.2, 3]), np.array([0.2, 0.2, 8]))
_MIN_SCORE = 0.1
_ANCHOR_LABELS = np.array(["car", "pedestrian", "cyclist"])
# Length, width, height and the height of the bottom, by class.
_ANCHORS = np.array([[3.9, 1.6, 1.56, -1.78], [0.8, 0.6, 1.73, -0.6], [1.76, 0.6, 1.73, -0.6]])
_ANCHOR_TURN, _DIRECTION_OFFSET = 1.57, 0.78539


class OpenPcdetDetector:
    """Runs either checkpoint, which its keys tell apart."""

    def __init__(self, config: Config) -> None:
        path = locate_model(config.detector_model)
        state = _read_state(path)
        self._anchored = any(name.startswith("dense_head.conv_") for name in state)
        self._network = PointPillars() if self._anchored else CentrePillars()
        fill_strictly(self._network, state, f"{path} does not fit {type(self._network).__name__}")
        self.digest, self._device = digest_of(state), Device(config)
        self._device.dtype = torch.float32  # narrower floats would round the coordinates
        self._device.freeze(self._network)
        # KITTI's ground lies 1.6 m below its origin. nuScenes' LiDAR is 1.84 m up, with y forward.
        self._sweeps = (
            Sweeps(1, planar_pose(0, 0, -1.6, 0))
            if self._anchored
            else Sweeps(10, planar_pose(0, 0, -1.84, np.pi / 2))
        )

    def __call__(self, frame: Frame) -> Detections:
        """Return a frame's detections."""
        return self.find(frame).detections

    @torch.inference_mode()
    def find(self, frame: Frame) -> Found:
        """Return a frame's detections with the backbone's features around each."""
        points, to_lidar = self._sweeps.add(frame)
        device = self._device
        grid = _KITTI if self._anchored else _NUSCENES
        if self._anchored:
            pillars = make_pillars(points[:, :4], grid, 40_000)
        else:
            pillars = make_pillars(points * np.array([1, 1, 1, 255, 1], np.float32), grid, None)
        encoded = self._network.vfe(
            device.put(pillars.features), device.put(pillars.pillar), len(pillars.cells)
        )
        canvas = encoded.new_zeros(grid.shape[0] * grid.shape[1], 64).index_copy_(
            0, device.put(pillars.cells), encoded
        )
        bev = self._network.backbone_2d(canvas.view(1, *grid.shape, 64).permute(0, 3, 1, 2))
        detections = self._decode([device.get(part[0]) for part in self._network(bev)], to_lidar)
        centres = transform_points(invert(to_lidar), detections.boxes[:, :3])
        places = ((centres - grid.lower) / (grid.upper - grid.lower))[:, 1::-1] * bev.shape[2:]
        blocks = np.column_stack([np.zeros(len(places)), places]).astype(np.int64)
        features = device.get(features_at(bev, device.put(blocks), cells=1))
        return Found(detections, np.arange(len(detections)), features)

    def _decode(self, maps: list[Array], to_lidar: Array) -> Detections:
        if self._anchored:
            return in_lidar_frame(to_lidar, *_decode_anchors(*maps), None)
        decoded = zip(*map(_decode_centres, maps, CENTRE_GROUPS), strict=True)
        boxes, scores, labels, velocities = map(np.concatenate, decoded)
        return in_lidar_frame(
            to_lidar, boxes, scores, labels.tolist(), velocities if len(self._sweeps) > 1 else None
        )


def _read_state(path: Path) -> dict[str, torch.Tensor]:
    files = sorted(path.glob("*.pth")) if path.is_dir() else [path]
    if len(files) != 1:
        raise ModelError(f"{path} must hold one .pth checkpoint, but holds {len(files)}")
    try:
        state = dict(torch.load(files[0], "cpu", weights_only=True)["model_state"])
    except KeyError as error:
        raise ModelError(f"{files[0]} is no OpenPCDet checkpoint: it lacks {error}") from error
    except Exception as error:  # unpickling raises many kinds
        raise ModelError(f"cannot load {files[0]}: {error}") from error
    state.pop("global_step", None)
    return state


def _decode_anchors(
    logits: Array, codes: Array, directions: Array
) -> tuple[Array, Array, list[str]]:
    shape = logits.shape[1:]
    logits, codes, directions = (
        part.reshape(6, -1, *shape) for part in (logits, codes, directions)
    )
    (anchor, row, column), scores = strongest(logits.max(1), _MIN_SCORE, 4096)
    code = codes[anchor, :, row, column]
    anchors = _ANCHORS[anchor // 2]
    # The anchors run from one end of the range to the other, not through the cells' centres.
    spacing = (_KITTI.upper - _KITTI.lower)[:2] / (np.array(shape[::-1]) - 1)
    diagonal = np.hypot(anchors[:, :1], anchors[:, 1:2])
    turn = anchor % 2 * _ANCHOR_TURN + code[:, 6] - _DIRECTION_OFFSET
    boxes = np.column_stack(
        [
            _KITTI.lower[:2] + np.column_stack([column, row]) * spacing + code[:, :2] * diagonal,
            anchors[:, 3] + (0.5 + code[:, 2]) * anchors[:, 2],
            anchors[:, :3] * sizes_from(code[:, 3:6]),
            turn % np.pi + _DIRECTION_OFFSET + np.pi * directions[anchor, :, row, column].argmax(1),
        ]
    )
    kept = suppress(boxes, scores, 0.01)
    return (
        boxes[kept],
        scores[kept],
        _ANCHOR_LABELS[logits[anchor, :, row, column].argmax(1)][kept].tolist(),
    )


def _decode_centres(maps: Array, group: tuple[str, ...]) -> tuple[Array, Array, Array, Array]:
    (kind, row, column), scores = strongest(maps[: len(group)], _MIN_SCORE, 500)
    offsets, height, sizes, rotation, velocity = np.split(
        maps[len(group) :, row, column].T, [2, 3, 6, 8], axis=1
    )
    yaws = np.arctan2(rotation[:, 1], rotation[:, 0])
    boxes = np.column_stack(
        [_NUSCENES.centres(row, column, offsets, 4), height, sizes_from(sizes), yaws]
    )
    kept = suppress(boxes, scores, 0.2)
    return boxes[kept], scores[kept], np.array(group)[kind[kept]], velocity[kept]
