"""Exact intersection over union of oriented 3D boxes, in batches.

Boxes are `Box`es, or arrays (..., 15) from `pack` or `pack_arrays`. Importing this costs nothing: the
first few thousand plain pairs are worked out by the interpreter, and Numba is loaded once it pays.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import iou_kernels as kernels
from .arrays import Array
from .checks import check_rotations, finite_array
from .compiling import cached
from .errors import UserError
from .shapes import Box

Boxes = Box | Sequence[Box] | Array

_FREEDOM = {
    "box": kernels.FIXED,
    "none": kernels.FIXED,
    "revolution": kernels.SPUN,
    "sphere": kernels.ALIGNED,
}
_INTERPRETED_PAIRS = 5000
_pair_count = 0


def pack_arrays(rotation: ArrayLike, translation: ArrayLike, size: ArrayLike) -> Array:
    """Rotations (..., 3, 3), centres (..., 3) and full sides (..., 3), broadcast, as boxes (..., 15).

    A rotation that was rounded, or computed in single precision, is replaced by the nearest exact one.
    """
    rotations = finite_array(rotation, "rotation", (..., 3, 3))
    centre, sides = finite_array(translation, "translation", (..., 3)), finite_array(size, "size", (..., 3))
    check_rotations(rotations, "rotation")
    boxes = np.empty((*np.broadcast_shapes(rotations.shape[:-2], centre.shape[:-1], sides.shape[:-1]), 15))
    boxes[..., :9] = _orthonormalised(rotations.reshape(-1, 3, 3)).reshape(*rotations.shape[:-2], 9)
    boxes[..., 9:12], boxes[..., 12:] = centre, sides
    if (sides <= 0).any():
        raise UserError("`size` must be 3 numbers above zero")
    return boxes


def pack(boxes: Boxes) -> Array:
    """One box as (15,), or several as (n, 15): the rotation row by row, the centre and the full sides."""
    if isinstance(boxes, np.ndarray):
        if boxes.shape[-1:] != (15,):
            raise UserError(f"an array of boxes has the shape {boxes.shape}; make it with `pack_arrays`")
        return boxes.astype(float, copy=False)
    if isinstance(boxes, Box):
        return pack_arrays(boxes.rotation, boxes.translation, boxes.size)
    if not len(boxes):
        return np.empty((0, 15))
    return pack_arrays(*([getattr(box, key) for box in boxes] for key in ("rotation", "translation", "size")))


def unpack(boxes: Array) -> tuple[Array, Array, Array]:
    """The rotations, centres and sides of boxes (..., 15)."""
    return boxes[..., :9].reshape(*boxes.shape[:-1], 3, 3), boxes[..., 9:12], boxes[..., 12:]


def box_iou(a: Boxes, b: Boxes, symmetry: str | Sequence[str] | Array = "none") -> Array:
    """The exact 3D intersection over union of each box of `a` with the same one of `b`.

    Args:
        a: A box such as a `PosedObject`, a list of them, or an array (..., 15) from `pack_arrays`.
        b: The same, in the same frame and unit. The shapes of `a` and `b` broadcast.
        symmetry: That of `a`, one for all or one each. A "revolution" box is rotated about its z axis to
            fit best, and a "sphere" takes the rotation of `b`; "box" and "none" stay as they are.

    Returns:
        The IoUs, from 0 to 1, in the broadcast shape.
    """
    return sliding_iou(a, b, (0.0,), symmetry)[..., 0]


def iou_matrix(a: Boxes, b: Boxes, symmetry: str | Sequence[str] | Array = "none") -> Array:
    """(n, m): the IoU of each of n boxes with each of m. `symmetry` is as for `box_iou`."""
    rows, columns = pack(a).reshape(-1, 15), pack(b).reshape(-1, 15)
    i, j = np.nonzero(may_meet(rows[:, None], columns))
    matrix = np.zeros((len(rows), len(columns)))
    matrix[i, j] = box_iou(rows[i], columns[j], np.broadcast_to(symmetry, len(rows))[i])
    return matrix


def sliding_iou(
    a: Boxes, b: Boxes, tolerances: Sequence[float], symmetry: str | Sequence[str] | Array = "none"
) -> Array:
    """(..., tolerances): as `box_iou`, at its best while `a` slides along the ray from the camera.

    Each of the rising `tolerances` is the fraction of its distance by which `a` may move either way.
    """
    limits = np.array(tolerances, dtype=float)
    if limits.ndim != 1 or not len(limits) or not (np.diff(limits, prepend=0) >= 0).all():
        raise UserError(f"the tolerances are {tolerances}; give rising fractions, such as 0, 0.04, 0.08")
    first, second = pack(a), pack(b)
    shape = np.broadcast_shapes(first.shape, second.shape)[:-1]
    freedom = _freedom(symmetry, shape)
    first, second = (np.broadcast_to(x, (*shape, 15)).reshape(-1, 15).copy() for x in (first, second))
    aligned = freedom == kernels.ALIGNED  # A scanned ball's sides differ a little, so they pair up by length.
    ranks = second[aligned, 12:].argsort(axis=1).argsort(axis=1)
    first[aligned, 12:] = np.take_along_axis(np.sort(first[aligned, 12:]), ranks, axis=1)
    out = np.empty((len(first), len(limits)))
    if len(limits) == 1 and not limits.any() and not freedom.any():
        _fixed_ious(first, second, out.reshape(-1))
    elif len(out):
        _compiled(kernels.fitted_ious)(first, second, freedom, limits, np.empty(kernels.SCRATCH), out)
    return out.reshape(*shape, len(limits))


def may_meet(a: Array, b: Array, tolerance: float = 0.0) -> Array:
    """False where packed boxes cannot overlap, however they are rotated and `a` slides; shapes broadcast."""
    ray, gap = a[..., 9:12], b[..., 9:12] - a[..., 9:12]
    if tolerance:
        along = _dot(gap, ray) / np.maximum(_dot(ray, ray), 1e-300)
        gap = gap - np.clip(along, -tolerance, tolerance)[..., None] * ray
    reach = np.sqrt(_dot(a[..., 12:], a[..., 12:])) + np.sqrt(_dot(b[..., 12:], b[..., 12:]))
    return 4 * _dot(gap, gap) < reach**2


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("...i,...i", a, b)


def _orthonormalised(rotations: Array) -> Array:
    """`nearest_rotation` for near rotations (n, 3, 3), by Newton's iteration: many times faster than SVD."""
    for _ in range(5):
        excess = rotations.transpose(0, 2, 1).copy() @ rotations - np.eye(3)
        if np.abs(excess).max(initial=0) < 1e-14:
            break
        rotations = rotations - rotations @ excess / 2
    return rotations


def _freedom(symmetry: str | Sequence[str] | Array, shape: tuple[int, ...]) -> Array:
    names = np.asarray(symmetry, dtype=str)
    codes = np.select([names == name for name in _FREEDOM], list(_FREEDOM.values()), -1)
    if (codes < 0).any():
        raise UserError(f"`symmetry` is '{names[codes < 0].flat[0]}'; use one of {', '.join(_FREEDOM)}")
    return np.broadcast_to(codes, shape).flatten()


def _fixed_ious(a: Array, b: Array, out: Array) -> None:
    global _pair_count
    _pair_count += len(out)
    if _pair_count <= _INTERPRETED_PAIRS:
        kernels.fixed_ious(a, b, [0.0] * kernels.SCRATCH, out)
    else:
        _compiled(kernels.fixed_ious)(a, b, np.empty(kernels.SCRATCH), out)


@functools.cache
def _compiled(kernel: Callable[..., None]) -> Callable[..., None]:
    return _compiler()(kernel)


@functools.cache
def _compiler() -> Any:
    from numba import njit
    from numba.extending import register_jitable

    options = {"error_model": "numpy", "_nrt": False}
    for _, function in inspect.getmembers(kernels, inspect.isfunction):
        if function not in (kernels.fixed_ious, kernels.fitted_ious):
            register_jitable(**options)(function)
    return cached(njit, nogil=True, **options)
