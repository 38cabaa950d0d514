"""Reading disparities out of scores."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from .layers import select
from .volume import BIN


def two_peaks(scores: Tensor) -> tuple[Tensor, Tensor]:
    """The disparity and the probability, each (batch, 2, h, w), of the two strongest peaks."""
    probability = scores.softmax(-1)
    count = probability.shape[-1]
    around = torch.arange(-1, 2, device=scores.device)
    disparities, masses = [], []
    for _ in range(2):
        bins = _likeliest(probability) + around
        inside = bins.clamp(0, count - 1)
        below, middle, above = (probability.gather(3, inside) * (inside == bins) + 1e-12).unbind(3)
        masses.append(below + middle + above)
        disparities.append((bins[..., 1] + (above - below) / masses[-1]) * BIN)
        probability.scatter_(3, inside, 0.0)
    return torch.stack(disparities, 1), torch.stack(masses, 1)


def _likeliest(probability: Tensor) -> Tensor:
    """`argmax` along the last axis, which torch's own is slow at."""
    if torch.compiler.is_exporting():  # ONNX cannot read a float's bits.
        return probability.argmax(-1, keepdim=True)
    count = probability.shape[-1]
    numbers = torch.arange(count, dtype=torch.int32, device=probability.device)
    # Positive floats sort as their bits do, so a maximum finds the bin kept in the lowest bits.
    mask = (1 << count.bit_length()) - 1
    return (probability.view(torch.int32) & ~mask).bitwise_or_(numbers).amax(-1, keepdim=True) & mask


def moments(scores: Tensor) -> tuple[Tensor, Tensor]:
    """A cheap stand-in for `two_peaks`: the mean and the mean plus a deviation, and how peaked it is."""
    probability = scores.softmax(-1)
    bins = torch.arange(scores.shape[-1], dtype=scores.dtype, device=scores.device) * BIN
    mean, square = probability @ bins, probability @ bins**2
    peaked = torch.linalg.vector_norm(probability, dim=-1).square_()
    deviation = (square - mean**2).clamp_min_(0).sqrt_()
    return torch.stack([mean, mean + deviation], 1), torch.stack([peaked, 1 / (1 + deviation)], 1)


def neighbours(x: Tensor) -> Tensor:
    """(batch, 1, h, w) to the values of each pixel's eight neighbours, (batch, 8, h, w)."""
    height, width = x.shape[-2:]
    padded = functional.pad(x, (1, 1, 1, 1), mode="replicate")
    return torch.cat([padded[..., i // 3 :, i % 3 :][..., :height, :width] for i in range(9) if i != 4], 1)


def squash(offset: Tensor) -> Tensor:
    """A difference of disparities as a number between -2 and 2."""
    return offset / offset.abs().mul_(0.5).add_(2)


def describe(peaks: Tensor, masses: Tensor, dtype: torch.dtype) -> Tensor:
    """16 channels that say how sure each pixel is and how it differs from those around it."""
    best = peaks[:, :1]
    around = neighbours(best)
    others = torch.cat([peaks[:, 1:], around.amin(1, keepdim=True), around.amax(1, keepdim=True), around], 1)
    room = (torch.arange(best.shape[-1], device=best.device) * BIN - best).clamp(-8, 8) / 8
    hints = [squash(others - best), masses * 2 - 1, masses.log().clamp_min(-8) / 4, room]
    return torch.cat(hints, 1).to(dtype)


def enlarge(disparity: Tensor, size: tuple[int, int], tolerance: float) -> Tensor:
    """Bilinear where that is within `tolerance` of the nearest value, and else the nearest value."""
    nearest = functional.interpolate(disparity, size, mode="nearest-exact")
    smooth = functional.interpolate(disparity, size, mode="bilinear")
    return select(tolerance - (smooth - nearest).abs_(), smooth, nearest)
