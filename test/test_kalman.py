"""The filter against filterpy and against its equations."""

import numpy as np
import pytest
from filterpy.common import Q_continuous_white_noise
from filterpy.kalman import KalmanFilter
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from mmmot_ros.tracking import kalman
from mmmot_ros.tracking.matching import match_greedily, match_optimally
from mmmot_ros.tracking.neighbours import neighbours, sort_order
from mmmot_ros.tracking.records import PAIR

seeds = st.integers(0, 2**32 - 1)
RATES = ((0, 7), (1, 8), (2, 9), (6, 10))


def covariance(rng, size):
    factor = rng.normal(size=(size, size))
    return factor @ factor.T / size + 0.01 * np.eye(size)


@pytest.mark.parametrize("observed", [7, 9])
@given(seeds)
def test_predict_and_update_equal_filterpy(observed, seed):
    rng = np.random.default_rng(seed)
    dt, acceleration = rng.uniform(0.02, 0.5), rng.uniform(0.1, 2, 4)
    mean, P, R = rng.normal(0, 0.3, 11), covariance(rng, 11), covariance(rng, observed)
    z = rng.normal(0, 0.3, observed)
    reference = KalmanFilter(11, observed)
    reference.x, reference.P, reference.R = mean.copy(), P.copy(), R.copy()
    reference.H, reference.Q = np.eye(observed, 11), np.eye(11) * 0.0
    for (value, rate), sigma in zip(RATES, acceleration, strict=True):
        reference.F[value, rate] = dt
        reference.Q[np.ix_((value, rate), (value, rate))] = Q_continuous_white_noise(
            2, dt, sigma**2
        )
    reference.predict()
    reference.update(z)

    kalman.predict(mean, P, dt, False)
    kalman.add_process_noise(P, 0.0, dt, tuple(acceleration), np.zeros(7))
    e = z - mean[:observed]
    squared = kalman.whiten(P, e, R, observed)
    kalman.correct(mean, P, e, R, observed, np.empty((9, 11)))

    np.testing.assert_allclose(mean, reference.x, atol=1e-10)
    np.testing.assert_allclose(P, reference.P, atol=1e-10)
    assert squared**0.5 == pytest.approx(reference.mahalanobis)


@given(seeds)
def test_the_turning_model_uses_its_own_jacobian(seed):
    rng = np.random.default_rng(seed)
    mean, P = rng.normal(0, 0.5, 11), covariance(rng, 11)

    def moved(state):
        state = state.copy()
        kalman.predict(state, np.eye(11), 0.4, True)
        return state

    F = np.column_stack(
        [(moved(mean + step) - moved(mean - step)) / 2e-6 for step in 1e-6 * np.eye(11)]
    )
    expected = F @ P @ F.T
    kalman.predict(mean, P, 0.4, True)
    np.testing.assert_allclose(P, expected, atol=1e-6)


def pairs_of(costs):
    rows, columns = np.nonzero(np.isfinite(costs))
    pairs = np.zeros(len(rows), PAIR)
    pairs["track"], pairs["observation"], pairs["cost"] = rows, columns, costs[rows, columns]
    return pairs


@given(seeds, st.integers(0, 30), st.integers(0, 30))
def test_optimal_matching_equals_the_hungarian_method(seed, tracks, detections):
    rng = np.random.default_rng(seed)
    costs = np.round(
        rng.uniform(-5, 1, (tracks, detections)), rng.integers(3)
    )  # rounding makes ties
    costs[rng.random(costs.shape) < rng.random()] = np.inf
    matches = match_optimally(pairs_of(costs), tracks, detections)
    chosen = np.flatnonzero(matches >= 0)
    gains = np.minimum(costs, 0)
    assert len(set(matches[chosen])) == len(chosen)
    assert costs[chosen, matches[chosen]].sum() == pytest.approx(
        gains[linear_sum_assignment(gains)].sum()
    )


def test_greedy_matching_takes_the_cheapest_pair_first():
    pairs = pairs_of(np.array([[-5.0, -4.0], [-4.0, 1.0]]))
    assert match_greedily(pairs, 2, 2).tolist() == [0, -1]
    assert match_optimally(pairs, 2, 2).tolist() == [1, 0]


@given(seeds, st.integers(0, 60), st.sampled_from([0.0, 5e6]))
def test_the_neighbour_search_equals_brute_force(seed, count, offset):
    rng = np.random.default_rng(seed)
    points = rng.uniform(-40, 40, (count, 2)) + offset
    circles = np.column_stack([rng.uniform(-60, 60, (25, 2)) + offset, rng.uniform(0, 40, 25)])
    inside = np.linalg.norm(circles[:, None, :2] - points, axis=2) <= circles[:, 2:]
    assert sorted(neighbours(circles, points).tolist()) == np.argwhere(inside).tolist()


@given(st.lists(st.integers(0, 9).map(float), max_size=70))
def test_sorting_is_stable(keys):
    assert sort_order(np.array(keys)).tolist() == np.argsort(keys, kind="stable").tolist()
