"""Convolutions that compute in their input's precision while their weights stay in float32."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...learning.kernels.convolution import can_convolve, convolve
from ...learning.kernels.products import matmul

Sides = int | tuple[int, ...]

_LEAK = 0.1


def activate(x: Tensor) -> Tensor:
    """Leaky ReLU, in place. With a plain one and no normalisation, whole coarse scales die in training."""
    return functional.leaky_relu_(x, _LEAK)


class Conv(nn.Module):
    """A size-preserving convolution over `dims` axes. `gain` scales the initial weights."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: Sides = 3,
        stride: int = 1,
        dims: int = 2,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        sides = (kernel,) * dims if isinstance(kernel, int) else kernel
        self.stride, self.padding = (stride,) * len(sides), tuple((side - 1) // 2 for side in sides)
        deviation = gain * math.sqrt(1.5 / (inputs * math.prod(sides)))
        self.weight = nn.Parameter(torch.randn(outputs, inputs, *sides) * deviation)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor, added: Tensor | None = None, *, active: bool = False) -> Tensor:
        """`added` has the output's size, or half its height and width. If `active`, the sum is activated."""
        if can_convolve(x):
            return convolve(
                x, self.weight, self.bias, self.stride, self.padding, added, _LEAK if active else 1
            )
        x = self._in_torch(x)
        if added is not None:
            x = x.add_(added if added.shape == x.shape else first(doubled(last(added))))
        return activate(x) if active else x

    def _in_torch(self, x: Tensor) -> Tensor:
        layout = torch.channels_last if x.ndim == 4 else torch.channels_last_3d
        weight, bias = self.weight.to(x.dtype, memory_format=layout), self.bias.to(x.dtype)
        if x.ndim == 4:
            return functional.conv2d(x, weight, bias, self.stride, self.padding)
        if weight.shape[4] > 1 or self.stride[0] > 1:
            return functional.conv3d(x, weight, bias, self.stride, self.padding)
        # A kernel that is flat along the short last axis runs faster as a dilated one over long rows.
        depth, rows = x.shape[4], first(last(x).flatten(2, 3))
        rows = functional.conv2d(
            rows, weight[..., 0], bias, 1, (self.padding[0], self.padding[1] * depth), (1, depth)
        )
        return first(last(rows).unflatten(2, (-1, depth)))


class SkipBlock(nn.Module):
    """Two convolutions added to their input."""

    def __init__(self, width: int, first: Sides = 3, second: Sides = 3, dims: int = 2) -> None:
        super().__init__()
        self.first = Conv(width, width, first, dims=dims)
        self.second = Conv(width, width, second, dims=dims, gain=0.2)

    def forward(self, x: Tensor) -> Tensor:
        return self.second.forward(self.first(x, active=True), x, active=True)


def last(x: Tensor) -> Tensor:
    """(batch, channels, ...) seen as (batch, ..., channels), which is how it lies in memory."""
    return x.movedim(1, -1)


def first(x: Tensor) -> Tensor:
    """The inverse of `last`."""
    return x.movedim(-1, 1)


class _Doubled(torch.autograd.Function):
    """Nearest-neighbour enlargement of (batch, h, w, n), with a quicker gradient than torch's own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        return last(functional.interpolate(first(x), scale_factor=2.0))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return block_sums(gradients[0])


def block_sums(x: Tensor) -> Tensor:
    """(batch, 2h, 2w, ...) to the sums of its 2 x 2 blocks."""
    rows = x[:, ::2] + x[:, 1::2]
    return rows[:, :, ::2] + rows[:, :, 1::2]


def doubled(x: Tensor) -> Tensor:
    """(batch, h, w, ...) with each row and column twice."""
    return _Doubled.apply(x.flatten(3)).unflatten(3, x.shape[3:])  # type: ignore[no-untyped-call]


def mix_planes(planes: Tensor, weight: Tensor) -> Tensor:
    """(batch, c, h, w) times `weight` (n, c), as (batch, h, w, n): far quicker than transposing first."""
    pixels = planes.flatten(2).transpose(1, 2)
    return matmul(pixels, weight.T.to(planes.dtype).expand(len(planes), -1, -1)).unflatten(
        1, planes.shape[2:]
    )


def select(lead: Tensor, yes: Tensor, no: Tensor) -> Tensor:
    """`torch.where(lead > 0, yes, no)` for finite values, several times as quick. It overwrites `lead`."""
    return no.lerp(yes, lead.sign_().relu_().to(no.dtype))


def unit_length(x: Tensor) -> Tensor:
    """Vectors along the last axis scaled to length 1; very short ones stay short."""
    if x.dtype == torch.float32:
        return x * (torch.linalg.vector_norm(x, dim=-1, keepdim=True).square() + 0.05).rsqrt()
    count = x.shape[-1]  # In bfloat16, a matrix product is far quicker than a sum.
    return x * ((x * x) @ x.new_ones(count, count)).add_(0.05).rsqrt_()


def mix_channels(x: Tensor, weight: Tensor) -> Tensor:
    """(..., c) times `weight` (n, c). Few outputs are quicker side by side with those of the next entries."""
    group = math.gcd(x.numel() // x.shape[-1], 16 // len(weight))
    together = torch.kron(torch.eye(group, device=x.device), weight).to(x.dtype)
    return matmul(x.reshape(-1, together.shape[1]), together.T).reshape(*x.shape[:-1], -1)


def add_doubled(fine: Tensor, coarse: Tensor) -> Tensor:
    """`fine + doubled(coarse)`."""
    if torch.is_grad_enabled():  # The gradient of broadcasting is slow.
        return fine + doubled(coarse)
    batch, height, width = coarse.shape[:3]
    blocks = fine.reshape(batch, height, 2, width, 2, -1) + coarse.reshape(batch, height, 1, width, 1, -1)
    return blocks.view(fine.shape)
