"""The Kalman filter's equations, for one state. They work in place.

An observation is the first n entries of the state, so H only selects rows.
"""

import math

from mmmot_ros.arrays import Array, compiled
from mmmot_ros.geometry.boxes import wrap_angle
from mmmot_ros.tracking.records import LENGTH, STATE, TURN, VX, VY, VZ, YAW, X, Y, Z


@compiled
def predict(mean: Array, P: Array, dt: float, turning: bool) -> None:
    """Advance by dt seconds: x = f(x) and P = F P F'. When turning, velocity turns with the yaw."""
    for _ in range(2):  # F P F' = F (F P)'
        apply_jacobian(mean, P, dt, turning)
        for i in range(STATE):
            for k in range(i):
                P[i, k], P[k, i] = P[k, i], P[i, k]
    _, _, mid_x, mid_y, end_x, end_y = _turned(mean, dt, turning)
    mean[X] += mid_x * dt
    mean[Y] += mid_y * dt
    mean[Z] += mean[VZ] * dt
    mean[YAW] = wrap_angle(mean[YAW] + mean[TURN] * dt)
    mean[VX], mean[VY] = end_x, end_y


@compiled
def _turned(
    mean: Array, dt: float, turning: bool
) -> tuple[float, float, float, float, float, float]:
    """Return the cosine and sine of half the turn, and the velocity half way and at the end."""
    if not turning:
        return 1.0, 0.0, mean[VX], mean[VY], mean[VX], mean[VY]
    half = mean[TURN] * dt / 2
    cos, sin = math.cos(half), math.sin(half)
    x, y = cos * mean[VX] - sin * mean[VY], sin * mean[VX] + cos * mean[VY]
    return cos, sin, x, y, cos * x - sin * y, sin * x + cos * y


@compiled
def apply_jacobian(mean: Array, P: Array, dt: float, turning: bool) -> None:
    """Replace P by F P, where F is the motion's Jacobian at a state."""
    cos, sin, mid_x, mid_y, end_x, end_y = _turned(mean, dt, turning)
    lever = dt if turning else 0.0
    for k in range(STATE):
        u = cos * P[VX, k] - sin * P[VY, k]
        v = sin * P[VX, k] + cos * P[VY, k]
        turn = P[TURN, k]
        P[X, k] += dt * (u - mid_y * lever / 2 * turn)
        P[Y, k] += dt * (v + mid_x * lever / 2 * turn)
        P[Z, k] += dt * P[VZ, k]
        P[YAW, k] += dt * turn
        P[VX, k] = cos * u - sin * v - end_y * lever * turn
        P[VY, k] = sin * u + cos * v + end_x * lever * turn


@compiled
def add_planar(
    P: Array, row: int, column: int, along: float, across: float, cos: float, sin: float
) -> None:
    """Add to a 2x2 block the covariance with these variances along and across a heading."""
    P[row, column] += along * cos * cos + across * sin * sin
    P[row + 1, column + 1] += along * sin * sin + across * cos * cos
    P[row, column + 1] += (along - across) * cos * sin
    P[row + 1, column] += (along - across) * cos * sin


@compiled
def add_linear_noise(P: Array, value: int, rate: int, power: float, walk: float, dt: float) -> None:
    """Add white acceleration and a random walk, as variances a second, to a value and its rate."""
    P[value, value] += power * dt**3 / 3 + walk * dt
    P[value, rate] += power * dt**2 / 2
    P[rate, value] += power * dt**2 / 2
    P[rate, rate] += power * dt


@compiled
def add_process_noise(
    P: Array, yaw: float, dt: float, acceleration: tuple[float, float, float, float], drift: Array
) -> None:
    """Add Q: white acceleration (along, across, up, yaw), and a random walk of the box itself.

    Both are given as the standard deviation that builds up in one second.
    """
    cos, sin = math.cos(yaw), math.sin(yaw)
    along, across = acceleration[0] ** 2, acceleration[1] ** 2
    cube, square = dt**3 / 3, dt**2 / 2
    add_planar(
        P, X, X, along * cube + drift[X] ** 2 * dt, across * cube + drift[Y] ** 2 * dt, cos, sin
    )
    add_planar(P, X, VX, along * square, across * square, cos, sin)
    add_planar(P, VX, X, along * square, across * square, cos, sin)
    add_planar(P, VX, VX, along * dt, across * dt, cos, sin)
    add_linear_noise(P, Z, VZ, acceleration[2] ** 2, drift[Z] ** 2, dt)
    add_linear_noise(P, YAW, TURN, acceleration[3] ** 2, drift[YAW] ** 2, dt)
    for i in range(LENGTH, YAW):
        P[i, i] += drift[i] ** 2 * dt


@compiled
def whiten(P: Array, e: Array, S: Array, n: int) -> float:
    """Return the squared Mahalanobis distance e' S^-1 e, where S = H P H' + R.

    S comes in as R and leaves as the Cholesky factor L of S; the residual e leaves as L^-1 e.
    """
    squared = 0.0
    for i in range(n):
        for j in range(i + 1):
            value = S[i, j] + P[i, j]
            for k in range(j):
                value -= S[i, k] * S[j, k]
            S[i, j] = value / S[j, j] if j < i else math.sqrt(value)
        for k in range(i):
            e[i] -= S[i, k] * e[k]
        e[i] /= S[i, i]
        squared += e[i] ** 2
    return squared


@compiled
def correct(mean: Array, P: Array, e: Array, L: Array, n: int, W: Array) -> None:
    """Update with a residual and factor from `whiten`. W is n x 11 scratch space.

    With W = L^-1 H P, the usual x + K e and (I - K H) P are x + W' e and P - W' W, which stays
    symmetric.
    """
    for i in range(n):
        scale = 1 / L[i, i]
        for k in range(STATE):
            value = P[i, k]
            for j in range(i):
                value -= L[i, j] * W[j, k]
            W[i, k] = value * scale
            mean[k] += value * scale * e[i]
    for j in range(STATE):
        for k in range(j + 1):
            value = P[j, k]
            for i in range(n):
                value -= W[i, j] * W[i, k]
            P[j, k] = P[k, j] = value
    mean[YAW] = wrap_angle(mean[YAW])
