"""A mesh model as Blender draws it. Needs only NumPy."""

from __future__ import annotations

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...geometry.arrays import Array
from ...geometry.mesh_model import MeshModel, MeshPart
from ...system.digests import digest
from ..scene import Texture
from .meshes import Polygons, flat_chart

_PALETTE_SIDE = 1024


class DrawnPart(NamedTuple):
    """A part with a `texture` of its own has `uv` (c, 2); any other has a chart in its `mesh`."""

    mesh: Polygons
    texture: Texture | None = None
    uv: Array | None = None
    filtered: bool = True


_drawn: WeakKeyDictionary[MeshModel, list[DrawnPart]] = WeakKeyDictionary()


def drawn_parts(model: MeshModel) -> list[DrawnPart]:
    """Made once for each model."""
    if model not in _drawn:
        _drawn[model] = [_draw(part, model.size / 2) for part in model.parts]
    return _drawn[model]


def _draw(part: MeshPart, half: Array) -> DrawnPart:
    normals, _, smooth = part.normals()
    vertices, corners = (part.vertices / half).astype(np.float32), part.faces.ravel()
    mesh = Polygons(vertices, corners, np.full(len(smooth), 3, np.int32), smooth, np.zeros((0, 2, 3)))
    if part.image is not None and part.uv is not None:
        return DrawnPart(
            mesh, Texture(digest(part.image.tobytes(), part.image.shape), part.image), part.uv.reshape(-1, 2)
        )
    if part.colours is not None:
        image, uv = _palette(part.colours)
        return DrawnPart(mesh, Texture(digest(image.tobytes()), image), uv, filtered=False)
    normals, chart = normals.repeat(3, axis=0), np.empty((len(corners), 2, 3), np.float32)
    axes = np.abs(normals).argmax(axis=1)
    for axis in range(3):
        facing = axes == axis
        chart[facing] = flat_chart(vertices[corners[facing]], axis, normals[facing])
    return DrawnPart(mesh._replace(chart=chart))


def _palette(colours: Array) -> tuple[Array, Array]:
    """Corners' colours (f, 3, 3) as an image with a square for each triangle, and their uv (3 f, 2).

    Workbench shows either every object's texture or every object's vertex colours.
    """
    across = math.ceil(math.sqrt(len(colours)))
    cell = max(_PALETTE_SIDE // across, 1)
    row, column = np.indices((cell, cell)) / (cell - 1) if cell > 1 else np.full((2, 1, 1), 1 / 3)
    weights = np.stack([1 - row - column, column, row], axis=-1).astype(np.float32)
    squares = np.resize(colours, (across, across, 3, 3))
    image = np.einsum("yxc,rsck->rysxk", weights, squares, optimize=True).reshape(across * cell, -1, 3)
    origins = np.stack(np.divmod(np.arange(len(colours)), across)[::-1], axis=1) * cell + 0.5
    uv = (origins[:, None] + np.array([(0, 0), (1, 0), (0, 1)]) * (cell - 1)) / (across * cell)
    return np.rint(image.clip(0, 255)).astype(np.uint8)[::-1], uv.reshape(-1, 2).astype(np.float32)
