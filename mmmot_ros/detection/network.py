"""The detector's networks: centres and rough boxes from above, then refinement from points."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.detection.cells import BOX_FEATURES, CELL_FEATURES, POINT_FEATURES

LABELS = ("car", "truck", "bus", "pedestrian", "cyclist")
#: Vehicles share one heatmap, so that doubt between car and truck does not halve a score.
GROUP_OF_LABEL = (0, 0, 0, 1, 2)
GROUPS = 3
#: The side of the grid, in cells, must be a multiple of this.
STRIDE = 4
BEV_CHANNELS = 32


def _convolution(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


def _dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)
    )


class _Stage(nn.Module):
    """Halve the resolution, then apply residual blocks."""

    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        super().__init__()
        self.down = _convolution(inputs, width, stride=2)
        self.blocks = nn.ModuleList(
            nn.Sequential(_convolution(width, width), nn.ReLU(True), _convolution(width, width))
            for _ in range(blocks)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x).relu_()
        for block in self.blocks:
            x = block(x).add_(x).relu_()
        return x


class _Merge(nn.Module):
    """Add a coarse map to the finer one."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow = _convolution(coarse, fine, size=1)
        self.mix = _convolution(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix(
            functional.interpolate(self.narrow(coarse), scale_factor=2.0).add_(fine)
        ).relu_()


def patches_at(bev: Tensor, places: Tensor) -> Tensor:
    """Return the 3x3 cells of a map around (N, 3) sample, row and column, as (N, 9 * channels)."""
    steps = torch.arange(-1, 2, device=places.device)
    samples, channels, side, _ = bev.shape
    rows = (places[:, 1, None, None] + steps[:, None]).clamp(0, side - 1)
    columns = (places[:, 2, None, None] + steps).clamp(0, side - 1)
    cells = (places[:, 0, None, None] * side + rows) * side + columns
    table = bev.permute(0, 2, 3, 1).reshape(samples * side * side, channels)
    return table.index_select(0, cells.flatten()).view(len(places), 9 * channels)


class CentreNetwork(nn.Module):
    """Turns occupied cells into a heatmap of centres. Boxes are regressed at the peaks alone."""

    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(_dense(CELL_FEATURES, 64), _dense(64, BEV_CHANNELS))
        self.fine = _convolution(BEV_CHANNELS, BEV_CHANNELS)
        self.middle = _Stage(BEV_CHANNELS, 64, blocks=1)
        self.coarse = _Stage(64, 96, blocks=2)
        self.merge_middle = _Merge(96, 64)
        self.merge_fine = _Merge(64, BEV_CHANNELS)
        self.heat_head = nn.Linear(BEV_CHANNELS, GROUPS)
        self.box_body = nn.Sequential(
            _dense(9 * (BEV_CHANNELS + 64) + GROUPS, 128), _dense(128, 128)
        )
        self.box_head = nn.Linear(128, 8)
        nn.init.constant_(self.heat_head.bias, -4.0)

    def forward(
        self, features: Tensor, indices: Tensor, samples: int, side: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return heat logits (samples, side, side, GROUPS) and the fine and the half-size map."""
        encoded = self.encode(features)[: len(indices)]
        canvas = encoded.new_zeros(samples * side * side, BEV_CHANNELS).index_copy_(
            0, indices, encoded
        )
        fine = self.fine(canvas.view(samples, side, side, -1).permute(0, 3, 1, 2)).relu_()
        middle = self.middle(fine)
        middle = self.merge_middle(self.coarse(middle), middle)
        fine = self.merge_fine(middle, fine)
        return self.heat_head(fine.permute(0, 2, 3, 1)), fine, middle

    def regress(self, fine: Tensor, middle: Tensor, peaks: Tensor) -> Tensor:
        """Return the coded boxes at (N, 4) sample, row, column and group."""
        halved = torch.cat([peaks[:, :1], peaks[:, 1:3] // 2], dim=1)
        group = functional.one_hot(peaks[:, 3], GROUPS).to(fine.dtype)
        inputs = torch.cat([patches_at(fine, peaks), patches_at(middle, halved), group], dim=1)
        return self.box_head(self.box_body(inputs)).float()


class RefiningNetwork(nn.Module):
    """Looks at the points around a proposed box; corrects it, names it and scores it again."""

    def __init__(self) -> None:
        super().__init__()
        self.per_point = nn.Sequential(
            _dense(POINT_FEATURES, 32), _dense(32, 64), nn.Linear(64, 128, bias=False)
        )
        self.body = nn.Sequential(_dense(128 + BOX_FEATURES, 192), _dense(192, 128))
        self.head = nn.Linear(128, 7 + 1 + 1 + len(LABELS))
        nn.init.zeros_(self.head.weight)

    def forward(self, points: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return coded corrections, and logits for facing +x, for being real and for the label."""
        each = self.per_point(points.flatten(0, 1)).unflatten(0, points.shape[:2])
        # Pooling finds the maximum over points much faster than `amax`, above all backwards.
        highest = functional.max_pool2d(each[:, None].permute(0, 3, 1, 2), (1, each.shape[1]))
        pooled = torch.cat([highest.flatten(1), context.to(each.dtype)], dim=1)
        out = self.head(self.body(pooled)).float()
        return out[:, :7], out[:, 7], out[:, 8], out[:, 9:]


class DetectorNetworks(nn.Module):
    """Both stages, as they are trained and stored together."""

    def __init__(self) -> None:
        super().__init__()
        self.centres = CentreNetwork()
        self.refine = RefiningNetwork()
