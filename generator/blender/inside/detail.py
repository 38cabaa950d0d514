"""Inside Blender: a model with no more triangles than its size in the image calls for."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree

from ....geometry.arrays import Array
from ....geometry.mesh_model import MeshModel, MeshPart
from ....geometry.shapes import PosedObject
from ..meshes import Polygons
from .renderer import fill_mesh

TOLERANCE = 0.05
"""The root mean square distance, in pixels, by which a drawn surface may stray from the true one."""

_WORST = 8  # times the tolerance, for any one point
_RATIO, _FEWEST_FACES, _SAMPLES = 0.5, 1000, 1000
_SCALE = 1000.0  # Decimate takes errors under a fixed size for none, so it works in millimetres


class Levels:
    """A model and ever simpler copies of it, each made from the one before when it is first needed."""

    def __init__(self, model: MeshModel) -> None:
        self.model = model
        self._levels = [(model, 0.0)]

    def drawn(self, obj: PosedObject, pixel: float) -> PosedObject:
        """The object with the simplest copy that will do where a pixel is so many metres wide."""
        scale, level = obj.size / self.model.size, 0
        while self._error(level + 1) * scale.max() <= TOLERANCE * pixel:
            level += 1
        model = self._levels[level][0]
        return replace(obj, model=model, size=model.size * scale)

    def _error(self, level: int) -> float:
        if level == len(self._levels):
            last, error = self._levels[-1]
            if all(len(part.faces) <= _FEWEST_FACES for part in last.parts):
                return math.inf
            parts, errors = zip(*map(_simplified, last.parts, self.model.parts), strict=True)
            model = MeshModel(last.name, parts)
            stuck = model.face_count > 0.9 * last.face_count
            self._levels.append((model, math.inf if stuck else max(error, *errors)))
        return self._levels[level][1]


def _simplified(part: MeshPart, original: MeshPart) -> tuple[MeshPart, float]:
    """The part with half its faces, and its error against the original, which is held to `TOLERANCE`."""
    if len(part.faces) <= _FEWEST_FACES:
        return part, 0.0
    scene, mesh = bpy.data.scenes.new("detail"), bpy.data.meshes.new("detail")
    obj = bpy.data.objects.new("detail", mesh)
    try:
        sides = np.full(len(part.faces), 3, np.int32)
        fill_mesh(mesh, Polygons(part.vertices * _SCALE, part.faces.ravel(), sides, sides < 0, np.zeros(0)))
        # Decimate carries texture coordinates along, so colours go as two pairs of them.
        layers = [part.uv] if part.colours is None else [part.colours[..., :2], part.colours[..., 1:]]
        for layer in layers if layers[0] is not None else ():
            mesh.uv_layers.new(do_init=False).data.foreach_set("uv", np.asarray(layer, np.float32).ravel())
        modifier = obj.modifiers.new("detail", "DECIMATE")
        modifier.ratio, modifier.use_collapse_triangulate = _RATIO, True
        scene.collection.objects.link(obj)
        scene.view_layers[0].update()
        graph = scene.view_layers[0].depsgraph
        return _read(obj.evaluated_get(graph).data, part), _distance(BVHTree.FromObject(obj, graph), original)
    finally:
        bpy.data.batch_remove([obj, mesh])
        bpy.data.scenes.remove(scene)


def _read(mesh: Any, like: MeshPart) -> MeshPart:
    def array(items: Any, name: str, width: int, kind: type = np.float32) -> Array:
        values: Array = np.empty(len(items) * width, kind)
        items.foreach_get(name, values)
        return values

    vertices = array(mesh.vertices, "co", 3).reshape(-1, 3) / _SCALE
    part = MeshPart(vertices, array(mesh.loops, "vertex_index", 1, np.int32).reshape(-1, 3))
    layers = [array(layer.data, "uv", 2).reshape(-1, 3, 2) for layer in mesh.uv_layers]
    if like.colours is not None:
        colours = np.dstack([layers[0], layers[1][..., 1]])
        return replace(part, colours=np.rint(colours.clip(0, 255)).astype(np.uint8))
    return replace(part, uv=layers[0], image=like.image) if layers else part


def _distance(tree: Any, original: MeshPart) -> float:
    """Of a sample of the original's corners and face centres from the surface in `tree`."""
    corners = original.vertices[original.faces[:: len(original.faces) // _SAMPLES]]
    points = np.concatenate([corners[:, 0], corners.mean(axis=1)]) * _SCALE
    distances = np.array([tree.find_nearest(point)[3] for point in points.tolist()], float) / _SCALE
    return float(np.nan_to_num(max(np.sqrt(np.mean(distances**2)), distances.max() / _WORST), nan=math.inf))
