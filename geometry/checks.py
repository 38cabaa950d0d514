"""Checks of the numbers that users give, in files or as arguments. Errors name the value at fault."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .arrays import Array
from .errors import UserError

STORED_SLACK, COMPUTED_SLACK = 5e-3, 0.02
"""How far R @ R.T may be from the identity: written with three decimals, or computed in half precision."""


def finite_array(value: Any, name: str, shape: tuple[Any, ...] | int = (...,)) -> Array:
    """Finite floats of `shape`, which may start with `...` for any leading dimensions.

    An integer asks for that many numbers, however they are nested, and gives them flat.
    """
    if value is None:
        raise UserError(f"`{name}` is missing")
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError, OverflowError):
        array = np.array(math.nan)
    if isinstance(shape, int):
        array, shape = array.ravel(), (shape,)
    batched = shape[:1] == (...,)
    tail = shape[1:] if batched else shape
    if batched and array.shape == (0,):
        return array.reshape(0, *tail)
    if (array.shape[array.ndim - len(tail) :] if batched else array.shape) == tail and np.isfinite(
        array
    ).all():
        return array
    wanted = "a finite number" if shape in ((), (1,)) else f"{' x '.join(map(str, tail))} finite numbers"
    shown = " ".join(f"{value!r:.200}".split())[:60]
    raise UserError(f"`{name}` is {shown}; it must be {wanted.strip()}{' each' if batched and tail else ''}")


def finite_number(value: Any, name: str) -> float:
    """One finite number. Nearly all in a file are plain ones, which need no NumPy."""
    if type(value) in (float, int) and -1e300 < value < 1e300:
        return float(value)
    return float(finite_array(value, name, 1)[0])


def positive(value: Any, name: str) -> float:
    if (number := finite_number(value, name)) <= 0:
        raise UserError(f"`{name}` is {value}; it must be a number above zero")
    return number


def check_rotations(matrices: Array, name: str, slack: float = COMPUTED_SLACK) -> None:
    """Refuse matrices (..., 3, 3) that are not rotations."""
    rows = matrices.reshape(-1, 9)
    # For one matrix, plain numbers are several times faster than NumPy.
    one = len(rows) == 1
    if not (is_rotation(rows[0].tolist(), slack) if one else is_rotation(rows.T.copy(), slack).all()):
        raise UserError(f"`{name}` is scaled or mirrored, or rounded too much; it must be a proper rotation")


def is_rotation(entries: Any, slack: float = COMPUTED_SLACK) -> Any:
    """Whether R (nine numbers, or nine arrays) is proper, with R @ R.T within `slack` of the identity."""
    a, b, c, d, e, f, g, h, i = entries
    return (
        (abs(a * a + b * b + c * c - 1) <= slack)
        & (abs(d * d + e * e + f * f - 1) <= slack)
        & (abs(g * g + h * h + i * i - 1) <= slack)
        & (abs(a * d + b * e + c * f) <= slack)
        & (abs(a * g + b * h + c * i) <= slack)
        & (abs(d * g + e * h + f * i) <= slack)
        & (a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g) > 0)
    )
