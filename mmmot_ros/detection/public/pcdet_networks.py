"""Networks whose parameters are named and shaped as in OpenPCDet's pillar checkpoints."""

import torch
from torch import Tensor, nn

from mmmot_ros.detection.public.pillars import POINTS_PER_PILLAR

_EPSILON = 1e-3
CENTRE_GROUPS = (
    ("car",),
    ("truck", "construction_vehicle"),
    ("bus", "trailer"),
    ("barrier",),
    ("motorcycle", "cyclist"),
    ("pedestrian", "traffic_cone"),
)
CENTRE_OUTPUTS = {"center": 2, "center_z": 1, "dim": 3, "rot": 2, "vel": 2}


def _named(**modules: nn.Module) -> nn.ModuleDict:
    return nn.ModuleDict(modules)


def _activated(layer: nn.Conv2d | nn.ConvTranspose2d, epsilon: float = _EPSILON) -> list[nn.Module]:
    return [layer, nn.BatchNorm2d(layer.out_channels, epsilon), nn.ReLU(True)]


class _Encoder(nn.Module):
    """Per-point layers, each followed by the maximum over the pillar."""

    def __init__(self, *layers: tuple[int, int], padded: bool) -> None:
        super().__init__()
        self._padded = padded
        self.pfn_layers = nn.ModuleList(
            _named(
                linear=nn.Linear(inputs, outputs, bias=False),
                norm=nn.BatchNorm1d(outputs, _EPSILON),
            )
            for inputs, outputs in layers
        )

    def forward(self, x: Tensor, pillar: Tensor, count: int) -> Tensor:
        for layer in self.pfn_layers:
            assert isinstance(layer, nn.ModuleDict)
            x = layer["norm"](layer["linear"](x)).relu_()
            highest = x.new_zeros(count, x.shape[1])
            if self._padded:  # in training, a pillar's empty places took part as points of zeros
                has_room = torch.bincount(pillar, minlength=count) < POINTS_PER_PILLAR
                highest[has_room] = layer["norm"](x.new_zeros(1, x.shape[1])).relu_()
            highest.scatter_reduce_(0, pillar[:, None].expand_as(x), x, "amax")
            x = torch.cat([x, highest[pillar]], dim=1)
        return highest


class _Backbone(nn.Module):
    """Three stages, each brought to one resolution by a layer that enlarges by its factor."""

    def __init__(self, factors: tuple[float, ...]) -> None:
        super().__init__()
        self.blocks, self.deblocks = nn.ModuleList(), nn.ModuleList()
        for inputs, width, depth, factor in zip(
            (64, 64, 128), (64, 128, 256), (4, 6, 6), factors, strict=True
        ):
            layers = [
                nn.Conv2d(width if n else inputs, width, 3, 1 if n else 2, 1, bias=False)
                for n in range(depth)
            ]
            self.blocks.append(
                nn.Sequential(
                    nn.Identity(), *(part for layer in layers for part in _activated(layer))
                )
            )
            kind, size = (
                (nn.ConvTranspose2d, int(factor)) if factor >= 1 else (nn.Conv2d, round(1 / factor))
            )
            self.deblocks.append(
                nn.Sequential(*_activated(kind(width, 128, size, size, bias=False)))
            )

    def forward(self, x: Tensor) -> Tensor:
        maps = []
        for block, deblock in zip(self.blocks, self.deblocks, strict=True):
            x = block(x)
            maps.append(deblock(x))
        return torch.cat(maps, dim=1)


class PointPillars(nn.Module):
    """The KITTI model. Its head gives class logits, box codes and direction logits by anchor."""

    def __init__(self) -> None:
        super().__init__()
        self.vfe = _Encoder((10, 64), padded=True)
        self.backbone_2d = _Backbone((1, 2, 4))
        self.dense_head = _named(
            conv_cls=nn.Conv2d(384, 18, 1),
            conv_box=nn.Conv2d(384, 42, 1),
            conv_dir_cls=nn.Conv2d(384, 12, 1),
        )

    def forward(self, features: Tensor) -> list[Tensor]:
        """Return the three maps, from the backbone's."""
        return [head(features) for head in self.dense_head.values()]


class CentrePillars(nn.Module):
    """The nuScenes model, with one head for each of CENTRE_GROUPS."""

    def __init__(self) -> None:
        super().__init__()
        self.vfe = _Encoder((11, 32), (64, 64), padded=False)
        self.backbone_2d = _Backbone((0.5, 1, 2))

        def convolution(inputs: int) -> nn.Sequential:
            return nn.Sequential(*_activated(nn.Conv2d(inputs, 64, 3, padding=1), 1e-5))

        heads = [
            _named(
                **{
                    name: nn.Sequential(convolution(64), nn.Conv2d(64, width, 3, padding=1))
                    for name, width in ({"hm": len(group)} | CENTRE_OUTPUTS).items()
                }
            )
            for group in CENTRE_GROUPS
        ]
        self.dense_head = _named(shared_conv=convolution(384), heads_list=nn.ModuleList(heads))

    def forward(self, features: Tensor) -> list[Tensor]:
        """Return for each group its heat logits and then CENTRE_OUTPUTS, stacked as channels."""
        shared = self.dense_head["shared_conv"](features)
        heads = self.dense_head["heads_list"].children()
        return [torch.cat([branch(shared) for branch in head.children()], dim=1) for head in heads]
