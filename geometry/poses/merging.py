"""Duplicate hypotheses merged by mean shift with a flat kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..checks import finite_array, positive
from ..shapes import PosedObject
from ..transforms import nearest_rotation
from .arrays import Poses, as_poses, as_weights, split_list
from .groups import CUBE, SIDES, swing
from .index import PoseIndex
from .space import PoseSpace
from .surfaces import cuboid_moments

_SHIFTS = 20
_KNOWN_AXES = {"revolution": (0.0, 0.0, 1.0), "sphere": (0.0, 0.0, 0.0)}


class MergedPoses(NamedTuple):
    """The modes `poses` (m, 4, 4), best first; their members' summed `scores` (m,); each hypothesis's mode,
    `labels` (n,)."""

    poses: Array
    scores: Array
    labels: Array


def merge_poses(
    space: PoseSpace, poses: Poses, scores: ArrayLike | None = None, radius: float | None = None
) -> MergedPoses:
    """Merge hypotheses for the poses of one object. The kernel's `radius` defaults to the threshold.

    `scores` are weights, so they cannot be negative.
    """
    rotations, translations = split_list(poses)
    weights = as_weights(scores, len(rotations), "scores")
    reach = space.threshold if radius is None else positive(radius, "radius")
    stack = as_poses(rotations, translations)
    index = PoseIndex(space, stack)

    def mean(members: Array) -> Array:
        if len(members) == 1:
            return stack[members[0]]
        return as_poses(*space.average_unchecked(rotations[members], translations[members], weights[members]))

    alone = index.isolated(reach)

    def around(seed: int, members: Array) -> Array:
        return members if alone[seed] else np.asarray(index.within(mean(members), reach))

    cores, labels = _mean_shift(weights, around)
    totals = np.bincount(labels, weights, len(cores))
    order = np.argsort(-totals, kind="stable")
    modes = np.reshape([mean(cores[i]) for i in order], (-1, 4, 4))
    return MergedPoses(modes, totals[order], np.argsort(order)[labels])


def merge_boxes(objects: Sequence[PosedObject], radius: float = 0.25) -> list[PosedObject]:
    """Merge scored boxes whose sizes, and order of axes, may differ. The result is best first.

    Each is its best member with the score-weighted mean centre, size and rotation. Boxes are compared by
    centre and surface spread, within `radius` times the best member's diagonal. A box whose centre lies
    outside the mean is never merged into it, so thin objects in a stack stay apart.
    """
    positive(radius, "radius")
    rotations, centres = split_list(objects)
    sizes = finite_array([obj.size for obj in objects], "size", (..., 3))
    scores = [1.0 if obj.score is None else obj.score for obj in objects]
    weights = as_weights(scores, len(objects), "scores")
    spreads = (rotations * np.sqrt(cuboid_moments(sizes))[:, None, :]) @ rotations.swapaxes(1, 2)
    points = np.hstack([centres, spreads.reshape(-1, 9)])
    reach = radius**2 * (sizes**2).sum(axis=1)

    def around(seed: int, members: Array) -> Array:
        offsets = points - weights[members] @ points[members] / weights[members].sum()
        near = np.flatnonzero(np.einsum("ni,ni->n", offsets, offsets) <= reach[seed])
        return near[(np.abs(offsets[near, :3] @ rotations[seed]) <= sizes[seed] / 2).all(axis=1)]

    merged = []
    for core in _mean_shift(weights, around)[0]:
        core = core[np.argsort(-weights[core], kind="stable")]
        best = objects[core[0]]
        if len(core) > 1:
            fractions = weights[core] / weights[core].sum()
            rotation, size = _mean_box([objects[i] for i in core], rotations[core], sizes[core], fractions)
            size = best.size if best.parts or best.triangles is not None else size
            best = replace(best, rotation=rotation, size=size, translation=fractions @ centres[core])
        merged.append((-weights[core[0]], best))
    return [obj for _, obj in sorted(merged, key=lambda entry: entry[0])]


def _mean_shift(weights: Array, around: Callable[[int, Array], Array]) -> tuple[list[Array], Array]:
    """The members that make each mode, and every hypothesis's mode.

    `around(seed, members)` gives the hypotheses in the window about the mean of `members`. The heaviest
    hypothesis with no mode yet climbs; if most of the weight where it ends has a mode, it joins that one.
    """
    labels = np.full(len(weights), -1, dtype=np.intp)
    cores: list[Array] = []
    for seed in np.argsort(-weights, kind="stable").tolist():
        if labels[seed] >= 0:
            continue
        members = np.array([seed])
        for _ in range(_SHIFTS):
            window = around(seed, members)
            if not len(window) or np.array_equal(window, members):
                break
            members = window
        free = members[labels[members] < 0]
        label = len(cores)
        if len(free) < len(members):
            owners, owner = np.unique(labels[members], return_inverse=True)
            if (strongest := owners[np.bincount(owner, weights[members]).argmax()]) >= 0:
                label = strongest
        if label == len(cores):
            cores.append(free)
        labels[free] = labels[seed] = label
    return cores, labels


def _mean_box(
    objects: list[PosedObject], rotations: Array, sizes: Array, fractions: Array
) -> tuple[Array, Array]:
    """The mean rotation and size, after permuting each box's axes to suit the first box's."""
    best, first = objects[0], rotations[0]
    if best.symmetry == "sphere":
        return first, sizes[0] * (fractions @ sizes.mean(axis=1)) / sizes[0].mean()
    relative = first.T @ rotations
    fit = relative.reshape(-1, 9) @ CUBE.swapaxes(1, 2).reshape(24, 9).T
    if best.symmetry == "revolution":
        fit = np.abs(relative[:, 2, SIDES[:, 2]]) + 1e-9 * fit
        fit -= 2 * (relative[:, 2] @ CUBE[:, :, 2].T < 0)
    permutation = fit.argmax(axis=1)
    permuted, sides = rotations @ CUBE[permutation], np.take_along_axis(sizes, SIDES[permutation], axis=1)
    size = fractions @ sides
    # A sphere says nothing of the rotation, and a solid of revolution nothing of the spin about its axis.
    known = np.array([_KNOWN_AXES.get(obj.symmetry, (1.0, 1.0, 1.0)) for obj in objects])
    axis_weights = fractions[:, None] * np.take_along_axis(known, SIDES[permutation], axis=1)
    total = np.einsum("nij,nj->ij", permuted, axis_weights)
    if best.symmetry == "revolution":
        size[:2] = sizes[0, :2] * size[:2].sum() / sizes[0, :2].sum()
        return swing(first[:, 2], total[:, 2] / np.linalg.norm(total[:, 2])) @ first, size
    return nearest_rotation(total * cuboid_moments(size)), size
