"""The ground's estimate, where the road is no plane or is not the only one."""

import itertools

import numpy as np
import pytest

from mmmot_ros import Config
from mmmot_ros.datasets.labelled import labelled_drives
from mmmot_ros.detection.levelling import find_ground
from mmmot_ros.detection.machine import CPU
from mmmot_ros.detection.returns import find_returns, sampling
from mmmot_ros.geometry.boxes import count_points
from mmmot_ros.geometry.poses import planar_pose
from mmmot_ros.messages.problems import Problems
from mmmot_ros.simulation.drive import true_objects
from mmmot_ros.simulation.parking import make_parking
from mmmot_ros.simulation.sensors import World, lidar_directions, scan


@pytest.mark.parametrize("grade", [-0.12, 0.0, 0.06, 0.12])
def test_objects_stand_on_the_ground_of_a_ramp(data, grade):
    drive = next(labelled_drives(data / "recordings/argoverse", None, Config(), Problems(print)))
    for frame, truth in itertools.islice(drive, 0, 21, 10):
        points, boxes = frame.coordinates().copy(), truth.boxes[np.hypot(*truth.boxes.T[:2]) < 50]
        for places in (points, boxes):
            places[:, 2] += grade * np.maximum(places[:, 0] - 10, 0)
        flat = find_ground(points, frame.mount, 51.2).flatten_boxes(boxes[boxes[:, 0] > 15])
        assert len(flat) > 4 and np.median(np.abs(flat[:, 2] - flat[:, 5] / 2)) < 0.2


@pytest.mark.parametrize("height", [0.5, 1.8])
def test_a_garages_ceiling_is_not_taken_for_its_floor(height):
    rays = lidar_directions(16, -15, 15, 1800)
    points = rays * (np.where(rays[:, 2] < 0, -height, 2.4 - height) / rays[:, 2])[:, None]
    ground = find_ground(points.astype(np.float32), np.eye(4), 51.2)
    assert ground.sensor_height == pytest.approx(height, abs=0.03)
    floor = ground.flatten(points[rays[:, 2] < 0].astype(np.float32), 30.0)
    assert np.abs(floor[:, 2]).max() < 0.2


@pytest.mark.parametrize(("height", "most"), [(0.3, 0.25), (1.8, 0.1)])
def test_a_sparse_lidars_stripes_on_parked_cars_are_not_taken_for_ground(height, most):
    rng, mount, errors = np.random.default_rng(3), planar_pose(0, 0, height, 0), []
    for place in (make_parking(rng) for _ in range(4)):
        pose = place.ego_pose(0) @ mount
        points = scan(rng, World(place), pose, lidar_directions(16, -15, 15, 1800))
        boxes = true_objects(place, 0, pose).boxes
        seen = (count_points(points, boxes) >= 5) & (np.hypot(*boxes.T[:2]) < 50)
        flat = find_ground(points, mount, 51.2).flatten_boxes(boxes[seen])
        errors += list(np.abs(flat[:, 2] - flat[:, 5] / 2))
    assert len(errors) > 40 and np.mean(errors) < most


@pytest.mark.parametrize("wanted", [1, 30, 333, 1000, 5000])
def test_missing_returns_do_not_change_which_points_are_sampled(wanted):
    rng = np.random.default_rng(wanted)
    points = rng.normal(size=(1000, 3)).astype(np.float32)
    missing = rng.choice([0, np.nan, np.inf], (700, 1)) * np.ones(3)
    padded = np.insert(points, rng.integers(1000, size=700), missing, axis=0)
    for cloud in (points, padded.astype(np.float32)):
        _, rows, total = returns = find_returns(CPU, cloud)
        count, apart = sampling(total, wanted)
        assert apart % 2 == 1 and min(wanted, 1000) <= count <= returns.most_samples(wanted)
        np.testing.assert_array_equal(cloud[rows[apart * np.arange(count)]], points[::apart])
