"""Blender objects as posed objects in the world frame. `unit` is the metres in one Blender unit."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

import bpy
import numpy as np

from ...dataset.draw import object_colour
from ...geometry.arrays import Array
from ...geometry.shapes import SHAPE_SYMMETRY, PosedObject, Primitive, Shape, Symmetry
from ...geometry.transforms import nearest_rotation
from ..objects.meshes import euler_angles, recognise, stretch_parts, unit_mesh
from ..objects.placing import MIN_SIDE, SHAPE_NAMES
from . import KEY

_COPY_SUFFIX = re.compile(r"\.\d{3,}$")
_QUICK_VERTICES = 2000


@dataclass(frozen=True)
class Label:
    """What an object stores beside its mesh and transform.

    `symmetry` is empty to follow the shape. `drawn` says that its size came from clicks. One that is not
    `labelled` only hides others. `imported` holds what a frame file said beyond the box.
    """

    id: int = 0
    name: str = ""
    symmetry: Symmetry | None = None
    resting: bool = False
    drawn: bool = False
    labelled: bool = True
    imported: dict[str, Any] = field(default_factory=dict)


def label_of(obj: Any) -> Label:
    return Label(**json.loads(obj.get(KEY, "{}")))


def relabel(obj: Any, **changes: Any) -> None:
    """Change fields of the object's `Label`, and its locks and colour to match."""
    label = replace(label_of(obj), **changes)
    obj[KEY] = json.dumps(vars(label))
    obj.lock_location[2] = obj.lock_rotation[0] = obj.lock_rotation[1] = label.resting
    obj.color = (*np.divide(object_colour(label.id) if label.labelled else (128, 128, 128), 255), 0.06)


def name_of(obj: Any) -> str:
    """Its Blender name, without the number or the shortening that made that unique."""
    stored, shown = label_of(obj).name, _COPY_SUFFIX.sub("", obj.name)
    shortened = len(shown.encode()) > 50 and stored.startswith(shown)
    return stored if shortened or (stored and _COPY_SUFFIX.sub("", stored) == shown) else shown


def accept(obj: Any) -> None:
    """A draft that a person has corrected is no longer the detector's, so it loses its score."""
    imported = label_of(obj).imported
    if "score" in imported:
        relabel(obj, imported={key: value for key, value in imported.items() if key != "score"})


def is_weak(obj: Any) -> bool:
    """Whether it is a draft that the lowest score hides. Such an object counts as absent."""
    return obj.hide_viewport and "score" in label_of(obj).imported


def set_shape(obj: Any, posed: PosedObject, unit: float) -> None:
    """Make an object another primitive, with the pose and size of `posed`. It keeps its id."""
    label, built = label_of(obj), build(posed, unit)
    obj.data, obj.matrix_basis = built.data, built.matrix_basis
    bpy.data.objects.remove(built)
    if name_of(obj) in (*SHAPE_NAMES, *SHAPE_NAMES.values()):
        rename(obj, posed.name)
    relabel(obj, symmetry=None, imported={k: v for k, v in label.imported.items() if k == "extra"})


def rename(obj: Any, name: str) -> None:
    if name.strip():
        obj.name = name
        relabel(obj, name=name)


def build(posed: PosedObject, unit: float, **label: Any) -> Any:
    """A new Blender object that is linked nowhere yet."""
    vertices, faces = unit_mesh(posed)
    imported: dict[str, Any] = {"extra": posed.extra} if posed.extra else {}
    if posed.score is not None:
        imported["score"] = posed.score
    if posed.shape not in SHAPE_SYMMETRY:
        # Two loose vertices make the mesh span the labelled box exactly.
        vertices = np.concatenate([vertices.clip(-0.5, 0.5), [[-0.5] * 3, [0.5] * 3]])
        parts = [{key: np.asarray(v).tolist() for key, v in vars(part).items()} for part in posed.parts]
        imported |= {"shape": posed.shape, "size": posed.size.tolist(), "parts": parts}
        imported["mesh"] = _fingerprint(vertices)
    mesh = bpy.data.meshes.new(posed.name)
    mesh.from_pydata(vertices.tolist(), [], faces)
    obj = bpy.data.objects.new(posed.name, mesh)
    obj.location, obj.scale = posed.translation / unit, posed.size / unit
    obj.rotation_euler = euler_angles(nearest_rotation(posed.rotation))
    symmetry = None if posed.symmetry == _own_symmetry(posed.shape, posed.size) else posed.symmetry
    relabel(obj, id=posed.id, name=posed.name, symmetry=symmetry, imported=imported, **label)
    return obj


def duplicate(obj: Any) -> Any:
    """A copy that shares nothing with the original and stands where that does, linked nowhere yet."""
    if is_plain(obj):
        copy = obj.copy()
        copy.data = obj.data.copy()
    else:
        evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
        copy = bpy.data.objects.new(obj.name, bpy.data.meshes.new_from_object(evaluated))
        copy.matrix_basis = evaluated.matrix_world
    copy.hide_viewport = copy.hide_render = False
    copy[KEY] = obj.get(KEY, "{}")
    relabel(copy, name=name_of(obj))
    return copy


def is_plain(obj: Any) -> bool:
    """Whether it can be read without Blender evaluating it."""
    return not (obj.parent or obj.modifiers or obj.constraints or obj.animation_data or obj.data.shape_keys)


def read(obj: Any, unit: float, quick: bool = False) -> PosedObject | None:
    """The box round its mesh along its own axes; None for a mesh without faces.

    `quick` is for drawing: it changes nothing, and takes a large mesh as its box.
    """
    if obj.mode == "EDIT":
        if quick:
            return None
        obj.update_from_editmode()
    label, name = label_of(obj), name_of(obj)
    if is_plain(obj):
        matrix = np.array(obj.matrix_basis)
    else:
        obj = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
        matrix = np.array(obj.matrix_world)
    if quick and len(obj.data.vertices) > _QUICK_VERTICES:
        local, triangles = np.array(obj.bound_box), np.zeros((1, 3), int)
    else:
        local, triangles = _mesh_arrays(obj.data)
    if not len(triangles) or not np.isfinite(matrix).all():
        return None
    linear, mirrored = matrix[:3, :3] * unit, np.linalg.det(matrix[:3, :3]) < 0
    rotation = nearest_rotation(linear * (-1 if mirrored else 1, 1, 1))
    vertices = local @ linear.T @ rotation
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    centre, size = (low + high) / 2, np.maximum(high - low, MIN_SIDE / 10)
    vertices -= centre
    parts = None if mirrored else _imported_parts(label.imported, local, size)
    shape: Shape = (
        label.imported["shape"] if parts is not None else recognise(2 * vertices / size, triangles) or "mesh"
    )
    return PosedObject(
        id=label.id,
        name=name,
        shape=shape,
        symmetry=label.symmetry or _own_symmetry(shape, size),
        size=size,
        rotation=rotation,
        translation=matrix[:3, 3] * unit + rotation @ centre,
        parts=parts or (),
        triangles=vertices[triangles] if shape == "mesh" and parts is None else None,
        score=label.imported.get("score"),
        extra=label.imported.get("extra", {}),
    )


def move(obj: Any, old: PosedObject, new: PosedObject, unit: float) -> None:
    """Transform an object without a parent, which reads as `old`, so that it reads as `new`."""
    matrix, stretch = np.array(obj.matrix_basis), new.size / old.size
    offset = (matrix[:3, 3] * unit - old.translation) @ old.rotation
    scale = np.linalg.norm(matrix[:3, :3], axis=0) * stretch
    scale[0] *= np.sign(np.linalg.det(matrix[:3, :3]))
    obj.delta_location, obj.delta_rotation_euler, obj.delta_scale = (0, 0, 0), (0, 0, 0), (1, 1, 1)
    obj.rotation_mode = "XYZ"
    obj.location = (new.translation + new.rotation @ (offset * stretch)) / unit
    obj.rotation_euler, obj.scale = euler_angles(nearest_rotation(new.rotation)), scale


def _own_symmetry(shape: Shape, size: Array) -> Symmetry:
    """A cylinder or sphere that was stretched is no longer round."""
    round_sides = {"cylinder": size[:2], "sphere": size}.get(shape)
    if round_sides is not None and np.ptp(round_sides) > 0.02 * round_sides.max():
        return "box"
    return SHAPE_SYMMETRY.get(shape, "none")


def _mesh_arrays(mesh: Any) -> tuple[Array, Array]:
    mesh.calc_loop_triangles()
    vertices = np.empty(3 * len(mesh.vertices), np.float32)
    triangles = np.empty(3 * len(mesh.loop_triangles), np.int32)
    mesh.vertices.foreach_get("co", vertices)
    mesh.loop_triangles.foreach_get("vertices", triangles)
    return vertices.reshape(-1, 3).astype(float), triangles.reshape(-1, 3)


def _fingerprint(vertices: Array) -> list[float]:
    """Numbers that change when a mesh is edited."""
    return [len(vertices), *vertices.sum(axis=0).tolist(), float((vertices**2).sum())]


def _imported_parts(imported: dict[str, Any], vertices: Array, size: Array) -> tuple[Primitive, ...] | None:
    """The parts that a frame file gave, at the present size; None if the mesh no longer shows them."""
    if "mesh" not in imported or not np.allclose(imported["mesh"], _fingerprint(vertices), rtol=0, atol=1e-3):
        return None
    arrays = ("size", "rotation", "translation")
    parts = tuple(
        Primitive(**part | {key: np.array(part[key]) for key in arrays}) for part in imported["parts"]
    )
    return stretch_parts(parts, size / imported["size"])
