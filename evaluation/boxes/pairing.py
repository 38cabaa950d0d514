"""What became of each box: the one pairing behind the figures, the report and the gallery."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.iou import may_meet, sliding_iou
from ...system.machine import usable_cores
from .columns import ObjectColumns
from .matching import Pairs, reaches

LEAST_IOU = 0.25
"""The lowest threshold of recall and AP."""

_PAIRS_PER_THREAD = 300


class Pairing(NamedTuple):
    """For each true box its `partner`, a row of the predictions or -1, and their `iou`.

    `false` marks the predictions that are nobody's partner.
    """

    partner: Array
    iou: Array
    false: Array


def pair_boxes(truth: ObjectColumns, pairs: Pairs, iou: Array, predictions: int) -> Pairing:
    """The boxes that count are paired first, for the greatest total of the pairs' `iou`.

    A box that is left out may then take a spare prediction that finds it, which is neither right nor wrong.
    """
    demanded = truth.counted[pairs.truth]
    partner, overlap = pairs.assign(iou * demanded)
    false = np.ones(predictions, dtype=bool)
    false[partner[partner >= 0]] = False
    if (spare := ~demanded & false[pairs.predicted] & reaches(iou, LEAST_IOU)).any():
        excused, their_overlap = pairs.assign(iou * spare)
        false[excused[excused >= 0]] = False
        partner, overlap = np.maximum(partner, excused), overlap + their_overlap
    return Pairing(partner, overlap, false)


def pair_ious(
    truth: ObjectColumns, predicted: ObjectColumns, pairs: Pairs, tolerances: tuple[float, ...] = (0.0,)
) -> Array:
    """(pairs, tolerances): the IoU of each pair, as `sliding_iou` gives it."""
    return pairs.measure(
        lambda i, j: _ious(truth.boxes[i], predicted.boxes[j], truth.symmetry[i], tolerances)
    )


def frame_costs(frame: Array, iou: Array, occlusion: Array, false_boxes: Array) -> Array:
    """How badly each frame went, from its true boxes that count and its number of `false_boxes`.

    A false box costs 1. A true one costs (1 - IoU)² times the fraction of it that is not occluded, so that
    neither many fair boxes nor a barely visible object outweigh a plain miss.
    """
    shown = 1 - np.nan_to_num(occlusion).clip(0, 1)
    return np.bincount(frame, (1 - iou) ** 2 * shown, len(false_boxes)) + false_boxes


def worst_first(costs: Array) -> Array:
    """The positions of the frames by falling cost, without those whose cost is NaN."""
    return np.argsort(-costs.round(6), kind="stable")[: np.count_nonzero(~np.isnan(costs))]


def _ious(a: Array, b: Array, symmetry: Array, tolerances: tuple[float, ...]) -> Array:
    near = np.flatnonzero(may_meet(a, b, tolerances[-1]))
    ious = np.zeros((len(a), len(tolerances)))

    def fill(rows: Array) -> None:
        ious[rows] = sliding_iou(a[rows], b[rows], tolerances, symmetry[rows])

    threads = len(near) // _PAIRS_PER_THREAD
    if threads < 2 or (threads := min(threads, usable_cores())) < 2:
        fill(near)
    else:
        fill(near[:1])  # Loads the kernel once, before the threads need it.
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, (near[1 + at :: threads] for at in range(threads))))
    return ious
