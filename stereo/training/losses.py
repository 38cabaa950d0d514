"""What the compact AANet is trained to minimise."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from ..compact.refinement import Choices, to_cells
from ..compact.volume import BIN

BAD = 2.0
"""Pixels of error beyond which a disparity counts as wrong."""


def matcher_loss(scores: Tensor, choices: Choices, truth: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """The loss, and the fraction of wrong pixels. `truth` (finite) and `weight` are (batch, 1, H, W)."""
    weight = weight / weight.sum().clamp_min(1)
    # Each quarter-size cell learns the histogram of its pixels' disparities, split linearly between bins.
    position, weights = (functional.pixel_unshuffle(x, 4).movedim(1, -1) for x in (truth / BIN, weight))
    low = position.floor().clamp_(0, scores.shape[-1] - 2)
    upper = (position - low) * weights
    target = torch.zeros_like(scores).scatter_add_(-1, low.long(), weights - upper)
    target.scatter_add_(-1, low.long() + 1, upper)
    volume = -(target * scores.log_softmax(-1)).sum()

    truth, weight = to_cells(truth), to_cells(weight)
    errors = (choices.disparities - truth).abs()
    log_choice = choices.logits.float().log_softmax(0)
    with torch.no_grad():
        wrong = ((choices.best() - truth).abs() > BAD).float()
        # Candidates share the credit by how near they are and how much they were preferred.
        fit = errors.clamp_max(6).square_().mul_(-0.6)
        credit = (fit + log_choice).softmax(0).mul_(weight)
        correctable = (credit + 0.05 * weight) * (errors < 4)
    selection = -(credit * log_choice).sum()
    correction = (correctable * errors).sum()
    confidence = functional.binary_cross_entropy_with_logits(
        choices.confidence.float(), 1 - wrong, weight, reduction="sum"
    )
    return volume + selection + 0.6 * correction + 0.3 * confidence, (wrong * weight).sum()
