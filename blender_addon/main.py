"""Registers the add-on with Blender, and takes it out again without a trace."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

import bpy

from . import fields, panel
from .handlers import HANDLERS
from .operators import adjusting, calibrating, cameras, exporting, objects, photos, placing
from .operators.base import Session
from .viewport import overlay

HOTKEYS: list[tuple[str, str, dict[str, Any], dict[str, Any]]] = [
    ("step", "PAGE_DOWN", {}, {"by": 1}),
    ("step", "PAGE_UP", {}, {"by": -1}),
    ("step", "RET", {}, {"done": True}),
    ("draw", "D", {}, {"kind": "box"}),
    ("adjust", "E", {}, {}),
    ("look", "V", {}, {}),
    ("copy_previous", "V", {"shift": True}, {}),
]
"""Operator, key, modifiers and properties. They act in Object mode, and only in a file with photos."""

_undo = ExitStack()


def _classes() -> list[type]:
    """In the order of their definition, so that a panel comes before its sections."""
    kinds = (bpy.types.PropertyGroup, bpy.types.UIList, bpy.types.Menu, bpy.types.Panel)
    return [
        member
        for module in (fields, photos, cameras, calibrating, placing, adjusting, objects, exporting, panel)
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
    drawing = space.draw_handler_add(overlay.draw_viewport, (), "WINDOW", "POST_PIXEL")
    _undo.callback(space.draw_handler_remove, drawing, "WINDOW")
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
