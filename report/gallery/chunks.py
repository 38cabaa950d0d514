"""The labels of a run of frames, packed into one script that the page loads when it shows one of them."""

from __future__ import annotations

import contextlib
import io
import json
import math
import zipfile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...system.files import write_atomically
from .contents import Entry
from .labels import BOX, FALSE, MATCHED, MISSED, UNPAIRED, Labels, read_labels
from .store import Store, as_text, key_of

if TYPE_CHECKING:
    from ...evaluation.settings import Settings

FRAMES_PER_CHUNK = 250

_VERSION = 3  # of a chunk's layout, which `templates/frames.js` reads, and of the pairing
_STORED = np.dtype(
    [
        ("rows", "<i2", 6),
        *((key, "<f4", 3) for key in ("centre", "size")),
        *((key, "<f4") for key in ("occlusion", "score", "iou")),
        *(("name", "<u4"), ("partner", "<i4"), ("id", "<u2"), ("shape", "u1"), ("outcome", "u1")),
    ]
)


class Chunk(NamedTuple):
    """The key of its script, the names of its objects, and its `measures`, in which NaN means unknown.

    Each frame has its number of `objects` (NaN if it is damaged), `elevation`, `missed`, `false` and `cost`.
    Each true object has its `size`, `distance`, `occlusion`, `iou` and `name`, an index in `names`.
    """

    key: str
    names: list[str]
    measures: dict[str, Array]


def write_chunk(store: Store, entries: list[Entry], settings: Settings | None) -> Chunk:
    """With `settings`, the predictions are paired. Files that have not changed are not read again."""
    stamps = [
        (one.path, one.name, one.truth.stamp(), one.prediction and one.prediction.stamp()) for one in entries
    ]
    key = key_of((_VERSION, settings, stamps))
    kept = store.folder / f"{key}.npz"
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile):
        if kept.with_suffix(".js").stat().st_size:
            measures = dict(np.load(io.BytesIO(kept.read_bytes())))
            return Chunk(key, json.loads(measures.pop("names").tobytes()), measures)
    script, measures = _pack(entries, settings)
    store.add_script(script, key)
    buffer = io.BytesIO()
    np.savez(buffer, names=np.frombuffer(json.dumps(script["names"]).encode(), np.uint8), **measures)
    write_atomically(kept, buffer.getvalue())
    return Chunk(key, script["names"], measures)


def _pack(entries: list[Entry], settings: Settings | None) -> tuple[dict[str, Any], dict[str, Array]]:
    if settings:
        from .outcomes import judge, keep_scored  # Loads SciPy, which is slow.
    names: dict[str, int] = {}
    frames: list[dict[str, Any]] = []
    read: dict[int, tuple[Labels, Labels | None]] = {}
    for at, entry in enumerate(entries):
        frames.append({"name": as_text(entry.name), "path": entry.path})
        try:
            truth = read_labels(entry.truth, names, checked=bool(settings))
            read[at] = truth, None
            if entry.prediction and settings:
                read[at] = (
                    truth,
                    keep_scored(truth, read_labels(entry.prediction, names, checked=True), settings),
                )
        except UserError as error:
            frames[at]["fault"] = str(error)
    if settings:
        judge(list(read.values()), settings.min_visible)
    tables, ends = ([np.empty(0, BOX)], [np.empty(0, BOX)]), [0, 0]
    for at, (truth, found) in read.items():
        frames[at] |= {"camera": truth.camera, "views": truth.views, "up": truth.up or (found and found.up)}
        for side, (key, labels) in enumerate((("truth", truth), ("predicted", found))):
            if labels:
                frames[at][key] = ends[side], len(labels.boxes)
                tables[side].append(labels.boxes)
                ends[side] += len(labels.boxes)
    true_boxes, predicted_boxes = (
        np.concatenate([boxes.view(float) for boxes in table]).view(BOX) for table in tables
    )
    script = {
        "frames": frames,
        "names": list(names),
        "truth": _bytes(true_boxes),
        "predicted": _bytes(predicted_boxes),
    }
    return script, _frame_measures(read, len(entries), paired=bool(settings)) | _object_measures(true_boxes)


def _frame_measures(
    read: dict[int, tuple[Labels, Labels | None]], total: int, *, paired: bool
) -> dict[str, Array]:
    measures = {key: np.full(total, math.nan) for key in ("objects", "elevation", "missed", "false", "cost")}
    for at, (truth, found) in read.items():
        measures["objects"][at], measures["elevation"][at] = len(truth.boxes), truth.elevation
        if paired and not (found and UNPAIRED in found.boxes["outcome"]):
            measures["missed"][at] = np.count_nonzero(truth.boxes["outcome"] == MISSED)
            measures["false"][at] = np.count_nonzero(found.boxes["outcome"] == FALSE) if found else 0
            measures["cost"][at] = truth.cost
    return measures


def _object_measures(boxes: Array) -> dict[str, Array]:
    measures = {
        "size": np.cbrt(boxes["size"].prod(axis=1)),
        "distance": np.linalg.norm(boxes["centre"], axis=1),
        "occlusion": boxes["occlusion"],
        "iou": np.where(np.isin(boxes["outcome"], (MATCHED, MISSED)), boxes["iou"], math.nan),
    }
    with np.errstate(over="ignore"):
        return {key: values.astype("f4") for key, values in measures.items()} | {
            "name": boxes["name"].astype("u4")
        }


def _bytes(boxes: Array) -> bytes:
    stored = np.empty(len(boxes), _STORED)
    with np.errstate(all="ignore"):  # The quick read lets absurd numbers through.
        for key in _STORED.names or ():
            stored[key] = np.rint(boxes[key].clip(-1, 1) * 32767) if key == "rows" else boxes[key]
    return stored.tobytes()
