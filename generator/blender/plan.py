"""Which meshes stand for a scene, and in what order they are drawn. Needs only NumPy."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.shapes import Primitive
from ...geometry.transforms import invert, rigid
from ..scene import Material, Scene
from .meshes import Polygons, segments_for, tessellate

_SKIN = 0.001  # metres


class Piece(NamedTuple):
    """One primitive: its body's id, its mesh, the (4, 4) that takes the mesh into the world, and material."""

    id: int
    mesh: Polygons
    matrix: Array
    uv: Array
    material: Material
    casts_shadow: bool


def plan_pieces(scene: Scene, cores: bool = False) -> list[Piece]:
    """Objects and then structure, each from near to far, so that hidden pixels are seldom shaded.

    With `cores`, each shadow is cast by a further, slightly smaller piece hidden inside the visible one.
    """
    eye = invert(scene.world_to_camera)[:3, 3]
    found = []
    for body in scene.bodies:
        for primitive, material in zip(body.obj.primitives(), body.materials, strict=True):
            outside = np.abs((eye - primitive.translation) @ primitive.rotation) - primitive.size / 2
            distance = float(np.linalg.norm(np.maximum(outside, 0)))
            found.append((body.obj.id, distance, primitive, _segments(scene, primitive), material))
    found.sort(key=lambda entry: (entry[0] == 0, entry[1]))
    pieces = [_piece(id_, solid, sides, material, not cores) for id_, _, solid, sides, material in found]
    if cores:
        pieces += [
            _piece(id_, _core(solid), sides, material, True) for id_, _, solid, sides, material in found
        ]
    return pieces


def _piece(id_: int, primitive: Primitive, segments: int, material: Material, casts_shadow: bool) -> Piece:
    half, mesh = primitive.size / 2, tessellate(primitive, segments)
    uv = (mesh.chart.reshape(-1, 3) @ (half / material.tile)).reshape(-1, 2)
    uv += material.offset[0], -material.offset[1]
    matrix = rigid(primitive.rotation * half, primitive.translation)
    return Piece(id_, mesh, matrix, uv.astype(np.float32), material, casts_shadow)


def _core(primitive: Primitive) -> Primitive:
    """A primitive of the same shape that lies wholly inside this one."""
    if primitive.shape == "cuboid":
        return replace(primitive, size=primitive.size - np.minimum(_SKIN, primitive.size / 2))
    # How much faster than the whole cylinder the radius of its narrow end shrinks.
    narrowing = (1 + primitive.taper) / (2 * max(primitive.taper, 0.01)) if primitive.bore else 1.0
    shrink = min(_SKIN / primitive.size.min(), 0.05, (1 - primitive.bore) / (3 * narrowing))
    bore = primitive.bore / (1 - 2 * shrink * narrowing)
    return replace(primitive, size=primitive.size * (1 - shrink), bore=bore)


def _segments(scene: Scene, primitive: Primitive) -> int:
    if primitive.shape == "cuboid":
        return 4
    radius = primitive.size[: 2 if primitive.shape == "cylinder" else 3].max() / 2
    depth = scene.world_to_camera[2] @ (*primitive.translation, 1) - primitive.size.max() / 2
    return segments_for(radius * max(scene.camera.fx, scene.camera.fy) / max(depth, nearest_depth(scene)))


def nearest_depth(scene: Scene) -> float:
    """The z in metres of the scene's largest disparity."""
    camera = scene.camera
    return camera.fx * camera.stereo_baseline / max(scene.max_disparity + camera.doffs, 1)
