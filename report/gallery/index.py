"""Histograms of a whole set, each with an index of the frames behind its bars."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...geometry.arrays import Array
from ..charts import Axis, number_axis, round_step

_BINS = 32  # the bits of a mask


@dataclass(frozen=True, eq=False)
class Histogram:
    """Bit i of a frame's entry in `masks` says that bar i counts it, or one of its objects."""

    title: str
    counted: str
    ranges: list[str]
    counts: list[int]
    median: str
    masks: Array
    x: Axis
    y: Axis


def make_histograms(measures: Mapping[str, Array]) -> list[Histogram]:
    """From the joined measures of `write_chunk`. One for which no frame has a value is left out."""
    count = measures["count"]
    each, once = count.clip(min=0), np.ones_like(count)
    found = [
        _histogram("Size", "longest side", "m", "object", measures["size"], each),
        _histogram("Distance", "camera to centre", "m", "object", measures["distance"], each),
        _histogram("Elevation", "of the camera", "°", "frame", measures["elevation"], once),
        _histogram(
            "Occlusion", "hidden fraction", "%", "object", measures["occlusion"] * 100, each, (0, 100)
        ),
        _histogram("Objects", "in a frame", "", "frame", np.where(count < 0, np.nan, count), once),
    ]
    return [histogram for histogram in found if histogram is not None]


def _histogram(
    title: str,
    label: str,
    unit: str,
    counted: str,
    values: Array,
    per_frame: Array,
    span: tuple[float, float] | None = None,
) -> Histogram | None:
    """`per_frame` says how many of the values belong to each frame. With no `unit` they are integers."""
    known = np.isfinite(values)
    if not known.any():
        return None
    kept = values[known]
    low, high = span or (float(kept.min()), float(kept.max()))
    step = max(round_step(max(high - low, abs(high) / 10), _BINS - 2), 0 if unit else 1)
    first = math.floor(low / step + 1e-4)
    total = round((high - low) / step) if span else math.floor(high / step + 1e-4) + 1 - first
    # The nudge keeps a round value, which float32 may hold as slightly less, in the bar that starts at it.
    bins = (np.floor(kept / step + 1e-4) - first).clip(0, total - 1).astype(np.uint32)
    bits = np.zeros(len(values) + 1, "<u4")
    bits[:-1][known] = 1 << bins
    masks = np.bitwise_or.reduceat(bits, per_frame.cumsum() - per_frame) * (per_frame > 0)
    counts = np.bincount(bins, minlength=total).tolist()
    edges = [(first + at) * step for at in range(total + 1)]
    suffix = f" {unit}" if unit in ("m", "%") else unit
    ends = [edge + step if unit else edge + step - 1 for edge in edges[:-1]]
    ranges = [f"{a:g}" if a == b else f"{a:g} to {b:g}{suffix}" for a, b in zip(edges, ends, strict=False)]
    shift = 0 if unit else 0.5
    x = number_axis(f"{label}, {unit}".rstrip(", "), edges[0] - shift, edges[-1] - shift, integer=not unit)
    y = number_axis(f"{counted}s", 0, max(counts) * 1.05, integer=True)
    return Histogram(title, counted, ranges, counts, f"{np.median(kept):.3g}{suffix}", masks, x, y)
