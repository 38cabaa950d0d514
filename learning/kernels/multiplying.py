"""The inner loop of every kernel: a few rows of one matrix times sixteen columns of another.

Each sum is taken in one order, so no result depends on the block, the thread or the batch that it falls to.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .machine_code import Function, Value
from .running import vector_lanes

COLUMNS = 16
"""The floats in a cache line."""

UNROLLED = 4
"""A convolution's input channels must be a multiple of this."""


def rows_at_once() -> int:
    """Enough sums to keep the multipliers busy, and few enough to stay in registers."""
    return 6 if vector_lanes() == 8 else 8


def accumulate(
    code: Function,
    sums: list[Value],
    rows: Sequence[Value],
    panel: Value,
    terms: Value,
    apart: Value | None = None,
    upcoming: Callable[[Value], Value] | None = None,
) -> None:
    """Add to `sums` the `rows` times the `panel` (`terms`, `COLUMNS`).

    A row's terms lie so far `apart`. By default they lie side by side, and are a multiple of `UNROLLED`.
    `upcoming` gives, for each term, an address to fetch for later.
    """
    unrolled = UNROLLED if apart is None else 1
    with code.loop(terms, unrolled, sums) as term:
        along, down = term if apart is None else term * apart, term * COLUMNS
        for k in range(unrolled):
            factors = (panel + down + k * COLUMNS).load(COLUMNS)
            if upcoming is not None:
                upcoming(term + k).prefetch()
            for i, row in enumerate(rows):
                sums[i] += (row + along + k).load(1).repeated(COLUMNS) * factors
