"""The result of an evaluation, and the figures that follow from it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..dataset.frame import Frame
from ..geometry.arrays import Array
from ..geometry.errors import UserError
from .boxes.matching import reaches
from .boxes.pairing import frame_costs
from .boxes.precision import Ranking
from .boxes.scoring import IOU_THRESHOLDS, PredictionScores, TruthScores
from .boxes.table_one import Split, table_one
from .disparity import StereoScores
from .inputs import Side
from .instances import InstanceScores
from .masks import MaskScores
from .settings import Settings
from .tracks import TrackScores

HEADLINES = {
    "mean_iou": "Mean IoU",
    **{f"recall{100 * at:.0f}": f"Recall at {at}" for at in IOU_THRESHOLDS},
    **{f"ap{100 * at:.0f}": f"AP at {at}" for at in IOU_THRESHOLDS},
}
"""The key and the title of each headline figure."""

RESAMPLES = 1000

Interval = tuple[float, float]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """One method's scores. Fractions are 0 to 1, lengths metres and angles degrees.

    `names` are the true frames, `missing` those without a predicted frame, and `notes` sentences for the
    user. `truth` and `predictions` hold a row for each box. `instances` are the figures of Brégier's
    protocol. `stereo`, `masks` and `tracks` are None without disparities, instance maps or scenes.
    `left_out` counts the true objects that are too hidden to be demanded.
    """

    names: tuple[str, ...]
    missing: tuple[str, ...]
    notes: tuple[str, ...]
    truth: TruthScores
    predictions: PredictionScores
    instances: InstanceScores
    stereo: StereoScores | None
    masks: MaskScores | None
    tracks: TrackScores | None
    left_out: int
    settings: Settings
    sides: tuple[Side, Side]

    def __repr__(self) -> str:
        figures = (self.headlines if self.has_boxes else {}) | (
            {"masks.found": self.masks.found} if self.masks else {}
        )
        return f"Evaluation({', '.join(f'{key}={value:.4f}' for key, value in figures.items())})"

    @property
    def has_boxes(self) -> bool:
        """False where the truth has only masks or camera poses; every figure of boxes is then NaN."""
        return len(self.truth.iou) > 0

    @cached_property
    def headlines(self) -> dict[str, float]:
        """By the keys of HEADLINES, each of which is also an attribute."""
        return dict(zip(HEADLINES, self._figures(np.ones(len(self.names), dtype=int)).tolist(), strict=True))

    mean_iou = property(lambda self: self.headlines["mean_iou"])
    recall25 = property(lambda self: self.headlines["recall25"])
    recall50 = property(lambda self: self.headlines["recall50"])
    recall75 = property(lambda self: self.headlines["recall75"])
    ap25 = property(lambda self: self.headlines["ap25"])
    ap50 = property(lambda self: self.headlines["ap50"])
    ap75 = property(lambda self: self.headlines["ap75"])

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """95 % bootstrap intervals of the headlines, over frames; NaN with only one frame of objects."""
        return _intervals(self._resampled)

    def gain_over(self, other: Evaluation) -> dict[str, tuple[float, Interval]]:
        """Each headline minus `other`'s, with a 95 % interval from resampling the same frames for both."""
        if self.names != other.names:
            raise UserError("the two evaluations cover different frames; score both against one truth")
        intervals = _intervals(self._resampled - other._resampled)
        return {key: (value - other.headlines[key], intervals[key]) for key, value in self.headlines.items()}

    @cached_property
    def errors(self) -> dict[str, dict[str, float]]:
        """The `mean` and `median` of the `centre`, `size` and `rotation` errors of the matched boxes."""
        return self.errors_of(self.truth.match >= 0)

    def errors_of(self, rows: Array) -> dict[str, dict[str, float]]:
        """As `errors`, of the matched boxes that the mask `rows` of `truth` picks."""
        errors = {}
        for kind in ("centre", "size", "rotation"):
            values = getattr(self.truth, f"{kind}_error")[rows] if rows.any() else [np.nan]
            errors[kind] = {"mean": float(np.mean(values)), "median": float(np.median(values))}
        return errors

    @cached_property
    def table_one(self) -> dict[str, Split]:
        """The paper's Table I for `all` frames and for its `large`, `mixed` and `small` splits."""
        return table_one(self.names, self.truth)

    @cached_property
    def frame_iou(self) -> Array:
        """The mean IoU of each of `names`; NaN for a frame without objects."""
        boxes, total = self._frame_sums[:2]
        return total / np.where(boxes > 0, boxes, np.nan)

    @cached_property
    def frame_cost(self) -> Array:
        """How badly each of `names` went; NaN for a frame without a predicted one.

        A false box costs 1, and a true one (1 - IoU)² times the fraction of it that is not occluded.
        """
        false_boxes = np.bincount(self.predictions.frame, self.predictions.false, len(self.names))
        costs = frame_costs(self.truth.frame, self.truth.iou, self.truth.occlusion, false_boxes)
        missing = set(self.missing)
        return np.where([name in missing for name in self.names], np.nan, costs)

    def precision_recall(self, threshold: float) -> tuple[Array, Array, Array]:
        """Recall, precision and the score at each distinct score, for one of IOU_THRESHOLDS."""
        if threshold not in IOU_THRESHOLDS:
            raise UserError(f"the threshold is {threshold}; use one of {IOU_THRESHOLDS}")
        return self._ranking.curve(IOU_THRESHOLDS.index(threshold), len(self.truth.iou))

    def frames(self, name: str) -> tuple[Frame, Frame | None]:
        """The true frame and the predicted one, if any, with all its objects; files are read again."""
        truth, predicted = self.sides
        return truth.frame(name), predicted.frame(name) if predicted.has(name) else None

    def truth_path(self, name: str) -> Path | None:
        """The file that the true frame's `files` are relative to; None for a frame in memory."""
        return self.sides[0].path(name)

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking(
            self.predictions.score, self.predictions.frame, self.predictions.hit, self.predictions.ignored
        )

    @cached_property
    def _frame_sums(self) -> Array:
        iou = self.truth.iou
        values = [np.ones(len(iou)), iou, *(reaches(iou, at) for at in IOU_THRESHOLDS)]
        return np.array([np.bincount(self.truth.frame, weights, len(self.names)) for weights in values])

    def _figures(self, weights: Array) -> Array:
        boxes, *sums = (self._frame_sums * weights).sum(axis=1)
        return np.concatenate([sums, self._ranking.areas(weights)]) / (boxes or np.nan)

    @cached_property
    def _resampled(self) -> Array:
        """The seed is fixed, so that intervals repeat and every method sees the same resamples."""
        rng, n = np.random.default_rng(0), len(self.names)
        if np.count_nonzero(self._frame_sums[0]) < 2:
            return np.full((1, len(HEADLINES)), np.nan)
        draws = (np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(RESAMPLES))
        figures = np.array([self._figures(weights) for weights in draws])
        return figures[~np.isnan(figures[:, 0])]


def found_by_all(results: Iterable[Evaluation]) -> Array:
    """A mask of the true boxes that every method matched. Errors compare fairly only on those."""
    return np.all([result.truth.match >= 0 for result in results], axis=0)


def _intervals(resampled: Array) -> dict[str, Interval]:
    low, high = np.percentile(resampled, (2.5, 97.5), axis=0).tolist()
    return dict(zip(HEADLINES, zip(low, high, strict=True), strict=True))
