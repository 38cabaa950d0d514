"""The manual's walk-through, by mouse and keys, in a Blender with a window."""

import json
import sys
from pathlib import Path

import bpy
import numpy as np

from support.addon_user import MODULE, User, addon, play

RNG = np.random.default_rng(0)


def aim(user, pixel):
    """A hand misses by up to a pixel of the screen, besides being rounded to one."""
    return user.on_photo(pixel) + RNG.uniform(-1, 1, 2)


def calibrate(user, job, image):
    yield from user.fill("first_side", str(job["sides"][0]))
    yield from user.fill("second_side", str(job["sides"][1]))
    yield from user.press("primitivepose.calibrate")
    *good, last = job["corners"]
    for corner in (*good, np.add(last, (25, -20))):
        yield from user.click(aim(user, corner))
    session = addon("blender_addon.operators.base").Session.active
    careless = session.viewpoint
    yield from user.drag(user.on_photo(np.add(last, (25, -20))), aim(user, last))
    assert session.viewpoint.table and not session.viewpoint.problem, session.viewpoint.problem
    assert session.viewpoint.describe() != careless.describe()
    yield from image("calibrate")
    yield from user.key("RET")


def draw(user, job, image):
    tool = "box"
    yield from user.key("D")
    for number, (kind, clicks) in enumerate(job["objects"]):
        if kind != tool:
            tool = kind
            yield from user.key(kind[0].upper())
        for index, pixel in enumerate(clicks):
            yield from user.move(aim(user, pixel))
            if (number, index) == (1, 2):
                yield from image("draw")
            yield from user.key("LEFTMOUSE")
    yield from user.key("ESC")


def scenario(job):
    user = User()

    def image(name):
        if "images" in job:
            yield from user.screenshot(Path(job["images"], f"{name}.png"))

    def places():
        pairs = addon("blender_addon.operators.base").current_photo().arrangement.read()
        return np.array([obj.translation for _, obj in pairs])

    yield from user.install(job["zip"])
    yield from user.open_sidebar()
    yield from user.press("primitivepose.load")
    yield from user.choose_folder(job["photos"])
    yield from calibrate(user, job, image)
    before = user.actions
    yield from user.key("PAGE_DOWN")
    yield from draw(user, job, image)
    actions, drawn = user.actions - before, places()

    yield from user.key("Z", ctrl=True)
    assert np.allclose(places(), drawn[:-1])
    yield from user.key("Z", ctrl=True, shift=True)
    yield from user.key("E")
    middle = user.on_photo(np.array([0.25, 0.5, 0.25]) @ job["objects"][0][1])
    yield from user.drag(middle, middle + np.array([12, 0]))
    assert 0.005 < np.linalg.norm(places() - drawn, axis=1).max() < 0.05
    yield from user.key("Z", ctrl=True)
    assert np.allclose(places(), drawn)
    yield from user.key("ESC")
    yield from user.key("RET")

    user.found.clear()
    yield from user.press("primitivepose.export")
    yield from user.choose_folder(job["out"])
    yield from user.until(Path(job["out"], "2_objects.json").exists, "the export")
    yield from image("export")
    with user.inside():
        bpy.ops.wm.save_mainfile(filepath=str(Path(job["out"]).with_name("scene.blend")))
    assert addon("blender_addon.operators.base").current_photo().image.filepath == "//photos/2_objects.png"
    bpy.ops.preferences.addon_disable(module=MODULE)
    yield from user.move(middle)
    Path(job["out"], "actions.txt").write_text(str(actions))


play(scenario(json.loads(Path(sys.argv[-1]).read_text())))
