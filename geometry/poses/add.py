"""Hinterstoisser's ADD and ADD-S, for comparison with published figures."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..checks import finite_array
from ..errors import UserError
from .arrays import Poses, gap, split


def add_error(points: ArrayLike, truth: Poses, estimate: Poses) -> Array:
    """ADD: the mean displacement of the model's `points` (m, 3). The poses broadcast."""
    model = _model(points)
    rotations, translations, shape = _relative(truth, estimate)
    columns = np.vstack([model.T, np.ones(len(model))])
    moves = np.concatenate([rotations - np.eye(3), translations[:, :, None]], axis=2)
    errors, step = np.empty(len(rotations)), max(1, 2**15 // len(model))
    for start in range(0, len(rotations), step):
        moved = moves[start : start + step] @ columns
        errors[start : start + step] = np.sqrt(np.einsum("nim,nim->nm", moved, moved)).mean(axis=1)
    return errors.reshape(shape)[()]


def adds_error(points: ArrayLike, truth: Poses, estimate: Poses) -> Array:
    """ADD-S: the mean distance from each point in the true pose to the nearest point in the estimated one."""
    from scipy.spatial import KDTree

    tree = KDTree(_model(points), balanced_tree=False, compact_nodes=False)
    model = tree.data[tree.indices]  # neighbours in a row walk the same branches
    rotations, translations, shape = _relative(truth, estimate)
    errors = [
        tree.query(model @ rotation.T + translation)[0].mean()
        for rotation, translation in zip(rotations, translations, strict=True)
    ]
    return np.reshape(errors, shape)[()]


def _model(points: ArrayLike) -> Array:
    model = finite_array(points, "points", (..., 3)).reshape(-1, 3)
    if not len(model):
        raise UserError("`points` is empty; give the model's vertices, or points on its surface")
    return model


def _relative(truth: Poses, estimate: Poses) -> tuple[Array, Array, tuple[int, ...]]:
    """The true poses in the estimated ones' frames, as (n, 3, 3) and (n, 3), and their leading dimensions."""
    (r1, t1), (r2, t2) = split(truth), split(estimate)
    translations = np.einsum("...ji,...j->...i", r2, gap(t2, t1))
    return (r2.swapaxes(-1, -2) @ r1).reshape(-1, 3, 3), translations.reshape(-1, 3), translations.shape[:-1]
