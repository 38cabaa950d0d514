"""What the page needs of one frame's labels."""

from __future__ import annotations

import math
import os
from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import from_json

from ...dataset.files import read_text
from ...dataset.formats.encoding import VIEWS
from ...dataset.frame import FORMAT, Frame, frame_from_dict, frame_to_dict
from ...geometry.arrays import Array
from .contents import Origin

UNPAIRED, MATCHED, MISSED, FALSE, HIDDEN = range(5)

_FIELDS = {"rows": 6, "centre": 3, "size": 3} | dict.fromkeys(
    ("occlusion", "score", "id", "name", "shape", "outcome", "partner", "iou"), ()
)
BOX = np.dtype([(key, float, shape) for key, shape in _FIELDS.items()])
"""`rows` are the first two of the rotation, `name` is a number, and `partner` an index in the predictions."""

_SHAPES = {"cylinder": 1, "sphere": 2}
_CAMERA = ("width", "height", "fx", "fy", "cx", "cy")


@dataclass
class Labels:
    """`views` are the left and right files, `up` is in the camera frame, and `boxes` are `BOX`es."""

    file: str | None
    camera: list[float]
    views: list[str | None]
    up: list[float] | None
    elevation: float
    boxes: Array
    frame: Frame | None
    cost: float = math.nan


def read_labels(origin: Origin, names: dict[str, int], *, checked: bool) -> Labels:
    """New names of objects are numbered in `names`. Only `checked` labels are sure to have a `frame`.

    The check takes most of the time, so otherwise only a file that fails the quick read gets it.
    """
    if origin.file and not origin.frame:
        try:
            data = from_json(read_text(origin.file), allow_inf_nan=False)
            return _labels(origin.file, data, frame_from_dict(data) if checked else None, names)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
            pass
    frame = origin.read()
    return _labels(origin.file, frame_to_dict(frame), frame, names)


def _labels(file: str | None, data: dict[str, Any], frame: Frame | None, names: dict[str, int]) -> Labels:
    numbers: list[float] = []
    for obj in data["objects"]:
        first, second, _ = obj["rotation"]
        numbers += first
        numbers += second
        numbers += obj["translation"]
        numbers += obj["size"]
        name = names.setdefault(str(obj["name"] or obj["shape"]), len(names))
        known = obj.get("occlusion", math.nan), obj.get("score", math.nan)
        numbers += (*known, obj["id"], name, _SHAPES.get(obj["shape"], 0), UNPAIRED, -1, math.nan)
    boxes = np.frombuffer(array("d", numbers), BOX)
    camera, files = data["camera"], data.get("files", {}) if file else {}
    lens = array("d", [*(camera[key] for key in _CAMERA), camera.get("baseline", 0), camera.get("doffs", 0)])
    if data["format"] != FORMAT or len(boxes) != len(data["objects"]) or min(lens[:4]) <= 0:
        raise ValueError("not a plain frame")
    pose, plane = data.get("world_to_camera"), data.get("support")
    elevation = math.degrees(math.asin(min(max(-pose[2][2], -1), 1))) if pose else math.nan
    up = [row[2] for row in pose[:3]] if pose else _normal(plane)
    views = [os.fspath(files[kind]) if kind in files else None for kind in VIEWS]
    return Labels(file, lens.tolist(), views, up and [round(part, 4) for part in up], elevation, boxes, frame)


def _normal(plane: Any) -> list[float] | None:
    """In any other form, `support` is a user's own key."""
    return plane["normal"] if isinstance(plane, dict) and plane.keys() == {"normal", "distance"} else None
