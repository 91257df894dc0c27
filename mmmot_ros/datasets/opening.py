"""Tell what kind of input a path is."""

from collections.abc import Sequence
from pathlib import Path

from mmmot_ros.config import Config
from mmmot_ros.datasets.dataset import Dataset
from mmmot_ros.datasets.kitti.boxes import BoxFiles
from mmmot_ros.datasets.kitti.tracking import KittiTracking, kitti_root
from mmmot_ros.datasets.mot.challenge import Challenge
from mmmot_ros.datasets.mot.sequences import find_challenge
from mmmot_ros.datasets.nuscenes.scenes import NuScenes
from mmmot_ros.datasets.nuscenes.tables import nuscenes_tables
from mmmot_ros.datasets.recordings import Recording
from mmmot_ros.datasets.storage import find_bag
from mmmot_ros.errors import InputError
from mmmot_ros.messages.problems import Problems


def open_dataset(
    path: Path,
    config: Config,
    problems: Problems,
    sequences: Sequence[int] | None = None,
    detections: Path | None = None,
    poses: Path | None = None,
    camera_detections: Sequence[Path] = (),
    half: str | None = None,
) -> Dataset:
    """Open a KITTI, nuScenes or MOTChallenge folder, a bag, or files of detections.

    For a bag, `detections` may also name one of its topics, and `camera_detections` name topics.
    """
    if clips := find_challenge(path, sequences, half):
        if len(given := [*filter(None, [detections]), *camera_detections]) > 1:
            raise InputError("MOTChallenge takes one set of detections")
        return Challenge(clips, given[0] if given else None, poses, config, problems)
    if root := kitti_root(path):
        if len(camera_detections) > 1:
            raise InputError("KITTI has one camera, so give --camera-detections once")
        named = *config.points, *config.images
        return KittiTracking(
            root, sequences, detections, poses, problems, *camera_detections, sensors=named
        )
    if camera_detections:
        if not _holds_bag(path) or any(
            own.suffix or any(own.glob("**/*.txt")) for own in camera_detections
        ):
            raise InputError(
                "--camera-detections takes files for a KITTI tracking folder, or a topic for a bag"
            )
        config = config.updated(
            {"camera_detections": [own.as_posix() for own in camera_detections]}
        )
    if poses is not None:
        raise InputError(f"--poses needs a KITTI tracking folder with calib/, and {path} is none")
    if tables := nuscenes_tables(path):
        return NuScenes(tables, sequences, detections)
    if sequences is not None:
        raise InputError(
            f"--sequences needs a KITTI tracking or nuScenes folder, and {path} is neither"
        )
    if (
        detections is not None
        and detections.resolve().is_relative_to(path.resolve())
        and not _holds_bag(path)
    ):
        return BoxFiles(detections)
    if detections is None and any(path.glob("*.txt")) and not _holds_bag(path):
        raise InputError(
            f"{path} is not a bag; if it holds detections, also give it as --detections"
        )
    if detections is not None and not detections.exists() and not detections.suffix:
        return Recording(path, config.updated({"detections": detections.as_posix()}), problems)
    return Recording(path, config, problems, detections)


def _holds_bag(path: Path) -> bool:
    try:
        return bool(find_bag(path))
    except InputError:
        return False
