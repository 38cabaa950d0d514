"""A user at Blender's window, made of simulated mouse and key events. Runs inside Blender.

A scenario is a generator. Each `yield` lets Blender's main loop run once, so nothing depends on how fast
the machine is.
"""

import importlib
import os
import sys
import traceback
from pathlib import Path

import bpy
import numpy as np

MODULE = ("bl_ext.user_default." if bpy.app.version >= (4, 2) else "") + "primitivepose_annotate"
_KEYS = dict(
    zip(
        "0123456789",
        ["ZERO", "ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE"],
        strict=True,
    )
)
_KEYS |= {".": "PERIOD", " ": "SPACE", "-": "MINUS"}


def addon(name):
    return importlib.import_module(f"{MODULE}.{name}")


def install_addon(archive):
    if bpy.app.version >= (4, 2):
        bpy.ops.extensions.package_install_files(
            filepath=str(archive), repo="user_default", enable_on_install=True
        )
    else:
        bpy.ops.preferences.addon_install(filepath=str(archive))
        bpy.ops.preferences.addon_enable(module=MODULE)
    assert MODULE in bpy.context.preferences.addons


def play(scenario):
    """Run a scenario, and leave Blender with status 0, or 1 after any exception."""

    def tick():
        try:
            next(scenario)
            return 0.0
        except StopIteration:
            status = 0
        except Exception:
            traceback.print_exc()
            status = 1
        sys.stdout.flush()
        sys.stderr.flush()
        return os._exit(status)

    bpy.context.preferences.view.show_splash = False
    bpy.app.timers.register(tick, persistent=True)


class User:
    """`actions` counts clicks, drags and keys."""

    def __init__(self):
        self.actions, self.at, self.found = 0, (200, 200), {}

    @property
    def window(self):
        return bpy.context.window_manager.windows[0]

    def area(self, kind="VIEW_3D"):
        return next((area for area in self.window.screen.areas if area.type == kind), None)

    def region(self, kind):
        return next(region for region in self.area().regions if region.type == kind)

    def inside(self, kind="WINDOW"):
        return bpy.context.temp_override(window=self.window, area=self.area(), region=self.region(kind))

    def until(self, condition, what):
        for _ in range(3000):
            if condition():
                return
            yield
        raise AssertionError(f"waited in vain for {what}")

    def send(self, kind, value, **more):
        self.window.event_simulate(kind, value, x=self.at[0], y=self.at[1], **more)
        yield
        yield

    def move(self, at, **more):
        self.at = tuple(int(np.floor(value)) for value in at)
        yield from self.send("MOUSEMOVE", "NOTHING", **more)

    def key(self, kind, **more):
        self.actions += 1
        yield from self.send(kind, "PRESS", **more)
        yield from self.send(kind, "RELEASE", **{k: v for k, v in more.items() if k != "unicode"})

    def click(self, at, **more):
        yield from self.move(at, **more)
        yield from self.key("LEFTMOUSE", **more)

    def drag(self, start, end, button="LEFTMOUSE", **more):
        self.actions += 1
        yield from self.move(start)
        yield from self.send(button, "PRESS")
        yield from self.move(end, **more)
        yield from self.send(button, "RELEASE")

    def type(self, text):
        for letter in text:
            yield from self.key(_KEYS.get(letter, letter.upper()), unicode=letter)

    def on_photo(self, pixel):
        """The place in the window that shows a pixel of the photo."""
        with self.inside():
            view = addon("blender_addon.viewport.view").PhotoView.of(
                bpy.context, addon("blender_addon.operators.base").current_photo()
            )
        region = self.region("WINDOW")
        return view.to_region(pixel) + np.array([region.x, region.y])

    def open_sidebar(self):
        """Press N, and click down the tabs until the add-on's is open."""
        main = self.region("WINDOW")
        yield from self.move((main.x + 100, main.y + 100))
        yield from self.key("N")
        side = self.region("UI")
        yield from self.until(lambda: side.width > 100, "the sidebar")
        for depth in (190, 240, 290):
            yield from self.click((side.x + side.width - 10, side.y + side.height - depth))
            yield from self.move((side.x + 100, side.y + side.height - 45))
            if "primitivepose" in self.hovered():
                return
        raise AssertionError("the sidebar has no PrimitivePose tab")

    def hovered(self):
        """The Python behind the button or field under the pointer."""
        manager = bpy.context.window_manager
        with self.inside("UI"):
            for operator in (bpy.ops.ui.copy_python_command_button, bpy.ops.ui.copy_data_path_button):
                if operator.poll():
                    operator()
                    return manager.clipboard
        return ""

    def find(self, wanted, across=0.3):
        """Run the pointer down the sidebar, from the last find, to the button whose Python has `wanted`."""
        side = self.region("UI")
        rows = list(range(side.y + side.height - 40, side.y, -17))
        for y in sorted(rows, key=lambda y: (y > self.found.get("y", rows[0]), -y)):
            yield from self.move((side.x + across * side.width, y))
            if wanted in self.hovered():
                self.found["y"] = y
                return
        raise AssertionError(f"the sidebar shows no {wanted}")

    def press(self, wanted, across=0.3):
        yield from self.find(wanted, across)
        yield from self.key("LEFTMOUSE")

    def fill(self, field, text):
        yield from self.press(field, 0.45)
        yield from self.type(text)
        yield from self.key("RET")

    def choose_folder(self, folder):
        """Accept a folder in the file browser."""
        yield from self.until(lambda: self.area("FILE_BROWSER"), "the file browser")
        browser = self.area("FILE_BROWSER")
        yield from self.until(lambda: browser.spaces.active.params, "the file list")
        browser.spaces.active.params.directory = os.fsencode(os.path.join(folder, ""))  # noqa: PTH118
        yield from self.move((browser.x + browser.width / 2, browser.y + browser.height / 3))
        yield from self.key("RET")
        yield from self.until(self.area, "the viewport")

    def install(self, archive):
        """Install the zip, and fill the window with the viewport."""
        install_addon(archive)
        preferences = bpy.context.preferences
        preferences.view.filebrowser_display_type, preferences.view.smooth_view = "SCREEN", 0
        preferences.view.show_tooltips, preferences.system.viewport_aa = False, "OFF"
        preferences.use_preferences_save = False
        yield from self.move((300, 300))
        yield from self.key("SPACE", ctrl=True)
        self.area().spaces.active.show_region_toolbar = False
        yield from self.move((310, 300))

    def screenshot(self, path):
        """From Xvfb's own picture, an XWD file. Blender 4.3's screenshots are black there."""
        yield
        yield
        data = Path(os.environ["TMPDIR"], "Xvfb_screen0").read_bytes()
        header = np.frombuffer(data, ">u4", 25).tolist()
        width, height = header[4:6]
        pixels = np.frombuffer(data, np.uint8, height * width * 4, header[0] + 12 * header[19]).reshape(
            height, width, 4
        )
        rgba = np.dstack([pixels[::-1, :, 2::-1] / 255, np.ones((height, width))])
        image = bpy.data.images.new("Screenshot", width, height)
        image.pixels.foreach_set(rgba.astype(np.float32).ravel())
        image.file_format, image.filepath_raw = "PNG", str(path)
        image.save()
        bpy.data.images.remove(image)
