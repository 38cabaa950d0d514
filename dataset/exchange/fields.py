"""Checked values out of other people's files. Errors name the field; `error_context` adds the place."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ...geometry.arrays import Array
from ...geometry.checks import check_rotations, finite_array, finite_number
from ...geometry.errors import UserError
from ...geometry.transforms import nearest_rotation
from ..files import read_json

MAX_TABLE_BYTES = 512 << 20
"""Of a file that lists a whole scene or data set, such as `scene_gt.json` or a results CSV."""

_ROTATION_SLACK = 0.11  # Published ground truth is scaled by up to a few percent.


def numbers(data: Any, key: str, count: int) -> Array:
    """`count` finite numbers, flat, however they are nested."""
    return finite_array(data.get(key) if isinstance(data, dict) else None, key, count)


def number(data: Any, key: str) -> float:
    return finite_number(data.get(key) if isinstance(data, dict) else None, key)


def integer(data: Any, key: str) -> int:
    value = number(data, key)
    if value < 0 or not value.is_integer():
        raise UserError(f"`{key}` is {data[key]!r:.60}; it must be an integer, zero or more")
    return int(value)


def rotation(data: Any, key: str) -> Array:
    """The exact rotation (3, 3) that nine rounded numbers stand for."""
    return np.asarray(rotations([data], key)[0])


def rotations(listed: list[Any], key: str) -> Array:
    """(n, 3, 3): the `rotation` of each entry."""
    matrices = np.array([numbers(data, key, 9) for data in listed]).reshape(-1, 3, 3)
    check_rotations(matrices, key, _ROTATION_SLACK)
    return nearest_rotation(matrices)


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
