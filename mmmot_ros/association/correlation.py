"""A correlation filter with DMAN's cost-sensitive loss, solved for all targets at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.fft import irfft2, rfft2
from torch.nn import functional

from mmmot_ros.arrays import Array
from mmmot_ros.association.history import Target
from mmmot_ros.association.method import SEARCH_MARGIN
from mmmot_ros.association.sight import Places, Sight
from mmmot_ros.fusion.regions import widened

_ROWS, _COLUMNS, _CELL = 24, 16, 2  # cells of a search region; pixels of a cell
_ORIENTATIONS = 6
_SAMPLES, _RATE, _ITERATIONS = 4, 0.3, 3
_SPAN = 1 + 2 * SEARCH_MARGIN
# Each cell's offset from the middle, in sizes of the box.
_Y, _X = torch.meshgrid(
    *((torch.arange(n) - n // 2) * _SPAN / n for n in (_ROWS, _COLUMNS)), indexing="ij"
)
_WANTED = torch.fft.ifftshift(torch.exp(-(_X**2 + _Y**2) / (2 * 0.12**2)))
_PENALTY = 0.02 + 4 * (_X**2 + _Y**2) ** 2  # w squared: the filter should lie on the object
_TAPER = torch.cos(torch.pi * _X / _SPAN) * torch.cos(torch.pi * _Y / _SPAN)


class Filter(NamedTuple):
    """One target's model."""

    weights: Tensor  # f: (channels, rows, columns)
    samples: Tensor  # the spectra of x: (_SAMPLES, channels, rows, columns // 2 + 1)
    shares: Tensor  # alpha


def _spectra(sight: Sight, places: Places) -> Tensor:
    """Return the spectra of oriented gradients and opponent colours around each place."""
    size = _COLUMNS * _CELL, _ROWS * _CELL
    crops = sight.crops(places, widened(places.rectangles, SEARCH_MARGIN), size)
    blue, green, red = torch.from_numpy(crops).float().unbind(3)
    grey = (blue + green + red) / 3
    dy, dx = (torch.as_tensor(part) for part in torch.gradient(grey, dim=(1, 2)))
    angles = torch.arange(_ORIENTATIONS)[:, None, None] * torch.pi / _ORIENTATIONS
    strength = torch.hypot(dx, dy)[:, None] + 1e-3
    along = (dx[:, None] * angles.cos() + dy[:, None] * angles.sin()) / strength
    edges = functional.avg_pool2d(along.square().square().square() * strength, _CELL).sqrt()
    colours = functional.avg_pool2d(torch.stack([grey / 2, red - green, blue - grey], 1), _CELL)
    groups = []
    for group in (edges, colours):
        group = (group - group.mean((2, 3), keepdim=True)) * _TAPER
        groups.append(group / (group.square().sum((1, 2, 3), keepdim=True).sqrt() + 1e-3))
    return rfft2(torch.cat(groups, dim=1))


def _responses(weights: Tensor, samples: Tensor) -> Tensor:
    """Correlate (N, C, ...) filters with (N, S, C, ...) spectra."""
    return irfft2((rfft2(weights).conj()[:, None] * samples).sum(2))


def solve(weights: Tensor, samples: Tensor, shares: Tensor, cost_sensitive: bool) -> Tensor:
    """Step towards the least sum of alpha |q r|^2 + |w f|^2 by conjugate gradients.

    q is the square of the previous filter's residual r over its largest, so that the few places
    where a distractor responds outweigh the many empty ones.
    """
    residuals = _WANTED - _responses(weights, samples)
    costs = shares[..., None, None]
    if cost_sensitive:
        squares = residuals.square()
        q = squares / (squares.amax((2, 3), keepdim=True) + 1e-9)
        # The peak keeps its weight, or a filter that fits it would be free to drop it.
        costs = costs * torch.maximum(q.square(), _WANTED).clamp(min=0.1)

    def back(errors: Tensor) -> Tensor:
        return irfft2((rfft2(costs * errors).conj()[:, :, None] * samples).sum(1))

    def dot(first: Tensor, second: Tensor) -> Tensor:
        return (first * second).sum((1, 2, 3), keepdim=True)

    direction = remainder = back(residuals) - _PENALTY * weights
    for _ in range(_ITERATIONS):
        change = back(_responses(direction, samples)) + _PENALTY * direction
        size = dot(remainder, remainder)
        step = size / (dot(direction, change) + 1e-12)
        weights, remainder = weights + step * direction, remainder - step * change
        direction = remainder + dot(remainder, remainder) / (size + 1e-12) * direction
    return weights


class CorrelationTracker:
    """Each target has a filter, learned from a few samples of its surroundings."""

    def __init__(self, cost_sensitive: bool) -> None:
        self._cost_sensitive = cost_sensitive

    @torch.inference_mode()
    def learn(self, targets: Sequence[Target], sight: Sight, places: Places) -> None:
        """Put a new sample in place of each target's least important, and refit its filter."""
        spectra, models = _spectra(sight, places), []
        for target, spectrum in zip(targets, spectra, strict=True):
            empty = spectrum.new_zeros(_SAMPLES, *spectrum.shape)
            models.append(
                target.model
                or Filter(torch.zeros(len(spectrum), _ROWS, _COLUMNS), empty, torch.zeros(_SAMPLES))
            )
        weights, samples, shares = map(torch.stack, zip(*models, strict=True))
        replaced = torch.arange(len(targets)), shares.argmin(1)
        shares = shares * (1 - _RATE)
        samples[replaced], shares[replaced] = spectra, _RATE
        weights = solve(
            weights, samples, shares / shares.sum(1, keepdim=True), self._cost_sensitive
        )
        for target, *model in zip(targets, weights, samples, shares, strict=True):
            target.model = Filter(*(part.clone() for part in model))

    @torch.inference_mode()
    def follow(
        self, targets: Sequence[Target], sight: Sight, places: Places
    ) -> tuple[Array, Array]:
        """Return each place moved to its filter's peak, and the peak's height."""
        weights = torch.stack([target.model.weights for target in targets])
        maps = torch.fft.fftshift(
            _responses(weights, _spectra(sight, places)[:, None])[:, 0], (1, 2)
        )
        peaks, best = maps.flatten(1).max(1)
        # The centre of mass around the peak places it between cells.
        near = torch.hypot(_X - _X.flatten()[best, None, None], _Y - _Y.flatten()[best, None, None])
        mass = (maps - peaks[:, None, None] / 2).clamp(min=1e-6) * (near < 0.25)
        shifts = (
            torch.stack([(mass * axis).sum((1, 2)) for axis in (_X, _Y)], 1)
            / mass.sum((1, 2))[:, None]
        )
        sizes = places.rectangles[:, 2:] - places.rectangles[:, :2]
        return places.rectangles + np.tile(sizes * shifts.numpy(), 2), peaks.clamp(0, 1).numpy()
