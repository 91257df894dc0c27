"""The JSON files of nuScenes' benchmarks: detections in, and tracks out."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mmmot_ros.datasets.nuscenes.tables import reading
from mmmot_ros.errors import InputError
from mmmot_ros.objects import Tracks

#: The benchmark's name for each of our labels that it scores.
_TRACKING_NAMES = {
    label: label for label in ("car", "truck", "bus", "trailer", "motorcycle", "pedestrian")
} | {"cyclist": "bicycle"}
_MAX_BOXES = 500  # a frame, by the benchmark's rules
META = {
    "use_camera": False,
    "use_lidar": True,
    "use_radar": False,
    "use_map": False,
    "use_external": False,
}


def read_submission(path: Path) -> dict[str, Any]:
    """Return a file of detections or tracks, which holds `results` by sample token."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; nuScenes results are one JSON file")
    with reading(path):
        content = json.loads(path.read_bytes())
        return {"meta": content.get("meta", META), "results": dict(content["results"])}


def write_submission(path: Path, meta: Any, tracked: Iterable[tuple[str, str, Tracks]]) -> None:
    """Write the tracks of each scene's samples, one at a time."""
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"meta": {json.dumps(meta)}, "results": {{')
        for n, (scene, token, tracks) in enumerate(tracked):
            records = json.dumps(_records(scene, token, tracks))
            file.write(f"{',' if n else ''}\n{json.dumps(token)}: {records}")
        file.write("\n}}\n")


def _records(scene: str, token: str, tracks: Tracks) -> list[dict[str, Any]]:
    scored = [
        n
        for n in np.argsort(-tracks.scores)
        if tracks.labels[n] in _TRACKING_NAMES and not tracks.occluded[n]
    ]
    boxes = tracks.boxes.round(4)
    return [
        {
            "sample_token": token,
            "translation": boxes[n, :3].tolist(),
            "size": boxes[n, [4, 3, 5]].tolist(),
            "rotation": [np.cos(boxes[n, 6] / 2), 0.0, 0.0, np.sin(boxes[n, 6] / 2)],
            "velocity": tracks.velocities[n, :2].round(4).tolist(),
            "tracking_id": f"{scene}/{tracks.ids[n]}",
            "tracking_name": _TRACKING_NAMES[tracks.labels[n]],
            "tracking_score": float(tracks.scores[n]),
        }
        for n in scored[:_MAX_BOXES]
    ]
