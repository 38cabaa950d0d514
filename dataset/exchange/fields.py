"""Checked values out of other people's files. Errors name the field; `error_context` adds the place."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ..files import read_json
from ..frame import is_plain_number

MAX_TABLE_BYTES = 512 << 20
"""Of a file that lists a whole scene or data set, such as `scene_gt.json` or a results CSV."""

_ROTATION_SLACK = 0.05  # Published truth is off by a percent or two, and so are half-precision results.


def numbers(data: Any, key: str, count: int) -> Array:
    """`count` finite numbers, flat, however they are nested."""
    if not isinstance(data, dict) or key not in data:
        raise UserError(f"`{key}` is missing")
    try:
        values = np.array(data[key], dtype=float).ravel()
    except (TypeError, ValueError, OverflowError):
        values = np.zeros(0)
    if len(values) != count or not all(map(math.isfinite, values.tolist())):
        wanted = f"{count} numbers" if count > 1 else "a number"
        raise UserError(f"`{key}` is {data[key]!r:.60}; it must be {wanted}")
    return values


def number(data: Any, key: str) -> float:
    value = data.get(key) if isinstance(data, dict) else None
    return float(value if is_plain_number(value) else numbers(data, key, 1)[0])


def whole(data: Any, key: str) -> int:
    value = number(data, key)
    if value < 0 or not value.is_integer():
        raise UserError(f"`{key}` is {data[key]!r:.60}; it must be a whole number")
    return int(value)


def rotation(data: Any, key: str) -> Array:
    """The exact rotation (3, 3) that nine rounded numbers stand for."""
    return np.asarray(rotations([data], key)[0])


def rotations(listed: list[Any], key: str) -> Array:
    """(n, 3, 3): the `rotation` of each entry."""
    matrices = np.array([numbers(data, key, 9) for data in listed]).reshape(-1, 3, 3)
    left, stretch, right = np.linalg.svd(matrices)
    if (np.abs(stretch - 1) > _ROTATION_SLACK).any() or (np.linalg.det(matrices) < 0).any():
        raise UserError(f"`{key}` is scaled or mirrored; it must hold a proper rotation, row by row")
    return np.asarray(left @ right)


def entries(value: Any, what: str) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(entry, dict) for entry in value):
        raise UserError(f"{what} must be a list of JSON objects")
    return value


def read_by_id(path: Path) -> dict[int, Any]:
    """A JSON object whose keys are ids."""
    data = read_json(path, MAX_TABLE_BYTES)
    if not isinstance(data, dict) or not all(key.isdecimal() for key in data):
        raise UserError(f'{path} must be a JSON object whose keys are ids, such as "12"')
    return {int(key): value for key, value in data.items()}
