"""The objects of many frames as one table of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from ...dataset.frame import Frame
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...geometry.iou import pack
from ...geometry.shapes import PosedObject

_Table = TypeVar("_Table")


@dataclass(frozen=True, eq=False)
class ObjectColumns:
    """One row for each object, frame after frame. What a frame does not give is NaN.

    `frame` is the frame's index and `index` the object's in its `objects`. `boxes` are packed, (n, 15).
    `bbox` (n, 4) is in rays (x / z, y / z), so that images of different sizes compare. An object is
    `reversible` unless it is a composite or a mesh, whose ends may differ. A true object that
    is too hidden to be demanded is not `counted`.
    """

    frame: Array
    index: Array
    boxes: Array
    symmetry: Array
    reversible: Array
    bbox: Array
    occlusion: Array
    counted: Array
    score: Array


def is_visible(obj: PosedObject, min_visible: float) -> bool:
    """Whether at least this fraction of its silhouette is in the image and not hidden, as far as is known."""
    return not (1 - (obj.occlusion or 0)) * (1 - (obj.truncation or 0)) < min_visible - 1e-9


def to_columns(frames: Sequence[Frame], min_visible: float = 0) -> ObjectColumns:
    """An object without a score gets 1."""
    objects = [obj for frame in frames for obj in frame.objects]
    counts = np.array([len(frame.objects) for frame in frames], dtype=int)
    frame = np.repeat(np.arange(len(frames)), counts)
    lens = np.array([(f.camera.cx, f.camera.cy, f.camera.fx, f.camera.fy) for f in frames]).reshape(-1, 2, 2)
    pixels = np.array([(np.nan,) * 4 if t.bbox is None else t.bbox for t in objects], float).reshape(-1, 2, 2)
    rays = (pixels + np.array([[-0.5], [0.5]]) - lens[frame, :1]) / lens[frame, 1:]
    score = np.array([1.0 if obj.score is None else obj.score for obj in objects], dtype=float)
    if not np.isfinite(score).all():
        raise UserError("`score` is NaN or infinite; it must be a number")
    occlusion = np.array([obj.occlusion for obj in objects], dtype=float)
    return ObjectColumns(
        frame=frame,
        index=np.arange(len(objects)) - (np.cumsum(counts) - counts)[frame],
        boxes=pack(objects),
        symmetry=np.array([obj.symmetry for obj in objects], dtype=str),
        reversible=np.array([obj.shape not in ("composite", "mesh") for obj in objects], dtype=bool),
        bbox=rays.reshape(-1, 4),
        occlusion=occlusion,
        counted=np.array([is_visible(obj, min_visible) for obj in objects], dtype=bool),
        score=score,
    )


def joined(tables: Sequence[_Table]) -> _Table:
    """Dataclasses of arrays, of one kind, end to end."""
    kind: Any = type(tables[0])
    return kind(*(np.concatenate([getattr(table, f.name) for table in tables]) for f in fields(kind)))


def rows_of(table: _Table, rows: Array) -> _Table:
    """Some rows of a dataclass of arrays."""
    return type(table)(**{key: column[rows] for key, column in vars(table).items()})
