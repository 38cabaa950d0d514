"""Registers the add-on with Blender, and takes it out again without a trace."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import bpy

from . import fields, panel
from .handlers import HANDLERS
from .operators import (
    adjusting,
    calibrating,
    cameras,
    detecting,
    exporting,
    fitting,
    objects,
    photos,
    placing,
    reviewing,
)
from .operators.base import Session
from .viewport import overlay

_DIGITS = ("ONE", "TWO", "THREE", "FOUR", "FIVE", "SIX", "SEVEN", "EIGHT", "NINE")
HOTKEYS: list[tuple[str, str, dict[str, Any], dict[str, Any]]] = [
    ("step", "PAGE_DOWN", {}, {"by": 1}),
    ("step", "PAGE_UP", {}, {"by": -1}),
    ("step", "RET", {}, {"done": True}),
    ("draw", "D", {}, {"kind": "box"}),
    ("adjust", "E", {}, {}),
    ("fit", "F", {}, {}),
    ("refit", "F", {"shift": True}, {}),
    ("set_table", "T", {"shift": True}, {}),
    ("next_object", "DOWN_ARROW", {}, {"by": 1}),
    ("next_object", "UP_ARROW", {}, {"by": -1}),
    ("delete", "X", {}, {}),
    ("delete", "DEL", {}, {}),
    ("next_shape", "C", {}, {}),
    *(("name_from_list", key, {}, {"number": number}) for number, key in enumerate(_DIGITS, start=1)),
    ("mark_done", "RET", {"shift": True}, {"ask": False}),
    ("look", "V", {}, {}),
    ("copy_previous", "V", {"shift": True}, {}),
]
"""Operator, key, modifiers and properties. They act in Object mode, and only in a file with photos."""

_OPERATORS = (
    adjusting,
    calibrating,
    cameras,
    detecting,
    exporting,
    fitting,
    objects,
    photos,
    placing,
    reviewing,
)
_undo = ExitStack()


def _classes() -> list[type]:
    """In the order of their definition, so that a panel comes before its sections."""
    kinds = (bpy.types.PropertyGroup, bpy.types.UIList, bpy.types.Menu, bpy.types.Panel)
    return [
        member
        for module in (fields, *_OPERATORS, panel)
        for member in vars(module).values()
        if isinstance(member, type) and member.__module__ == module.__name__
        if issubclass(member, kinds) or "bl_idname" in vars(member)
    ]


def register() -> None:
    for member in _classes():
        bpy.utils.register_class(member)
        _undo.callback(bpy.utils.unregister_class, member)
    bpy.types.Scene.primitivepose_fields = bpy.props.PointerProperty(type=fields.Fields)
    _undo.callback(delattr, bpy.types.Scene, "primitivepose_fields")
    for name, handler in HANDLERS.items():
        getattr(bpy.app.handlers, name).append(handler)
        _undo.callback(getattr(bpy.app.handlers, name).remove, handler)
    space = bpy.types.SpaceView3D
    for draw, stage in ((overlay.draw_viewport, "POST_PIXEL"), (overlay.draw_scene, "POST_VIEW")):
        _undo.callback(space.draw_handler_remove, space.draw_handler_add(draw, (), "WINDOW", stage), "WINDOW")
    _undo.callback(detecting.Detection.stop)
    keys = bpy.context.window_manager.keyconfigs.addon
    if keys:
        items = keys.keymaps.new(name="Object Mode").keymap_items
        for operator, key, modifiers, properties in HOTKEYS:
            item = items.new(f"primitivepose.{operator}", key, "PRESS", **modifiers)
            for name, value in properties.items():
                setattr(item.properties, name, value)
            _undo.callback(items.remove, item)


def unregister() -> None:
    Session.active = None
    _undo.close()
