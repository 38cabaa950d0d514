"""The U-shaped convolutional network that both detectors share."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..learning.kernels.convolution import can_convolve, convolve

STRIDE = 4
"""Output cell (i, j) is centred on input pixel (4i, 4j)."""

MULTIPLE = 32
"""Both sides of the input must be multiples of this."""

WIDTHS = (32, 64, 96, 144, 192)


class Layer(nn.Module):
    """Convolution, batch normalisation and ReLU. `gain` is the normalisation's first scale."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, gain: float = 1.0):
        super().__init__()
        self.padding = kernel // 2, kernel // 2
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, self.padding, bias=False)
        self.norm = nn.BatchNorm2d(outputs, momentum=0.03)
        nn.init.constant_(self.norm.weight, gain)

    def forward(self, x: Tensor, added: Tensor | None = None) -> Tensor:
        conv = self.conv
        if conv.bias is not None and can_convolve(x):  # The normalisation is folded in.
            return convolve(x, conv.weight, conv.bias, conv.stride, self.padding, added, slope=0)
        x = self.norm(conv(x))
        return functional.relu_(x if added is None else x + added)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = Layer(width, width), Layer(width, width, gain=0.2)

    def forward(self, x: Tensor) -> Tensor:
        return self.second.forward(self.first(x), x)


class Attention(nn.Module):
    """Lets every coarse cell see the whole image."""

    def __init__(self, width: int, heads: int = 6) -> None:
        super().__init__()
        self.heads, self.norm = heads, nn.LayerNorm(width)
        self.split, self.join = nn.Linear(width, 3 * width), nn.Linear(width, width)
        nn.init.zeros_(self.join.weight)

    def forward(self, x: Tensor) -> Tensor:
        cells = x.permute(0, 2, 3, 1)
        parts = self.split(self.norm(cells)).flatten(1, 2).unflatten(2, (3, self.heads, -1))
        attended = functional.scaled_dot_product_attention(*parts.permute(2, 0, 3, 1, 4).unbind())
        return x + self.join.forward(attended.transpose(1, 2).reshape(cells.shape)).permute(0, 3, 1, 2)


class Backbone(nn.Module):
    """(batch, `inputs`, H, W) to (batch, `widths[1]`, H / 4, W / 4). Fastest on channels-last tensors."""

    outputs = WIDTHS[1]

    def __init__(self, inputs: int, widths: tuple[int, ...] = WIDTHS) -> None:
        super().__init__()
        a, b, c, d, e = widths
        self.down = nn.ModuleList(
            [
                nn.Sequential(Layer(inputs, a, stride=2), Layer(a, b, stride=2), Residual(b)),
                nn.Sequential(Layer(b, c, stride=2), Residual(c), Residual(c)),
                nn.Sequential(Layer(c, d, stride=2), Residual(d), Residual(d)),
                nn.Sequential(Layer(d, e, stride=2), Residual(e), Attention(e)),
            ]
        )
        self.narrow = nn.ModuleList(Layer(wide, thin, 1) for wide, thin in ((e, d), (d, c), (c, b)))
        self.up = nn.ModuleList(Residual(width) for width in (d, c, b))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for stage in self.down:
            x = stage(x)
            skips.append(x)
        for narrow, stage, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            x = stage(skip + doubled(narrow(x)))
        return x


def doubled(x: Tensor) -> Tensor:
    """(batch, channels, H, W) at twice the size."""
    with torch.autocast(x.device.type, enabled=False):  # It would enlarge in float32.
        return functional.interpolate(x, scale_factor=2.0)
