"""Poses and weights as checked arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..checks import check_rotations, finite_array
from ..errors import UserError
from ..shapes import Box

Poses = ArrayLike | Box | Sequence[Box]
"""Rigid transforms (..., 4, 4) or (..., 3, 4) out of the object's frame, or boxes that stand for theirs."""


def as_poses(rotations: ArrayLike, translations: ArrayLike) -> Array:
    """Rotations (..., 3, 3) and translations (..., 3) as rigid transforms (..., 4, 4)."""
    rotations = finite_array(rotations, "rotations", (..., 3, 3))
    translations = finite_array(translations, "translations", (..., 3))
    poses = np.zeros((*np.broadcast_shapes(rotations.shape[:-2], translations.shape[:-1]), 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = rotations, translations, 1
    return poses


def split(poses: Poses) -> tuple[Array, Array]:
    """The rotations (..., 3, 3) and translations (..., 3), checked."""
    if isinstance(poses, Box):
        poses = as_poses(poses.rotation, poses.translation)
    elif isinstance(poses, Sequence) and all(isinstance(box, Box) for box in poses):
        boxes: Any = poses
        poses = as_poses([box.rotation for box in boxes], [box.translation for box in boxes])
    matrices = finite_array(poses, "poses")
    if matrices.shape[-2:] not in ((4, 4), (3, 4)):
        raise UserError(f"`poses` has the shape {matrices.shape}; it must end in 4 x 4 or 3 x 4")
    if matrices[..., 3:, :3].any():
        raise UserError("a pose's last row is not 0 0 0 1; if it holds the translation, transpose the pose")
    rotations = np.ascontiguousarray(matrices[..., :3, :3])
    check_rotations(rotations, "poses")
    return rotations, matrices[..., :3, 3]


def split_list(poses: Poses) -> tuple[Array, Array]:
    """The same, as (n, 3, 3) and (n, 3)."""
    rotations, translations = split(poses)
    return rotations.reshape(-1, 3, 3), translations.reshape(-1, 3)


def gap(start: Array, end: Array) -> Array:
    """`end - start` for the translations (..., 3) of two sets of poses."""
    try:
        return end - start
    except ValueError:
        counts = f"{start.shape[:-1]} and {end.shape[:-1]}"
        raise UserError(f"{counts} poses do not pair up; for all pairs use first[:, None]") from None


def as_weights(weights: ArrayLike | None, count: int, name: str) -> Array:
    """(count,) above zero: ones by default. A zero counts only among other zeros."""
    if weights is None:
        return np.ones(count)
    values = finite_array(weights, name)
    if values.shape != (count,):
        raise UserError(f"`{name}` has the shape {values.shape}; give one number for each of {count} poses")
    if (values < 0).any():
        raise UserError(f"`{name}` are used as weights and cannot be negative; give probabilities or votes")
    return np.maximum(values, 1e-100)
