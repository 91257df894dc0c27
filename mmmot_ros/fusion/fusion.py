"""Bring the cameras to bear on birth and on matching."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.detection.detector import Detector, Found
from mmmot_ros.errors import ModelError
from mmmot_ros.frame import Camera
from mmmot_ros.fusion.images import IMAGE_FEATURES, ImageNetwork, crop_boxes, normalised
from mmmot_ros.fusion.network import WIDTH, FusionHeads, FusionNetworks
from mmmot_ros.objects import VEHICLES, Detections
from mmmot_ros.weights import Device, load_weights, padded

MAX_CROPS, CROP_BATCH = 64, 8
_MAX_EVIDENCE = 1.5  # in log odds: a camera may sway a detection, but not overrule a clear one
_DISTANCE_WEIGHT = 2.0  # the paper's alpha


@torch.inference_mode()
def describe_crops(network: ImageNetwork, device: Device, crops: Array) -> Tensor:
    """Return the features of BGR crops."""
    if not len(crops):
        return torch.zeros((0, IMAGE_FEATURES), device=device.torch)
    return network(device.put(padded(normalised(crops), CROP_BATCH)))[: len(crops)]


@dataclass
class FeatureCues:
    """The learned distance between a frame's detections and each track's latest detection."""

    heads: FusionHeads
    device: Device
    current: Tensor  # its last row, of zeros, stands for boxes that the network did not find
    remembered: Tensor  # by `ids`, and likewise
    ids: Array

    @torch.inference_mode()
    def costs(self, ids: Array, rows: Array) -> Array:
        """Return alpha * (D_feat - 0.5) for pairs of tracks and detections."""
        put, rows = self.device.put, np.minimum(rows, len(self.current) - 1)
        logits = self.heads.distance(
            self.remembered[put(self._places(ids))], self.current[put(rows)]
        )
        return _DISTANCE_WEIGHT * (self.device.get(logits.sigmoid()) - 0.5)

    @torch.inference_mode()
    def remember(self, ids: Array, rows: Array) -> None:
        """Keep for each live track the feature of its latest detection."""
        count = len(self.current)
        sources = np.where(rows >= 0, np.minimum(rows, count - 1), count + self._places(ids))
        chosen = self.device.put(np.append(sources, count - 1))
        self.remembered, self.ids = torch.cat([self.current, self.remembered])[chosen], ids.copy()

    def _places(self, ids: Array) -> Array:
        """Return each track's row in `remembered`; the last for one that began without cues."""
        return np.where(np.isin(ids, self.ids), np.searchsorted(self.ids, ids), len(self.ids))


class Fusion:
    """Fuses image features with the detector's, for one stream of frames."""

    def __init__(self, networks: FusionNetworks, device: Device) -> None:
        device.freeze(networks.images)
        self._device, self._images, self._heads = (
            device,
            networks.images,
            networks.heads.eval().to(device.torch),
        )
        nothing = torch.zeros((1, WIDTH), device=device.torch)
        self.cues = FeatureCues(self._heads, device, nothing, nothing, np.zeros(0, np.int64))

    @torch.inference_mode()
    def fuse(self, found: Found, cameras: Sequence[Camera]) -> Detections:
        """Return the detections with their birth probability as score, and prepare `cues`.

        The birth network is asked with and without the image, and the difference is added to the
        detector's log odds. A box that no camera shows therefore keeps its score exactly.
        """
        detections, device, heads = found.detections, self._device, self._heads
        rows, crops = crop_boxes(cameras, detections.boxes, MAX_CROPS)
        images = describe_crops(self._images, device, crops)
        lidar, fused = heads.fuse(found.features.float(), images, device.put(rows))
        self.cues.current = torch.cat([fused, fused.new_zeros(1, WIDTH)])
        is_vehicle = device.put(np.isin(detections.labels, VEHICLES)).float()
        evidence = device.get(heads.birth(fused, is_vehicle) - heads.birth(lidar, is_vehicle))
        weighted = detections.scores * np.exp(_MAX_EVIDENCE * np.tanh(evidence / _MAX_EVIDENCE))
        return Detections(
            detections.boxes, weighted / (weighted + 1 - detections.scores), detections.labels
        )


def fusion_for(detector: Detector, config: Config) -> Fusion | None:
    """Return the fusion that the settings ask for. It fits only one detector's features."""
    if config.association != "combined":
        return None
    networks = FusionNetworks()
    if load_weights(networks, "fusion", config.fusion_model).get("detector") == detector.digest:
        return Fusion(networks, detector.device)
    advice = "run `mmmot train fusion` with this detector_model"
    if config.fusion_model:
        raise ModelError(f"{config.fusion_model} was trained for another detector; {advice}")
    logging.getLogger("mmmot_ros").warning("tracking without cameras: to use them, %s", advice)
    return None
