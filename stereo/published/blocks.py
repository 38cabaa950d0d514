"""The layers that AANet and AANet+ are built from."""

from __future__ import annotations

from collections import OrderedDict
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from .deform import DeformConv

LEAK = 0.2


def conv(inputs: int, outputs: int, side: int = 3, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, side // 2 * dilation, dilation, bias=False)


def conv_norm(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> list[nn.Module]:
    return [conv(inputs, outputs, side, stride), nn.BatchNorm2d(outputs)]


def conv_norm_leaky(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> list[nn.Module]:
    return [*conv_norm(inputs, outputs, side, stride), nn.LeakyReLU(LEAK, inplace=True)]


def activated(layer: nn.Conv2d | nn.ConvTranspose2d) -> nn.Sequential:
    """A convolution, batch normalisation and ReLU."""
    parts = {"conv": layer, "bn": nn.BatchNorm2d(layer.out_channels), "relu": nn.ReLU(inplace=True)}
    return nn.Sequential(OrderedDict(parts))


def resize(x: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(x, like.shape[2:], mode="bilinear", align_corners=False)


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, middle: int, outputs: int, stride: int = 1, deform: bool = False) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv_norm(inputs, middle, 1)
        self.conv2 = DeformConv(middle, middle, stride) if deform else conv(middle, middle, 3, stride)
        self.bn2 = nn.BatchNorm2d(middle)
        self.conv3, self.bn3 = conv_norm(middle, outputs, 1)
        reshapes = (inputs, stride) != (outputs, 1)
        self.downsample = nn.Sequential(*(conv_norm(inputs, outputs, 1, stride) if reshapes else []))

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn1(self.conv1(x)).relu_()
        y = self.bn2(self.conv2(y)).relu_()
        return self.bn3(self.conv3(y)).add_(self.downsample(x)).relu_()


class DilatedBlock(nn.Module):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = conv(channels, channels, dilation=dilation), nn.BatchNorm2d(channels)
        self.conv2, self.bn2 = conv(channels, channels, dilation=dilation), nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        y = functional.leaky_relu_(self.bn1(self.conv1(x)), LEAK)
        return functional.leaky_relu_(self.bn2(self.conv2(y)).add_(x), LEAK)


class Join(nn.Module):
    """Change scale by `step`, then merge with the features already at that scale."""

    def __init__(self, step: nn.Conv2d | nn.ConvTranspose2d, deform: bool = False) -> None:
        super().__init__()
        outputs = step.out_channels
        self.conv1 = activated(step)
        self.conv2 = DeformConv(2 * outputs, outputs) if deform else activated(conv(2 * outputs, outputs))

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.conv2(torch.cat([self.conv1(x), skip], 1))


def add_hourglass(owner: nn.Module, start: nn.Module) -> None:
    """Give `owner` the layers that go down and up twice through five scales, after `start`.

    Checkpoints name them directly under their owner, so they are no module of their own.
    """
    owner.add_module("conv_start", start)
    for level, (fine, coarse) in enumerate(pairwise((32, 48, 64, 96, 128)), 1):
        deform = level > 2
        down = DeformConv(fine, coarse, 2) if deform else activated(conv(fine, coarse, 3, 2))
        owner.add_module(f"conv{level}a", down)
        owner.add_module(f"conv{level}b", Join(conv(fine, coarse, 3, 2), deform))
        for half in "ab":
            up = nn.ConvTranspose2d(coarse, fine, 4, 2, 1, bias=False)
            owner.add_module(f"deconv{level}{half}", Join(up))


def run_hourglass(owner: nn.Module, x: Tensor) -> Tensor:
    maps = [owner.get_submodule("conv_start")(x)]
    for half in "ab":
        for level in range(1, 5):
            # On the first way down there is no map at this level yet, so the layer gets one input.
            down = owner.get_submodule(f"conv{level}{half}")
            maps[level : level + 1] = [down(*maps[level - 1 : level + 1])]
        for level in range(4, 0, -1):
            maps[level - 1] = owner.get_submodule(f"deconv{level}{half}")(maps[level], maps[level - 1])
    return maps[0]
