"""The panel's fields. They store nothing themselves: each reads and writes what the .blend holds.

A length is shown in the scene's units and kept in metres.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

import bpy
import numpy as np
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    StringProperty,
)

from ..annotate.blend import KEY, objects
from ..annotate.blend.project import Photo, scene_unit
from ..annotate.objects.placing import MIN_SIDE
from ..geometry.shapes import Symmetry
from .operators.base import Session, active_object, current_photo, go_to, need_photo, open_project
from .operators.calibrating import change_handles, shown_viewpoint

_METHODS = ("rectangle", "lines")
_SYMMETRIES = (None, *get_args(Symmetry))


def _field(get: Callable[[], Any], put: Callable[[Any], None], empty: Any, when: Any = current_photo) -> Any:
    """Accessors that do nothing unless `when()` holds."""
    return {
        "get": lambda self: get() if when() else empty,
        "set": lambda self, value: put(value) if when() else None,
        "options": set(),
    }


def _handle(name: str, show: Callable[[Any], Any], keep: Callable[[Any], Any]) -> Any:
    return _field(
        lambda: show(getattr(shown_viewpoint().handles, name)),
        lambda value: change_handles(replace(shown_viewpoint().handles, **{name: keep(value)})),
        0,
    )


def _length(name: str) -> Any:
    def keep(value: float) -> float:
        return float(f"{value * scene_unit(bpy.context.scene):.7g}")

    accessors = _handle(name, lambda metres: metres / scene_unit(bpy.context.scene), keep)
    return accessors | {"unit": "LENGTH", "min": 0, "precision": 4, "step": 0.1}


def _flag(owner: Callable[[], Any], key: str) -> Any:
    """A switch in the record of the project or photo that `owner()` gives."""
    return _field(
        lambda: bool(owner().record.get(key)), lambda value: owner().record.update({key: int(value)}), False
    )


def _label(name: str, put: Callable[[Any], None], show: Callable[[Any], Any] = bool) -> Any:
    return _field(lambda: show(getattr(objects.label_of(active_object()), name)), put, 0, active_object)


def _choose_photo(index: int) -> None:
    project, image = need_photo()[0], bpy.data.images[index]
    if KEY in image:
        Session.end()
        go_to(project, Photo(image, project.unit))


def _set_lowest_score(score: float) -> None:
    project = need_photo()[0]
    project.record["lowest_score"] = score
    project.hide_weak_drafts()


def _set_resting(resting: bool) -> None:
    photo = need_photo()[1]
    if photo.viewpoint.table:
        photo.arrangement.set_resting(active_object(), resting)


def _size() -> Any:
    obj = objects.read(active_object(), need_photo()[1].unit, quick=True)
    return obj.size / scene_unit(bpy.context.scene) if obj else (0, 0, 0)


def _resize(size: Any) -> None:
    metres = np.maximum(np.multiply(size, scene_unit(bpy.context.scene)), MIN_SIDE)
    need_photo()[1].arrangement.resize(active_object(), metres)


class Fields(bpy.types.PropertyGroup):
    photo: IntProperty(
        name="Photo", **_field(lambda: bpy.data.images.find(need_photo()[1].image.name), _choose_photo, -1)
    )
    done: BoolProperty(name="Done", description="This photo is annotated", **_flag(current_photo, "done"))
    lowest_score: FloatProperty(
        name="Lowest Score",
        description="Drafts with a lower score are hidden and not exported. Finished photos stay as they are",
        min=0,
        max=1,
        **_field(lambda: need_photo()[0].record.get("lowest_score", 0.0), _set_lowest_score, 0.0),
    )
    only_done: BoolProperty(name="Only Photos Marked Done", **_flag(open_project, "only_done"))
    gt_yml: BoolProperty(
        name="Also _gt.yml",
        description="Also write the files of the authors' tool",
        **_flag(open_project, "gt_yml"),
    )
    method: EnumProperty(
        name="Method",
        items=[
            ("rectangle", "Rectangle", "The corners of a rectangle of known size; the more exact method"),
            ("lines", "Lines", "Vanishing points of parallel edges, and one known length"),
        ],
        **_handle("method", _METHODS.index, _METHODS.__getitem__),
    )
    first_side: FloatProperty(name="Side 1 to 2", description="The red side", **_length("first_side"))
    second_side: FloatProperty(name="Side 2 to 3", description="The green side", **_length("second_side"))
    length: FloatProperty(name="Known length", description="The yellow line", **_length("length"))
    upright: BoolProperty(
        name="It is upright",
        description="The length runs from the table straight up",
        **_handle("upright", bool, bool),
    )
    title: StringProperty(
        name="Name",
        **_field(
            lambda: objects.name_of(active_object()),
            lambda name: objects.rename(active_object(), name),
            "",
            active_object,
        ),
    )
    size: FloatVectorProperty(
        name="Size",
        description="Full sides along the object's own axes",
        subtype="XYZ",
        unit="LENGTH",
        precision=3,
        step=0.1,
        **_field(_size, _resize, (0, 0, 0), active_object),
    )
    resting: BoolProperty(
        name="Resting",
        description="Keep it level on the table or on another object. Off: six degrees of freedom",
        **_label("resting", _set_resting),
    )
    labelled: BoolProperty(
        name="Labelled",
        description="Off: it is not exported, but still hides what is behind it",
        **_label("labelled", lambda on: objects.relabel(active_object(), labelled=on)),
    )
    symmetry: EnumProperty(
        name="Symmetry",
        items=[(name or "shape", name.title() if name else "By shape", "") for name in _SYMMETRIES],
        **_label(
            "symmetry",
            lambda index: objects.relabel(active_object(), symmetry=_SYMMETRIES[index]),
            _SYMMETRIES.index,
        ),
    )
