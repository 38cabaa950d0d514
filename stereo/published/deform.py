"""Modulated deformable convolution from stock operators."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

_GROUPS = 2
_TAPS = 9
_DILATION = 2
_CPU_BLOCK_PIXELS = 2048
_GPU_BLOCK_PIXELS = 1 << 18


class DeformConv(nn.Module):
    """3 x 3 with dilation 2; each half of the input channels has its own offsets and mask."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.deform_conv = nn.Conv2d(inputs, outputs, 3, bias=False)
        self.offset_conv = nn.Conv2d(
            inputs, 3 * _GROUPS * _TAPS, 3, stride, _DILATION, _DILATION, groups=_GROUPS
        )

    def forward(self, x: Tensor) -> Tensor:
        return deform_conv(x, self.offset_conv(x), self.deform_conv.weight, self.stride)


def deform_conv(x: Tensor, controls: Tensor, weight: Tensor, stride: int) -> Tensor:
    """Convolve `x` (batch, channels, height, width) with `weight` (outputs, channels, 3, 3).

    `controls` (batch, 54, rows, columns) holds (dy, dx) for each group and tap, then their mask logits.
    A tap is a weighted sum of four whole channel vectors, which is what `embedding_bag` computes, and
    its result is laid out for one matrix product. Blocks of rows keep that in the processor's cache.
    """
    batch, channels, height, width = x.shape
    rows, columns = controls.shape[2:]
    # Zeros round the map stand for everything outside it.
    padded = functional.pad(x.permute(0, 2, 3, 1), (0, 0, 1, 2, 1, 2))
    tables = padded.reshape(batch, -1, channels // _GROUPS)
    pitch = (width + 3) * _GROUPS
    kernel = weight.reshape(-1, _GROUPS, channels // _GROUPS, _TAPS).transpose(2, 3).flatten(1).T

    slot = torch.arange(_GROUPS * _TAPS, device=x.device, dtype=torch.int32)
    group, tap = slot // _TAPS, slot % _TAPS
    home_y = torch.arange(rows, device=x.device)[:, None, None] * stride + (tap // 3 - 1) * _DILATION + 1
    home_x = torch.arange(columns, device=x.device)[:, None] * stride + (tap % 3 - 1) * _DILATION + 1
    home_y, home_x = home_y.to(x.dtype), home_x.to(x.dtype)

    step = max((_CPU_BLOCK_PIXELS if x.is_cpu else _GPU_BLOCK_PIXELS) // columns, 1)
    result = x.new_empty(batch, rows, columns, len(weight))
    for item in range(batch):
        for top in range(0, rows, step):
            block = controls[item, :, top : top + step].permute(1, 2, 0)
            offsets, logits = block.split(2 * _GROUPS * _TAPS, dim=2)
            y = (offsets[..., 0::2] + home_y[top : top + step]).contiguous().clamp(0, height + 1)
            u = (offsets[..., 1::2] + home_x).contiguous().clamp(0, width + 1)
            row, column = y.nan_to_num().int(), u.nan_to_num().int()
            first = row * pitch + column * _GROUPS + group
            corners = torch.stack([first + shift for shift in (0, _GROUPS, pitch, pitch + _GROUPS)], -1)
            mask = 2 * logits.contiguous().sigmoid()
            lower, across = mask * (y - row), u - column
            upper = mask - lower
            upper_right, lower_right = upper * across, lower * across
            weights = torch.stack([upper - upper_right, upper_right, lower - lower_right, lower_right], -1)
            taps = functional.embedding_bag(
                corners.view(-1, 4), tables[item], mode="sum", per_sample_weights=weights.view(-1, 4)
            )
            result[item, top : top + step] = taps.view(-1, columns, _TAPS * channels) @ kernel
    return result.permute(0, 3, 1, 2)
