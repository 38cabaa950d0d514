"""Load a folder, play the job's `steps` by mouse and keys, and export. Runs in a Blender with a window."""

import json
import sys
from pathlib import Path

import numpy as np

from support.addon_user import User, addon, play


def swipe(user):
    """A trackpad's scroll pans the photo, and does not orbit out of it."""
    before = user.on_photo((0, 0))
    user.at = (user.at[0] + 20, user.at[1])
    yield from user.send("TRACKPADPAN", "NOTHING")
    assert user.area().spaces.active.region_3d.view_perspective == "CAMERA"
    assert np.allclose(user.on_photo((0, 0)) - before, (20, 0), atol=1), user.on_photo((0, 0)) - before


def raise_top(user, metres):
    """Drag the top of the selected object in its front view."""
    base, tool = addon("blender_addon.operators.base"), addon("blender_addon.operators.base").Session.active
    obj, region = tool.selected()[1], user.region("WINDOW")
    front = addon("blender_addon.viewport.cloud").views_of(base.current_photo(), obj, tool.free)[1]
    top = front.handles(obj)[2, 1] + np.array([region.x, region.y])
    yield from user.drag(top, top + np.array([0, metres * front.scale]))


def scenario(job):
    user, out = User(), Path(job["out"])
    steps = {
        "key": lambda name, *modifiers: user.key(name, **dict.fromkeys(modifiers, True)),
        "click": lambda pixel: user.click(user.on_photo(pixel)),
        "orbit": lambda: user.drag((300, 300), (350, 290), "MIDDLEMOUSE"),
        "swipe": lambda: swipe(user),
        "raise top": lambda metres: raise_top(user, metres),
        "screenshot": lambda name: user.screenshot(out.with_name(name)),
    }
    yield from user.install(job["zip"])
    yield from user.open_sidebar()
    start = user.actions
    yield from user.press("primitivepose.load")
    yield from user.choose_folder(job["frames"])
    yield from user.move((300, 300))
    loaded = user.actions
    for name, *arguments in job["steps"]:
        yield from steps[name](*arguments)
    correcting = user.actions - loaded
    user.found.clear()
    yield from user.press("primitivepose.export")
    yield from user.choose_folder(out)
    yield from user.until((out / job["last"]).exists, "the export")
    print(f"actions: {correcting} to correct, {user.actions - start} with loading and export")


play(scenario(json.loads(Path(sys.argv[-1]).read_text())))
