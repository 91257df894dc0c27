"""The detector's networks: centres and rough boxes from above, then refinement from points."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from mmmot_ros.detection.cells import CELL_FEATURES
from mmmot_ros.detection.point_sets import DistinctPointSets, PointSets
from mmmot_ros.detection.views import BOX_FEATURES, POINT_FEATURES
from mmmot_ros.networks.layers import Convolution
from mmmot_ros.networks.tiled import TiledLinear
from mmmot_ros.networks.weights import fill_strictly, read_weights

#: The labels that the networks tell apart.
DETECTED = ("car", "truck", "bus", "pedestrian", "cyclist")
#: Vehicles share one heatmap, so that doubt between car and truck does not halve a score.
GROUP_OF_LABEL = (0, 0, 0, 1, 2)
GROUPS = 3
#: The side of the grid, in cells, must be a multiple of this.
STRIDE = 4
BEV_CHANNELS = 48
_CELL_CHANNELS, _COARSE_CHANNELS = 16, 96


def _dense(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs), nn.ReLU(inplace=True)
    )


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(Convolution(width, width), nn.ReLU(), Convolution(width, width))

    def forward(self, x: Tensor) -> Tensor:
        first, _, second = self
        assert isinstance(first, Convolution) and isinstance(second, Convolution)
        return second.rectified(first.rectified(x), x)


class _Stage(nn.Module):
    """One convolution, then residual blocks."""

    def __init__(self, inputs: int, width: int, stride: int, blocks: int) -> None:
        super().__init__()
        self.entry = Convolution(inputs, width, stride)
        self.blocks = nn.Sequential(*(_Block(width) for _ in range(blocks)))

    def forward(self, x: Tensor) -> Tensor:
        return self.blocks(self.entry.rectified(x))


class _Merge(nn.Module):
    """Add a coarse map to the finer one."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow = Convolution(coarse, fine, size=1)
        self.mix = Convolution(fine, fine)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.mix.rectified(
            functional.interpolate(self.narrow(coarse), scale_factor=2.0).add_(fine)
        )


def features_at(bev: Tensor, peaks: Tensor, cells: int = 2) -> Tensor:
    """Return the 3x3 blocks around rows of sample, row and column, as (N, 9 * channels).

    A block of the map is `cells` rows and columns wide.
    """
    steps = torch.arange(-1, 2, device=peaks.device)
    _, channels, height, width = bev.shape
    rows = (peaks[:, 1, None, None] // cells + steps[:, None]).clamp(0, height - 1)
    columns = (peaks[:, 2, None, None] // cells + steps).clamp(0, width - 1)
    blocks = (peaks[:, 0, None, None] * height + rows) * width + columns
    table = bev.permute(0, 2, 3, 1).reshape(-1, channels)
    return table.index_select(0, blocks.flatten()).view(-1, 9 * channels)


def find_peaks(heat: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return each heatmap's strongest local maxima, as (row, column, group), and their logits.

    Where there are too few, the rest have a logit far below any other.
    """
    samples, side = heat.shape[:2]
    # Shifted maxima are several times faster than pooling over so few channels.
    rim = functional.pad(heat, (0, 0, 1, 1, 1, 1), value=-1e3)
    rows = torch.maximum(torch.maximum(rim[:, :-2], rim[:, 1:-1]), rim[:, 2:])
    highest = torch.maximum(torch.maximum(rows[:, :, :-2], rows[:, :, 1:-1]), rows[:, :, 2:])
    logits, places = (heat + 1e3 * (heat - highest).sign()).view(samples, -1).float().topk(count)
    peaks = [places // (GROUPS * side), places // GROUPS % side, places % GROUPS]
    return torch.stack(peaks, dim=2), logits


class CentreNetwork(nn.Module):
    """Turns occupied cells into a heatmap of centres. Boxes are regressed at the peaks alone.

    The convolutions work on blocks of 2x2 cells, stacked as channels, which loses no detail and
    costs half as much as working on the cells themselves.
    """

    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            _dense(CELL_FEATURES, 64), _dense(64, 64), nn.Linear(64, _CELL_CHANNELS)
        )
        self.fine = _Stage(4 * _CELL_CHANNELS, BEV_CHANNELS, stride=1, blocks=1)
        self.coarse = _Stage(BEV_CHANNELS, _COARSE_CHANNELS, stride=2, blocks=2)
        self.merge = _Merge(_COARSE_CHANNELS, BEV_CHANNELS)
        self.heat_head = nn.Linear(BEV_CHANNELS, 4 * GROUPS)
        self.box_body = nn.Sequential(_dense(9 * BEV_CHANNELS + 4 * GROUPS, 160), _dense(160, 128))
        self.box_head = nn.Linear(128, 8)
        nn.init.constant_(self.heat_head.bias, -4.0)

    def forward(
        self, features: Tensor, indices: Tensor, samples: int, side: int
    ) -> tuple[Tensor, Tensor]:
        """Return heat logits (samples, side, side, GROUPS), and the features of the 2x2 blocks."""
        encoded, half = self.encode(features), side // 2
        rows, columns = indices // side, indices % side
        places = (rows // 2 * half + columns // 2) * 4 + rows % 2 * 2 + columns % 2
        canvas = encoded.new_zeros(samples * side * side + 1, _CELL_CHANNELS)  # one for padding
        canvas.index_copy_(0, places, encoded[: indices.shape[0]])
        fine = self.fine(canvas[:-1].view(samples, half, half, -1).permute(0, 3, 1, 2))
        bev = self.merge(self.coarse(fine), fine)
        heat = self.heat_head(bev.permute(0, 2, 3, 1)).view(samples, half, half, 2, 2 * GROUPS)
        return heat.transpose(2, 3).reshape(samples, side, side, GROUPS), bev

    def regress(self, features: Tensor, peaks: Tensor) -> Tensor:
        """Return the coded boxes at peaks, from their `features_at`."""
        corner = peaks[:, 1] % 2 * 2 + peaks[:, 2] % 2
        kinds = torch.arange(4 * GROUPS, device=peaks.device)
        which = ((corner * GROUPS + peaks[:, 3])[:, None] == kinds).to(features.dtype)
        return self.box_head(self.box_body(torch.cat([features, which], dim=1))).float()


class _SecondLook(nn.Module):
    """Looks at each point again, knowing the whole, which tells an object from its neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.whole = nn.Linear(128, 64)
        self.per_point = nn.Sequential(
            nn.ReLU(inplace=True), _dense(64, 64), nn.Linear(64, 128, bias=False)
        )
        self.body = nn.Sequential(_dense(256, 256), _dense(256, 192))
        self.out = nn.Linear(192, 128)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, sets: PointSets, each: Tensor, whole: Tensor) -> Tensor:
        again = sets.highest(self.per_point(sets.informed(each, self.whole(whole))))
        return self.out(self.body(torch.cat([again, whole], dim=1)))


class RefiningNetwork(nn.Module):
    """Looks at the points around a proposed box; corrects it, names it and scores it again."""

    def __init__(self) -> None:
        super().__init__()
        self.per_point = nn.Sequential(
            _dense(POINT_FEATURES, 32), _dense(32, 64), nn.Linear(64, 128, bias=False)
        )
        self.body = nn.Sequential(_dense(128 + BOX_FEATURES, 192), _dense(192, 128))
        self.again = _SecondLook()
        self.head = nn.Linear(128, 7 + 1 + 1 + len(DETECTED))
        nn.init.zeros_(self.head.weight)

    def forward(self, points: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return coded corrections, and logits for facing +x, for being real and for the label."""
        first, second, third = self.per_point
        # Our own kernels take any count of rows, whereas others are made anew for each.
        sets = DistinctPointSets(points) if isinstance(third, TiledLinear) else PointSets(points)
        each = second(first(sets.rows.to(self.head.weight.dtype)))
        whole = self.body(torch.cat([sets.highest(third(each)), context.to(each.dtype)], dim=1))
        out = self.head(whole + self.again(sets, each, whole)).float()
        return out[:, :7], out[:, 7], out[:, 8], out[:, 9:]


class DetectorNetworks(nn.Module):
    """Both stages, as they are trained and stored together."""

    def __init__(self) -> None:
        super().__init__()
        self.centres = CentreNetwork()
        self.refine = RefiningNetwork()


def load_detector(name: str | Path) -> tuple[DetectorNetworks, str]:
    """Return the networks in a model file, and their digest."""
    networks = DetectorNetworks()
    stored = read_weights("detector", name)
    # Version 1 had no second look, and one that has not been trained adds exactly nothing.
    idle = networks.refine.again.state_dict(prefix="refine.again.") if stored.version < 2 else {}
    fill_strictly(networks, idle | stored.tensors, f"{stored.path} does not fit the detector")
    return networks, stored.notes["digest"]
