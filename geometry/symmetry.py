"""One pose for all the poses that a symmetric object cannot be told from."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .arrays import Array
from .shapes import PosedObject


def canonical(obj: PosedObject, world_to_camera: Array | None = None) -> PosedObject:
    """The same solid, given in the camera frame, with its axes chosen by a fixed rule.

    *Up* is the world's z, or the camera's -y without `world_to_camera`. *Right* is the camera's x, levelled.

    - `box`: z is the side that points most nearly up, and x the other side that points most nearly right.
    - `revolution`: within 45 degrees of upright, z points up and x as nearly right as it can. Otherwise
      z points rightwards and x as nearly up as it can. A composite or a mesh keeps the direction of
      its z, because a bottle's ends differ.
    - `sphere`: z is up and x is right.
    - `none`: unchanged.

    An object whose round sides differ in length is not round, and follows the `box` rule with its z kept.
    """
    if obj.symmetry == "none":
        return obj
    level = _level_frame(world_to_camera)
    axes: Array = level.T @ obj.rotation
    x, y, z = obj.size.tolist()
    size = obj.size
    if obj.symmetry == "sphere" and math.isclose(min(x, y, z), max(x, y, z), rel_tol=1e-6):
        axes = np.eye(3)
    elif obj.symmetry == "revolution":
        reversible = obj.shape not in ("composite", "mesh")
        axes, size = _orient_revolution(axes, size, reversible, math.isclose(x, y, rel_tol=1e-6))
    else:
        top = int(np.abs(axes[2]).argmax())
        axes, size = _permute_axes(axes, size, top, math.copysign(1, axes[2, top]), 0)
    rotation = level @ axes
    old_to_new = rotation.T @ obj.rotation
    return replace(
        obj,
        rotation=rotation,
        size=size,
        parts=tuple(part.moved(old_to_new, np.zeros(3)) for part in obj.parts),
        triangles=None if obj.triangles is None else obj.triangles @ old_to_new.T,
    )


def _level_frame(world_to_camera: Array | None) -> Array:
    """Columns right, ahead and up, in the camera frame."""
    up = np.array([0.0, -1.0, 0.0]) if world_to_camera is None else world_to_camera[:3, 2]
    return _frame(up / math.hypot(*up), 0 if abs(up[0]) < 0.999 else 1)


def _frame(z: Array, towards: int) -> Array:
    """The rotation with the unit vector `z` as its z, and its x as near the axis `towards` as can be."""
    x = -z[towards] * z
    x[towards] += 1
    return _complete(x / math.hypot(*x), z)


def _complete(x: Array, z: Array) -> Array:
    (a, b, c), (d, e, f) = x.tolist(), z.tolist()
    return np.array([[a, e * c - f * b, d], [b, f * a - d * c, e], [c, d * b - e * a, f]])


def _permute_axes(axes: Array, size: Array, z: int, sign: float, towards: int) -> tuple[Array, Array]:
    """Make side `z`, times `sign`, the z axis, and the other side nearest the axis `towards` the x axis."""
    x, y = sorted({0, 1, 2} - {z}, key=lambda side: -abs(axes[towards, side]))
    return _complete(axes[:, x] * math.copysign(1, axes[towards, x]), axes[:, z] * sign), size[[x, y, z]]


def _orient_revolution(axes: Array, size: Array, reversible: bool, is_round: bool) -> tuple[Array, Array]:
    z_towards, x_towards = (2, 0) if abs(axes[2, 2]) >= math.sqrt(0.5) else (0, 2)
    # An axis that points straight away from the camera is neither left nor right.
    lean = axes[z_towards, 2] if abs(axes[z_towards, 2]) > 1e-9 else axes[1, 2]
    sign = math.copysign(1, lean) if reversible else 1.0
    if is_round:
        return _frame(axes[:, 2] * sign, x_towards), size
    return _permute_axes(axes, size, 2, sign, x_towards)
