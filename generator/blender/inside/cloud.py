"""Inside Blender: a coloured cloud with its boxes and cameras as a .blend file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ....geometry.arrays import Array
from ....geometry.camera import Camera
from ....geometry.drawing.lens import set_lens, set_resolution
from ....geometry.shapes import PosedObject
from ....geometry.transforms import CV_TO_BLENDER
from .saving import label_box, open_on, saved_bytes

_TRIANGLE = np.array([(0, -1.3, 0), (-1.1, 0.65, 0), (1.1, 0.65, 0)])  # covers a pixel, facing its camera


def blend_file(
    cloud: tuple[Array, Array, Array, Array],
    objects: Sequence[PosedObject],
    cameras: Sequence[tuple[str, Camera, Array]],
) -> bytes:
    """The file's contents. `cloud` has points, colours, their cameras' indices and their widths."""
    scene = bpy.data.scenes.new("Scene")
    for obj in objects:
        label_box(scene, obj)
    group = bpy.data.collections.new("cameras")
    scene.collection.children.link(group)
    for name, camera, camera_to_world in reversed(cameras):  # The file opens on the first.
        scene.camera = bpy.data.objects.new(name, bpy.data.cameras.new(name))
        scene.camera.matrix_world = Matrix((camera_to_world @ CV_TO_BLENDER).tolist())
        scene.camera.data.display_size, scene.camera.data.clip_start = 0.03, 0.05
        set_lens(scene.camera.data, camera)
        set_resolution(scene.render, camera)
        group.objects.link(scene.camera)
    points, colours, sources, widths = cloud
    offsets = np.array([_TRIANGLE @ pose[:3, :3].T for _, _, pose in cameras])
    corners = points[:, None] + widths[:, None, None] * offsets[sources]
    scene.collection.objects.link(bpy.data.objects.new("cloud", _triangles(corners, colours)))
    scene.render.engine, scene.view_settings.view_transform = "BLENDER_WORKBENCH", "Standard"
    open_on(scene)
    spaces = (space for screen in bpy.data.screens for area in screen.areas for space in area.spaces)
    for shading in (scene.display.shading, *(space.shading for space in spaces if space.type == "VIEW_3D")):
        shading.light, shading.color_type, shading.show_object_outline = "FLAT", "VERTEX", False
    return saved_bytes()


def _triangles(corners: Array, colours: Array) -> Any:
    """A mesh of triangles (n, 3, 3), because Blender shows no colour on bare vertices."""
    mesh, count = bpy.data.meshes.new("cloud"), len(corners)
    mesh.vertices.add(3 * count)
    mesh.vertices.foreach_set("co", corners.astype(np.float32).ravel())
    mesh.loops.add(3 * count)
    mesh.loops.foreach_set("vertex_index", np.arange(3 * count, dtype=np.int32))
    mesh.polygons.add(count)
    mesh.polygons.foreach_set("loop_start", np.arange(0, 3 * count, 3, dtype=np.int32))
    if bpy.app.version < (4, 0):
        mesh.polygons.foreach_set("loop_total", np.full(count, 3, np.int32))
    mesh.update(calc_edges=True)
    rgba = np.column_stack([colours / 255, np.ones(count)]).astype(np.float32).repeat(3, axis=0)
    attribute = mesh.color_attributes.new("colour", "BYTE_COLOR", "POINT")
    attribute.data.foreach_set("color_srgb", rgba.ravel())
    mesh.color_attributes.active_color = attribute
    return mesh
