"""A scene as the flat float32 arrays that the kernels read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.intersect import Real
from ...geometry.shapes import PosedObject
from ..scene import MAX_LIGHTS, Scene
from .atlas import load_textures
from .compiler import inlined
from .meshes.trees import NO_MESHES, load_models
from .vectors import Matrix, Vector, matrix_at, vector_at

CUBOID, CYLINDER, SPHERE, MESH = 0, 1, 2, 3
_SHAPES = {"cuboid": CUBOID, "cylinder": CYLINDER, "sphere": SPHERE}

# A table has a column for each primitive and each part of a mesh, and these rows for the fields of `Solid`.
_SHAPE, _TAPER, _BORE, _HALF, _ORIGIN, _PIXEL_TO_UNIT, _TO_UNIT = 0, 1, 2, 3, 6, 9, 18
TEXTURE, _DENSITY, _OFFSET, _GLOSS, _SUN, _BLOCK, _ROWS = 27, 28, 29, 31, 32, 35, 36


class Solid(NamedTuple):
    """One primitive, or part of a mesh, as one eye sees it. In its unit frame it fills the cube [-1, 1]^3."""

    shape: Real
    taper: Real
    bore: Real
    half: Vector
    """Half sides in metres."""
    origin: Vector
    """The eye, in the unit frame."""
    pixel_to_unit: Matrix
    """From (x, y, 1) to the ray in the unit frame."""
    to_unit: Matrix
    """From a direction in the world to the same in the unit frame."""
    texture: Real
    density: Real
    """Tiles in a metre."""
    offset: tuple[Real, Real]
    gloss: Real
    sun: Vector
    """Towards the light that casts shadows, in the unit frame."""
    block: Real
    """Of a mesh: the number of its block among the `meshes`."""


class Eye(NamedTuple):
    """One of the two cameras, and the light that it sees by."""

    pixel_to_world: Matrix
    """From (x, y, 1) to the ray in the world, scaled so that t is depth."""
    ambient: Vector
    sky: Vector
    lights: tuple[tuple[Vector, Vector], ...]
    """The direction and colour of `MAX_LIGHTS` lights; those that the scene lacks are black."""


@inlined
def read_solid(table: Array, k: Any) -> Solid:
    return Solid(
        table[_SHAPE, k],
        table[_TAPER, k],
        table[_BORE, k],
        vector_at(table, _HALF, k),
        vector_at(table, _ORIGIN, k),
        matrix_at(table, _PIXEL_TO_UNIT, k),
        matrix_at(table, _TO_UNIT, k),
        table[TEXTURE, k],
        table[_DENSITY, k],
        (table[_OFFSET, k], table[_OFFSET + 1, k]),
        table[_GLOSS, k],
        vector_at(table, _SUN, k),
        table[_BLOCK, k],
    )


@inlined
def read_eye(column: Array) -> Eye:
    """From the fields one under the other, in an array of one column."""
    lights = (
        (vector_at(column, 15, 0), vector_at(column, 18, 0)),
        (vector_at(column, 21, 0), vector_at(column, 24, 0)),
        (vector_at(column, 27, 0), vector_at(column, 30, 0)),
    )
    return Eye(matrix_at(column, 0, 0), vector_at(column, 9, 0), vector_at(column, 12, 0), lights)


class Primitives(NamedTuple):
    """The n primitives and parts of meshes of some objects, in the objects' parent frame."""

    forms: Array
    """(n, 6): the first rows of a table."""
    to_unit: Array
    """(n, 3, 3)."""
    centres: Array
    """(n, 3)."""
    owners: Array
    """(n,): the index of each one's object in the list."""
    blocks: Array
    """(n,): for a part of a mesh, the number of its block in `meshes`."""
    meshes: Array


def pack_primitives(objects: Sequence[PosedObject]) -> Primitives:
    """The same primitives as `PosedObject.primitives` gives, or the parts of a model, posed all at once."""
    forms, owners, rotations, centres = [], [], [], []
    still, origin = np.eye(3), np.zeros(3)
    for index, obj in enumerate(objects):
        for part in obj.parts:
            forms.append((_SHAPES[part.shape], part.taper, part.bore, *part.size.tolist()))
            rotations.append(part.rotation)
            centres.append(part.translation)
        count = len(obj.parts) or (len(obj.model.parts) if obj.model else 1)
        if not obj.parts:
            forms += [
                (MESH if obj.model else _SHAPES.get(obj.shape, CUBOID), 1.0, 0.0, *obj.size.tolist())
            ] * count
            rotations += [still] * count
            centres += [origin] * count
        owners += [index] * count
    form = np.array(forms, float).reshape(-1, 6)
    form[:, _HALF:] /= 2
    poses = np.array([obj.rotation for obj in objects]).reshape(-1, 3, 3)[owners]
    shifts = np.array([obj.translation for obj in objects]).reshape(-1, 3)[owners]
    to_unit = (poses @ np.array(rotations).reshape(-1, 3, 3)).transpose(0, 2, 1) / form[:, _HALF:, None]
    shifts = shifts + (poses @ np.array(centres).reshape(-1, 3, 1))[..., 0]
    blocks, meshes = np.zeros(len(form)), NO_MESHES
    if models := [obj.model for obj in objects if obj.model and not obj.parts]:
        meshes, blocks[form[:, _SHAPE] == MESH] = load_models(models)
    return Primitives(form, to_unit, shifts, np.array(owners, int), blocks, meshes)


def _pixel_to_world(camera: Camera, world_to_camera: Array) -> Array:
    fx, fy = camera.fx, camera.fy
    return world_to_camera[:3, :3].T @ [[1 / fx, 0, -camera.cx / fx], [0, 1 / fy, -camera.cy / fy], [0, 0, 1]]


def geometry_table(primitives: Primitives, camera: Camera, world_to_camera: Array) -> Array:
    """A table with all that depth needs."""
    eye = -world_to_camera[:3, 3] @ world_to_camera[:3, :3]
    table = np.zeros((_ROWS, len(primitives.forms)), np.float32)
    table[:_ORIGIN] = primitives.forms.T
    table[_ORIGIN:_PIXEL_TO_UNIT] = (primitives.to_unit @ (eye - primitives.centres)[..., None])[..., 0].T
    table[_PIXEL_TO_UNIT:_TO_UNIT] = (
        (primitives.to_unit @ _pixel_to_world(camera, world_to_camera)).reshape(-1, 9).T
    )
    table[_TO_UNIT:TEXTURE] = primitives.to_unit.reshape(-1, 9).T
    table[_BLOCK] = primitives.blocks
    return table


def pack_eyes(scene: Scene) -> list[tuple[Array, Array, Array]]:
    """The table, the meshes and the column of `Eye` of the left eye and of the right."""
    primitives = pack_primitives([body.obj for body in scene.bodies])
    materials = [
        material
        for body, count in zip(scene.bodies, np.bincount(primitives.owners).tolist(), strict=True)
        for material in body.materials * (count // len(body.materials))
    ]
    pages = load_textures(material.texture for material in materials)
    rows = [(page, 1 / m.tile, *m.offset, m.gloss) for page, m in zip(pages, materials, strict=True)]
    surfaces = np.hstack([np.array(rows).reshape(-1, 5), primitives.to_unit @ scene.lights[0].direction]).T
    lighting = [*scene.ambient, *scene.sky]
    for light in scene.lights:
        lighting += [*light.direction, *light.colour]
    lighting += [0.0] * 6 * (MAX_LIGHTS - len(scene.lights))
    world_to_right = scene.world_to_camera.astype(float)
    world_to_right[0, 3] -= scene.camera.stereo_baseline
    eyes = []
    for camera, pose in (scene.camera, scene.world_to_camera), (scene.camera.right_eye(), world_to_right):
        table = geometry_table(primitives, camera, pose)
        table[TEXTURE:_BLOCK] = surfaces
        column = np.array([*_pixel_to_world(camera, pose).flat, *lighting], np.float32)[:, None]
        eyes.append((table, primitives.meshes, column))
    return eyes
