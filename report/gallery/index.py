"""The columns by which the page sorts and filters a whole set, and their histograms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ..charts import Axis, number_axis, round_step
from ..legend import PROPERTIES, Quantity
from .chunks import Chunk

_BARS = 24
_NAMES = 100
_DIGITS = 4  # enough for any bar's edges
_QUANTITIES = {
    "iou": Quantity("IoU", "0 for a miss", ""),
    "missed": Quantity("Missed", "objects in a frame", ""),
    "false": Quantity("False", "boxes in a frame", ""),
    **PROPERTIES,
    "elevation": Quantity("Elevation", "of the camera", "°"),
    "objects": Quantity("Objects", "in a frame", ""),
}
_COUNTS = ("missed", "false", "objects")
_OF_FRAMES = (*_COUNTS, "elevation")
_TOPS = {"iou": 1, "occlusion": 100}


class Column(NamedTuple):
    """The distinct `values` in rising order, and each row's index among them, or one more if it has none."""

    values: Sequence[Any]
    codes: Array

    def script(self) -> dict[str, Any]:
        codes = self.codes.astype(np.min_scalar_type(self.codes.max(initial=0)).newbyteorder("<"))
        return {"values": self.values, "width": codes.itemsize, "codes": codes.tobytes()}


class Bar(NamedTuple):
    """It counts the values from `low` to under `high`; of integers, `high` too."""

    low: float
    high: float
    total: int


@dataclass(frozen=True, eq=False)
class Histogram:
    key: str
    quantity: Quantity
    counted: str
    integer: bool
    bars: list[Bar]
    median: str
    column: Column
    x: Axis
    y: Axis


class Index(NamedTuple):
    """`worst` has the positions of all frames, and `totals` the figures, if predictions are paired.

    Beside those of the histograms, `columns` has each `object`'s name, each frame's `count` of them and its
    rank among the `worst`. `names` are the commonest of the objects'.
    """

    histograms: list[Histogram]
    columns: dict[str, Column]
    objects: int
    names: list[str]
    damaged: list[int]
    worst: Array | None
    totals: dict[str, float] | None


def make_index(chunks: Sequence[Chunk], *, predicted: bool) -> Index:
    keys = chunks[0].measures.keys() - {"name"}
    measures = {key: np.concatenate([chunk.measures[key] for chunk in chunks]) for key in keys}
    names = _names(chunks)
    columns = {"object": names, "count": Column([], np.nan_to_num(measures["objects"]).astype("u4"))}
    worst = totals = None
    if predicted and len(names.codes):
        worst, totals = _worst_first(measures["cost"]), _totals(measures)
        columns["worst"] = Column([], worst.argsort())
    else:  # Where nothing is labelled, no prediction is false.
        measures["missed"][:] = measures["false"][:] = np.nan
    histograms = make_histograms(measures)
    commonest = np.sort(np.argsort(-np.bincount(names.codes), kind="stable")[:_NAMES])
    return Index(
        histograms=histograms,
        columns=columns | {one.key: one.column for one in histograms},
        objects=len(names.codes),
        names=[names.values[at] for at in commonest],
        damaged=np.flatnonzero(np.isnan(measures["objects"])).tolist(),
        worst=worst,
        totals=totals,
    )


def _names(chunks: Sequence[Chunk]) -> Column:
    used = {chunk.names[at] for chunk in chunks for at in np.unique(chunk.measures["name"]).tolist()}
    places = {name: at for at, name in enumerate(sorted(used, key=lambda name: (name.casefold(), name)))}
    codes = [
        np.array([places.get(name, 0) for name in one.names], "u4")[one.measures["name"]] for one in chunks
    ]
    return Column(list(places), np.concatenate(codes))


def _worst_first(costs: Array) -> Array:
    """Last come the frames that have no predictions."""
    from ...evaluation.boxes.pairing import worst_first  # Loads SciPy, which is slow.

    return np.append(worst_first(costs), np.flatnonzero(np.isnan(costs)))


def _totals(measures: Mapping[str, Array]) -> dict[str, float]:
    ious = measures["iou"][np.isfinite(measures["iou"])]
    totals = {key: float(np.nansum(measures[key])) for key in ("missed", "false")}
    return totals | {
        "hidden": len(measures["iou"]) - len(ious),
        "iou": ious.sum(dtype=float) / max(len(ious), 1),
    }


def make_histograms(measures: Mapping[str, Array]) -> list[Histogram]:
    """One for which no frame has a value is left out."""
    return [_histogram(key, measures[key]) for key in _QUANTITIES if np.isfinite(measures[key]).any()]


def _histogram(key: str, measured: Array) -> Histogram:
    quantity, integer, top = _QUANTITIES[key], key in _COUNTS, _TOPS.get(key)
    column = _column(measured, quantity.scale, top)
    values = np.array(column.values)
    weights = np.bincount(column.codes)[: len(values)]
    low, high = (0, top) if top else (values[0], values[-1])
    step = max(round_step(max(high - low, abs(high) / 10), _BARS), 1 if integer else 0)
    first, last = math.floor(low / step + 1e-9), math.floor(high / step + (-1e-9 if top else 1e-9))
    edges = [float(f"{at * step:.9g}") for at in range(first, last + 2)]
    counts = np.bincount(np.digitize(values, edges[1:-1]), weights, len(edges) - 1).astype(int).tolist()
    bars = [Bar(a, b - integer, count) for a, b, count in zip(edges, edges[1:], counts, strict=False)]
    counted, shift = "frame" if key in _OF_FRAMES else "object", integer / 2
    x = number_axis(quantity.label, edges[0] - shift, edges[-1] - shift, integer=integer)
    y = number_axis(f"{counted}s", 0, max(counts) * 1.05, integer=True, steps=3)
    median = quantity.text(values[np.searchsorted(weights.cumsum(), weights.sum() / 2)])
    return Histogram(key, quantity, counted, integer, bars, median, column, x, y)


def _column(measured: Array, scale: float, top: float | None) -> Column:
    """Values are cut to a few decimal digits, so that the page finds in a range exactly what its bars count.

    Those at the `top` of their scale go just under it, into the last bar.
    """
    known = np.isfinite(measured)
    values = measured[known].astype(float) * scale
    values = values.clip(0, top * (1 - 10.0**-_DIGITS)) if top else values
    power = 10 ** (_DIGITS - 1 - np.floor(np.log10(np.abs(values).clip(min=0.01))))
    # The nudge keeps a round value, which float32 may hold as slightly less, in the bar that starts at it.
    values = np.floor(values * power + 2e-3) / power
    distinct = np.unique(values)
    codes = np.full(len(measured), len(distinct), "u4")
    codes[known] = np.searchsorted(distinct, values)
    return Column(distinct.tolist(), codes)
