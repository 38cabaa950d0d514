"""The evaluation page's curves, and its errors by size, distance and occlusion."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..evaluation.boxes.matching import reaches
from ..evaluation.boxes.scoring import IOU_THRESHOLDS, ROTATION_THRESHOLDS
from ..evaluation.boxes.table_one import mean
from ..evaluation.results import Evaluation
from ..geometry.arrays import Array
from ..system.wording import counted
from .charts import Line, Plot, number_axis

_POINTS = 200
_GROUPS, _MIN_GROUP_SIZE = 8, 10
_OCCLUSION_EDGES = (1, 20, 40, 60, 80)  # per cent
_PROPERTIES = {
    "size": ("cube root of the volume, cm", 100),
    "distance": ("from the camera, m", 1),
    "occlusion": ("hidden fraction, %", 100),
}
_MEASURES = {
    "iou": ("Mean IoU", 1),
    "centre_error": ("Centre error, mm", 1000),
    "size_error": ("Size error, mm", 1000),
    "rotation_error": ("Rotation error, °", 1),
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
    """A row of plots for each property of the true boxes that is known."""
    truth = next(iter(methods.values())).truth
    rows: dict[str, list[Plot]] = {}
    for name, (label, scale) in _PROPERTIES.items():
        values = getattr(truth, name) * scale
        groups = _groups(values, _OCCLUSION_EDGES if name == "occlusion" else None)
        if not groups:
            continue
        middles = np.array([np.median(values[group]) for group in groups])
        margin = (np.ptp(middles) or middles[0] or 1) * 0.06
        span = (0, 100) if name == "occlusion" else (middles[0] - margin, middles[-1] + margin)
        spans = [f"{name} {values[group].min():.3g} to {values[group].max():.3g}" for group in groups]
        rows[name] = []
        for measure, (title, _) in _MEASURES.items():
            lines = [_line(one, method, measure, groups, middles, spans) for method, one in methods.items()]
            peak = np.nanmax([0.01, *(y for line in lines for y in line.y)]) * 1.1
            y = number_axis(title, 0, 1 if measure == "iou" else peak)
            rows[name].append(Plot(title, number_axis(label, *span), y, lines))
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
    result: Evaluation, method: str, measure: str, groups: list[Array], middles: Array, spans: list[str]
) -> Line:
    values = getattr(result.truth, measure) * _MEASURES[measure][1]
    known = [values[group][np.isfinite(values[group])] for group in groups]
    y = np.array([np.median(some) if len(some) and measure != "iou" else mean(some) for some in known])
    tooltips = [
        f"{method}: {value:.3g} over {counted(len(some), 'object')} of {span}"
        for value, some, span in zip(y, known, spans, strict=True)
    ]
    return Line(middles, y, tooltips)
