"""Mask scores: the fraction of true objects whose visible pixels a predicted mask finds."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..dataset.frame import MAX_ID, Frame
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..system.machine import usable_cores
from ..system.progress import OnProgress
from .boxes.columns import is_visible
from .boxes.matching import reaches
from .inputs import Side
from .settings import Settings

FOUND_F_MEASURE = 0.75
MAX_MASKS = 2000
"""In one instance map."""

_FRAMES_AT_ONCE = 32


class MaskMatches(NamedTuple):
    """One frame: each true mask's F-measure with its match, or 0, and the number of predicted masks."""

    f_measures: Array
    predicted: int


@dataclass(frozen=True)
class MaskScores:
    """Pooled over `frames`, on the pixels that have depth. Fractions are 0 to 1, or NaN of nothing.

    `found` is the fraction of the `true_masks` whose match has an F-measure of 0.75 or more, and `precision`
    the fraction of the `predicted_masks` that are such a match. `mean_f_measure` counts a miss as 0.
    """

    found: float
    precision: float
    mean_f_measure: float
    found_masks: int
    true_masks: int
    predicted_masks: int
    frames: int

    @classmethod
    def pooled(cls, frames: Sequence[MaskMatches]) -> MaskScores:
        f_measures = np.concatenate([frame.f_measures for frame in frames])
        found, predicted = int(reaches(f_measures, FOUND_F_MEASURE).sum()), sum(f.predicted for f in frames)
        true = len(f_measures)
        fractions = (
            found / (true or np.nan),
            found / (predicted or np.nan),
            float(f_measures.sum()) / (true or np.nan),
        )
        return cls(*fractions, found, true, predicted, len(frames))


def match_masks(truth: Array, predicted: Array, ignored: Sequence[int] = ()) -> MaskMatches:
    """Match two instance maps of one shape (0 is no object) one to one, for the greatest total F-measure.

    The true ids in `ignored` need not be found, and a mask that finds one is not counted.
    """
    true_runs, predicted_runs, lengths = _runs(truth.ravel(), predicted.ravel())
    (true_ids, rows), (predicted_ids, columns) = _renumbered(true_runs), _renumbered(predicted_runs)
    shape = len(true_ids) + 1, len(predicted_ids) + 1
    overlap = np.bincount(rows * shape[1] + columns, lengths, shape[0] * shape[1]).reshape(shape)
    f_measure = 2 * overlap[1:, 1:] / (overlap.sum(axis=1)[1:, None] + overlap.sum(axis=0)[1:])
    counted = ~np.isin(true_ids, ignored)
    i, j = linear_sum_assignment(f_measure[counted], maximize=True)
    matched = np.zeros(counted.sum())
    matched[i] = f_measure[counted][i, j]
    excused = reaches(f_measure[~counted], FOUND_F_MEASURE).any(axis=0)
    return MaskMatches(matched, int((~excused).sum()))


def _runs(first: Array, second: Array) -> tuple[Array, Array, Array]:
    """The two ids and the length of each stretch over which neither flat map changes. There are few."""
    changes = np.ones(len(first), bool)
    changes[1:] = (first[1:] != first[:-1]) | (second[1:] != second[:-1])
    starts = np.flatnonzero(changes)
    return first[starts], second[starts], np.diff(starts, append=len(first))


def _renumbered(instances: Array) -> tuple[Array, Array]:
    """The ids that occur, and the flat map with each id replaced by its rank from 1."""
    counts = np.bincount(instances.ravel(), minlength=1)
    ids = np.flatnonzero(counts[1:]) + 1
    if len(ids) > MAX_MASKS:
        raise UserError(
            f"an instance map has {len(ids):,} ids, over {MAX_MASKS:,}; give one id to each object"
        )
    ranks = np.zeros(len(counts), np.intp)
    ranks[ids] = np.arange(1, len(ids) + 1)
    return ids, ranks[instances.ravel()]


def score_masks(
    truth: Side,
    predicted: Side,
    names: Sequence[str],
    with_masks: Container[str],
    settings: Settings,
    on_progress: OnProgress | None,
) -> MaskScores:
    """Score the frames of `names`, whose truth has `instances`. Those not `with_masks` are all missed."""

    def match(name: str) -> MaskMatches:
        true = truth.frame(name)
        instances = truth.image(name, true, "instances")
        found = np.zeros_like(instances)
        if name in with_masks:
            frame = predicted.frame(name)
            found = _resampled(predicted.image(name, frame, "instances"), frame.camera, true.camera)
            found = _kept_masks(found, frame, len(true.objects) or len(_renumbered(instances)[0]), settings)
        if "depth" in true.files:
            has_depth = truth.image(name, true, "depth") > 0
            instances, found = instances * has_depth, found * has_depth
        hidden = [obj.id for obj in true.objects if not is_visible(obj, settings.min_visible)]
        return match_masks(instances, found, hidden)

    def matches() -> Iterator[MaskMatches]:
        with ThreadPoolExecutor(usable_cores()) as pool:
            for first in range(0, len(names), _FRAMES_AT_ONCE):
                yield from pool.map(match, names[first : first + _FRAMES_AT_ONCE])
                if on_progress:
                    on_progress(min(first + _FRAMES_AT_ONCE, len(names)), len(names))

    return MaskScores.pooled(list(matches()))


def _kept_masks(instances: Array, frame: Frame, true_objects: int, settings: Settings) -> Array:
    """Without the masks of the predictions that `min_score` and `cap` drop."""
    kept = np.ones(MAX_ID + 1, bool)
    kept[[obj.id for obj in frame.objects]] = False
    kept[[frame.objects[index].id for index in settings.kept(frame.objects, true_objects)]] = True
    return instances if kept.all() else instances * kept[instances]


def _resampled(instances: Array, camera: Camera, target: Camera) -> Array:
    """The map of a resized or cropped image, at the pixels of the `target` camera."""
    if (camera.width, camera.height) == (target.width, target.height):
        return instances
    x = (np.arange(target.width) - target.cx) / target.fx * camera.fx + camera.cx
    y = (np.arange(target.height) - target.cy) / target.fy * camera.fy + camera.cy
    columns, rows = np.rint(x + 1).clip(0, camera.width + 1), np.rint(y + 1).clip(0, camera.height + 1)
    return np.pad(instances, 1)[np.ix_(rows.astype(int), columns.astype(int))]
