"""Bring the cameras to bear on birth and on matching."""

import functools
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from mmmot_ros.arrays import Array
from mmmot_ros.config import Config
from mmmot_ros.detection.found import Found
from mmmot_ros.frame import Camera, Frame
from mmmot_ros.fusion.cues import FeatureCues
from mmmot_ros.fusion.images import Describer
from mmmot_ros.fusion.model import FusionModel
from mmmot_ros.fusion.regions import COVER, Regions, find_regions
from mmmot_ros.fusion.trust import Trust
from mmmot_ros.geometry.upright import upright
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.perceptrons import on_arrays
from mmmot_ros.objects import VEHICLES, Detections, our_label

_MAX_EVIDENCE = 2.5  # in log odds: a camera may sway a detection, but not overrule a clear one
# How well the training images cover each class. The camera has no say on others.
_KNOWN = {"car": 1.0, "pedestrian": 1.0, "cyclist": 0.7, "truck": 0.5, "bus": 0.5}
_HOPELESS = 0.05  # no image can lift a lower score to even odds, so none is looked at
_CLEAR_SCORE, _CLEAR_COVER = 0.8, 0.3  # a sound camera confirms such a box


@functools.lru_cache(256)
def _traits(label: str) -> tuple[float, float]:
    """Return whether a class is a vehicle, and how well it is known."""
    return float(our_label(label) in VEHICLES), _KNOWN.get(our_label(label), 0.0)


class Fusion:
    """Fuses image features with the detector's, for one stream of frames."""

    def __init__(self, model: FusionModel, config: Config) -> None:
        self._heads = on_arrays(model.heads)
        self._config, self._camera_alone = config, model.camera_alone
        self.describer = Describer(model.images, model.whole_images, Device(config), model.digest)
        self.restart()

    def restart(self) -> None:
        """Forget the earlier frames."""
        self.trust = Trust(stale=2 * self._config.max_image_offset + 0.01)
        self.cues = FeatureCues(self._heads)

    def fuse(self, found: Found, frame: Frame, velocities: Array | None) -> Detections:
        """Return the detections with their birth probability as score, and prepare `cues`."""
        detections, fuser = found.detections, self._heads.fuser
        vehicle, known = np.array([_traits(str(own)) for own in detections.labels]).reshape(-1, 2).T

        live = [camera for camera in frame.cameras if self.trust.is_live(camera, frame.stamp)]
        cameras = [upright(camera, frame.mount) for camera in live]
        regions = find_regions(
            cameras,
            detections,
            np.asarray(frame.mount),
            velocities,
            _HOPELESS,
            self._config.max_crops,
        )
        rows = regions.rows
        lidar = fuser.of_lidar(len(detections), found.rows, found.features)
        seen = fuser.of_camera(self.describer(cameras, regions), regions.views)
        evidence, alone = self._evidence(lidar[rows], seen, vehicle[rows])
        trust = self._trust(cameras, regions, (detections.scores * known)[rows], alone)

        fused, heard, described = lidar, trust > 0.5, np.zeros(len(detections), bool)
        fused[rows[heard]] += seen[heard]
        described[found.rows] = described[rows[heard]] = True
        fused[~described] = np.nan
        self.cues.show(fused, 1.0 if frame.pose is None else self._config.distance_weight)

        scores = detections.scores.copy()
        if self._config.learned_birth == "probability":
            judged = described & (known > 0)
            scores[judged] = expit(self._heads.birth(fused[judged], vehicle[judged]))
        elif self._config.learned_birth == "evidence":
            # What stands in front of a box is no evidence against it.
            evidence = np.maximum(evidence, evidence * (1 - regions.views[:, COVER]))
            added = known[rows] * trust * _MAX_EVIDENCE * np.tanh(evidence / _MAX_EVIDENCE)
            scores[rows] = np.where(added, expit(logit(scores[rows]) + added), scores[rows])
        return Detections(detections.boxes, scores, detections.labels, detections.velocities)

    def _evidence(self, lidar: Array, seen: Array, vehicle: Array) -> tuple[Array, Array]:
        """Return the log odds that each image adds to the LiDAR's features, and to nothing."""
        asked = np.empty((4, *lidar.shape), np.float32)
        asked[::2], asked[1::2] = lidar, self._heads.fuser.blank if self._camera_alone else lidar
        asked[:2] += seen
        kinds = np.concatenate([vehicle] * 4)
        logits = self._heads.birth(asked.reshape(-1, lidar.shape[1]), kinds).reshape(4, len(seen))
        return logits[0] - logits[2], logits[1] - logits[3]

    def _trust(
        self, cameras: Sequence[Camera], regions: Regions, scores: Array, evidence: Array
    ) -> Array:
        """Return the weight of each region's camera, after hearing it on the clear boxes."""
        clear = (scores > _CLEAR_SCORE) & (regions.views[:, COVER] < _CLEAR_COVER)
        weights = [
            self.trust.weigh(camera, evidence[clear & (regions.cameras == n)] > 0)
            for n, camera in enumerate(cameras)
        ]
        return np.array(weights)[regions.cameras]
