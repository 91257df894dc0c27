"""After start-up, no frame waits for Numba."""

import gc
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numba
import numpy as np
import pytest
from numba.core import event
from numba.core.registry import CPUDispatcher

from mmmot_ros import Config, Detections, Frame, ImageDetections, Pipeline
from mmmot_ros.cli.compiling import CompilingNotice
from mmmot_ros.geometry.projection import project_boxes


def compiled_code():
    functions = (own for own in gc.get_objects() if type(own) is CPUDispatcher)
    return {(own.__name__, n) for own in functions for n in range(len(own.signatures))}


def variants(frame, truth, external):
    """Yield a frame with each choice of what it may bring."""
    (camera,), count = frame.cameras, len(truth.ids)
    rectangles, shares = project_boxes(camera, truth.boxes)
    shown = np.flatnonzero(shares > 0.5)
    seen = ImageDetections(rectangles[shown], [0.9] * len(shown), truth.labels[shown])
    if external:
        frame = replace(frame, detections=Detections(truth.boxes, [0.9] * count, truth.labels))
        yield Frame(frame.stamp, cameras=(replace(camera, detections=seen),))
    yield frame
    yield replace(frame, pose=None)
    yield replace(frame, cameras=())
    yield replace(frame, cameras=(replace(camera, delay=0.03), replace(camera, name="second")))
    yield replace(frame, cameras=(replace(camera, detections=seen),))
    yield replace(frame, points=frame.points[:0])


def compiled_late(settings, drive):
    pipeline = Pipeline(Config(device="cpu", **settings))
    before, external = compiled_code(), pipeline.config.detector == "external"
    for frames in zip(*(variants(*pair, external) for pair in pickle.loads(drive)), strict=True):
        if external and pipeline.config.association != "mahalanobis" and not frames[0].in_image:
            continue  # the networks for 3D boxes load with the first of them
        pipeline.restart()
        for frame in frames:
            pipeline.process(frame)
    return {name for name, _ in compiled_code() - before}


@pytest.mark.parametrize(
    "settings",
    [
        {"obstacles": True},
        {"association": "dman"},
        {"detector": "external"},
        {"detector": "external", "association": "mahalanobis"},
        {"detector": "external", "association": "switcher"},
        {"detector": "external", "association": "dman"},
    ],
)
def test_frames_of_any_kind_find_their_code_ready(settings, drive):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        assert fresh.submit(compiled_late, settings, pickle.dumps(drive[:5])).result() == set()


def test_compiling_is_announced_once(capsys):
    with event.install_listener("numba:compile", CompilingNotice()):
        double = numba.njit(lambda x: 2 * x)
        assert (double(1), double(1.5)) == (2, 3)
    assert capsys.readouterr().err.count("compiling") == 1
