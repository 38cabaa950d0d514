"""Brégier's protocol for scenes of many instances (arXiv 1806.08129). See docs/pose-distance.md.

His matching is redone at every score cut. Here it is done once: as the cut falls, a prediction holds its
nearest instance from when it enters until a nearer prediction does, so the counts are running sums.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.arrays import Array
from ..geometry.checks import finite_array, positive
from ..geometry.errors import UserError
from ..geometry.poses.space import MATCH_FRACTION
from ..geometry.shapes import PosedObject
from .boxes.columns import is_visible, joined
from .pose_pairs import Models, NearPairs, near_pairs
from .settings import MIN_VISIBLE

ObjectLists = tuple[Sequence[PosedObject], Sequence[PosedObject]]
"""The true and the predicted objects of one frame."""

_FRAMES_AT_ONCE = 256


class Outcome(IntEnum):
    """What a prediction is when all predictions are kept. A duplicate is a false positive too."""

    FALSE_POSITIVE = 0
    TRUE_POSITIVE = 1
    DUPLICATE = 2
    IGNORED = 3


class Curve(NamedTuple):
    """Precision and recall at the cuts `scores`: infinity, then every distinct score, descending."""

    scores: Array
    precision: Array
    recall: Array

    @property
    def average_precision(self) -> float:
        return _figure(self.precision @ np.diff(self.recall, prepend=0))

    @property
    def best_f1(self) -> float:
        return _figure(
            (2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)).max()
        )

    def recall_at(self, precision: float) -> float:
        """The highest recall with at least this precision."""
        return _figure(self.recall[self.precision >= precision - 1e-9].max(initial=0))


@dataclass(frozen=True, eq=False)
class InstanceScores:
    """The protocol's figures, from 0 to 1, and its counts when all predictions are kept.

    `ap`, `ap1` and `ap3` are taken on the mean of the frames' curves (`curve`), `mean_ap` is the mean of the
    frames' own APs (`frame_ap`), and `pooled_ap` comes from counts summed over the frames.
    """

    ap: float
    ap1: float
    ap3: float
    mean_ap: float
    pooled_ap: float
    best_f1: float
    recall_at_99: float
    recall_at_50: float
    instances: int
    true_positives: int
    false_positives: int
    duplicates: int
    ignored: int
    curve: Curve
    frame_ap: Array

    def to_dict(self) -> dict[str, float]:
        return {key: value for key, value in vars(self).items() if key not in ("curve", "frame_ap")}


@dataclass(frozen=True, eq=False)
class InstanceMatches:
    """The matching of some frames.

    For each frame: its number of `instances` of interest and of `predictions`. For each prediction, in the
    order given: its `outcome`, and the `distance` to its instance (infinite if none is within the threshold).
    For each prediction, best first within its frame: its `score`, and the frame's `true` and `false`
    positives once it has entered.
    """

    instances: Array
    predictions: Array
    outcome: Array
    distance: Array
    score: Array
    true: Array
    false: Array

    @classmethod
    def concatenate(cls, parts: Iterable[InstanceMatches]) -> InstanceMatches:
        parts = list(parts) or [_match([], 0.5, MATCH_FRACTION, 0, Models())]
        return joined(parts)

    def curve(self, limit: int | None = None) -> Curve:
        """The mean of the frames' curves, with at most `limit` results for each frame."""
        return _Steps(self, limit).mean_curve(np.ones(len(self.instances)))

    def average_precision(self, weights: ArrayLike | None = None, limit: int | None = None) -> Any:
        """AP with each frame counted `weights` (frames,) times, or one AP for each row of (draws, frames)."""
        if weights is None:
            return self.curve(limit).average_precision
        steps, counts = _Steps(self, limit), np.asarray(weights)
        if counts.shape[-1:] != self.instances.shape:
            raise UserError(f"`weights` must hold one number for each of {len(self.instances)} frames")
        values = [steps.mean_curve(row).average_precision for row in np.atleast_2d(counts)]
        return values[0] if counts.ndim == 1 else np.array(values)

    def scores(self) -> InstanceScores:
        steps = _Steps(self, None)
        curve, frame_ap = steps.mean_curve(np.ones(len(self.instances))), steps.frame_ap()
        counts = np.bincount(self.outcome, minlength=len(Outcome)).tolist()
        return InstanceScores(
            ap=curve.average_precision,
            ap1=self.average_precision(limit=1),
            ap3=self.average_precision(limit=3),
            mean_ap=float(frame_ap.sum() / max(len(frame_ap), 1)),
            pooled_ap=steps.pooled_curve().average_precision,
            best_f1=curve.best_f1,
            recall_at_99=curve.recall_at(0.99),
            recall_at_50=curve.recall_at(0.5),
            instances=int(self.instances.sum()),
            true_positives=counts[Outcome.TRUE_POSITIVE],
            false_positives=counts[Outcome.FALSE_POSITIVE] + counts[Outcome.DUPLICATE],
            duplicates=counts[Outcome.DUPLICATE],
            ignored=counts[Outcome.IGNORED],
            curve=curve,
            frame_ap=frame_ap,
        )


def match_instances(
    scenes: Iterable[ObjectLists],
    max_occlusion: float = 0.5,
    threshold: float = MATCH_FRACTION,
    min_visible: float = MIN_VISIBLE,
) -> InstanceMatches:
    """Match predictions to instances by pose distance, within `threshold` times each instance's diameter.

    Instances more occluded than `max_occlusion`, or of which less than `min_visible` shows in the image, need
    not be found, and finding one is no mistake. A missing `occlusion` is 0 and a missing `score` is 1.
    """
    positive(threshold, "threshold")
    if not 0 <= max_occlusion <= 1:
        raise UserError(f"`max_occlusion` is {max_occlusion}; give a fraction from 0 to 1")
    rest, models = iter(scenes), Models()
    batches = iter(lambda: list(itertools.islice(rest, _FRAMES_AT_ONCE)), [])
    return InstanceMatches.concatenate(
        _match(batch, max_occlusion, threshold, min_visible, models) for batch in batches
    )


def _match(
    scenes: list[ObjectLists], max_occlusion: float, threshold: float, min_visible: float, models: Models
) -> InstanceMatches:
    truth, given = ([obj for scene in scenes for obj in scene[side]] for side in (0, 1))
    truth_counts, counts = (
        np.array([len(scene[side]) for scene in scenes], dtype=np.intp) for side in (0, 1)
    )
    truth_frames, frames = (np.repeat(np.arange(len(scenes)), n) for n in (truth_counts, counts))
    wanted = finite_array([obj.occlusion or 0.0 for obj in truth], "occlusion") <= max_occlusion
    wanted &= np.array([is_visible(obj, min_visible) for obj in truth], dtype=bool)
    score = finite_array([1.0 if obj.score is None else obj.score for obj in given], "score")
    order = np.lexsort((-score, frames))
    pairs = near_pairs(truth, truth_frames, [given[i] for i in order], frames, threshold, models)

    # Each prediction's nearest instance, for its size; and those that are the nearest so far to an instance.
    by_ratio = np.lexsort((pairs.instance, pairs.ratio, pairs.prediction))
    nearest = by_ratio[np.diff(pairs.prediction[by_ratio], prepend=-1) != 0]
    holders, until = _holders(pairs)
    mutual = np.isin(holders, nearest)
    holders, until = holders[mutual], until[mutual]
    start, of_interest, ends = pairs.prediction[holders], wanted[pairs.instance[holders]], until >= 0

    def running(chosen: Array) -> Array:
        """How many `chosen` holders hold an instance once each prediction of their frame has entered."""
        change = np.bincount(start[chosen], minlength=len(given))
        change -= np.bincount(until[chosen & ends], minlength=len(given))
        total = np.concatenate([[0], change.cumsum()])
        return total[1:] - total[(counts.cumsum() - counts)[frames]]

    true = running(of_interest)
    false = _ranks(counts) + 1 - true - running(~of_interest)
    outcome, distance = (
        np.full(len(given), Outcome.FALSE_POSITIVE, dtype=np.int8),
        np.full(len(given), np.inf),
    )
    matched = order[pairs.prediction[nearest]]
    outcome[matched], distance[matched] = Outcome.DUPLICATE, pairs.distance[nearest]
    outcome[order[start[~ends]]] = np.where(of_interest[~ends], Outcome.TRUE_POSITIVE, Outcome.IGNORED)
    instances = np.bincount(truth_frames[wanted], minlength=len(scenes))
    return InstanceMatches(instances, counts, outcome, distance, score[order], true, false)


def _holders(pairs: NearPairs) -> tuple[Array, Array]:
    """The pairs whose prediction is nearer to the instance than every better-scored one, and for each the
    next prediction that is nearer still, or -1."""
    order = np.lexsort((pairs.prediction, pairs.distance, pairs.instance))
    # Every instance's keys lie below the previous one's, so one running minimum serves them all.
    keys = pairs.prediction[order] - pairs.instance[order].astype(np.int64) * 2**32
    holders = order[keys == np.minimum.accumulate(keys)]
    same = np.diff(pairs.instance[holders], prepend=-1) == 0
    return holders, np.where(same, np.roll(pairs.prediction[holders], 1), -1)


def _figure(value: float) -> float:
    """Without the noise of running sums, so that a perfect result scores exactly 1."""
    return round(float(value), 10)


def _ranks(counts: Array) -> Array:
    return np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)


def _fraction(part: Array, total: Array) -> Array:
    """`part / total`, and 1 for nothing out of nothing."""
    return np.where(total > 0, part / np.maximum(total, 1), 1.0)


class _Steps:
    """How each frame's counts, precision and recall change as its predictions enter."""

    def __init__(self, matches: InstanceMatches, limit: int | None) -> None:
        if limit is not None and limit < 1:
            raise UserError(f"`limit` is {limit}; keep at least one result for each frame")
        ranks = _ranks(matches.predictions)
        kept = slice(None) if limit is None else ranks < limit
        self.frames = np.repeat(np.arange(len(matches.instances)), matches.predictions)[kept]
        self.wanted = matches.instances if limit is None else np.minimum(matches.instances, limit)
        self.first, self.score = ranks[kept] == 0, matches.score[kept]
        self.true, self.false = matches.true[kept], matches.false[kept]
        self.precision = _fraction(self.true, self.true + self.false)
        self.order = np.argsort(-self.score, kind="stable")
        self.cuts = np.concatenate([[0], 1 + np.flatnonzero(np.diff(self.score[self.order], append=-np.inf))])
        self.scores = np.concatenate([[np.inf], self.score[self.order]])[self.cuts]
        self.sorted_frames = self.frames[self.order]
        self.precision_steps = self._changes(self.precision, 1)[self.order]
        self.recall_steps = (self._changes(self.true, 0) / np.maximum(self.wanted, 1)[self.frames])[
            self.order
        ]

    def _changes(self, values: Array, start: float) -> Array:
        return values - np.where(self.first, start, np.roll(values, 1))

    def _at_cuts(self, steps: Array) -> Array:
        return np.concatenate([[0], steps.cumsum()])[self.cuts]

    def mean_curve(self, weights: Array) -> Curve:
        fractions = weights / (weights.sum() or 1)
        each = fractions[self.sorted_frames]
        precision = 1 + self._at_cuts(self.precision_steps * each)
        recall = fractions[self.wanted == 0].sum() + self._at_cuts(self.recall_steps * each)
        return Curve(self.scores, precision.clip(0, 1), recall.clip(0, 1))

    def pooled_curve(self) -> Curve:
        true, false = (self._at_cuts(self._changes(n, 0)[self.order]) for n in (self.true, self.false))
        return Curve(self.scores, _fraction(true, true + false), true / max(self.wanted.sum(), 1))

    def frame_ap(self) -> Array:
        cuts = np.flatnonzero((np.diff(self.score, append=np.inf) != 0) | np.roll(self.first, -1))
        frames, true = self.frames[cuts], self.true[cuts]
        gained = true - np.where(np.diff(frames, prepend=-1) != 0, 0, np.roll(true, 1))
        return _fraction(np.bincount(frames, self.precision[cuts] * gained, len(self.wanted)), self.wanted)
