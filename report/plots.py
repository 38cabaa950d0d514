"""The evaluation page's curves, and its errors by size, distance and occlusion."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..evaluation.boxes.matching import reaches
from ..evaluation.boxes.scoring import IOU_THRESHOLDS, ROTATION_THRESHOLDS
from ..evaluation.boxes.table_one import mean
from ..evaluation.results import Evaluation, found_by_all
from ..geometry.arrays import Array
from ..system.wording import counted
from .charts import Line, Plot, number_axis
from .legend import PROPERTIES, Quantity

_POINTS = 200
_GROUPS, _MIN_GROUP_SIZE = 8, 10
_OCCLUSION_EDGES = (1, 20, 40, 60, 80)  # per cent
_MEASURES = {
    "iou": Quantity("Mean IoU", "", ""),
    "centre_error": Quantity("Centre error", "", "mm", 1000),
    "size_error": Quantity("Size error", "", "mm", 1000),
    "rotation_error": Quantity("Rotation error", "", "°"),
}


def curves(methods: Mapping[str, Evaluation]) -> list[Plot]:
    fraction, results = number_axis("fraction", 0, 1), methods.values()
    found = [
        Plot(
            f"Precision at IoU {at}",
            number_axis("recall", 0, 1),
            fraction,
            [precision_line(*one.precision_recall(at)[:2]) for one in results],
        )
        for at in IOU_THRESHOLDS
    ]
    ious, angles = np.linspace(0.01, 1, 100), np.linspace(0, ROTATION_THRESHOLDS[-1], 161)[1:]
    recalls = [Line(ious, np.array([mean(reaches(one.truth.iou, at)) for at in ious])) for one in results]
    errors = [one.truth.symmetric_error[one.truth.in_table] for one in results]
    rotations = [Line(angles, np.array([mean(error < at) for at in angles])) for error in errors]
    poses = [one.instances.curve for one in results]
    kept = [np.linspace(0, len(one.recall) - 1, min(len(one.recall), _POINTS)).astype(int) for one in poses]
    found_poses = [Line(one.recall[some], one.precision[some]) for one, some in zip(poses, kept, strict=True)]
    return [
        *found,
        Plot("Recall", number_axis("IoU threshold", 0, 1), fraction, recalls),
        Plot("Rotation recall", number_axis("error modulo symmetry, °", 0, angles[-1]), fraction, rotations),
        Plot("Precision of poses, by Brégier’s protocol", number_axis("recall", 0, 1), fraction, found_poses),
    ]


def precision_line(recall: Array, precision: Array) -> Line:
    """The steps whose area is the AP: at each recall, the best precision at that or a higher one."""
    best = np.maximum.accumulate(precision[::-1])[::-1]
    ends = np.unique(np.searchsorted(recall, np.linspace(0, recall[-1], _POINTS))) if len(recall) else []
    right = recall[ends]
    return Line(np.repeat(np.append(0, right), 2)[1:], np.append(np.repeat(best[ends], 2), 0))


def breakdowns(methods: Mapping[str, Evaluation]) -> dict[str, list[Plot]]:
    """A row of plots for each property of the true boxes that is known.

    The IoU is over all of them. The errors are over those that every method found.
    """
    truth, shared = next(iter(methods.values())).truth, found_by_all(methods.values())
    rows: dict[str, list[Plot]] = {}
    for name, quantity in PROPERTIES.items():
        values = getattr(truth, name) * quantity.scale
        groups = _groups(values, _OCCLUSION_EDGES if name == "occlusion" else None)
        if not groups:
            continue
        middles = np.array([np.median(values[group]) for group in groups])
        margin = (np.ptp(middles) or middles[0] or 1) * 0.06
        span = (0, 100) if name == "occlusion" else (middles[0] - margin, middles[-1] + margin)
        ends = [(values[group].min(), values[group].max()) for group in groups]
        spans = [f"{name} {low:.3g} to {quantity.text(high)}" for low, high in ends]
        rows[name] = []
        for key, measure in _MEASURES.items():
            used = groups if key == "iou" else [group[shared[group]] for group in groups]
            lines = [_line(one, method, key, used, middles, spans) for method, one in methods.items()]
            peak = np.nanmax([0.01, *(y for line in lines for y in line.y)]) * 1.1
            title = f"{measure.title}, {measure.unit}".rstrip(", ")
            y = number_axis(title, 0, 1 if key == "iou" else peak)
            rows[name].append(Plot(title, number_axis(quantity.label, *span), y, lines))
    return rows


def _groups(values: Array, edges: tuple[float, ...] | None) -> list[Array]:
    """The rows between the edges or, with none, in groups of about equal number."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return []
    count = min(max(len(known) // _MIN_GROUP_SIZE, 1), _GROUPS)
    bins = np.digitize(values[known], edges or np.quantile(values[known], np.arange(1, count) / count))
    return [known[bins == index] for index in np.unique(bins)]


def _line(
    result: Evaluation, method: str, key: str, groups: list[Array], middles: Array, spans: list[str]
) -> Line:
    measure = _MEASURES[key]
    values = getattr(result.truth, key) * measure.scale
    y = np.array(
        [np.median(values[rows]) if len(rows) and key != "iou" else mean(values[rows]) for rows in groups]
    )
    tooltips = [
        f"{method}: {measure.title} {measure.text(value)} over {counted(len(rows), 'object')} of {span}"
        for value, rows, span in zip(y, groups, spans, strict=True)
    ]
    return Line(middles, y, tooltips)
