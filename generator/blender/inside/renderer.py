"""Inside Blender: one scene, built once, with a stereo rig and a pool of objects that each frame moves."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ....geometry.arrays import Array
from ....geometry.drawing.lens import set_lens, set_resolution
from ....geometry.errors import UserError
from ....geometry.transforms import CV_TO_BLENDER, invert, rigid
from ...scene import Material, Scene, Texture
from ..meshes import Polygons
from ..plan import Piece, nearest_depth, plan_pieces

_EYES = ("_L", "_R")


def set_known(target: Any, **settings: Any) -> None:
    """Set those of the properties that this version of Blender has."""
    for name, value in settings.items():
        if hasattr(target, name):
            setattr(target, name, value)


def node_tree(owner: Any) -> Any:
    """The emptied node tree of a material or a world."""
    if owner.node_tree is None:  # before Blender 5
        owner.use_nodes = True
    owner.node_tree.nodes.clear()
    return owner.node_tree


def fill_mesh(data: Any, mesh: Polygons) -> None:
    """Replace the geometry of one of Blender's meshes."""
    data.clear_geometry()
    data.vertices.add(len(mesh.vertices))
    data.loops.add(len(mesh.corners))
    data.polygons.add(len(mesh.sides))
    data.vertices.foreach_set("co", mesh.vertices.ravel())
    data.loops.foreach_set("vertex_index", mesh.corners)
    data.polygons.foreach_set("loop_start", np.cumsum(mesh.sides, dtype=np.int32) - mesh.sides)
    if bpy.app.version < (3, 6):
        data.polygons.foreach_set("loop_total", mesh.sides)
    data.polygons.foreach_set("use_smooth", mesh.smooth)
    data.update(calc_edges=True)
    if mesh.smooth.any() and not mesh.smooth.all():  # Cycles would blend a cap's normal into the wall's
        edges, sharp = np.empty_like(mesh.corners), np.zeros(len(data.edges), bool)
        data.loops.foreach_get("edge_index", edges)
        sharp[edges[np.repeat(~mesh.smooth, mesh.sides)]] = True
        data.edges.foreach_set("use_edge_sharp", sharp)


class ObjectSlot:
    """An object of the pool, with its own mesh and material."""

    def __init__(self, scene: Any) -> None:
        self.material = bpy.data.materials.new("piece")
        self.tree = node_tree(self.material)
        self.image = self.tree.nodes.new("ShaderNodeTexImage")
        self.tree.nodes.active = self.image
        self.data = bpy.data.meshes.new("piece")
        self.data.materials.append(self.material)
        # Later versions split normals at flat faces by themselves.
        set_known(self.data, use_auto_smooth=True, auto_smooth_angle=np.pi)
        self.object = bpy.data.objects.new("piece", self.data)
        scene.collection.objects.link(self.object)
        self._mesh: Polygons | None = None

    def place(self, piece: Piece, data: Any) -> None:
        """Show a mesh, its own or that of another slot, at the piece's pose."""
        if self.object.data != data:
            self.object.data = data
        self.object.matrix_world = Matrix(piece.matrix.tolist())
        self.object.display.show_shadows = piece.casts_shadow
        self.object.pass_index = piece.id

    def load(self, piece: Piece, image: Any) -> None:
        """Give its own mesh and material the piece's shape and texture."""
        if piece.mesh is not self._mesh:
            self._mesh = None
            fill_mesh(self.data, piece.mesh)
            self.data.uv_layers.new(do_init=False)
            self._mesh = piece.mesh
        data = self.data
        if bpy.app.version >= (3, 5):
            data.uv_layers[0].uv.foreach_set("vector", piece.uv.ravel())
        else:
            data.uv_layers[0].data.foreach_set("uv", piece.uv.ravel())
        data.update_tag()
        self.image.image = image
        interpolation = "Linear" if piece.filtered else "Closest"
        if self.image.interpolation != interpolation:  # setting either recompiles the shader
            self.image.interpolation = interpolation
        if self.material.use_backface_culling == piece.two_sided:
            self.material.use_backface_culling = not piece.two_sided


class Renderer:
    """What the engines share. A subclass chooses the engine, and sets up lights and materials."""

    spare_depth = 0.0
    """Metres between the farthest surface and the far clipping plane."""

    def __init__(self) -> None:
        self.scene = bpy.data.scenes.new("primitivepose")
        self.scene.world = bpy.data.worlds.new("sky")
        self.slots: list[ObjectSlot] = []
        self.cameras = [self.add_object(f"{self.scene.name}{eye}", bpy.data.cameras) for eye in _EYES]
        self.scene.camera = self.cameras[0]
        render = self.scene.render
        # Both eyes in one render, which evaluates the scene and uploads its meshes once.
        render.use_multiview, render.views_format = True, "MULTIVIEW"
        render.use_compositing = render.use_sequencer = False
        render.dither_intensity = 0
        # Textures, lights and images are all in display values.
        self.scene.view_settings.view_transform = "Raw"
        # Alpha is 1 everywhere, but Blender would take a tenth as long again to leave it out.
        set_known(
            render.image_settings, file_format="TIFF", color_mode="RGBA", color_depth="8", tiff_codec="NONE"
        )
        render.filepath = str(Path(bpy.app.tempdir) / "view")

    def add_object(self, name: str, collection: Any, *kind: str) -> Any:
        obj = bpy.data.objects.new(name, collection.new(name, *kind))
        self.scene.collection.objects.link(obj)
        return obj

    def new_slot(self) -> ObjectSlot:
        return ObjectSlot(self.scene)

    def plan(self, scene: Scene) -> list[Piece]:
        return plan_pieces(scene)

    def light(self, scene: Scene) -> None:
        """Set the lights and the sky."""
        raise NotImplementedError

    def set_gloss(self, slot: ObjectSlot, material: Material) -> None:
        """Set a slot's gloss."""
        raise NotImplementedError

    def arrange(self, scene: Scene, image_of: Callable[[int | Texture], Any]) -> None:
        """Make Blender's scene show ours. Copies of a model share one mesh, which is uploaded once."""
        pieces, loaded = self.plan(scene), {}
        self.slots += [self.new_slot() for _ in pieces[len(self.slots) :]]
        for index, slot in enumerate(self.slots):
            unused = index >= len(pieces)
            if slot.object.hide_render != unused:
                slot.object.hide_render = slot.object.hide_viewport = unused
        for slot, piece in zip(self.slots, pieces, strict=False):
            if id(piece.uv) not in loaded:
                slot.load(piece, image_of(piece.material.texture))
                self.set_gloss(slot, piece.material)
                loaded[id(piece.uv)] = slot.data
            slot.place(piece, loaded[id(piece.uv)])
        self._aim(scene, pieces)
        self.light(scene)

    def _aim(self, scene: Scene, pieces: list[Piece]) -> None:
        rig = scene.camera
        set_resolution(self.scene.render, rig)
        left_to_world = invert(scene.world_to_camera)
        right_to_world = left_to_world @ rigid(np.eye(3), (rig.stereo_baseline, 0, 0))
        near = nearest_depth(scene) / 16
        far = max([2 * near, *(_farthest(scene.world_to_camera @ piece.matrix) for piece in pieces)]) * 1.1
        for obj, eye, pose in zip(
            self.cameras, (rig, rig.right_eye()), (left_to_world, right_to_world), strict=True
        ):
            obj.matrix_world = Matrix((pose @ CV_TO_BLENDER).tolist())
            set_lens(obj.data, eye)
            obj.data.clip_start, obj.data.clip_end = near, far + self.spare_depth

    def render(self) -> list[bytes]:
        """The left and right view as uncompressed TIFF files: Blender gives out pixels in no other way."""
        files = [Path(f"{self.scene.render.filepath}{eye}.tif") for eye in _EYES]
        try:
            bpy.ops.render.render(write_still=True, scene=self.scene.name)
            return [file.read_bytes() for file in files]
        except (RuntimeError, OSError) as error:
            reason = " ".join(str(error).split())
            hint = "check that the temporary folder (TMPDIR) has room"
            raise UserError(f"Blender did not write its image ({reason}); {hint}") from None
        finally:
            for file in files:
                file.unlink(missing_ok=True)


def _farthest(mesh_to_camera: Array) -> float:
    return float(np.abs(mesh_to_camera[2, :3]).sum() + mesh_to_camera[2, 3])
