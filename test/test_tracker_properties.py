"""What holds for any scene."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scenes import assert_same, run, traffic

from mmmot_ros import Config, Detections, Tracker
from mmmot_ros.geometry.boxes import transform_boxes
from mmmot_ros.geometry.poses import invert, planar_pose
from mmmot_ros.geometry.tracks import transform_tracks
from mmmot_ros.tracking.offline.hindsight import Hindsight

seeds = st.integers(0, 2**32 - 1)
configs = st.sampled_from(
    [Config(), Config(matching="greedy"), Config(likelihood=False, learned_existence=False)]
)
poses = st.builds(
    planar_pose, st.floats(-5e6, 5e6), st.floats(-5e6, 5e6), st.floats(-100, 100), st.floats(-3, 3)
)


def assert_sound(results):
    for tracks in results:
        assert len(set(tracks.ids)) == len(tracks)
        assert np.isfinite(tracks.boxes).all() and (tracks.boxes[:, 3:6] > 0).all()
        assert ((tracks.scores >= 0) & (tracks.scores <= 1)).all()
        assert (tracks.covariances == tracks.covariances.transpose(0, 2, 1)).all()
        np.linalg.cholesky(tracks.covariances)


@given(seeds, configs, st.sampled_from([0.001, 0.05, 0.5]), st.booleans())
def test_identities_are_unique_and_covariances_positive_definite(seed, config, period, moving):
    results = run(traffic(seed, period=period), config, moving=moving)
    assert any(map(len, results))
    assert_sound(results)


@given(seeds)
def test_wild_input_gives_sound_tracks_online_and_offline(seed):
    rng = np.random.default_rng(seed)
    tracker, results = Tracker(), []
    hindsight = Hindsight(tracker)
    for stamp in np.cumsum(rng.choice([-2, -0.1, 0, 1e-6, 0.1, 0.1, 0.1, 2, 50], 30)):
        count = rng.integers(12)
        boxes = np.column_stack(
            [
                rng.normal(0, 3, (count, 3)),
                10 ** rng.uniform(-3, 2, (count, 3)),
                rng.normal(0, 9, count),
            ]
        )
        velocities = rng.choice([np.nan, np.inf, 0, 30], (count, 2))
        detections = Detections(
            boxes,
            rng.choice([0, 0.5, 1], count),
            rng.choice(["car", "bus", "x"], count),
            velocities,
        )
        results.append(tracker.update(detections, stamp))
    offline = list(hindsight.tracks())
    assert len(offline) == 30
    assert_sound(results + offline)


@given(seeds, configs)
def test_the_order_of_detections_changes_nothing(seed, config):
    scene, rng, shuffled = traffic(seed), np.random.default_rng(seed), []
    for found, stamp in scene:
        order = rng.permutation(len(found))
        shuffled.append(
            (
                Detections(found.boxes[order], found.scores[order], np.array(found.labels)[order]),
                stamp,
            )
        )
    assert_same(run(scene, config), run(shuffled, config), tolerance=0)


@given(seeds, poses, st.booleans())
def test_moving_the_world_frame_changes_nothing(seed, world, by_pose):
    scene = traffic(seed)
    if by_pose:
        moved = run(scene, pose=world)
    else:
        moved = run(
            [(Detections(transform_boxes(world, d.boxes), d.scores, d.labels), t) for d, t in scene]
        )
    still = run(scene, pose=np.eye(4) if by_pose else None)
    assert_same(still, [transform_tracks(invert(world), tracks) for tracks in moved], 1e-5)


@given(seeds, st.integers(1, 24))
def test_results_do_not_depend_on_later_frames(seed, cut):
    scene = traffic(seed)
    assert_same(run(scene[:cut]), run(scene[:cut] + traffic(seed + 1)[cut:])[:cut], tolerance=0)


def test_the_tracker_holds_only_live_tracks():
    tracker, sizes = Tracker(), []
    for part in range(40):
        for detections, stamp in traffic(part):
            tracker.update(detections, 2.5 * part + stamp)
            sizes.append(len(tracker.table))
    assert max(sizes) < 35


@pytest.mark.parametrize("count", [1000, 10_000])
def test_every_object_of_a_large_crowd_keeps_its_identity(count):
    places = 8.0 * np.column_stack(np.divmod(np.arange(count), 100))
    boxes = np.column_stack([places, np.tile([0.8, 4.4, 1.8, 1.5, 0], (count, 1))])
    step = np.array([1, 0, 0, 0, 0, 0, 0])
    results = run(
        [(Detections(boxes + n * step, [0.95] * count, ["car"] * count), n / 10) for n in range(6)]
    )
    assert len(results[-1]) == count
    assert results[-1].ids.tolist() == results[0].ids.tolist()
    assert results[-1].detection_indices.tolist() == results[0].detection_indices.tolist()
