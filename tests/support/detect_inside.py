"""The annotator's part of the whole loop. Runs inside Blender, with the add-on installed from its zip."""

import bpy
import numpy as np

from support.addon_inside import drag, fields, load, ops, using
from support.addon_user import install_addon


def annotate(folder, clicks):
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
