"""A Siamese region-proposal tracker, on the shared backbone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mmmot_ros.arrays import Array
from mmmot_ros.association.appearance import Appearance
from mmmot_ros.association.history import Target
from mmmot_ros.association.looks import CHANNELS, COLUMNS, MAX_CROPS, ROWS, SIZE
from mmmot_ros.association.method import SEARCH_MARGIN
from mmmot_ros.association.sight import Places, Sight
from mmmot_ros.fusion.regions import widened
from mmmot_ros.networks.device import Device
from mmmot_ros.networks.layers import Convolution
from mmmot_ros.networks.stages import Port, Stage

SEARCH = (2 * SIZE[0], 2 * SIZE[1])
_WIDTH, _SCALES = 32, (0.85, 1.0, 1.18)
_STEP = (1 + 2 * SEARCH_MARGIN) / 2 / np.array([COLUMNS, ROWS])  # a cell, in widths and heights
#: Centre and size of each anchor, in sizes of the expected box, from its centre.
ANCHORS = np.array(
    [
        (*(_STEP * (column - COLUMNS / 2, row - ROWS / 2)), scale, scale)
        for scale in _SCALES
        for row in range(ROWS + 1)
        for column in range(COLUMNS + 1)
    ]
)
_WINDOW = np.exp(-(ANCHORS[:, :2] ** 2).sum(1) / 0.8)  # of two like boxes, the nearer is right


class _Branch(nn.Module):
    """Correlates a template with a search region, channel by channel."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.template, self.search = Convolution(CHANNELS, _WIDTH), Convolution(CHANNELS, _WIDTH)
        self.head = nn.Sequential(
            Convolution(_WIDTH, _WIDTH), nn.ReLU(), nn.Conv2d(_WIDTH, outputs * len(_SCALES), 1)
        )

    def forward(self, template: Tensor, search: Tensor) -> Tensor:
        search, kernels = self.search(search), self.template(template).float().flatten(0, 1)
        planes = search.float().flatten(0, 1)[None]  # grouped, it is only quick in float32
        response = torch.conv2d(planes, kernels[:, None], groups=len(kernels))[0]
        response = response.unflatten(0, search.shape[:2]).to(search.dtype)
        out = self.head(response / (ROWS * COLUMNS)).float()
        return out.reshape(len(out), -1, len(ANCHORS)).transpose(1, 2)


class Proposals(nn.Module):
    """The score and box branches."""

    def __init__(self) -> None:
        super().__init__()
        self.score, self.box = _Branch(1), _Branch(4)

    def forward(self, template: Tensor, search: Tensor) -> tuple[Tensor, Tensor]:
        """Return each anchor's logit, and its shift and log size."""
        return self.score(template, search)[..., 0], self.box(template, search)


class _Search(nn.Module):
    def __init__(self, appearance: Appearance, proposals: Proposals) -> None:
        super().__init__()
        self.appearance, self.proposals = appearance, proposals

    def forward(self, templates: Tensor, crops: Tensor) -> tuple[Tensor, Tensor]:
        search = self.appearance.feature_map(crops)
        logits, codes = self.proposals(templates.to(search.dtype), search)
        return logits.sigmoid(), codes


class SiameseTracker:
    """Its template is the feature map of a target's latest crop."""

    def __init__(self, appearance: Appearance, proposals: Proposals, device: Device) -> None:
        inputs = (
            Port("templates", np.zeros((4, CHANNELS, ROWS, COLUMNS), np.float16), MAX_CROPS),
            Port("crops", np.zeros((4, SEARCH[1], SEARCH[0], 3), np.uint8), MAX_CROPS),
        )
        stage = Stage("search", _Search(appearance, proposals), inputs, ("scores", "codes"), "")
        self._run = device.prepare(stage)

    def learn(self, targets: Sequence[Target], sight: Sight, places: Places) -> None:
        """Take the new templates."""
        for target in targets:
            target.model = target.recent[-1].map

    def follow(
        self, targets: Sequence[Target], sight: Sight, places: Places
    ) -> tuple[Array, Array]:
        """Return the best proposal around each place, and its score."""
        crops = sight.crops(places, widened(places.rectangles, SEARCH_MARGIN), SEARCH)
        scores, codes = self._run(np.array([target.model for target in targets]), crops)
        rows = np.arange(len(targets))
        best = (scores[rows] * _WINDOW).argmax(1)
        anchors = ANCHORS[best]
        codes = np.clip(codes[rows, best], -0.5, 0.5)
        sizes = places.rectangles[:, 2:] - places.rectangles[:, :2]
        centres = places.rectangles[:, :2] + sizes * (0.5 + anchors[:, :2] + codes[:, :2])
        halves = sizes * anchors[:, 2:] * np.exp(codes[:, 2:]) / 2
        return np.hstack([centres - halves, centres + halves]), scores[rows, best]
