"""Every `association` on MOT17-09 and 11 and on the validation recordings, beside BoT-SORT.

Needs the peer: pip install trackers
usage: cues.py [images] [recordings] [speed] [CUE=MODEL...]   The last are ablations, on the images.
"""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from common import data_folder, header, row, scores

from mmmot_ros import Config, Frame, ImageDetections, Pipeline, Tracks
from mmmot_ros.datasets.dataset import Dataset, Step
from mmmot_ros.datasets.opening import open_dataset
from mmmot_ros.memory import keep_freed_memory
from mmmot_ros.messages.problems import Problems
from mmmot_ros.viewing.viewer import Viewer

CHOICES = ("mahalanobis", "combined", "switcher", "transmot", "dman")
ON_IMAGES = ("--half", "second", "--sequences", "9,11")
OFFLINE = ("`mahalanobis`", "`combined`", "`switcher`")


def opened(path: Path, **options: object) -> Dataset:
    """Return a data set."""
    return open_dataset(path, Config(), Problems(lambda _: None), **options)


def steps_of(dataset: Dataset, name: str) -> Iterator[Step]:
    """Yield a sequence's frames. Images get their warps here, once for all variants."""
    viewer = Viewer(Config().camera_motion)
    for step in dataset.steps(name):
        cameras = map(
            viewer.complete if step.frame.in_image else lambda own: own, step.frame.cameras
        )
        yield step._replace(frame=replace(step.frame, cameras=tuple(cameras)))


class Peer:
    """BoT-SORT with its defaults, which estimate the camera's motion from the images."""

    def restart(self) -> None:
        """Begin a sequence."""
        from trackers import BoTSORTTracker

        self._tracker = BoTSORTTracker()

    def process(self, frame: Frame) -> Tracks:
        """Return its tracks in our form."""
        from supervision import Detections

        (camera,) = frame.cameras
        given = Detections(camera.detections.boxes, confidence=camera.detections.scores)
        found = self._tracker.update(given, camera.image)
        found = found[found.tracker_id >= 0]
        ones = np.ones(len(found))
        return Tracks(found.tracker_id, found.xyxy, *[ones] * 5, ones == 0, ones)


def compare(data: str, path: Path, dataset: Dataset, variants: dict[str, Pipeline | Peer]) -> None:
    """Give each frame to every variant, then print their rows."""
    results, times = defaultdict(dict), defaultdict(list)
    for name in dataset.lengths:
        light, online = [], defaultdict(list)
        for tracker in variants.values():
            tracker.restart()
        offline = {title: own.hindsight() for title, own in variants.items() if title in OFFLINE}
        for step in steps_of(dataset, name):
            light.append(step._replace(frame=replace(step.frame, points=None, cameras=())))
            for title, tracker in variants.items():
                start = time.perf_counter()
                online[title].append(tracker.process(step.frame))
                times[title].append(1000 * (time.perf_counter() - start))
        for title, tracks in (
            online | {f"{t}, `--offline`": f() for t, f in offline.items()}
        ).items():
            results[title][name] = zip(light, tracks, strict=True)
    for title, sequences in results.items():
        with tempfile.TemporaryDirectory() as out:
            dataset.write(Path(out), sequences.items())
            measures = scores(path, out, *(ON_IMAGES if path.name == "MOT17" else ()))
        found = next(iter(next(iter(measures.values())).values()))
        taken = float(np.mean(times[title])) if title in times else ""
        row(data, title, found["HOTA"], found["IDF1"], found["switches"], taken)


def pipelines(choices: Sequence[str], detector: str = "external") -> dict[str, Pipeline | Peer]:
    """Return a pipeline for each CUE or CUE=MODEL."""
    return {
        f"`{cue}` {Path(model).stem}".strip(): Pipeline(
            Config(association=cue, association_model=model, detector=detector)
        )
        for cue, _, model in (choice.partition("=") for choice in choices)
    }


def crowd(frame: Frame, people: int) -> Frame:
    """Fill a frame's detections up to a number of people, with boxes on whatever stands there."""
    (camera,) = frame.cameras
    real = camera.detections.boxes[camera.detections.scores > 0.5][:people]
    lefts = np.linspace(0, 1800, people - len(real))[:, None]
    boxes = np.vstack([real, lefts * (1, 0, 1, 0) + (0, 60, 100, 320)])
    found = ImageDetections(boxes, np.full(people, 0.9), ["pedestrian"] * people)
    return replace(frame, cameras=(replace(camera, detections=found),))


def main(arguments: list[str]) -> None:
    """Print the tables."""
    keep_freed_memory()
    root = data_folder() / "MOT17"
    ablations = [own for own in arguments if "=" in own]
    parts = arguments or ("images", "recordings", "speed")
    header("Data", "Association", "HOTA", "IDF1", "Switches", "ms a frame")
    variants = pipelines(ablations)
    if "images" in parts:
        variants = {"BoT-SORT": Peer()} | pipelines(CHOICES) | variants
    for data, files in (("YOLOX", root / "yolox"), ("Faster R-CNN", None)) if variants else ():
        compare(
            data, root, opened(root, sequences=[9, 11], detections=files, half="second"), variants
        )
    for name in ("kitti_0001", "lyft") if "recordings" in parts else ():
        path = data_folder() / "recordings" / name
        compare(name, path, opened(path), pipelines(CHOICES, Config().detector))
    if "speed" in parts:
        header("20 people in 1920x1080", "Frames a second")
        steps = steps_of(opened(root, sequences=[9], half="second"), "MOT17-09-FRCNN")
        frames = [crowd(step.frame, 20) for step in islice(steps, 80)]
        for choice in CHOICES[1:]:
            pipeline, start = Pipeline(Config(association=choice, detector="external")), 0.0
            for n, frame in enumerate(frames):
                start = time.perf_counter() if n == 10 else start
                pipeline.process(frame)
            row(f"`{choice}`", (len(frames) - 10) / (time.perf_counter() - start))


if __name__ == "__main__":
    main(sys.argv[1:])
