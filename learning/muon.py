"""Muon (Jordan et al., 2024): momentum that is made nearly orthogonal before it is applied.

Torch's own always multiplies in bfloat16, which takes seconds a step on a processor that lacks it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

from .devices import fastest_dtype

_QUINTIC = (3.4445, -4.7750, 2.0315)
"""The published coefficients of x, x³ and x⁵, a polynomial that drives singular values towards 1."""
_ITERATIONS = 5


class Muon(torch.optim.Optimizer):
    """For matrices with one row for each output, with Nesterov momentum and decoupled weight decay."""

    def __init__(self, matrices: Iterable[Tensor], weight_decay: float, momentum: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        rate, momentum = group["lr"], group["momentum"]
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
        for (rows, columns), matrices in by_shape.items():
            directions = torch.stack([self._advance_momentum(matrix, momentum) for matrix in matrices])
            for matrix, update in zip(matrices, _orthogonalised(directions), strict=True):
                matrix.mul_(1 - rate * group["weight_decay"])
                matrix.sub_(update, alpha=rate * max(rows / columns, 1) ** 0.5)

    def _advance_momentum(self, matrix: Tensor, momentum: float) -> Tensor:
        """Add the matrix's gradient to its running mean, and return the direction that looks a step ahead."""
        assert matrix.grad is not None
        state = self.state[matrix]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum_buffer"].lerp_(matrix.grad, 1 - momentum), momentum)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """`matrices` (count, rows, columns) with their singular values near 1, by Newton–Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    norms = torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=1e-7)
    matrices = (matrices / norms).to(fastest_dtype(matrices.device))
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        higher_terms = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        matrices = matrices.baddbmm(higher_terms, matrices, beta=linear)
    return matrices
