"""Bad weather and bad light, made from a real drive."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.scenes import share_found

from mmmot_ros import Config
from mmmot_ros.datasets.bags import BagFrames
from mmmot_ros.detection.cells import ABOVE_GROUND, make_cells
from mmmot_ros.detection.flakes import NO_FLAKES, ray_counts
from mmmot_ros.detection.levelling import FLAT, find_ground
from mmmot_ros.detection.machine import CPU
from mmmot_ros.detection.returns import find_returns
from mmmot_ros.messages.problems import Problems
from mmmot_ros.simulation.sensors import lidar_directions
from mmmot_ros.simulation.weather import snowy, wet


@pytest.fixture(scope="module")
def frames(data):
    bag = BagFrames(data / "recordings/kitti_0001/bag", Config(), Problems(print))
    return [frame for _, frame in itertools.islice(bag, 10)]


def test_reflections_under_a_wet_road_do_not_move_the_ground(frames, pipeline):
    for frame in frames[::3]:
        found = pipeline.detect(frame)[0]
        clouds = frame.coordinates(), wet(np.random.default_rng(0), frame).coordinates()
        dry, soaked = (
            find_ground(points, frame.mount, 51.2).flatten_boxes(found.boxes[found.scores > 0.8])
            for points in clouds
        )
        assert np.median(np.abs(dry - soaked)[:, 2]) < 0.1


@pytest.mark.parametrize("weather", [wet, snowy])
def test_bad_weather_hides_few_objects_and_invents_few(frames, pipeline, weather):
    rng, kept, real = np.random.default_rng(0), [], []
    for frame in (replace(frame, cameras=()) for frame in frames):
        clear, spoiled = pipeline.detect(frame)[0], pipeline.detect(weather(rng, frame))[0]
        for shares, own, other in ((kept, clear, spoiled), (real, spoiled, clear)):
            shares.append(
                share_found(own.boxes[own.scores > 0.8], other.boxes[other.scores > 0.4], 0.7)
            )
    assert np.mean(kept) > 0.93 and np.mean(real) > 0.9


@pytest.mark.parametrize(("beams", "columns"), [(16, 512), (32, 1024), (128, 2048)])
def test_no_surface_is_taken_for_flakes_however_sparse_the_lidar(beams, columns):
    rays = lidar_directions(beams, -15, 15, columns)
    for distance in (6, 12, 25):
        wall = rays * (distance / np.hypot(rays[:, 0], rays[:, 1]))[:, None] + (0, 0, 1.8)
        wall = wall.astype(np.float32)
        kept, every = (
            np.isfinite(make_cells(CPU, wall, FLAT, own, (-32.0, -32.0, 160)).points[:, 2]).sum()
            for own in (ray_counts(CPU, find_returns(CPU, wall), FLAT), NO_FLAKES)
        )
        assert every >= 0.4 * (wall[:, 2] > ABOVE_GROUND).sum() and kept > 0.99 * every


POOR_IMAGES = {
    "dusk": lambda image: (image * 0.3).astype(np.uint8),
    "glare": lambda image: cv2.convertScaleAbs(image, alpha=2.2, beta=30),
    "shaking": lambda image: cv2.blur(image, (13, 1)),
}


@pytest.mark.parametrize("fault", POOR_IMAGES)
def test_a_camera_in_poor_light_still_confirms_objects(frames, pipeline, fault):
    for frame in frames:
        cameras = tuple(replace(own, image=POOR_IMAGES[fault](own.image)) for own in frame.cameras)
        fused = pipeline.detect(replace(frame, cameras=cameras))[0]
    alone = pipeline.detect(replace(frame, cameras=()))[0]
    assert (fused.scores > alone.scores).sum() >= 5
