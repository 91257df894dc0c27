"""The detector's two network calls, with shapes that suit CUDA graphs and ONNX."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.config import Config
from mmmot_ros.detection.cells import CELL, CELL_FEATURES
from mmmot_ros.detection.network import (
    STRIDE,
    CentreNetwork,
    features_at,
    find_peaks,
    load_detector,
)
from mmmot_ros.detection.views import BOX_FEATURES, BOX_POINTS, POINT_FEATURES
from mmmot_ros.networks.onnx import exported_digest
from mmmot_ros.networks.stages import Port, Stage
from mmmot_ros.networks.weights import earlier_model, read_weights

MAX_PEAKS = 384


class _Proposer(nn.Module):
    def __init__(self, centres: CentreNetwork, side: int) -> None:
        super().__init__()
        self.centres, self._side = centres, side

    def forward(self, cells: Tensor, indices: Tensor, places: Tensor) -> tuple[Tensor, ...]:
        """Describe the strongest peaks. Rows of `places` that are not negative replace them."""
        centres = self.centres
        heat, bev = centres(cells.to(centres.box_head.weight.dtype), indices, 1, self._side)
        peaks, logits = find_peaks(heat, MAX_PEAKS)
        peaks = torch.where(places < 0, peaks[0], places)
        in_batch = functional.pad(peaks, (1, 0))
        features = features_at(bev, in_batch)
        return peaks, logits[0], centres.regress(features, in_batch), features.float()


def grid_side(config: Config) -> int:
    """Return how many cells it takes to span the detection range."""
    return STRIDE * math.ceil(2 * config.detection_range / CELL / STRIDE)


def _model_of(config: Config) -> str | Path:
    """An export or a user's fusion model needs its own detector, perhaps an earlier release's."""
    if config.detector_model or not (config.onnx or config.fusion_model):
        return config.detector_model
    digest = (
        exported_digest(Path(config.onnx), "refine")
        if config.onnx
        else read_weights("fusion", config.fusion_model).notes.get("detector")
    )
    return earlier_model("detector", digest) or ""


def detector_stages(config: Config) -> tuple[Stage, Stage]:
    """Load the stages that propose and refine boxes. The second has the model's own digest."""
    networks, digest = load_detector(_model_of(config))
    side = grid_side(config)
    cells = (
        Port("cells", np.zeros((1024, CELL_FEATURES), np.float32), side * side),
        Port("indices", np.zeros(1024, np.int64), side * side),
        Port("places", np.full((MAX_PEAKS, 3), -1)),
    )
    views = (
        Port("points", np.zeros((16, BOX_POINTS, POINT_FEATURES), np.float32), MAX_PEAKS),
        Port("context", np.zeros((16, BOX_FEATURES), np.float32), MAX_PEAKS),
    )
    proposed = "peaks", "logits", "boxes", "features"
    return (
        Stage("propose", _Proposer(networks.centres, side), cells, proposed, f"{digest} {side}"),
        Stage(
            "refine", networks.refine, views, ("corrections", "forward", "real", "label"), digest
        ),
    )
