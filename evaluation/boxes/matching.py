"""Pairing truth boxes with predictions, one to one, for many frames at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...geometry.arrays import Array

_SLICE = 1 << 15


class Pairs:
    """Every truth box with every prediction of its frame; `truth` and `predicted` are their rows."""

    def __init__(self, truth_frame: Array, predicted_frame: Array) -> None:
        """Each holds, in rising order, the frame that each row belongs to."""
        first = np.searchsorted(predicted_frame, truth_frame)
        counts = np.searchsorted(predicted_frame, truth_frame, "right") - first
        starts = np.cumsum(counts) - counts
        self.truth = np.repeat(np.arange(len(truth_frame)), counts)
        self.predicted = np.arange(counts.sum()) + (first - starts)[self.truth]
        self._sizes = len(truth_frame), len(predicted_frame)
        _, heads, rows = np.unique(truth_frame, return_index=True, return_counts=True)
        self._blocks = np.column_stack([starts[heads], rows, counts[heads]]).tolist()

    def measure(self, function: Callable[[Array, Array], Array]) -> Array:
        """`function(truth rows, predicted rows)` for all pairs, a slice at a time to bound the memory."""
        parts = [slice(at, at + _SLICE) for at in range(0, len(self.truth) + 1, _SLICE)]
        return np.concatenate([function(self.truth[part], self.predicted[part]) for part in parts])

    def assign(self, overlap: Array) -> tuple[Array, Array]:
        """For each truth box, its prediction (-1 for none) and their overlap, for the greatest total."""
        picked = [np.empty(0, dtype=int)]
        for start, rows, columns in self._blocks:
            block = overlap[start : start + rows * columns].reshape(rows, columns)
            i, j = linear_sum_assignment(block, maximize=True)
            picked.append(start + i * columns + j)
        chosen = np.concatenate(picked)
        chosen = chosen[overlap[chosen] > 0]
        match, value = np.full(self._sizes[0], -1), np.zeros(self._sizes[0])
        match[self.truth[chosen]], value[self.truth[chosen]] = self.predicted[chosen], overlap[chosen]
        return match, value

    def hits(self, overlap: Array, score: Array, threshold: float) -> Array:
        """Which predictions are right, if each in order of score takes the best truth box still free."""
        close = np.flatnonzero(reaches(overlap, threshold))
        close = close[np.lexsort((-overlap[close], -score[self.predicted[close]]))]
        taken, hit = bytearray(self._sizes[0]), bytearray(self._sizes[1])
        for i, j in zip(self.truth[close].tolist(), self.predicted[close].tolist(), strict=True):
            if not (taken[i] or hit[j]):
                taken[i] = hit[j] = 1
        return np.array(hit, dtype=bool)


def reaches(iou: Array, threshold: float | Array) -> Array:
    """`iou >= threshold`, so that a box of exactly half the volume counts at 0.5 however it was rounded."""
    return iou >= threshold - 1e-7
