"""The window shows each pixel of a photo where the add-on takes it to be, whatever its EXIF tag."""

import json
import sys
from pathlib import Path

import bpy
import numpy as np

from support.addon_user import User, addon, play


def scenario(job):
    user = User()
    yield from user.install(job["zip"])
    images, upright = addon("annotate.blend.images"), np.load(job["upright"])
    with user.inside():
        bpy.ops.primitivepose.load(
            directory=job["photos"], files=[{"name": f"exif{n}.JPG"} for n in range(1, 9)]
        )
        bpy.ops.primitivepose.type_intrinsics(fx=330, fy=290, cx=100, cy=190)
        bpy.ops.primitivepose.look()
    yield from user.move((300, 300))
    for orientation in range(1, 9):
        with user.inside():
            bpy.ops.primitivepose.calibrate("INVOKE_DEFAULT")
        yield from user.move(user.on_photo((50, 200)))
        shot = Path(job["upright"]).with_name(f"shot{orientation}.png")
        yield from user.screenshot(shot)
        screen = images.read_pixels(bpy.data.images.load(str(shot)))[::-1, :, :3].astype(int)
        places = [(user.on_photo(pixel), pixel) for pixel in ((228, 60), (228, 290), (40, 80), (40, 300))]
        places.append((user.on_photo((50, 200)) + 120, (50, 200)))  # the middle of the magnifier
        for at, (x, y) in places:
            seen = screen[int(at[1]), int(at[0])]  # red tells x, and green y
            assert np.abs(seen - upright[y, x])[:2].max() <= 6, (orientation, x, y, seen, upright[y, x])
        yield from user.key("PAGE_DOWN")


play(scenario(json.loads(Path(sys.argv[-1]).read_text())))
