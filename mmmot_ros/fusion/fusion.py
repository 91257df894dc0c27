"""Bring the cameras to bear on birth and on matching."""

import numpy as np
import torch
from scipy.special import expit, logit

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.detection.found import Found
from mmmot_ros.frame import Frame
from mmmot_ros.fusion.cues import FeatureCues
from mmmot_ros.fusion.images import Describer
from mmmot_ros.fusion.model import FusionModel
from mmmot_ros.fusion.regions import COVER, find_regions
from mmmot_ros.fusion.trust import Trust
from mmmot_ros.networks.device import Device
from mmmot_ros.objects import VEHICLES, Detections, our_label

_MAX_EVIDENCE = 3.0  # in log odds: a camera may sway a detection, but not overrule a clear one
# How well the training images cover each class. The camera has no say on others.
_KNOWN = {"car": 1.0, "pedestrian": 1.0, "cyclist": 0.7, "truck": 0.5, "bus": 0.5}
_CLEAR_SCORE, _CLEAR_COVER = 0.8, 0.3  # a sound camera confirms such a box


class Fusion:
    """Fuses image features with the detector's, for one stream of frames."""

    def __init__(self, model: FusionModel, config: Config) -> None:
        self._heads, self._config, self._birth = model.heads, config, config.learned_birth
        self.describer = Describer(model.images, model.whole_images, Device(config), model.digest)
        self._camera_alone = model.camera_alone
        self.restart()

    def restart(self) -> None:
        """Forget the earlier frames."""
        self.trust = Trust(stale=2 * self._config.max_image_offset + 0.01)
        self.cues = FeatureCues(self._heads)

    @torch.inference_mode()
    def fuse(self, found: Found, frame: Frame, velocities: Array | None) -> Detections:
        """Return the detections with their birth probability as score, and prepare `cues`."""
        detections, heads, tensor = found.detections, self._heads, torch.from_numpy
        cameras = [camera for camera in frame.cameras if self.trust.is_live(camera, frame.stamp)]
        regions = find_regions(cameras, detections, np.asarray(frame.mount), velocities)
        labels = list(map(our_label, map(str, detections.labels)))
        vehicle = torch.tensor([float(label in VEHICLES) for label in labels])
        known = np.array([_KNOWN.get(label, 0.0) for label in labels])

        rows = tensor(regions.rows)
        lidar = heads.fuser.of_lidar(len(labels), tensor(found.rows), tensor(found.features))
        seen = heads.fuser.of_camera(
            tensor(self.describer(cameras, regions)), tensor(regions.views)
        )
        # Asked with and without the image, the birth network tells what the image adds.
        base = heads.fuser.blank.expand_as(seen) if self._camera_alone else lidar[rows]
        with_image, without = heads.birth(
            torch.cat([base + seen, base]), vehicle[rows].repeat(2)
        ).view(2, -1)
        evidence = (with_image - without).numpy()

        clear = (detections.scores * known)[regions.rows] > _CLEAR_SCORE
        clear &= regions.views[:, COVER] < _CLEAR_COVER
        trust = np.array(
            [
                self.trust.weigh(camera, evidence[clear & (regions.cameras == n)] > 0)
                for n, camera in enumerate(cameras)
            ]
        )[regions.cameras]
        fused = lidar.index_add(0, rows, seen * tensor(trust > 0.5)[:, None])
        described = np.zeros(len(labels), bool)
        described[found.rows] = described[regions.rows[trust > 0.5]] = True
        self.cues.show(np.where(described[:, None], fused.numpy(), np.float32(np.nan)))

        scores = detections.scores.copy()
        if self._birth == "probability":
            judged = described & (known > 0)
            scores[judged] = heads.birth(fused, vehicle).sigmoid().numpy()[judged]
        elif self._birth == "evidence":
            added = known[regions.rows] * trust * _MAX_EVIDENCE * np.tanh(evidence / _MAX_EVIDENCE)
            swayed = regions.rows[added != 0]
            scores[swayed] = expit(logit(scores[swayed]) + added[added != 0])
        return Detections(detections.boxes, scores, detections.labels, detections.velocities)
