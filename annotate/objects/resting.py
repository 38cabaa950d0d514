"""Objects that rest on the table, z = 0, or on each other. World frame; needs only NumPy."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ...geometry.intersect import hit_cuboid, hit_cylinder, hit_sphere
from ...geometry.shapes import Box, PosedObject, Primitive

TOUCHING = 2e-5
"""Metres within which an object counts as lying on its support."""

_FEET = np.array(list(itertools.product((-0.3, 0.0, 0.3), repeat=2)))


def lowest(obj: PosedObject) -> float:
    """The height of the object's lowest point."""
    if obj.triangles is not None:
        return float((obj.triangles @ obj.rotation[2]).min() + obj.translation[2])
    return min(float(part.translation[2]) - _reach_down(part) for part in obj.primitives())


def support_height(obj: Box, others: Sequence[PosedObject]) -> float:
    """The highest surface of `others` over or under the middle of the object's footprint, or 0.

    The outer fifth of the footprint is left out, so that neighbours may touch or overlap a little.
    """
    level = np.argsort(np.abs(obj.rotation[2]))[:2]
    feet = obj.translation + _FEET @ (obj.rotation * obj.size)[:, level].T
    height = 0.0
    for other in others:
        reach = float(np.linalg.norm(other.size)) / 2
        if np.linalg.norm((feet - other.translation)[:, :2], axis=1).min() < reach:
            feet[:, 2] = other.translation[2] + 2 * reach
            height = max(height, *(feet[0, 2] - _fall(feet, part) for part in other.primitives()))
    return float(height)


def settle(objects: Sequence[PosedObject], resting: Collection[int], moved: Collection[int] = ()) -> Array:
    """How far each must rise (n,) for those whose index is in `resting` to lie on what is below them.

    Of two resting ones that overlap at the same height, the one in `moved`, or else the later, goes on top.
    """
    bottoms = [lowest(obj) for obj in objects]
    levels = [round(max(bottom, 0), 3) for bottom in bottoms]
    order = sorted(range(len(objects)), key=lambda i: (levels[i], i not in resting, i in moved, i))
    lifts = np.zeros(len(objects))
    below: list[PosedObject] = []
    for index in order:
        if index in resting:
            lifts[index] = support_height(objects[index], below) - bottoms[index]
        below.append(objects[index].moved(np.eye(3), np.array([0, 0, lifts[index]])))
    return np.where(np.abs(lifts) > TOUCHING, lifts, 0.0)


def at_rest(objects: Sequence[PosedObject]) -> list[bool]:
    """For each, whether it is level, and lies on the table or on another where `settle` would leave it."""
    bottoms = [lowest(obj) for obj in objects]

    def rests(obj: PosedObject, bottom: float) -> bool:
        below = [
            other
            for other, low in zip(objects, bottoms, strict=True)
            if other is not obj and low < bottom + 1e-3
        ]
        level = np.abs(obj.rotation[2]).max() > 1 - 1e-8
        return bool(level and abs(support_height(obj, below) - bottom) <= TOUCHING)

    return list(map(rests, objects, bottoms))


def levelled(obj: PosedObject) -> PosedObject:
    """`obj` after the smallest rotation that makes one of its axes vertical."""
    index = np.argmax(np.abs(obj.rotation[2]))
    axis = obj.rotation[:, index] * np.sign(obj.rotation[2, index])
    cross = np.array([[0, 0, -axis[0]], [0, 0, -axis[1]], [axis[0], axis[1], 0]])
    return replace(obj, rotation=(np.eye(3) + cross + cross @ cross / (1 + axis[2])) @ obj.rotation)


def _reach_down(part: Primitive) -> float:
    x, y, z = part.rotation[2] * part.size / 2
    if part.shape == "cylinder":
        return float(max(np.hypot(x, y) + z, np.hypot(x, y) * part.taper - z))
    return float(np.linalg.norm((x, y, z), 1 if part.shape == "cuboid" else 2))


def _fall(points: Array, part: Primitive) -> float:
    """The shortest way straight down from any of the points to the primitive."""
    to_unit = part.rotation / (part.size / 2)
    ray = (*((points - part.translation) @ to_unit).T, *-to_unit[2])
    if part.shape == "cylinder":
        return float(hit_cylinder(*ray, part.taper, part.bore).min())  # type: ignore[call-arg]
    return float((hit_cuboid if part.shape == "cuboid" else hit_sphere)(*ray).min())
