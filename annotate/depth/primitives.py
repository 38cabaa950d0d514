"""The level primitive whose rendered depth is most like an object's."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...geometry.arrays import Array
from ...geometry.raycast import Window, cast_primitive
from ...geometry.shapes import Box, Primitive
from ...geometry.transforms import axis_rotation
from ..objects.placing import KIND_SHAPES, MIN_SIDE
from .segmenting import Patch

_SIDE = 60  # pixels that are rendered, across and down
_LYING = np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]])  # puts a cylinder's axis along x


def best_primitive(patch: Patch, mask: Array, bounds: Box, kinds: Sequence[str]) -> tuple[Primitive, float]:
    """The best of `kinds` (keys of `placing.SOLVERS`) that stands where the level box `bounds` does.

    Also returns its misfit: about the fraction of the mask's pixels at which its depth is wrong.
    """
    search = _Search(patch, mask, float(bounds.translation[2] - bounds.size[2] / 2))
    starts = [(kind, values) for kind in kinds for values in _starts(kind, bounds, patch.eye)]
    _, kind, values = min((search.refine(*start, rounds=3) for start in starts), key=lambda fit: fit[0])
    misfit, kind, values = search.refine(kind, values, rounds=8)
    return search.primitive(kind, values), misfit


def _starts(kind: str, bounds: Box, eye: Array) -> list[Array]:
    """First guesses of x, y, yaw, length, width and height. A round kind ignores some of them."""
    (x, y), (length, width, height) = bounds.translation[:2], bounds.size
    yaw = math.atan2(bounds.rotation[1, 0], bounds.rotation[0, 0])
    if kind == "box":
        return [np.array([x, y, yaw, length, width, height])]
    if kind == "lying":
        axes = ((yaw, length), (yaw + math.pi / 2, width))
        return [np.array([x, y, angle, side, height, height]) for angle, side in axes]
    # A round object shows its whole width, but may show only its near side.
    away, diameter = math.atan2(y - eye[1], x - eye[0]), max(length, width)
    back = abs(length - width) / 2
    return [np.array([x + back * math.cos(away), y + back * math.sin(away), 0, diameter, diameter, height])]


def _moves(kind: str, values: Array) -> Array:
    """Changes (n, 6) of the values that each move one part of the surface by about a metre."""
    cos, sin = math.cos(values[2]), math.sin(values[2])
    yaw, longer, wider, taller = np.eye(6)[2:]
    yaw = yaw * 2 / values[3:5].max()
    along, across = np.array([[cos, sin, 0, 0, 0, 0], [-sin, cos, 0, 0, 0, 0]])
    ends, sides = [longer + along / 2, longer - along / 2], [wider + across / 2, wider - across / 2]
    moves = {
        "box": [yaw, *ends, *sides],
        "cylinder": [along, across, longer],
        "lying": [across, yaw, *ends],
        "sphere": [along, across],
    }
    return np.array([taller, *moves[kind]])


class _Search:
    """A primitive should meet the object's pixels at their depth, and stand in front of no others."""

    def __init__(self, patch: Patch, mask: Array, floor: float) -> None:
        pixels = np.argwhere(mask)
        margin = 3 + np.ptp(pixels, axis=0).max() // 6
        (y0, x0), (y1, x1) = np.maximum(pixels.min(axis=0) - margin, 0), pixels.max(axis=0) + margin
        step = math.ceil(math.sqrt((x1 - x0) * (y1 - y0)) / _SIDE)
        cloud = patch.cloud.sampled(step, Window(x0, y0, x1, y1))
        self.camera, self.depth = cloud.camera, np.nan_to_num(cloud.depth)
        self.own = mask[y0:y1:step, x0:x1:step]
        self.world_to_camera, self.floor = patch.world_to_camera, floor
        self.tolerance = 3 * (patch.spacing + patch.noise) + 0.002

    def primitive(self, kind: str, values: Array) -> Primitive:
        x, y, yaw, length, width, height = values.tolist()
        rotation, centre = axis_rotation(2, yaw), np.array([x, y, self.floor + height / 2])
        if kind == "lying":
            size, rotation = [height, height, length], rotation @ _LYING
        else:
            size = [height] * 3 if kind == "sphere" else [length, width if kind == "box" else length, height]
        return Primitive(shape=KIND_SHAPES[kind], size=np.array(size), rotation=rotation, translation=centre)

    def misfit(self, kind: str, values: Array) -> float:
        if values[3:].min() < MIN_SIDE:
            return math.inf
        primitive = self.primitive(kind, values).transformed(self.world_to_camera)
        rendered = cast_primitive(self.camera, primitive, Window(0, 0, self.camera.width, self.camera.height))
        in_front = (self.depth - rendered) / self.tolerance
        errors = np.where(self.own, in_front, np.maximum(in_front, 0))
        return float(np.minimum(errors**2, 1).sum() / max(self.own.sum(), 1))

    def refine(self, kind: str, values: Array, rounds: int) -> tuple[float, str, Array]:
        """Pattern search. Returns the misfit, the kind and the values."""
        best, step = self.misfit(kind, values), self.tolerance / 2
        for _ in range(rounds):
            before = best
            for move in _moves(kind, values):
                for change in (step * move, -step * move):
                    while (misfit := self.misfit(kind, values + change)) < best - 1e-4:
                        best, values = misfit, values + change
            step *= 0.5 if best > 0.9 * before else 0.8
        return best, kind, values
