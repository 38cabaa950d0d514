"""The frame file: one JSON file for each image. Needs only NumPy, so it also runs inside Blender."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.checks import (
    STORED_SLACK,
    check_rotations,
    finite_array,
    finite_number,
    is_rotation,
    positive,
)
from ..geometry.errors import UserError, error_context
from ..geometry.shapes import SHAPE_SYMMETRY, Box, PosedObject, Primitive, PrimitiveShape, Shape, Symmetry
from ..geometry.support import Support
from ..system.files import write_atomically
from .files import read_json

FORMAT = "primitivepose/1"
KINDS = ("left", "right", "disparity", "depth", "instances")
NEGATIVE = "negative_disparity"
"""The file of a frame whose disparity passes below zero, as with a positive `doffs`: minus those values."""
MAX_ID = 65535

_MEASURES = ("occlusion", "truncation", "score")
_BOX_SHAPES = {"rotation": (3, 3), "translation": (3,), "size": (3,)}
_OBJECT_KEYS = {"id", "name", "shape", "symmetry", "parts", "bbox", *_BOX_SHAPES, *_MEASURES}
_SCALES = ("depth_scale", "disparity_scale")
_FRAME_KEYS = {"format", "camera", "world_to_camera", "files", "objects", *_SCALES}


@dataclass(frozen=True, eq=False)
class Frame:
    """A camera and the objects that it sees: the content of a frame file. Lengths are metres.

    Args:
        camera: The left or only camera.
        objects: The `PosedObject`s, in the camera's frame (x right, y down, z forward).
        world_to_camera: The camera's pose (4, 4), if known. The world's z is up.
        files: Paths relative to the frame file, by kind: left, right, disparity, depth, instances.
        depth_scale: Metres for each unit of the 16-bit depth PNG.
        disparity_scale: Pixels for each unit of the 16-bit disparity PNG.
        extra: The file's other keys, which are written back unchanged.
        stamp: The time in seconds, if known.
        scene: A name or number that the views of one arrangement share.
        support: The plane that the objects stand on, if known.
    """

    camera: Camera
    objects: tuple[PosedObject, ...] = ()
    world_to_camera: Array | None = None
    files: dict[str, str] = field(default_factory=dict)
    depth_scale: float | None = None
    disparity_scale: float | None = None
    extra: dict[str, Any] = field(default_factory=dict)
    stamp: float | None = None
    scene: str | int | None = None
    support: Support | None = None


def read_frame(path: Path | str) -> Frame:
    """Read and check a frame file, without its images.

    Args:
        path: The JSON file.

    Returns:
        The `Frame`, in metres and pixels. A faulty file raises `UserError`, naming the key.
    """
    data = read_json(path)
    with error_context(path):
        return frame_from_dict(data)


def write_frame(path: Path | str, frame: Frame) -> None:
    """Write a frame file atomically, without its images.

    Args:
        path: The JSON file. One that exists is replaced.
        frame: What to write. Poses and sizes are rounded to nine decimals.
    """
    write_atomically(Path(path), frame_to_json(frame).encode())


def frame_to_json(frame: Frame) -> str:
    """The text of a frame file, one line for each key and each object."""

    def dump(value: Any) -> str:
        # A file name that is not UTF-8 holds lone surrogates, which only JSON's escapes can carry.
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        return text.encode(errors="backslashreplace").decode()

    data = frame_to_dict(frame)
    objects = ",".join(f"\n  {dump(obj)}" for obj in data.pop("objects"))
    head = "".join(f" {dump(key)}: {dump(value)},\n" for key, value in data.items())
    return f'{{\n{head} "objects": [{objects}\n ]\n}}\n'


def frame_to_dict(frame: Frame) -> dict[str, Any]:
    data: dict[str, Any] = {"format": FORMAT, "camera": camera_to_dict(frame.camera)}
    if frame.world_to_camera is not None:
        data["world_to_camera"] = _listed(frame.world_to_camera)
    if frame.files:
        data["files"] = frame.files
    data |= {key: getattr(frame, key) for key in _SCALES if getattr(frame, key) is not None}
    data |= frame.extra
    data |= {key: getattr(frame, key) for key in ("stamp", "scene") if getattr(frame, key) is not None}
    if frame.support is not None:
        data["support"] = {key: _listed(value) for key, value in vars(frame.support).items()}
    return data | {"objects": [object_to_dict(obj) for obj in frame.objects]}


def frame_from_dict(data: Any) -> Frame:
    if not isinstance(data, dict) or "format" not in data:
        raise UserError(f'not a frame file: it lacks "format": "{FORMAT}"')
    if data["format"] != FORMAT:
        raise UserError(f"its format is {data['format']!r}, and this version reads {FORMAT!r}")
    files = data.get("files") or {}
    if not isinstance(files, dict) or not all(isinstance(name, str) for name in files.values()):
        raise UserError("`files` must map each kind to a path")
    objects = tuple(object_from_dict(entry) for entry in _entries(data, "objects"))
    if len({obj.id for obj in objects}) < len(objects):
        raise UserError("two objects have the same `id`; give each its own")
    scales = {key: positive(data[key], key) for key in _SCALES if data.get(key) is not None}
    if (pose := data.get("world_to_camera")) is not None:
        pose = finite_array(pose, "world_to_camera", (4, 4))
        check_rotations(pose[:3, :3], "world_to_camera", STORED_SLACK)
    context = _context(data)
    return Frame(
        camera=camera_from_dict(data.get("camera")),
        objects=objects,
        world_to_camera=pose,
        files=files,
        depth_scale=scales.get("depth_scale"),
        disparity_scale=scales.get("disparity_scale"),
        extra={key: value for key, value in data.items() if key not in _FRAME_KEYS and key not in context},
        **context,
    )


def _context(data: dict[str, Any]) -> dict[str, Any]:
    """`stamp`, `scene` and `support`. In any other form they are a user's own keys, and stay in `extra`."""
    context: dict[str, Any] = {}
    if type(data.get("stamp")) in (int, float):
        context["stamp"] = finite_number(data["stamp"], "stamp")
    if type(scene := data.get("scene")) in (int, str):
        context["scene"] = scene
    if isinstance(plane := data.get("support"), dict) and plane.keys() == {"normal", "distance"}:
        normal = finite_array(plane["normal"], "normal", (3,))
        if abs(math.hypot(*normal.tolist()) - 1) > STORED_SLACK:
            raise UserError("the `normal` of `support` must have a length of 1")
        context["support"] = Support(normal, finite_number(plane["distance"], "distance"))
    return context


def camera_to_dict(camera: Camera) -> dict[str, Any]:
    """The frame file's `camera` object."""
    data = {key: np.asarray(value).item() for key, value in asdict(camera).items()}
    if camera.baseline is None:
        del data["baseline"], data["doffs"]
    return data


def camera_from_dict(data: Any) -> Camera:
    if not isinstance(data, dict):
        raise UserError("`camera` must hold width, height, fx, fy, cx and cy")
    fx, fy, cx, cy = (finite_number(data.get(key), key) for key in ("fx", "fy", "cx", "cy"))
    pair = {key: finite_number(data[key], key) for key in ("baseline", "doffs") if data.get(key) is not None}
    return Camera(_integer(data, "width"), _integer(data, "height"), fx, fy, cx, cy, **pair)


def _listed(values: Array) -> Any:
    return (np.round(np.asarray(values, dtype=float), 9) + 0.0).tolist()


def _box_to_dict(box: Box) -> dict[str, Any]:
    return {key: _listed(getattr(box, key)) for key in _BOX_SHAPES}


def _part_to_dict(part: Primitive) -> dict[str, Any]:
    data = {"shape": part.shape} | _box_to_dict(part)
    if (part.taper, part.bore) != (1.0, 0.0):
        data |= {"taper": float(part.taper), "bore": float(part.bore)}
    return data


def object_to_dict(obj: PosedObject) -> dict[str, Any]:
    data = {"id": int(obj.id), "name": obj.name, "shape": obj.shape, "symmetry": obj.symmetry}
    data |= _box_to_dict(obj)
    if obj.bbox is not None:
        data["bbox"] = np.asarray(obj.bbox).tolist()
    data |= {key: round(float(getattr(obj, key)), 6) for key in _MEASURES if getattr(obj, key) is not None}
    if obj.parts:
        data["parts"] = [_part_to_dict(part) for part in obj.parts]
    return data | obj.extra


def _integer(data: dict[str, Any], key: str) -> int:
    value = finite_number(data.get(key), key)
    if not (0 < value <= MAX_ID and value.is_integer()):
        raise UserError(f"`{key}` is {data[key]}; it must be an integer from 1 to {MAX_ID}")
    return int(value)


def _choice(value: Any, key: str, choices: Any) -> Any:
    if value not in choices.__args__:
        raise UserError(f"`{key}` is {value!r:.60}; use one of {', '.join(get_args(choices))}")
    return value


def _entries(data: dict[str, Any], key: str) -> list[dict[str, Any]]:
    entries = data.get(key) or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise UserError(f"`{key}` must be a list of JSON objects")
    if len(entries) > MAX_ID:
        raise UserError(f"`{key}` has {len(entries):,} entries; the limit is {MAX_ID:,}")
    return entries


def _box_from_dict(data: dict[str, Any]) -> dict[str, Any]:
    """Valid numbers are checked together; the slower check of each field is for naming a fault."""
    try:
        (a, b, c), (d, e, f), (g, h, i) = data["rotation"]
        (x, y, z), (u, v, w) = data["translation"], data["size"]
        values = [a, b, c, d, e, f, g, h, i, x, y, z, u, v, w]
        if math.hypot(*values) < 1e100 and min(u, v, w) > 0 and is_rotation(values[:9], STORED_SLACK):
            box = np.array(values, dtype=float)
            return {"rotation": box[:9].reshape(3, 3), "translation": box[9:12], "size": box[12:]}
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    fields = {key: finite_array(data.get(key), key, shape) for key, shape in _BOX_SHAPES.items()}
    if fields["size"].min() <= 0:
        raise UserError(f"`size` is {data['size']}; it must be above zero")
    check_rotations(fields["rotation"], "rotation", STORED_SLACK)
    return fields


def _part_from_dict(data: dict[str, Any]) -> Primitive:
    taper = finite_number(data.get("taper", 1), "taper")
    bore = finite_number(data.get("bore", 0), "bore")
    if not (0 <= taper <= 1 and 0 <= bore < 1):
        raise UserError("a part's `taper` and `bore` must lie between 0 and 1")
    shape = _choice(data.get("shape"), "shape", PrimitiveShape)
    return Primitive(shape=shape, taper=taper, bore=bore, **_box_from_dict(data))


def _bbox(data: dict[str, Any]) -> tuple[float, ...]:
    ends = data["bbox"]
    if type(ends) is not list or len(ends) != 4 or not all(type(end) is int for end in ends):
        ends = finite_array(ends, "bbox", (4,)).tolist()
    return tuple([end if end % 1 else int(end) for end in ends])


def object_from_dict(data: dict[str, Any]) -> PosedObject:
    """One entry of `objects`, checked."""
    try:
        shape = _choice(data.get("shape"), "shape", Shape)
        known: dict[str, Any] = {k: finite_number(data[k], k) for k in _MEASURES if data.get(k) is not None}
        if data.get("bbox") is not None:
            known["bbox"] = _bbox(data)
        if data.get("parts"):
            known["parts"] = tuple(map(_part_from_dict, _entries(data, "parts")))
        if not _OBJECT_KEYS.issuperset(data):
            known["extra"] = {key: value for key, value in data.items() if key not in _OBJECT_KEYS}
        return PosedObject(
            id=_integer(data, "id"),
            name=shape if data.get("name") is None else str(data["name"]),
            shape=shape,
            symmetry=_choice(data.get("symmetry", SHAPE_SYMMETRY.get(shape, "none")), "symmetry", Symmetry),
            **_box_from_dict(data),
            **known,
        )
    except UserError as error:
        raise UserError(f"object {data.get('id', '?')}: {error}") from None
