"""The `_gt.yml` files of the PrimitivePose authors' annotation tool, which are OpenCV FileStorage YAML.

Needs only NumPy, so it also runs inside Blender, where there is neither OpenCV nor a YAML library.
"""

from __future__ import annotations

import json
import math
import re
import unicodedata
from pathlib import Path

import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.checks import finite_array
from ..geometry.errors import UserError, error_context
from ..geometry.shapes import SHAPE_SYMMETRY, PosedObject, PrimitiveShape
from ..geometry.transforms import CV_TO_BLENDER, axis_rotation
from ..geometry.visibility import measure_visibility, trace_instances
from ..system.files import write_atomically
from .files import read_text
from .formats.photo_header import upright_size
from .frame import MAX_ID, Frame

_FLIP = CV_TO_BLENDER[:3, :3]
_CORNER_ORDER = [3, 2, 6, 7, 1, 0, 4, 5]  # the authors' order, as indices into `Box.corners()`
_COMMENT = re.compile(r"""^[ \t]*#.*|[ \t]#[^"'\n]*$""", re.MULTILINE)
_KEY = re.compile(r"^([^\s%:][^:\n]*):", re.MULTILINE)
_DATA = re.compile(r"\bdata[ \t]*:\s*\[([^\[\]]*)\]")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


def write_gt_yml(path: Path | str, frame: Frame, instances: Array | None = None) -> None:
    """Write a frame, whose `files["left"]` is relative to the folder of `path`; see `gt_yml_text`."""
    write_atomically(Path(path), gt_yml_text(frame, instances).encode())


def gt_yml_text(frame: Frame, instances: Array | None = None) -> str:
    """The file's text.

    `instances` is the frame's instance map, which is otherwise traced. Roll and tilt are kept, though the
    authors' tool drops them. Names are respelled where OpenCV would refuse them as keys.
    """
    camera = frame.camera
    if instances is None:
        instances = trace_instances(camera, frame.objects)[1]
    text = ["%YAML:1.0\n---\n", f"img_file: {json.dumps(frame.files.get('left', ''), ensure_ascii=False)}\n"]
    text.append(_matrix_text("cam_mat", camera.matrix))
    visible = np.bincount(instances[instances > 0], minlength=MAX_ID + 1)
    for name, obj in zip(_keys(frame.objects), frame.objects, strict=True):
        if obj.bbox is None or obj.occlusion is None:
            obj = measure_visibility(camera, obj, instances)
        record = _record(camera, obj, visible[obj.id] / instances.size)
        text += [_matrix_text(f"{name}_{key}", values) for key, values in record.items()]
    return "".join(text)


def read_gt_yml(path: Path | str, size: tuple[int, int] | None = None) -> Frame:
    """Read a file as a frame. The image's `size` (width, height) is by default that of the photo it names.

    The file stores no shapes: an object is a cylinder or a sphere if its name says so, else a cuboid.
    """
    path = Path(path)
    _, *parts = _KEY.split(_COMMENT.sub("", read_text(path)))
    entries = {key.strip(" \t\"'"): value for key, value in zip(parts[::2], parts[1::2], strict=True)}
    with error_context(path):
        matrix, photo = _numbers(entries, "cam_mat", 9), _string(entries.get("img_file", ""))
        camera = Camera(*(size or _photo_size(path.parent / photo)), *matrix[[0, 4, 2, 5]].tolist())
        found = (re.fullmatch("(.+)_(?:dims|center|rotation_abs)", key) for key in entries)
        names = dict.fromkeys(match[1] for match in found if match)
        objects = tuple(_object(entries, name, id, camera) for id, name in enumerate(names, start=1))
    return Frame(camera, objects, files={"left": photo} if photo else {})


def _keys(objects: tuple[PosedObject, ...]) -> list[str]:
    keys: dict[str, None] = {}
    for obj in objects:
        letters = "".join(c for c in unicodedata.normalize("NFKD", obj.name) if not unicodedata.combining(c))
        key = re.sub(r"[^A-Za-z0-9_-]", "_", letters[:200])
        key = key if re.match("[A-Za-z_]", key) else f"_{key}"
        while key in keys:
            key += f"_{obj.id}"
        keys[key] = None
    return list(keys)


def _fold(angle: float) -> float:
    """Into -90 to 90 degrees, by steps of 180."""
    return math.remainder(angle, math.pi)


def _rotation(elevation: float, yaw: float, roll: float) -> Array:
    return _FLIP @ axis_rotation(0, -elevation) @ axis_rotation(1, roll) @ axis_rotation(2, yaw)


def _record(camera: Camera, obj: PosedObject, visible_fraction: float) -> dict[str, Array]:
    rotation = _FLIP @ obj.rotation
    elevation = math.atan2(rotation[1, 2], rotation[2, 2])
    rotation = axis_rotation(0, elevation) @ rotation
    yaw, roll = math.atan2(rotation[1, 0], rotation[1, 1]), math.atan2(rotation[0, 2], rotation[2, 2])
    corners = obj.corners()
    if obj.symmetry != "none" and _fold(yaw) != yaw:  # 180 degrees about z gives the same box
        yaw, corners = _fold(yaw), corners[np.arange(8) ^ 6]
    x, y, z = obj.translation
    u, v = camera.project(np.array([x, y, z or 1e-9]))
    apparent_elevation = _fold(elevation - math.atan2(v - camera.cy, camera.fy))
    apparent_yaw = _fold(yaw - math.atan2(camera.width - u - camera.cx, camera.fx))
    grown = np.zeros(4) if obj.bbox is None else np.add(obj.bbox, (-1, -1, 1, 1))
    return {
        "dims": obj.size.astype(float),
        "bb2d": np.clip(np.rint(grown), 0, (camera.width, camera.height) * 2).astype(int),
        "bb3d": -corners[_CORNER_ORDER],
        "center": np.array([u, v, -z]),
        "translation": np.array([-y, -x, -z], dtype=float),
        "rotation_app": np.array(
            [apparent_elevation, apparent_yaw * (obj.symmetry in ("box", "none")), roll]
        ),
        "rotation_abs": np.array([elevation, yaw, roll]),
        "view_pix_perc": np.array([100.0 * visible_fraction]),
        "occ_pix_perc": np.array([100.0 * (obj.occlusion or 0)]),
    }


def _matrix_text(key: str, values: Array) -> str:
    integer = values.dtype.kind == "i"
    data = ", ".join(f"{value:d}" if integer else f"{value:.8e}" for value in values.ravel().tolist())
    shape = f"   rows: {len(values)}\n   cols: {values.size // len(values)}\n"
    return f"{key}: !!opencv-matrix\n{shape}   dt: {'i' if integer else 'f'}\n   data: [ {data} ]\n"


def _string(text: str) -> str:
    text = text.strip()
    if text.startswith('"'):
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text[1:-1])
    return text[1:-1].replace("''", "'") if text.startswith("'") else text


def _numbers(entries: dict[str, str], key: str, count: int) -> Array:
    if key not in entries:
        raise UserError(f"`{key}` is missing; give a complete _gt.yml of the PrimitivePose annotation tool")
    data = _DATA.search(entries[key])
    return finite_array((data[1] if data else entries[key]).replace(",", " ").split(), key, count)


def _photo_size(photo: Path) -> tuple[int, int]:
    if not photo.is_file():
        raise UserError(f"its photo {photo} is missing; put it there, or give the size of the image")
    return upright_size(photo.read_bytes())


def _object(entries: dict[str, str], name: str, id: int, camera: Camera) -> PosedObject:
    size, (u, v, minus_z), angles = (
        _numbers(entries, f"{name}_{k}", 3) for k in ("dims", "center", "rotation_abs")
    )
    if (size <= 0).any():
        raise UserError(f"`{name}_dims` has a side that is not above zero; give the object a thickness")
    # `center` has the unit of `dims`. `translation` need not: the tool's centimetre option skips it.
    centre = camera.rays(np.array([u, v])) * (-minus_z or 1e-9)
    shapes: tuple[PrimitiveShape, ...] = ("cylinder", "sphere")
    shape: PrimitiveShape = next((shape for shape in shapes if shape in name.lower()), "cuboid")
    bbox = occlusion = None
    if f"{name}_bb2d" in entries:
        x0, y0, x1, y1 = _numbers(entries, f"{name}_bb2d", 4).astype(int).tolist()
        bbox = (x0 + (x0 > 0), y0 + (y0 > 0), x1 - 1, y1 - 1) if x1 > x0 and y1 > y0 else None
    percentages = [f"{name}_view_pix_perc", f"{name}_occ_pix_perc"]
    if all(key in entries for key in percentages):
        visible, hidden = (float(_numbers(entries, key, 1)[0]) for key in percentages)
        occlusion = hidden / 100 if visible or hidden else None  # both are zero where it was not measured
    return PosedObject(
        id=id,
        name=name,
        shape=shape,
        symmetry=SHAPE_SYMMETRY[shape],
        size=size,
        rotation=_rotation(*angles),
        translation=centre,
        bbox=bbox,
        occlusion=occlusion,
    )
