"""Steps that the add-on's tests share. Runs inside Blender, with the add-on installed from its zip."""

import importlib
import sys
from contextlib import contextmanager

import bpy
import numpy as np

from primitivepose.dataset.frame import read_frame
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.transforms import invert, orbit, transform_points
from support.addon_clicks import click_points
from support.addon_user import addon

POSE = orbit((0.2, 0.15, 0), 0.9, 0.4, 0.8, 0.05)
RECTANGLE = np.array([[0, 0, 0], [0.4, 0, 0], [0.4, 0.3, 0], [0, 0.3, 0]])
ops = bpy.ops.primitivepose


def run(module, name, folder):
    """Run a case in a new file. An exception that Blender only prints, as in a handler, fails it too."""
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    unraised, hook = [], sys.excepthook
    sys.excepthook = lambda kind, error, trace: unraised.append(error)
    try:
        getattr(importlib.import_module(module), name)(folder)
    finally:
        sys.excepthook = hook
    if unraised:
        raise unraised[0]


def project():
    return addon("blender_addon.operators.base").need_photo()[0]


def photo():
    return project().current


def fields():
    return bpy.context.scene.primitivepose_fields


def posed():
    """The current photo's objects in the world frame, after Blender has caught up."""
    bpy.context.view_layer.update()
    return [obj for _, obj in photo().arrangement.read()]


def load(folder, *files):
    ops.load(directory=str(folder), files=[{"name": name} for name in files])


def reopen(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.open_mainfile(filepath=str(path))


def save_again(path):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    bpy.ops.wm.save_mainfile()


def export(folder):
    """The exported frames by name."""
    ops.export(directory=str(folder))
    return {path.relative_to(folder).as_posix()[:-5]: read_frame(path) for path in folder.rglob("*.json")}


@contextmanager
def refused(words):
    try:
        yield
    except (RuntimeError, ValueError) as error:
        assert words in str(error) and "Traceback" not in str(error), error
    else:
        raise AssertionError(f"nothing said {words!r}")


def pixels(points, pose=POSE):
    """Where the true camera of the current photo sees points of the world."""
    width, height = photo().viewpoint.size
    camera = Camera(width, height, 300, 300, (width - 1) / 2, (height - 1) / 2)
    return camera.project(transform_points(pose, np.array(points, dtype=float)))


@contextmanager
def using(module, name, *arguments):
    session = addon("blender_addon.operators.base").Session
    tool = session.active = getattr(addon(f"blender_addon.operators.{module}"), name)(*arguments)
    tool.reach = 4
    yield tool
    session.end()


def drag(tool, start, end=None):
    tool.move(start)
    tool.press(start)
    tool.release(start if end is None else end)


def calibrate(pose=POSE):
    unit = bpy.context.scene.unit_settings.scale_length
    fields().first_side, fields().second_side = 0.4 / unit, 0.3 / unit
    with using("calibrating", "Calibrating") as tool:
        for corner in pixels(RECTANGLE, pose):
            drag(tool, corner)


def solid(shape="cuboid", size=(0.12, 0.08, 0.05), at=(0.2, 0.15), floor=0.0, rotation=None):
    centre = np.array([*at, floor + size[2] / 2])
    return addon("annotate.objects.placing").primitive_object(shape, size, centre, rotation)


def draw(obj, pose=POSE):
    """Draw an object with three clicks, and return its Blender object."""
    kind, points = click_points(obj, invert(pose)[:3, 3])
    with using("placing", "Drawing", kind) as tool:
        for pixel in pixels(points, pose):
            drag(tool, pixel)
    return bpy.context.view_layer.objects.active


def same_box(a, b, within=1e-4):
    """Whether every corner of one lies at a corner of the other."""
    return np.linalg.norm(a.corners()[:, None] - b.corners(), axis=2).min(axis=1).max() < within


def begin(folder):
    """Load the plain photos and calibrate them."""
    load(folder / "photos")
    calibrate()
