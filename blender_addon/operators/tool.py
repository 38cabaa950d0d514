"""Tools that are worked with the mouse on the photo, and the modal operator that feeds them."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...annotate.blend import images
from ...annotate.blend.project import Photo
from ...annotate.viewpoint import Viewpoint
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ..viewport.canvas import ui_scale
from ..viewport.view import PhotoView, free_rectangle, look_at_photo, main_region, zoom_and_pan
from .base import Session, current_photo, go_to, leave_edit_mode, need_photo, sentence

_WHEEL = {"WHEELUPMOUSE": 1.3, "WHEELDOWNMOUSE": 1 / 1.3}
_TRACKPAD = ("TRACKPADPAN", "TRACKPADZOOM", "MOUSEROTATE", "MOUSESMARTZOOM")
_FINE = 0.15


class Tool(Session):
    """`pixel` is where on the photo it points, and `reach` how many pixels count as near.

    `on_table` is whether Ctrl is held, and `fine` whether Shift was during this press. `screen` is the photo
    on the screen, and `free` the corners (2, 2) of the region's uncovered part.
    A tool keeps no Blender data, so that an undo step cannot pull any from under it.
    """

    shows_grid = False

    def __init__(self) -> None:
        self.screen: PhotoView | None = None
        self.free = np.zeros((2, 2))
        self.pixel: Array | None = None
        self.reach = 12.0
        self.pressed = self.on_table = self.fine = False
        self.problem = ""
        self.enter(need_photo()[1])

    @property
    def busy(self) -> bool:
        return self.pressed

    def enter(self, photo: Photo) -> None:
        """Begin on a photo, or refuse it."""
        self.photo_name, self.orientation = photo.name, images.orientation_of(photo.image)
        self.viewpoint: Viewpoint = photo.viewpoint

    def is_on(self, photo: Photo) -> bool:
        """False once a step or an undo has brought another photo or calibration."""
        return photo.name == self.photo_name and photo.viewpoint is self.viewpoint

    def press(self, pixel: Array) -> None:
        """The button went down."""

    def move(self, pixel: Array) -> None:
        """The pointer moved, with the button down or up."""

    def release(self, pixel: Array) -> None:
        """The button came up."""

    def key(self, name: str) -> bool:
        """Handle a key, such as "B" or "ctrl Z"; False leaves it to Blender."""
        return False

    def hints(self) -> tuple[str, str]:
        """What to do next, and the keys."""
        raise NotImplementedError

    def draw(self, view: PhotoView) -> None:
        """Draw its marks, both on the photo and in the magnifier."""

    def magnifies(self) -> bool:
        return True

    def legend(self, low: Array, side: float) -> bool:
        """Draw a square sketch beside the hints, if it has one."""
        return False


class ToolOperator:
    """Mixed into an operator whose `tool()` makes the tool."""

    @classmethod
    def poll(cls, context: Any) -> bool:
        return current_photo() is not None and context.area is not None and context.area.type == "VIEW_3D"

    def invoke(self: Any, context: Any, event: Any) -> set[str]:
        Session.end()
        leave_edit_mode()
        try:
            go_to(*need_photo())
            self.session = Session.active = self.tool()
        except UserError as error:
            self.report({"ERROR"}, sentence(error))
            return {"CANCELLED"}
        self.mouse, self.panning = np.zeros(2), False
        with context.temp_override(region=main_region(context.area)):
            context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def cancel(self: Any, context: Any) -> None:
        if self.session.running:
            Session.active = None

    def modal(self: Any, context: Any, event: Any) -> set[str]:
        tool, photo = self.session, current_photo()
        if not tool.running:
            return {"CANCELLED", "PASS_THROUGH"}
        if photo is None or not context.region_data or context.mode != "OBJECT":
            Session.end()
            return {"CANCELLED", "PASS_THROUGH"}
        try:
            if not tool.is_on(photo):
                Session.active = None  # until it accepts the photo
                tool.enter(photo)
                Session.active = tool
            handled = self.handle(context, event, photo)
        except UserError as error:
            tool.problem, handled = sentence(error), True
            if not tool.running:
                self.report({"WARNING"}, tool.problem)
        if handled:
            context.area.tag_redraw()
        if not tool.running:
            context.window.cursor_modal_restore()
            return {"FINISHED"}
        # Blender must see the pointer move, or the button that it left would still take Enter.
        return {"RUNNING_MODAL"} if handled and event.type != "MOUSEMOVE" else {"PASS_THROUGH"}

    def handle(self: Any, context: Any, event: Any, photo: Photo) -> bool:
        tool, area = self.session, context.area
        mouse = np.array([event.mouse_x - context.region.x, event.mouse_y - context.region.y]) + 0.5
        step, self.mouse = mouse - self.mouse, mouse
        low, high = tool.free = free_rectangle(area)
        down = event.value in ("PRESS", "DOUBLE_CLICK")
        over = tool.pressed or self.panning or bool(((low <= mouse) & (mouse < high)).all())
        if down and (event.type == "ESC" or (over and event.type == "RIGHTMOUSE")):
            if not tool.key("ESC"):
                Session.end()
            return True
        view = tool.screen = PhotoView.of(context, photo)
        if not over or view is None:
            if tool.pixel is not None:
                tool.pixel = None
                context.window.cursor_modal_restore()
                area.tag_redraw()
            if over and down and event.type == "LEFTMOUSE":
                look_at_photo(area, photo, refit=True)
                return True
            return False
        context.window.cursor_modal_set("CROSSHAIR")
        if event.type == "MIDDLEMOUSE":
            self.panning = down
        elif event.type in _TRACKPAD:
            swipe = np.array([event.mouse_x - event.mouse_prev_x, event.mouse_y - event.mouse_prev_y])
            if event.type == "TRACKPADZOOM" or event.ctrl:
                zoom_and_pan(area, mouse, float(np.exp(swipe.sum() / 125)))
            elif event.type == "TRACKPADPAN":
                zoom_and_pan(area, mouse, 1.0, swipe)
        elif self.panning or event.type in _WHEEL:
            zoom_and_pan(area, mouse, _WHEEL.get(event.type, 1.0), step * self.panning)
        else:
            tool.reach, tool.on_table = 14 * ui_scale() / view.scale[0], event.ctrl
            tool.fine = event.shift or (tool.fine and tool.pressed)
            if tool.pressed:
                tool.pixel = tool.pixel + step / view.scale * (_FINE if event.shift else 1)
            else:
                tool.pixel = view.to_photo(mouse)
            return self.feed(event, down)
        return True

    def feed(self: Any, event: Any, down: bool) -> bool:
        tool = self.session
        if event.type in ("MOUSEMOVE", "LEFT_CTRL", "RIGHT_CTRL"):
            tool.move(tool.pixel)
        elif event.type == "LEFTMOUSE" and down:
            tool.pressed, tool.problem = True, ""
            tool.press(tool.pixel)
        elif event.type == "LEFTMOUSE" and tool.pressed:
            tool.pressed = False
            tool.release(tool.pixel)
        elif not tool.pressed:
            plain = down and not (event.alt or event.shift)
            return plain and tool.key("ctrl " * (event.ctrl or event.oskey) + event.type)
        return True
