"""Single random numbers, several times quicker than the generator's own methods give them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeVar

from numpy.random import Generator

_T = TypeVar("_T")


def uniform(rng: Generator, low: float, high: float) -> float:
    return low + (high - low) * rng.random()


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def integer(rng: Generator, low: int, high: int) -> int:
    """From `low` to `high`, both included."""
    return low + int((high - low + 1) * rng.random())


def one_of(rng: Generator, options: Sequence[_T]) -> _T:
    return options[int(len(options) * rng.random())]


def clamped(span: tuple[float, float], limits: tuple[float, float]) -> tuple[float, float]:
    """The part of `span` within `limits`, or else the limit that is nearest to it."""
    low, high = limits
    return min(max(span[0], low), high), min(max(span[1], low), high)


def weighted(rng: Generator, weights: Mapping[_T, float]) -> _T:
    left = sum(weights.values()) * rng.random()
    for option, weight in weights.items():
        left -= weight
        if left < 0:
            return option
    return max(weights, key=weights.__getitem__)
