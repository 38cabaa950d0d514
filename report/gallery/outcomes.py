"""Pairing a run of frames as `evaluate` does."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...dataset.frame import Frame
from ...dataset.storage import load_image
from ...evaluation.boxes.columns import to_columns
from ...evaluation.boxes.matching import Pairs
from ...evaluation.boxes.pairing import frame_costs, pair_boxes, pair_ious
from ...evaluation.run import MAX_PAIRS
from ...evaluation.settings import Settings
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from .labels import FALSE, HIDDEN, MATCHED, MISSED, Labels

_BATCH_PAIRS = 100_000


def keep_scored(truth: Labels, predicted: Labels, settings: Settings) -> Labels:
    """The predictions that `evaluate` would score."""
    objects = _frame(predicted).objects
    kept = settings.kept(objects, len(truth.boxes))
    if len(kept) * len(truth.boxes) > MAX_PAIRS:
        raise UserError(
            f"{predicted.file} has too many predictions to pair; drop the weak ones by their score"
        )
    frame = replace(_frame(predicted), objects=tuple(objects[at] for at in kept))
    return replace(predicted, frame=frame, boxes=predicted.boxes[kept])


def judge(frames: Sequence[tuple[Labels, Labels | None]], min_visible: float) -> None:
    """Fill in the `outcome`, `partner` and `iou` of each true and predicted box, and each truth's `cost`."""
    for batch in _batches([pair for pair in frames if not _has_only_masks(pair[0])]):
        truth = to_columns([_frame(true) for true, _ in batch], min_visible)
        predicted = to_columns(
            [_frame(found) if found else Frame(_frame(true).camera) for true, found in batch]
        )
        pairs = Pairs(truth.frame, predicted.frame)
        ious = pair_ious(truth, predicted, pairs)[:, 0]
        partner, iou, false = pair_boxes(truth, pairs, ious, len(predicted.frame))
        counts = truth.counted
        outcome = np.where(counts, np.where(partner < 0, MISSED, MATCHED), HIDDEN)
        their_outcome = np.full(len(false), FALSE)
        their_outcome[partner[partner >= 0]] = outcome[partner >= 0]
        _fill(
            [true for true, _ in batch],
            outcome=outcome,
            iou=iou,
            partner=np.append(predicted.index, -1)[partner],
        )
        _fill([found for _, found in batch if found], outcome=their_outcome)
        false_boxes = np.bincount(predicted.frame, false, len(batch))
        costs = frame_costs(truth.frame[counts], iou[counts], truth.occlusion[counts], false_boxes)
        for (true, found), cost in zip(batch, costs.tolist(), strict=True):
            true.cost = cost if found else np.nan


def _frame(labels: Labels) -> Frame:
    assert labels.frame is not None
    return labels.frame


def _has_only_masks(truth: Labels) -> bool:
    """No predicted box is wrong in such a frame."""
    if not len(truth.boxes) and "instances" in _frame(truth).files:
        with contextlib.suppress(UserError):
            return not truth.file or bool(load_image(Path(truth.file), _frame(truth), "instances").any())
    return False


def _batches(frames: list[tuple[Labels, Labels | None]]) -> Iterator[list[tuple[Labels, Labels | None]]]:
    first = pairs = 0
    for end, (true, found) in enumerate(frames, 1):
        pairs += len(true.boxes) * len(found.boxes) if found else 0
        if pairs > _BATCH_PAIRS or end == len(frames):
            yield frames[first:end]
            first, pairs = end, 0


def _fill(frames: list[Labels], **columns: Array) -> None:
    first = 0
    for labels in frames:
        for key, values in columns.items():
            labels.boxes[key] = values[first : first + len(labels.boxes)]
        first += len(labels.boxes)
