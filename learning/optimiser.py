"""The optimiser of the matcher and of the default detector."""

from __future__ import annotations

from typing import Protocol

import torch
from torch import nn

from .muon import Muon


class Optimiser(Protocol):
    parts: list[torch.optim.Optimizer]

    def step(self, rate: float) -> None:
        """Apply the parameters' gradients at this learning rate, and leave the gradients in place."""


class MuonOptimiser:
    """Muon for the kernels, each as a matrix, and AdamW for the rest."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters = list(network.parameters())
        self.matrices = {p: _as_matrix(p.detach(), p) for p in self.parameters if p.ndim > 1}
        self.parts: list[torch.optim.Optimizer] = [
            Muon(self.matrices.values(), weight_decay=0.03, momentum=0.93),
            torch.optim.AdamW([p for p in self.parameters if p.ndim <= 1], weight_decay=0.0, fused=True),
        ]

    def step(self, rate: float) -> None:
        """Apply the gradients, clipped. Those that are not finite count as zero."""
        nn.utils.clip_grad_norm_(self.parameters, 2.0)
        for parameter in self.parameters:
            if parameter.grad is not None:
                parameter.grad.nan_to_num_(0, 0, 0)
        for parameter, matrix in self.matrices.items():
            matrix.grad = None if parameter.grad is None else _as_matrix(parameter.grad, parameter)
        for part, factor in zip(self.parts, (1, 0.15), strict=True):
            part.param_groups[0]["lr"] = rate * factor
            part.step()


def _as_matrix(values: torch.Tensor, kernel: torch.Tensor) -> torch.Tensor:
    """One row for each output, in the order of the kernel's memory, so that the kernel's own is a view."""
    return (values if kernel.is_contiguous() else values.movedim(1, -1)).flatten(1)
