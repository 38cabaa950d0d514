"""Poses and weights as checked arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..errors import UserError
from ..shapes import Box

Poses = ArrayLike | Box | Sequence[Box]
"""Rigid transforms (..., 4, 4) or (..., 3, 4) out of the object's frame, or boxes that stand for theirs."""

_ROUNDING = 5e-3


def as_poses(rotations: ArrayLike, translations: ArrayLike) -> Array:
    """Rotations (..., 3, 3) and translations (..., 3) as rigid transforms (..., 4, 4)."""
    turns, shifts = numbers(rotations, "rotations", 3, 3), numbers(translations, "translations", 3)
    poses = np.zeros((*np.broadcast_shapes(turns.shape[:-2], shifts.shape[:-1]), 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = turns, shifts, 1
    return poses


def numbers(values: Any, name: str, *tail: int) -> Array:
    """Finite floats whose shape ends with `tail`."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise UserError(f"`{name}` must be an array of numbers") from None
    if array.shape == (0,) and tail:
        return array.reshape(0, *tail)
    if tail and array.shape[-len(tail) :] != tail:
        raise UserError(f"`{name}` has the shape {array.shape}; it must end in {' x '.join(map(str, tail))}")
    if not np.isfinite(array).all():
        raise UserError(f"`{name}` holds NaN or infinity; give finite numbers")
    return array


def split(poses: Poses) -> tuple[Array, Array]:
    """The rotations (..., 3, 3) and translations (..., 3), checked."""
    if isinstance(poses, Box):
        poses = as_poses(poses.rotation, poses.translation)
    elif isinstance(poses, Sequence) and all(isinstance(box, Box) for box in poses):
        boxes: Any = poses
        poses = as_poses([box.rotation for box in boxes], [box.translation for box in boxes])
    matrices = numbers(poses, "poses")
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


def check_rotations(rotations: Array, name: str) -> None:
    flat = rotations.reshape(-1, 9)
    entries = flat[0].tolist() if len(flat) == 1 else np.ascontiguousarray(flat.T)
    if np.count_nonzero(_is_rotation(*entries)) < len(flat):
        raise UserError(f"`{name}` holds a scaled, mirrored or sheared matrix; give proper rotations")


def is_one_pose(pose: object) -> TypeGuard[Array]:
    """Whether it is a sound (4, 4) array of floats, found quickly."""
    if not isinstance(pose, np.ndarray) or pose.shape != (4, 4) or pose.dtype.kind != "f":
        return False
    (a, b, c, x), (d, e, f, y), (g, h, i, z), last = pose.tolist()
    return last == [0, 0, 0, 1] and math.isfinite(x + y + z) and _is_rotation(a, b, c, d, e, f, g, h, i)


def _is_rotation(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, i: Any) -> Any:
    """Whether the first two rows are orthonormal and the third is their cross product."""
    p, q, r = a * a + b * b + c * c - 1, d * d + e * e + f * f - 1, a * d + b * e + c * f
    u, v, w = b * f - c * e - g, c * d - a * f - h, a * e - b * d - i
    return p * p + q * q + r * r + u * u + v * v + w * w <= 8 * _ROUNDING**2


def as_weights(weights: ArrayLike | None, count: int, name: str) -> Array:
    """(count,) above zero: ones by default. A zero counts only among other zeros."""
    if weights is None:
        return np.ones(count)
    values = numbers(weights, name)
    if values.shape != (count,):
        raise UserError(f"`{name}` has the shape {values.shape}; give one number for each of {count} poses")
    if (values < 0).any():
        raise UserError(f"`{name}` are used as weights and cannot be negative; give probabilities or votes")
    return np.maximum(values, 1e-100)


def positive(value: float, name: str) -> float:
    if not 0 < value < np.inf:
        raise UserError(f"`{name}` is {value}; it must be a number above zero")
    return float(value)
