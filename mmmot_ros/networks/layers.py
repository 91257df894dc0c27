"""The convolution that our networks are built from."""

import torch
from torch import Tensor, nn

from mmmot_ros.networks.tiled import Tiled


class Convolution(nn.Sequential):
    """A padded convolution followed by batch normalisation."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, size: int = 3) -> None:
        super().__init__(
            nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
        )

    def rectified(self, x: Tensor, added: Tensor | None = None) -> Tensor:
        """Return the ReLU of the result and what is `added`. Once frozen, that is one kernel."""
        layer, norm = self
        if isinstance(layer, Tiled):
            return layer(x, added, rectified=True)
        if not (x.is_cuda and x.dtype == torch.float16 and isinstance(norm, nn.Identity)):
            return (self(x) if added is None else self(x).add_(added)).relu_()
        assert isinstance(layer, nn.Conv2d)
        rest = layer.bias, layer.stride, (layer.kernel_size[0] // 2,) * 2, (1, 1), 1
        if added is None:
            return torch.cudnn_convolution_relu(x, layer.weight, *rest)
        return torch.cudnn_convolution_add_relu(x, layer.weight, added, 1, *rest)
