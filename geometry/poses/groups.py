"""Groups of proper symmetries, as stacks of rotations (g, 3, 3) that start with the identity."""

from __future__ import annotations

import itertools

import numpy as np

from ..arrays import Array
from ..errors import UserError
from ..transforms import nearest_rotation

MAX_SYMMETRIES = 720

CUBE = np.array(
    [
        rotation
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1.0, -1.0), repeat=3)
        if np.linalg.det(rotation := np.eye(3)[:, order] * signs) > 0
    ]
)
"""A box's 24 axis permutations: `rotation @ CUBE[i]` is the same box with the sides `size[SIDES[i]]`."""
SIDES = np.abs(CUBE).argmax(axis=1)


def box_symmetries(sizes: Array) -> Array:
    """Which of `CUBE` leave boxes of `sizes` (..., 3) as they are: (..., 24), with 4, 8 or 24 true."""
    order = np.argsort(sizes, axis=-1)
    ascending = np.take_along_axis(sizes, order, axis=-1)
    steps = np.diff(ascending, axis=-1, prepend=ascending[..., :1]) > 1e-6 * ascending
    ranks = np.take_along_axis(steps.cumsum(axis=-1), np.argsort(order, axis=-1), axis=-1)
    return (ranks[..., SIDES] == ranks[..., None, :]).all(axis=-1)


def close_group(generators: Array) -> Array:
    """All products of rotations (n, 3, 3). Listed symmetries are often rounded, so near ones are one."""
    generators = nearest_rotation(generators)
    angles = np.arccos(np.clip((np.trace(generators, axis1=1, axis2=2) - 1) / 2, -1, 1))
    same = min(np.radians(3), angles[angles > np.radians(0.2)].min(initial=np.pi) / 4)
    group = np.empty((MAX_SYMMETRIES, 3, 3))
    group[0], count = np.eye(3), 1
    for done in range(MAX_SYMMETRIES):
        if done == count:
            break
        products = group[done] @ generators
        while True:
            traces = products.reshape(-1, 9) @ group[:count].reshape(-1, 9).T
            products = products[traces.max(axis=1) < 1 + 2 * np.cos(same)]
            if not len(products):
                break
            if count == MAX_SYMMETRIES:
                raise UserError(
                    f"`symmetries` do not close into a group of up to {MAX_SYMMETRIES} rotations; "
                    "check them, or give `axes` for a solid of revolution"
                )
            group[count] = products[0]
            count += 1
    return group[:count].copy()


def across(axis: Array) -> Array:
    """A unit vector at a right angle to the unit vector `axis`."""
    least = np.abs(axis).argmin()
    other = np.eye(3)[least] - axis[least] * axis
    return other / np.linalg.norm(other)


def half_turn(axis: Array) -> Array:
    """The rotation by 180 degrees about a unit vector."""
    return 2 * np.outer(axis, axis) - np.eye(3)


def swing(start: Array, end: Array) -> Array:
    """The smallest rotation that takes one unit vector to another."""
    middle = start + end
    length = np.linalg.norm(middle)
    return half_turn(across(start)) if length < 1e-9 else half_turn(middle / length) @ half_turn(start)
