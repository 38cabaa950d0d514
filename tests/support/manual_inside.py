"""The annotator's part of the manual's pages. Runs inside Blender, with the add-on installed from its zip."""

import bpy
import numpy as np

from support.addon_inside import drag, fields, load, ops, using
from support.addon_user import install_addon


def draw_on_photos(folder, clicks):
    """Calibrate on the first frame, draw on the second, mark both as done and save scene.blend."""
    install_addon(folder / "primitivepose_annotate.zip")
    load(folder / "frames")
    fields().first_side, fields().second_side = clicks["sides"]
    with using("calibrating", "Calibrating") as tool:
        for corner in np.array(clicks["corners"]):
            drag(tool, corner)
    ops.step(done=True)
    for kind, pixels in clicks["objects"]:
        with using("placing", "Drawing", kind) as tool:
            for pixel in np.array(pixels):
                drag(tool, pixel)
    ops.step(done=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"))


def correct_a_walk(folder):
    """Delete the first box, mark all frames as done and save walk.blend."""
    install_addon(folder / "primitivepose_annotate.zip")
    load(folder / "tracked")
    ops.next_object(by=1)
    ops.delete()
    ops.mark_done(ask=False)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "walk.blend"))
