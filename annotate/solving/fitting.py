"""Least squares for a handful of camera parameters, in NumPy alone so that it runs inside Blender."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array

CLICK_NOISE = 1.0
"""Standard deviation, in pixels, of each coordinate of a careful click."""

Residuals = Callable[[Array, Array], Array]
"""Rotations (k, 3, 3) and further parameters (k, p) to residuals (k, n) in pixels."""

_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class PoseFit:
    """A best rotation and further `values`. `jacobian` is (n, 3 + p): a small rotation, then the values."""

    rotation: Array
    values: Array
    cost: float
    jacobian: Array

    @property
    def noise(self) -> float:
        """The click noise in pixels: that of a careful click, or more if the residuals show more."""
        spare = self.jacobian.shape[0] - self.jacobian.shape[1]
        return max(CLICK_NOISE, (self.cost / spare) ** 0.5) if spare > 0 else CLICK_NOISE

    def deviations(self) -> Array:
        """Standard deviations (3 + p,) of the rotation (radians) and the values; huge where undetermined."""
        _, strengths, directions = np.linalg.svd(self.jacobian, full_matrices=False)
        return self.noise * np.linalg.norm(directions / np.maximum(strengths, 1e-9)[:, None], axis=0)


def _cayley(vectors: Array) -> Array:
    """Rotations (k, 3, 3) by Cayley's formula, which for small vectors (k, 3) are rotation vectors."""
    skew = np.zeros((len(vectors), 3, 3))
    skew[:, (2, 0, 1), (1, 2, 0)] = vectors
    skew[:, (1, 2, 0), (2, 0, 1)] = -vectors
    return np.eye(3) + (skew + skew @ skew / 2) / (1 + (vectors**2).sum(axis=1) / 4)[:, None, None]


def fit(residuals: Residuals, rotations: Array, values: Array) -> PoseFit:
    """Levenberg-Marquardt from the best of the guesses `rotations` (k, 3, 3) and `values` (k, p)."""

    def best(rotations: Array, values: Array) -> tuple[Array, Array, float]:
        costs = (residuals(rotations, values) ** 2).sum(axis=1)
        costs[~np.isfinite(costs)] = np.inf
        index = int(costs.argmin())
        return rotations[index], values[index], float(costs[index])

    count = 3 + values.shape[1]
    probes = _STEP * np.concatenate([np.zeros((1, count)), np.eye(count), -np.eye(count)])
    probe_rotations = _cayley(probes[:, :3])
    # Every damping is tried in one batch, which costs no more than trying one.
    dampings = np.logspace(-12, 2, 15)[:, None]
    with np.errstate(all="ignore"):
        rotation, value, cost = best(rotations, values)
        for _ in range(25):
            probed = np.nan_to_num(
                residuals(probe_rotations @ rotation, value + probes[:, 3:]), posinf=0, neginf=0
            )
            jacobian = (probed[1 : count + 1] - probed[count + 1 :]).T / (2 * _STEP)
            u, strengths, vt = np.linalg.svd(jacobian, full_matrices=False)
            steps = -(probed[0] @ u * strengths / (strengths**2 + dampings * strengths[0] ** 2)) @ vt
            moved = best(_cayley(steps[:, :3]) @ rotation, value + steps[:, 3:])
            if not moved[2] < cost * (1 - 1e-9) - 1e-20:
                break
            rotation, value, cost = moved
    return PoseFit(rotation, value, cost, jacobian)
