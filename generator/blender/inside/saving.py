"""Inside Blender: a scene as a .blend file that a person can find their way in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from ....geometry.arrays import Array
from ....geometry.shapes import PosedObject
from ....geometry.transforms import rigid
from ...scene import Scene, Texture
from ..plan import plan_pieces
from .shaded import Cycles, Eevee
from .studio import blender_image


def blend_file(
    scene: Scene, labels: Sequence[PosedObject], textures: Mapping[int, Array], cycles: bool
) -> bytes:
    """The file's contents. `labels` are in the world frame. Call it in a Blender that has nothing else to do.

    Workbench keeps its lights in the preferences, which no file holds, so it is set up for EEVEE or Cycles.
    """
    renderer = Cycles() if cycles else Eevee()

    @cache
    def image_of(texture: int | Texture) -> Any:
        image = blender_image(textures[texture] if isinstance(texture, int) else texture.image)
        image.name = f"texture {texture}" if isinstance(texture, int) else texture.key
        image.pack()
        return image

    renderer.arrange(scene, image_of)
    boxes = {label.id: label_box(renderer.scene, label) for label in labels}
    names = {body.obj.id: body.obj.name for body in scene.bodies} | {0: "room"}
    for slot, piece in zip(renderer.slots, plan_pieces(scene), strict=True):
        slot.object.name = slot.object.data.name = slot.material.name = names[piece.id]
        if piece.id in boxes:
            slot.object.parent = boxes[piece.id]
            slot.object.matrix_parent_inverse = boxes[piece.id].matrix_world.inverted()
    for camera, name in zip(renderer.cameras, ("left", "right"), strict=True):
        camera.name, camera.data.display_size = name, 0.1
    renderer.scene.render.use_multiview = False  # or Blender would show the two views as one, in red and cyan
    renderer.scene.render.filepath = "//view"
    open_on(renderer.scene)
    return saved_bytes()


def saved_bytes() -> bytes:
    """All that Blender holds, as the contents of a .blend."""
    path = Path(bpy.app.tempdir) / "scene.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(path), compress=True, relative_remap=False)
    return path.read_bytes()


def label_box(scene: Any, label: PosedObject) -> Any:
    """An empty, drawn as the label's box, with the label's figures as custom properties."""
    box = bpy.data.objects.new(f"{label.id:03d} {label.name}", None)
    box.empty_display_type = "CUBE"
    box.matrix_world = Matrix(rigid(label.rotation * label.size / 2, label.translation).tolist())
    for key in ("id", "symmetry", "occlusion", "truncation"):
        if getattr(label, key) is not None:
            box[key] = getattr(label, key)
    scene.collection.objects.link(box)
    return box


def open_on(scene: Any) -> None:
    """Make it the only scene, seen through its camera and with its textures."""
    for other in [other for other in bpy.data.scenes if other != scene]:
        bpy.data.scenes.remove(other)
    for screen in bpy.data.screens:
        for space in (space for area in screen.areas for space in area.spaces if space.type == "VIEW_3D"):
            space.shading.color_type = "TEXTURE"
            space.overlay.show_relationship_lines = space.overlay.show_floor = False
            space.region_3d.view_perspective = "CAMERA"
            space.region_3d.view_camera_zoom = 25
            space.region_3d.view_location, space.region_3d.view_distance = (0, 0, 0), 1.5
