"""Precision, recall and average precision of ranked predictions."""

from __future__ import annotations

import numpy as np
from numba import njit

from ...geometry.arrays import Array
from ...geometry.compiling import cached


class Ranking:
    """Predictions by falling score. Equal scores enter together, so the order of files never matters."""

    def __init__(self, score: Array, frame: Array, hit: Array, ignored: Array) -> None:
        """`hit` and `ignored` are (predictions, thresholds)."""
        order = np.argsort(-score, kind="stable")
        self._score, self._frame, self._hit = score[order], frame[order], hit[order].T.copy()
        self._counted = ~ignored[order].T.copy()
        self._last = np.diff(self._score, append=-np.inf) != 0

    def curve(self, column: int, truth_boxes: int) -> tuple[Array, Array, Array]:
        """Recall, precision and the score, at each distinct score."""
        right, entered = (np.cumsum(flags[column])[self._last] for flags in (self._hit, self._counted))
        return right / max(truth_boxes, 1), right / np.maximum(entered, 1), self._score[self._last]

    def areas(self, weights: Array) -> Array:
        """AP times the number of truth boxes at each threshold, with each frame counted `weights` times."""
        counts = weights[self._frame]
        return np.array(
            [_area(counts, *flags, self._last) for flags in zip(self._hit, self._counted, strict=True)]
        )


@cached(njit, nogil=True, error_model="numpy")
def _area(counts: Array, hit: Array, counted: Array, last: Array) -> float:
    """Each hit adds the best precision at its own score or any lower one."""
    entered = right = 0
    for k in range(len(counts)):
        entered += counts[k] * counted[k]
        right += counts[k] * hit[k]
    area = precision = 0.0
    for k in range(len(counts) - 1, -1, -1):
        precision = max(precision, last[k] * right / max(entered, 1))
        area += precision * (counts[k] * hit[k])
        entered -= counts[k] * counted[k]
        right -= counts[k] * hit[k]
    return area
