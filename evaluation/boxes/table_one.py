"""Table I of the PrimitivePose paper."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array
from .scoring import DEPTH_TOLERANCES, ROTATION_THRESHOLDS, TruthScores

SPLITS = ("large", "mixed", "small")


@dataclass(frozen=True)
class Split:
    """One group of frames. Fractions are 0 to 1, or NaN if it has no boxes.

    The recalls are keyed by degrees, and `iou` by the depth tolerance in per cent.
    """

    frames: int
    boxes: int
    rotation_recall: dict[int, float]
    rotation_recall_symmetric: dict[int, float]
    iou: dict[int, float]


def table_one(names: Sequence[str], truth: TruthScores) -> dict[str, Split]:
    """`all`, `large`, `mixed` and `small`."""
    split = _splits(names, truth)[truth.frame]
    members = {"all": truth.in_table} | {name: truth.in_table & (split == k) for k, name in enumerate(SPLITS)}
    return {name: _split(truth, rows) for name, rows in members.items()}


def mean(values: Array) -> float:
    """NaN for no values."""
    return float(values.mean()) if len(values) else np.nan


def _splits(names: Sequence[str], truth: TruthScores) -> Array:
    """Each frame's position in SPLITS: its folder's name if all have one, else thirds by object size."""
    folders = [re.search(f"(?:^|/)({'|'.join(SPLITS)})/", name.lower()) for name in names]
    if all(folders):
        return np.array([SPLITS.index(folder[1]) for folder in folders if folder])
    frame = truth.frame[truth.in_table]
    counts = np.bincount(frame, minlength=len(names))
    used = np.flatnonzero(counts)
    sizes = np.bincount(frame, np.log(truth.size[truth.in_table]), len(names))[used] / counts[used]
    split = np.full(len(names), -1)
    split[used[np.argsort(-sizes, kind="stable")]] = (3 * (np.arange(len(used)) + 0.5)) // max(len(used), 1)
    return split


def _split(truth: TruthScores, rows: Array) -> Split:
    written, symmetric, ious = (
        truth.written_error[rows],
        truth.symmetric_error[rows],
        truth.tolerant_iou[rows],
    )
    return Split(
        frames=len(np.unique(truth.frame[rows])),
        boxes=len(ious),
        rotation_recall={limit: mean(written < limit) for limit in ROTATION_THRESHOLDS},
        rotation_recall_symmetric={limit: mean(symmetric < limit) for limit in ROTATION_THRESHOLDS},
        iou={round(100 * tolerance): mean(ious[:, k]) for k, tolerance in enumerate(DEPTH_TOLERANCES)},
    )
