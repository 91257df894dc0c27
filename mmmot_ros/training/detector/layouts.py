"""Choose the pieces that are offered to a crop, and where each should go."""

import math

import numpy as np

from mmmot_ros.arrays import Array
from mmmot_ros.detection.network import DETECTED
from mmmot_ros.training.detector.bank import CLUTTER, Bank

_TRIES = np.repeat(np.arange(CLUTTER + 1), (22, 2, 1, 6, 3, 12))  # single pieces, by class
_GROUP_SHARE = 0.7  # of the crops are also offered whole groups of objects
_CAR, _PEDESTRIAN = DETECTED.index("car"), DETECTED.index("pedestrian")
#: Pieces, and for each the change that `paste` makes.
Offer = tuple[Array, Array]


def offer_pieces(rng: np.random.Generator, bank: Bank, centre: Array, half: float) -> Offer:
    """Return pieces for the square that reaches `half` metres from a centre, in pasting order."""
    layout = _Layout(rng, bank, complex(*centre), half)
    groups = rng.integers(1, 5) if rng.random() < _GROUP_SHARE else 0
    offers = [layout.group() for _ in range(groups)]
    offers.append(layout.singles(0.5 if groups else 1.0))
    pieces, changes = map(np.concatenate, zip(*offers, strict=True))
    cars = layout.places(pieces, changes)[bank.kinds[pieces] == _CAR]
    offers += [layout.huddle(cars) for _ in range(rng.integers(4))]
    pieces, changes = map(np.concatenate, zip(*offers, strict=True))
    return pieces, changes


class _Layout:
    """Places are complex numbers, x + iy."""

    def __init__(self, rng: np.random.Generator, bank: Bank, centre: complex, half: float) -> None:
        self._rng, self._bank, self._centre, self._half = rng, bank, centre, half
        self._ranges = abs(centre) - half, abs(centre) + half

    def _origins(self, pieces: Array) -> Array:
        return self._bank.boxes[pieces, 0] + 1j * self._bank.boxes[pieces, 1]

    def places(self, pieces: Array, changes: Array) -> Array:
        return np.abs(self._origins(pieces)) * changes[:, 2] * np.exp(1j * changes[:, 0])

    def _changes(self, pieces: Array, azimuths: Array, stretches: Array) -> Array:
        """Return changes that also mirror, resize and lift each piece on its own."""
        rng, count = self._rng, len(pieces)
        size = rng.uniform(0.95, 1.16, (count, 1)) * rng.uniform(0.96, 1.04, (count, 3))
        small = self._bank.boxes[pieces, 3] < 2.3
        clutter = self._bank.kinds[pieces] == CLUTTER
        size[small] -= 0.055
        size[clutter] = rng.uniform(0.7, 1.4, (clutter.sum(), 3))
        mirrors = rng.choice([-1.0, 1.0], count)
        lifts = rng.normal(0, 0.04, count)
        return np.column_stack([azimuths, mirrors, stretches, size, lifts])

    def singles(self, density: float) -> Offer:
        """Scatter unrelated pieces over the crop."""
        rng, distance = self._rng, abs(self._centre)
        chances = rng.uniform(0.25, 1.3) * np.where(_TRIES == _CAR, density, 1.0)
        tries = _TRIES[rng.random(len(_TRIES)) < chances]
        pieces = rng.permutation(self._bank.draw(rng, tries, *self._ranges))
        spread = np.pi if distance < self._half else math.asin(self._half / distance)
        azimuths = np.angle(self._centre) + rng.uniform(-spread, spread, len(pieces))
        return pieces, self._changes(pieces, azimuths, rng.uniform(0.92, 1.12, len(pieces)))

    def group(self) -> Offer:
        """Bring the objects of one scan as they stood: a few points say much in a row of cars."""
        rng = self._rng
        kind = _CAR if self._rng.random() < 0.8 else _PEDESTRIAN
        drawn = self._bank.draw(rng, np.array([kind]), *self._ranges)
        pieces = self._bank.company(drawn[0]) if len(drawn) else drawn
        # Scans look along their streets, so a group that is hardly turned tends to fit this one.
        turn = round(np.angle(self._centre) / (np.pi / 2)) * np.pi / 2 + rng.normal(0, 0.12)
        mirror = rng.choice([-1.0, 1.0])
        scale = rng.uniform(0.96, 1.04)
        changes = np.tile([0.0, mirror, scale, scale, scale, scale, 0.0], (len(pieces), 1))
        changes[:, 0] = turn + mirror * np.angle(self._origins(pieces))
        changes[:, 6] = rng.normal(0, 0.04, len(pieces))
        near = np.abs(self.places(pieces, changes) - self._centre) < 1.5 * self._half
        return pieces[near], changes[near]

    def huddle(self, cars: Array) -> Offer:
        """Stand a few people close together, often behind a car that hides their legs."""
        rng = self._rng
        place = self._centre + complex(*rng.uniform(-self._half, self._half, 2))
        if len(cars) and rng.random() < 0.5:
            place = rng.choice(cars)
            place *= 1 + rng.uniform(2, 5) / abs(place)
        people = np.full(rng.integers(1, 5), _PEDESTRIAN)
        pieces = self._bank.draw(rng, people, 0.75 * abs(place), 1.15 * abs(place))
        steps = rng.uniform(0.55, 1.2, len(pieces)) * np.exp(2j * np.pi * rng.random(len(pieces)))
        places = place + np.cumsum(steps)
        return pieces, self._changes(
            pieces, np.angle(places), np.abs(places / self._origins(pieces))
        )
