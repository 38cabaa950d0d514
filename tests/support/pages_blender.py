"""Inside Blender: what a saved .blend shows."""

from pathlib import Path

import bpy
import numpy as np


def open_and_render(path):
    """The views as TIFF files, and for each box its matrix and its children's."""
    bpy.ops.wm.open_mainfile(filepath=str(path))
    views = []
    for camera in bpy.context.scene.camera, bpy.data.objects["right"]:
        bpy.context.scene.camera = camera
        bpy.ops.render.render(write_still=True)
        views.append(Path(path).with_name("view.tif").read_bytes())
    boxes = {
        obj["id"]: [np.array(one.matrix_world) for one in (obj, *obj.children)]
        for obj in bpy.context.scene.objects
        if obj.type == "EMPTY"
    }
    return views, boxes
