"""Everything that is measured on each truth box and each prediction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array
from ...geometry.iou import unpack
from .columns import ObjectColumns, rows_of
from .differences import outlines, pose_errors, rectangle_iou
from .matching import Pairs, reaches
from .pairing import LEAST_IOU, pair_boxes, pair_ious

IOU_THRESHOLDS = (LEAST_IOU, 0.5, 0.75)
DEPTH_TOLERANCES = (0.0, 0.04, 0.08, 0.12, 0.16, 0.2)
ROTATION_THRESHOLDS = (2, 5, 10, 15, 25, 40)
PAPER_OCCLUSION = 0.9
PAPER_IOU_2D = 0.5


@dataclass(frozen=True, eq=False)
class TruthScores:
    """One row for each truth box that counts. Metres and degrees; NaN for unknown or unmatched.

    `frame` is an index in `Evaluation.names`, `index` one in that frame's `objects`, and `match` one in
    the predicted frame's, or -1. `size` is the cube root of the volume, and `distance` is from the camera.

    The paper's protocol covers the boxes that are `in_table`: `written_error` (its equation 9) and
    `symmetric_error` follow 2D matching, and `tolerant_iou` is (n, DEPTH_TOLERANCES).
    """

    frame: Array
    index: Array
    symmetry: Array
    size: Array
    distance: Array
    occlusion: Array
    match: Array
    iou: Array
    centre_error: Array
    size_error: Array
    rotation_error: Array
    in_table: Array
    written_error: Array
    symmetric_error: Array
    tolerant_iou: Array


@dataclass(frozen=True, eq=False)
class PredictionScores:
    """One row for each prediction that was scored; the first five are as in `TruthScores`.

    `iou` is with its matched truth box, else 0. `hit` (n, IOU_THRESHOLDS) marks the true positives of AP,
    and `ignored` those that are neither true nor false, since they find an object that is left out.
    Whatever its score, a prediction is `false` if it is paired with no true box, not even one of those.
    """

    frame: Array
    index: Array
    size: Array
    distance: Array
    iou: Array
    score: Array
    hit: Array
    ignored: Array
    false: Array


def score_boxes(
    truth: ObjectColumns, predicted: ObjectColumns, first: int
) -> tuple[TruthScores, PredictionScores]:
    """Score some frames, the first of which has the index `first` in the whole set."""
    pairs = Pairs(truth.frame, predicted.frame)
    ious = pair_ious(truth, predicted, pairs, DEPTH_TOLERANCES)
    demanded = truth.counted[pairs.truth]
    partner, iou, false = pair_boxes(truth, pairs, ious[:, 0], len(predicted.frame))
    match = np.where(truth.counted, partner, -1)
    centre, (_, rotation, size) = np.full(len(match), np.nan), _errors(truth, predicted, match)
    found = match >= 0
    offsets = unpack(truth.boxes[found])[1] - unpack(predicted.boxes[match[found]])[1]
    centre[found] = np.linalg.norm(offsets, axis=1)
    predicted_iou = np.zeros(len(predicted.frame))
    predicted_iou[match[found]] = iou[found]

    in_table = truth.counted & ~(truth.occlusion > PAPER_OCCLUSION)
    counted = in_table[pairs.truth]
    written, symmetric, _ = _errors(
        truth, predicted, pairs.assign(_ious_2d(truth, predicted, pairs) * counted)[0]
    )
    hits, ignored = zip(
        *(_hits(pairs, ious[:, 0], demanded, predicted.score, at) for at in IOU_THRESHOLDS), strict=True
    )
    scores = TruthScores(
        **_described(truth, first),
        symmetry=truth.symmetry,
        occlusion=truth.occlusion,
        match=np.append(predicted.index, -1)[match],
        iou=iou,
        centre_error=centre,
        size_error=size,
        rotation_error=rotation,
        in_table=in_table,
        written_error=written,
        symmetric_error=symmetric,
        tolerant_iou=np.column_stack([pairs.assign(column * counted)[1] for column in ious.T]),
    )
    return rows_of(scores, truth.counted), PredictionScores(
        **_described(predicted, first),
        iou=predicted_iou,
        score=predicted.score,
        hit=np.column_stack(hits),
        ignored=np.column_stack(ignored),
        false=false,
    )


def _hits(pairs: Pairs, iou: Array, demanded: Array, score: Array, threshold: float) -> tuple[Array, Array]:
    """The true positives, and those of the other predictions that find a true box that is left out."""
    hit = pairs.hits(iou * demanded, score, threshold)
    return hit, pairs.hits(iou * ~(demanded | hit[pairs.predicted]), score, threshold)


def _described(objects: ObjectColumns, first: int) -> dict[str, Array]:
    _, centre, size = unpack(objects.boxes)
    return {
        "frame": objects.frame + first,
        "index": objects.index,
        "size": np.cbrt(size.prod(axis=1)),
        "distance": np.linalg.norm(centre, axis=1),
    }


def _ious_2d(truth: ObjectColumns, predicted: ObjectColumns, pairs: Pairs) -> Array:
    """Like is compared with like: stated boxes if both have one, else both boxes' corners."""
    true_outlines, predicted_outlines = outlines(truth), outlines(predicted)
    projected = np.where(truth.symmetry == "sphere", 2, 1)

    def overlap(i: Array, j: Array) -> Array:
        kind = np.where(np.isnan(truth.bbox[i, 0] + predicted.bbox[j, 0]), projected[i], 0)
        iou = rectangle_iou(true_outlines[i, kind], predicted_outlines[j, kind])
        return iou * reaches(iou, PAPER_IOU_2D)

    return pairs.measure(overlap)


def _errors(truth: ObjectColumns, predicted: ObjectColumns, match: Array) -> Array:
    found = np.flatnonzero(match >= 0)
    errors = np.full((3, len(match)), np.nan)
    errors[:, found] = pose_errors(truth, found, predicted, match[found])
    return errors
