"""Pairing the images of two streams by their time stamps."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np

STEREO_GAP = 0.02
"""Seconds: the furthest apart that a left and a right image may be."""

COLOUR_GAP = 0.05
"""The same for a depth image and the colour image that is drawn on."""

_STAMP = re.compile(r"(?<![\d.])(\d+\.\d{3,}|\d{10}[_-]\d{9}|\d{10}(?:\d{3}){0,3})(?!\.?\d)")

T = TypeVar("T")


def split_stamp(name: str) -> tuple[str, float] | None:
    """A name without its time stamp, and that in seconds. Integers are Unix time in s, ms, µs or ns.

    ROS's seconds and nanoseconds may stand apart, as in `1700000000_100000000`.
    """
    if not (found := list(_STAMP.finditer(name))):
        return None
    digits, (start, end) = re.sub("[_-]", "", found[-1][0]), found[-1].span()
    seconds = float(digits) if "." in digits else int(digits) / 10 ** (len(digits) - 10)
    return name[:start] + name[end:], seconds


def allowed_gap(stamps: Sequence[float], limit: float) -> float:
    """`limit`, or less in a fast stream, where the neighbour of a lost image must not take its place."""
    steps = np.diff(np.unique(stamps))
    return min(limit, 0.51 * float(np.median(steps))) if steps.size else limit


class Follower(Generic[T]):
    """Looks up a stream of (seconds, item) at rising times, holding only two items."""

    def __init__(self, stream: Iterable[tuple[float, T]]) -> None:
        self._stream = iter(stream)
        self._before: tuple[float, T] | None = None
        self._after = next(self._stream, None)

    def nearest(self, time: float, gap: float) -> T | None:
        """The item nearest to `time`, if one lies within `gap` seconds."""
        self._advance(time)
        near = [entry for entry in (self._before, self._after) if entry and abs(entry[0] - time) <= gap]
        return min(near, key=lambda entry: abs(entry[0] - time))[1] if near else None

    def latest(self, time: float) -> T | None:
        """The last item at or before `time`, or else the first."""
        self._advance(time)
        entry = self._before or self._after
        return None if entry is None else entry[1]

    def _advance(self, time: float) -> None:
        while self._after is not None and self._after[0] <= time:
            self._before, self._after = self._after, next(self._stream, None)


def pair_by_stamp(first: Iterable[str], second: dict[str, T], limit: float) -> dict[str, T]:
    """For each name in `first`, the item of `second` whose name differs only by a nearly equal time stamp."""
    streams: dict[str, list[tuple[float, T]]] = {}
    for name, item in second.items():
        if split := split_stamp(name):
            streams.setdefault(split[0], []).append((split[1], item))
    followers = {
        rest: (
            Follower(sorted(stream, key=lambda entry: entry[0])),
            allowed_gap([t for t, _ in stream], limit),
        )
        for rest, stream in streams.items()
    }
    pairs = {}
    for (rest, time), name in sorted((split, name) for name in first if (split := split_stamp(name))):
        if rest in followers and (found := followers[rest][0].nearest(time, followers[rest][1])) is not None:
            pairs[name] = found
    return pairs
