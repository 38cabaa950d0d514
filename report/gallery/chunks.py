"""The labels of a run of frames, packed into one script that the page loads when it shows one of them."""

from __future__ import annotations

import base64
import contextlib
import io
import math
import os
import zipfile
from array import array
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import from_json

from ...dataset.files import read_text
from ...dataset.formats.encoding import VIEWS
from ...dataset.frame import FORMAT, MAX_ID, frame_to_dict, read_frame
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...system.digests import file_stamp
from ...system.files import write_atomically
from .store import Store, key_of

FRAMES_PER_CHUNK = 250

_VERSION = 2  # of a chunk's layout, which `templates/boxes.js` reads
_COLUMNS = 16  # two rows of the rotation, translation, size, occlusion, score, id and the name's number
_BOX = np.dtype([("rows", "<i2", 6), ("numbers", "<f4", 8), ("id", "<u2"), ("name", "<u4")])
_CAMERA = ("width", "height", "fx", "fy", "cx", "cy")


class Entry(NamedTuple):
    name: str
    file: str
    prediction: str | None


class _Labels(NamedTuple):
    camera: list[float]
    files: list[str | None]
    elevation: float
    boxes: array[float]


def write_chunk(store: Store, entries: list[Entry]) -> tuple[str, dict[str, Array]]:
    """The script's key, and the measures of these frames. Files that have not changed are not read again.

    The measures are `count` (-1 for a damaged frame) and `elevation` for each frame, and `size`, `distance`
    and `occlusion` for each object; NaN means unknown.
    """
    stamps = [
        (entry.name, file_stamp(entry.file), entry.prediction and file_stamp(entry.prediction))
        for entry in entries
    ]
    key = key_of((_VERSION, stamps))
    kept = store.folder / f"{key}.npz"
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        if kept.with_suffix(".js").stat().st_size:
            return key, dict(np.load(io.BytesIO(kept.read_bytes())))
    script, measures = _pack(entries)
    store.add_script(script, key)
    buffer = io.BytesIO()
    np.savez(buffer, **measures)
    write_atomically(kept, buffer.getvalue())
    return key, measures


def _pack(entries: list[Entry]) -> tuple[dict[str, Any], dict[str, Array]]:
    names: dict[str, int] = {}
    truth, predicted = array("f"), array("f")
    frames, counts, elevations = [], [], []
    for entry in entries:
        frame: dict[str, Any] = {"name": entry.name}
        count, elevation = -1, math.nan
        try:
            labels = _read(entry.file, names)
            count, elevation = len(labels.boxes) // _COLUMNS, labels.elevation
            frame |= {"camera": labels.camera, "files": labels.files, "truth": _append(truth, labels.boxes)}
            if entry.prediction:
                frame["predicted"] = _append(predicted, _read(entry.prediction, names).boxes)
        except UserError as error:
            frame["fault"] = str(error)
        frames.append(frame)
        counts.append(count)
        elevations.append(elevation)
    rows = np.array(truth).reshape(-1, _COLUMNS)
    measures = {
        "count": np.array(counts, np.int32),
        "elevation": np.array(elevations, np.float32),
        "size": rows[:, 9:12].max(axis=1),
        "distance": np.hypot.reduce(rows[:, 6:9], axis=1),
        "occlusion": rows[:, 12].copy(),
    }
    script = {"frames": frames, "names": list(names), "truth": _text(truth), "predicted": _text(predicted)}
    return script, measures


def _append(table: array[float], boxes: array[float]) -> tuple[int, int]:
    """The first row and the number of rows that the boxes take in the table."""
    span = len(table) // _COLUMNS, len(boxes) // _COLUMNS
    table += boxes
    return span


def _text(table: array[float]) -> str:
    rows = np.array(table).reshape(-1, _COLUMNS)
    boxes = np.empty(len(rows), _BOX)
    boxes["rows"] = np.rint(rows[:, :6].clip(-1, 1) * 32767)
    boxes["numbers"], boxes["id"], boxes["name"] = rows[:, 6:14], rows[:, 14].clip(0, MAX_ID), rows[:, 15]
    return base64.b64encode(boxes.tobytes()).decode()


def _read(path: str, names: dict[str, int]) -> _Labels:
    """Validation would take most of the time, so only a file that fails the quick read gets it."""
    try:
        return _labels(from_json(read_text(path), allow_inf_nan=False), names)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
        return _labels(frame_to_dict(read_frame(path)), names)


def _labels(data: dict[str, Any], names: dict[str, int]) -> _Labels:
    numbers: list[float] = []
    for obj in data["objects"]:
        first, second, _ = obj["rotation"]
        numbers += first
        numbers += second
        numbers += obj["translation"]
        numbers += obj["size"]
        name = names.setdefault(str(obj["name"] or obj["shape"]), len(names))
        numbers += (obj.get("occlusion", math.nan), obj.get("score", math.nan), obj["id"], name)
    camera, files = data["camera"], data.get("files", {})
    lens = array("d", [*(camera[key] for key in _CAMERA), camera.get("baseline", 0), camera.get("doffs", 0)])
    if data["format"] != FORMAT or len(numbers) != _COLUMNS * len(data["objects"]) or min(lens[:4]) <= 0:
        raise ValueError("not a plain frame")
    pose = data.get("world_to_camera")
    elevation = math.degrees(math.asin(min(max(-pose[2][2], -1), 1))) if pose else math.nan
    shown = [os.fspath(files[kind]) if kind in files else None for kind in VIEWS]
    return _Labels(lens.tolist(), shown, elevation, array("f", numbers))
