"""Parts in a bin: stacked loosely here, dropped by Blender, and then checked.

Without `physics` they are dropped here, one by one. So are users' meshes, which have too many convex pieces.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ....geometry.shapes import PosedObject
from ....geometry.transforms import axis_rotation, nearest_rotation, rigid
from ...preset import ObjectsSection, PileSection
from ..convex import bounds, is_clear, join, moved, sweep, to_solids
from ..objects.templates import Template, sample_template
from ..parts import open_box
from ..random_numbers import integer, uniform
from ..structure.room import Fixture
from ..view import Subject
from .settling import aligned_boxes, come_to_rest

if TYPE_CHECKING:
    from ...blender.process import BlenderProcess

_ATTEMPTS, _DROPS = 8, 20
_PIECES = 160
"""Intricate parts come in smaller numbers, so that Blender has about this many convex pieces at most."""
_DOWN = (0.0, 0.0, -1.0)
_OVERLAP = 8e-4
_HOVER = 1e-3
_MOTION = 3e-3


FilledBin = tuple[list[tuple[Template, PosedObject]], Fixture, Subject]


def sample_bin(
    rng: Generator, objects: ObjectsSection, pile: PileSection, blender: BlenderProcess | None
) -> FilledBin:
    """A bin on the origin, with parts at rest in it. A pile that fails the checks is drawn again."""
    for _ in range(_ATTEMPTS):
        if result := _try_bin(rng, objects, pile, blender):
            return result
    raise UserError(
        "the parts do not come to rest without overlapping; lower the preset's `pile.layers`,"
        " `objects.count` or `objects.size`, or choose thicker `objects.kinds`"
    )


def _try_bin(
    rng: Generator, objects: ObjectsSection, pile: PileSection, blender: BlenderProcess | None
) -> FilledBin | None:
    templates = [sample_template(rng, objects) for _ in range(integer(rng, *pile.models))]
    shapes = [moved(template.pieces, np.eye(3), -template.centre) for template in templates]
    fewest, most = objects.count
    if not objects.meshes:
        most = min(most, max(fewest, _PIECES * len(shapes) // sum(map(len, shapes))))
    chosen = [integer(rng, 0, len(templates) - 1) for _ in range(integer(rng, fewest, most))]
    area = sum(float(np.sort(templates[i].obj.size)[1:].prod()) for i in chosen) / uniform(rng, *pile.layers)
    # A bin that is filled deeper than about half its width would hide its parts.
    area = max(area, (2.5 * sum(float(templates[i].obj.size.prod()) for i in chosen)) ** (2 / 3))
    aspect, least = uniform(rng, 1, 1.25), 0.6 * max(float(np.linalg.norm(m.obj.size)) for m in templates)
    x, y = (max(math.sqrt(area) / 2 * fraction, least) for fraction in (aspect, 1 / aspect))
    wall = uniform(rng, 0.004, 0.015)
    # While the parts fall, the walls are thick and tall, so that none passes through or over them.
    shaft = to_solids(
        part.moved(np.eye(3), np.array([0, 0, wall - 0.2])) for part in open_box(x, y, 2.0, 0.2)
    )
    if objects.meshes or not pile.physics or blender is None:
        poses = _drop_each(rng, [templates[i] for i in chosen], x, y, shaft)
    else:
        poses = _simulate(rng, shapes, chosen, x, y, shaft, blender)
    if poses is None:
        return None
    rotations = poses[:, :3, :3]
    parts = [moved(shapes[i], r, pose[:3, 3]) for i, r, pose in zip(chosen, rotations, poses, strict=True)]
    tops = [bounds(part)[1][2] for part in parts]
    leaning = [top for part, top in zip(parts, tops, strict=True) if not is_clear(part, shaft[1:], _HOVER)]
    height = max(leaning, default=max(tops)) * uniform(rng, 1.0, 1.15)
    placed = [
        (templates[i], templates[i].posed(number, rotation, pose[:3, 3] - rotation @ templates[i].centre))
        for number, (i, rotation, pose) in enumerate(zip(chosen, rotations, poses, strict=True), 1)
    ]
    subject = Subject(math.hypot(x + wall, y + wall), max(height, *tops))
    return placed, Fixture("bin", open_box(x, y, height, wall)), subject


def _simulate(
    rng: Generator,
    shapes: list[Array],
    chosen: list[int],
    x: float,
    y: float,
    shaft: Array,
    blender: BlenderProcess,
) -> Array | None:
    """Poses (n, 4, 4) of the centres of mass after all have fallen together; None if they fail the checks."""
    start, below = [], shaft[:1]
    for i in chosen:
        rotation, position = _hang(rng, shapes[i], x, y, below, 4)
        start.append(rigid(rotation, position))
        below = join(moved(shapes[i], rotation, position), below)
    poses, motion = blender.call(
        "generator.blender.inside.simulation:simulate", shapes, chosen, np.array(start), shaft
    )
    # Blender's single precision leaves the rotations not quite orthonormal.
    poses[:, :3, :3] = nearest_rotation(poses[:, :3, :3])
    parts = [moved(shapes[i], pose[:3, :3], pose[:3, 3]) for i, pose in zip(chosen, poses, strict=True)]
    return poses if motion.max() <= _MOTION and rests_in(parts, shaft) else None


def _drop_each(rng: Generator, templates: list[Template], x: float, y: float, shaft: Array) -> Array | None:
    """As `_simulate`, but each part settles among the earlier ones, which stay where they are."""
    poses, outlines, solids, boxes = [], shaft[:1], shaft, aligned_boxes(shaft)
    for template in templates:
        outline, body = (
            moved(each, np.eye(3), -template.centre) for each in (template.solids, template.pieces)
        )
        for _ in range(_DROPS):
            rotation, start = _hang(rng, outline, x, y, outlines, 16)
            size = tuple(template.obj.size.tolist())
            rests, position = come_to_rest(body, size, rotation, tuple(start.tolist()), solids, boxes, 0.0)
            if rests:
                break
        else:
            return None
        poses.append(rigid(rotation, position))
        body, outlines = moved(body, rotation, position), join(moved(outline, rotation, position), outlines)
        solids, boxes = join(solids, body), np.concatenate([boxes, aligned_boxes(body)])
    return np.array(poses)


def _hang(rng: Generator, part: Array, x: float, y: float, below: Array, tries: int) -> tuple[Array, Array]:
    """A random rotation, and the lowest of so many positions in which the part hangs just over `below`."""
    a, b = uniform(rng, 0, math.tau), uniform(rng, 0, math.tau)
    rotation = axis_rotation(2, a) @ axis_rotation(0, math.acos(uniform(rng, -1, 1))) @ axis_rotation(2, b)
    low, high = bounds(moved(part, rotation, np.zeros(3)))
    above, spots = bounds(below)[1][2] - low[2] + 0.01, []
    for _ in range(tries):
        u, v = (uniform(rng, 0.001 - side - low[i], side - high[i] - 0.001) for i, side in enumerate((x, y)))
        fall = sweep(moved(part, rotation, np.array([u, v, above])), below, _DOWN, above)[0]
        spots.append((above - fall + 0.002, u, v))
    z, u, v = min(spots)
    return rotation, np.array([u, v, z])


def rests_in(parts: list[Array], shaft: Array) -> bool:
    """Whether every part is in the bin, lies on something and has sunk into nothing."""
    cores = [_shrunk(part) for part in parts]
    for i, core in enumerate(cores):
        others = np.concatenate([shaft, *cores[:i], *cores[i + 1 :]])
        if bounds(core)[0][2] < 0 or not is_clear(core, others, 0.0):
            return False
        if is_clear(core, others, _OVERLAP + _HOVER):
            return False
    return True


def _shrunk(solids: Array) -> Array:
    affine = solids[:, 2:].reshape(-1, 3, 4).copy()
    half = np.linalg.norm(affine[..., :3], axis=1, keepdims=True)
    affine[..., :3] *= np.maximum(1 - _OVERLAP / 2 / math.sqrt(2) / half, 0.1)
    return np.concatenate([solids[:, :2], affine.reshape(-1, 12)], axis=1)
