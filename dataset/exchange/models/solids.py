"""Telling when two objects are the same solid, which formats with models store once."""

from __future__ import annotations

import hashlib
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ....geometry.arrays import Array
from ....geometry.camera import ZED2
from ....geometry.drawing.meshes import own_parts
from ....geometry.errors import UserError
from ....geometry.poses.groups import CUBE, SIDES
from ....geometry.poses.space import EXTRA_KEY, PoseSpace
from ....geometry.shapes import PosedObject, Symmetry
from ....geometry.transforms import axis_rotation
from ...frame import Frame, frame_to_dict, object_from_dict
from ...models import MODEL_KEY, model_file
from .ply import read_triangles

OWN = "primitivepose"
"""The key under which our exports keep what the format has no field for."""

_HAS_MESH = "has_mesh"
_SAME = 1e-5  # Metres.
_ALIGNED = 0.02
_AT_REST = {"id": 1, "rotation": np.eye(3).tolist(), "translation": [0, 0, 0]}
_TIE_BREAKER = axis_rotation(0, 0.1) @ axis_rotation(1, 0.2) @ axis_rotation(2, 0.3)  # A generic rotation.


def with_fixed_axes(obj: PosedObject) -> PosedObject:
    """The same solid with axes that depend only on its shape, where a frame's depend on how it lies.

    A box has its longest side along z and its shortest along y. A known model keeps its own axes.
    """
    if EXTRA_KEY in obj.extra or MODEL_KEY in obj.extra or obj.symmetry == "none":
        return obj
    size, first = obj.size, obj.parts[0].rotation if obj.parts else np.eye(3)
    if obj.symmetry == "revolution" and math.isclose(size[0], size[1], rel_tol=1e-6):
        x, y, _ = first[:, 0 if abs(first[2, 0]) < 0.9 else 1]
        rotation = axis_rotation(2, math.atan2(y, x))
    else:
        x, y, z = size[SIDES].T
        keeps_z = obj.symmetry == "revolution" or obj.shape == "cylinder"
        allowed = (x >= y) & (CUBE[:, 2, 2] == 1 if keeps_z else z >= x)
        best = np.where(allowed, (CUBE * (first @ _TIE_BREAKER)).sum(axis=(1, 2)), -np.inf).argmax()
        rotation, size = CUBE[best], size[SIDES[best]]
    parts = tuple(part.moved(rotation.T, np.zeros(3)) for part in obj.parts)
    return replace(obj, rotation=obj.rotation @ rotation, size=size, parts=parts)


def solid_key(obj: PosedObject) -> bytes:
    """Equal for objects of one name whose shapes agree in their own frames to a hundredth of a millimetre."""
    words = (obj.name, obj.shape, obj.symmetry, [part.shape for part in obj.parts])
    model = model_file(obj, "")
    values = np.concatenate([obj.size, _features(obj).ravel()]) if obj.parts else obj.size
    text = ascii((words, model and model.name)).encode() + np.rint(values / _SAME).astype(np.int64).tobytes()
    return hashlib.blake2b(text, digest_size=16).digest()


def own_symmetries(obj: PosedObject, rotations: Array) -> Array:
    """Those of the rotations (n, 3, 3) that leave the solid itself, not just its box, as it is."""
    if not len(rotations):
        return rotations
    features = _features(obj)
    centres, stretches = features[:, :6].reshape(-1, 2, 3), features[:, 6:24].reshape(-1, 2, 3, 3)
    rotation = rotations[:, None, None]
    rotated = np.concatenate(
        [
            (rotation @ centres[..., None]).reshape(len(rotations), len(features), 6),
            (rotation @ stretches @ rotation.swapaxes(-1, -2)).reshape(len(rotations), len(features), 18),
            np.broadcast_to(features[:, 24:], (len(rotations), len(features), 2)),
        ],
        axis=-1,
    )
    kept = [(np.abs(one[:, None] - features).max(axis=-1).min(axis=-1) < _SAME).all() for one in rotated]
    return rotations[np.array(kept, dtype=bool)]


def _features(obj: PosedObject) -> Array:
    """For each part, 26 lengths that do not depend on the order of the part's own axes."""
    parts = own_parts(obj)
    rotations, sizes = np.array([part.rotation for part in parts]), np.array([part.size for part in parts])
    flat, tube, taper, bore = np.array(
        [(p.shape == "cuboid", p.shape == "cylinder", p.taper, p.bore) for p in parts]
    ).T[..., None]
    axes, lengths = rotations[:, :, 2] * tube, sizes.max(axis=1, keepdims=True)
    columns = (
        np.array([part.translation for part in parts]),
        axes * (1 - taper) * lengths,
        (rotations * sizes[:, None] @ rotations.swapaxes(1, 2)).reshape(-1, 9),
        (axes[:, :, None] * axes[:, None]).reshape(-1, 9) * lengths,
        bore * lengths,
        (rotations**4).sum(axis=(1, 2))[:, None]
        * flat
        * lengths,  # A cuboid with equal sides is still not round.
    )
    return np.hstack(columns)


def describe_model(obj: PosedObject) -> dict[str, Any]:
    """What a frame file says of the solid, without its pose, and whether its PLY file says more."""
    entry = frame_to_dict(Frame(ZED2, (obj,)))["objects"][0]
    return {
        key: entry[key] for key in ("name", "shape", "symmetry", "size", "parts", EXTRA_KEY) if key in entry
    } | ({} if obj.triangles is None else {_HAS_MESH: True})


def described_model(described: Any, ply: Path | None = None, units: float = 1) -> PosedObject:
    """The inverse of `describe_model`; it also takes the box's `translation` in the model's frame.

    A mesh gets its triangles from `ply`, which has so many `units` to a metre.
    """
    if not isinstance(described, dict):
        raise UserError(f"`{OWN}` must be a JSON object; convert the frames again")
    obj = object_from_dict(_AT_REST | {key: value for key, value in described.items() if key != _HAS_MESH})
    if ply is None or not described.get(_HAS_MESH):
        return obj
    return replace(obj, triangles=read_triangles(ply) / units - obj.translation)


def with_space(name: str, size: Array, triangles: Array | None, space: PoseSpace) -> PosedObject:
    """Another data set's model, centred on its box, with our nearest word for its symmetry."""
    halves = np.abs(space.symmetries[:, None] - CUBE[1:4]).max(axis=(2, 3)).min(axis=0)
    symmetry: Symmetry = "sphere" if space.kind == "sphere" else "box" if halves.max() < _ALIGNED else "none"
    if space.axis is not None and np.abs(space.axis[:2]).max() < _ALIGNED:
        symmetry = "revolution"
    extra = {EXTRA_KEY: space.to_dict()}
    return PosedObject(
        id=0, name=name, shape="mesh", symmetry=symmetry, size=size, triangles=triangles, extra=extra
    )
