"""Which meshes stand for a scene, and in what order they are drawn. Needs only NumPy."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.shapes import Box, Primitive
from ...geometry.transforms import invert, rigid
from ..scene import Body, Material, Scene
from .meshes import Polygons, segments_for, tessellate
from .models import drawn_parts

_SKIN = 0.001  # metres
_DARKEST_SHADOW = 0.1


class Piece(NamedTuple):
    """A primitive or a part of a mesh. `id` is its body's; `matrix` (4, 4) takes `mesh` into the world."""

    id: int
    mesh: Polygons
    matrix: Array
    uv: Array
    material: Material
    casts_shadow: bool
    two_sided: bool = False
    filtered: bool = True
    """Whether its texture is interpolated."""


def plan_pieces(scene: Scene, cores: bool = False) -> list[Piece]:
    """Objects and then structure, each from near to far, so that hidden pixels are seldom shaded.

    With `cores`, each shadow is cast by a further, slightly smaller piece hidden inside the visible one.
    """
    eye = invert(scene.world_to_camera)[:3, 3]
    found, shared = [], dict[object, Array]()
    for body in scene.bodies:
        for primitive, material in zip(body.obj.primitives(), body.materials, strict=True):
            outside = np.abs((eye - primitive.translation) @ primitive.rotation) - primitive.size / 2
            found.append((body, float(np.linalg.norm(np.maximum(outside, 0))), primitive, material))
    found.sort(key=lambda entry: (entry[0].obj.id == 0, entry[1]))
    pieces, hidden = [], []
    for body, _, primitive, material in found:
        if body.obj.model:
            pieces += _model_pieces(body, shared)
            continue
        segments = _segments(scene, primitive)
        pieces.append(_piece(body.obj.id, primitive, segments, material, not cores))
        if cores:
            hidden.append(_piece(body.obj.id, _core(primitive), segments, material, True))
    return pieces + hidden


def _piece(id_: int, primitive: Primitive, segments: int, material: Material, casts_shadow: bool) -> Piece:
    half, mesh = primitive.size / 2, tessellate(primitive, segments)
    matrix = rigid(primitive.rotation * half, primitive.translation)
    return Piece(id_, mesh, matrix, _uv(mesh, half, material), material, casts_shadow)


def _model_pieces(body: Body, shared: dict[object, Array]) -> list[Piece]:
    """Copies of one size and material get the very same `uv`, through `shared`."""
    obj, pieces = body.obj, []
    assert obj.model is not None
    matrix = rigid(obj.rotation * obj.size / 2, obj.translation)
    for index, part in enumerate(drawn_parts(obj.model)):
        material = replace(body.materials[0], texture=part.texture) if part.texture else body.materials[0]
        key = obj.model, index, material, *obj.size.tolist()
        if key not in shared:
            shared[key] = _uv(part.mesh, obj.size / 2, material) if part.uv is None else part.uv.view()
        pieces.append(Piece(obj.id, part.mesh, matrix, shared[key], material, True, True, part.filtered))
    return pieces


def _uv(mesh: Polygons, half: Array, material: Material) -> Array:
    uv = (mesh.chart.reshape(-1, 3) @ (half / material.tile).astype(mesh.chart.dtype)).reshape(-1, 2)
    uv += material.offset[0], -material.offset[1]
    return uv.astype(np.float32)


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
    return segments_for(radius / pixel_width(scene, primitive))


def pixel_width(scene: Scene, box: Box) -> float:
    """In metres, at the near side of a box in the world."""
    depth = scene.world_to_camera[2] @ (*box.translation, 1) - box.size.max() / 2
    return float(max(depth, nearest_depth(scene)) / max(scene.camera.fx, scene.camera.fy))


def nearest_depth(scene: Scene) -> float:
    """The z in metres of the scene's largest disparity."""
    camera = scene.camera
    return camera.fx * camera.stereo_baseline / max(scene.max_disparity + camera.doffs, 1)


def has_models(scene: Scene) -> bool:
    return any(body.obj.model for body in scene.bodies)


def workbench_levels(scene: Scene) -> tuple[float, Array]:
    """The factor by which Workbench's shadow dims all light, and the colour (3,) left to the first lamp.

    Outside the shadow the factor rises to 1 as a surface faces the sun, so it plays the first light. That
    light's own lamp adds what is still missing on the table top.
    """
    sun, *fills = scene.lights
    shade = np.array(scene.ambient) + sum(np.multiply(f.colour, max(f.direction[2], 0)) for f in fills)
    cosine = max(float(sun.direction[2]), 0.5)
    direct, ramp = np.multiply(sun.colour, cosine), smoothstep(cosine)
    shadow = max(1 / (1 + (direct / np.maximum(shade, 1e-6)).min() / ramp), _DARKEST_SHADOW)
    lit = shadow + (1 - shadow) * ramp
    return shadow, np.maximum((shade + direct) / lit - shade / shadow, 0) / cosine


def smoothstep(cosine: Any) -> Any:
    """How far Workbench's factor has risen, from 0 to 1."""
    return cosine**2 * (3 - 2 * cosine)
