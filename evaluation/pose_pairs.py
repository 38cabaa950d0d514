"""Pose distances between the predictions and the instances of many scenes, where they are small enough."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..geometry.arrays import Array
from ..geometry.checks import finite_array
from ..geometry.errors import error_context
from ..geometry.mesh_model import MeshModel
from ..geometry.poses.arrays import split_list
from ..geometry.poses.groups import CUBE, SIDES, box_symmetries
from ..geometry.poses.space import EXTRA_KEY, MATCH_FRACTION, PoseSpace
from ..geometry.poses.surfaces import Surfaces, measure_surfaces
from ..geometry.shapes import SHAPE_SYMMETRY, PosedObject, Symmetry

SIZE_SLACK = 0.1
"""Sides that differ by less than about this fraction do not tell a predicted box's axes apart."""

_NODES = 8
_PAIRS_AT_ONCE = 2**14
_KEEPS_Z = CUBE[:, 2, 2]
_PRODUCTS = np.einsum("aij,bjk,cik->abc", CUBE, CUBE, CUBE).argmax(axis=2)


class NearPairs(NamedTuple):
    """Positions of a `prediction` and an `instance`, their `distance`, and its `ratio` to the threshold."""

    prediction: Array
    instance: Array
    distance: Array
    ratio: Array


class _PoseColumns:
    def __init__(self, objects: Sequence[PosedObject]) -> None:
        self.rotations, self.translations = split_list(objects)
        self.sizes = finite_array([obj.size for obj in objects], "size", (..., 3))
        self.symmetry = np.array([obj.symmetry for obj in objects], dtype=str)
        self.modelled = np.array([EXTRA_KEY in obj.extra for obj in objects], dtype=bool)
        self.primitive = np.array([obj.shape in SHAPE_SYMMETRY for obj in objects], dtype=bool)
        self.names = np.array([obj.name for obj in objects], dtype=object)


class Models:
    """The pose spaces of known models, each built once."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[Any, PoseSpace]] = {}

    def space(self, obj: PosedObject) -> PoseSpace:
        data, known = obj.extra[EXTRA_KEY], self._known.get(obj.name)
        if known is None or (known[0] is not data and known[0] != data):
            with error_context(f"object {obj.name!r}"):
                known = self._known[obj.name] = data, PoseSpace.from_dict(data)
        return known[1]


def with_pose_space(obj: PosedObject, model: MeshModel) -> PosedObject:
    """The object with the pose space of its mesh, at its own size and with its stated symmetry."""
    scale = float(obj.size.max())
    space = _unit_space(model, obj.symmetry, tuple((obj.size / scale).round(7).tolist()))
    lengths = {
        key: np.multiply(space[key], scale).tolist()
        for key in ("spread", "centroid", "diameter", "threshold")
    }
    return replace(obj, extra=obj.extra | {EXTRA_KEY: space | lengths})


@lru_cache(maxsize=256)
def _unit_space(model: MeshModel, symmetry: Symmetry, size: tuple[float, ...]) -> dict[str, Any]:
    triangles = model.triangles * (size / model.size)
    obj = PosedObject(
        id=1, name="", shape="mesh", symmetry=symmetry, size=np.array(size), triangles=triangles
    )
    return PoseSpace.of(obj).to_dict()


def near_pairs(
    instances: Sequence[PosedObject],
    instance_frames: Array,
    predictions: Sequence[PosedObject],
    prediction_frames: Array,
    fraction: float,
    models: Models,
) -> NearPairs:
    """Every prediction and instance of one frame that are within the instance's threshold of each other."""
    truth, predicted = _PoseColumns(instances), _PoseColumns(predictions)
    # Known models have no rows in `surfaces`, and the others none in `spaces`.
    row = np.cumsum(~truth.modelled) - 1
    surfaces = measure_surfaces([obj for obj in instances if EXTRA_KEY not in obj.extra], _NODES)
    spaces = {i: models.space(instances[i]) for i in np.flatnonzero(truth.modelled).tolist()}
    thresholds, centroids = np.empty(len(instances)), np.empty((len(instances), 3))
    thresholds[~truth.modelled], centroids[~truth.modelled] = fraction * surfaces.diameter, surfaces.centroid
    for i, space in spaces.items():
        thresholds[i], centroids[i] = space.threshold * (fraction / MATCH_FRACTION), space.centroid

    # The distance is at least the centroid's displacement, whichever way the prediction is rotated.
    centres = truth.translations + np.einsum("nij,nj->ni", truth.rotations, centroids)
    reach = (thresholds + np.linalg.norm(centroids, axis=1)) * (1 + 1e-9)
    p, t = _centres_within(predicted.translations, prediction_frames, centres, instance_frames, reach)
    allowed = ~predicted.modelled[p] | ~truth.modelled[t] | (predicted.names[p] == truth.names[t])
    p, t = p[allowed], t[allowed]

    distance = np.empty(len(p))
    for start in range(0, len(p), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        distance[part] = _distances(truth, t[part], predicted, p[part], surfaces, row, spaces)
    ratio = distance / thresholds[t]
    near = ratio <= 1 + 1e-12
    return NearPairs(p[near], t[near], distance[near], ratio[near])


def _centres_within(
    points: Array, point_frames: Array, centres: Array, centre_frames: Array, reach: Array
) -> tuple[Array, Array]:
    """The positions of points and centres of one frame that lie within the centre's `reach`."""
    first = np.searchsorted(point_frames, centre_frames)
    counts = np.searchsorted(point_frames, centre_frames, side="right") - first
    found = [np.empty((2, 0), dtype=np.intp)]
    for block in np.array_split(np.arange(len(centres)), 1 + counts.sum() // 2**18):
        t = np.repeat(block, counts[block])
        p = np.arange(len(t)) + np.repeat(
            first[block] + counts[block] - counts[block].cumsum(), counts[block]
        )
        offsets = points[p] - centres[t]
        near = np.einsum("ni,ni->n", offsets, offsets) <= reach[t] ** 2
        found.append(np.stack([p[near], t[near]]))
    p, t = np.hstack(found)
    return p, t


def _distances(
    truth: _PoseColumns,
    t: Array,
    predicted: _PoseColumns,
    p: Array,
    surfaces: Surfaces,
    row: Array,
    spaces: dict[int, PoseSpace],
) -> Array:
    """Each prediction is read as a pose of the instance, under the nearest permutation of its axes."""
    inverse = truth.rotations[t].swapaxes(1, 2)
    rotations = inverse @ predicted.rotations[p]
    offsets = np.einsum("nij,nj->ni", inverse, predicted.translations[p] - truth.translations[t])
    permutations = _permutations(truth, t, predicted, p)
    distance = np.full(len(t), np.inf)

    own = np.flatnonzero(~truth.modelled[t])
    shapes = Surfaces(*(column[row[t[own]]] for column in surfaces))
    symmetry, sizes = truth.symmetry[t[own]], truth.sizes[t[own]]
    distance[own] = _shape_distances(rotations[own], offsets[own], permutations[own], shapes, symmetry, sizes)

    by_space: dict[PoseSpace, list[int]] = {}
    for pair in np.flatnonzero(truth.modelled[t]).tolist():
        by_space.setdefault(spaces[t[pair]], []).append(pair)
    for space, members in by_space.items():
        member, permutation = np.nonzero(permutations[members])
        pairs = np.array(members)[member]
        found = space.distance_unchecked(np.eye(3), rotations[pairs] @ CUBE[permutation], offsets[pairs])
        np.minimum.at(distance, pairs, found)
    return distance


def _permutations(truth: _PoseColumns, t: Array, predicted: _PoseColumns, p: Array) -> Array:
    """(n, 24): the permutations of each prediction's axes that may stand for the instance's."""
    sizes = truth.sizes[t]
    stretch = np.abs(np.log(np.maximum(predicted.sizes[p], 1e-12))[:, SIDES[::4]] - np.log(sizes)[:, None])
    misfit = np.repeat(np.linalg.norm(stretch, axis=2), 4, axis=1)
    permutations = misfit <= misfit.min(axis=1, keepdims=True) + np.sqrt(2) * np.log1p(SIZE_SLACK)
    round_ = predicted.symmetry[p] == "revolution"
    permutations[round_ & (truth.symmetry[t] == "revolution")] = _KEEPS_Z != 0
    permutations[round_ & (truth.symmetry[t] == "revolution") & ~predicted.primitive[p]] = _KEEPS_Z > 0
    permutations[(predicted.symmetry[p] == "none") | (predicted.modelled[p] & truth.modelled[t])] = (
        np.arange(24) == 0
    )
    return permutations


def _shape_distances(
    rotations: Array, offsets: Array, permutations: Array, shapes: Surfaces, symmetry: Array, sizes: Array
) -> Array:
    """`PoseSpace.of(instance).distance` for many instances at once, at its least over `permutations`."""
    centroid, moments = shapes.centroid, shapes.covariance.copy()
    box, round_ = symmetry == "box", symmetry == "revolution"
    group = np.tile(np.arange(24) == 0, (len(rotations), 1))
    group[box] = box_symmetries(sizes[box])
    group[round_ & shapes.reversible] = np.arange(24) < 4
    moments[round_] = (moments[round_, 0, 0] + moments[round_, 2, 2])[:, None, None] * np.diag([0, 0, 1])
    moments[symmetry == "sphere"] = 0
    allowed = np.zeros_like(permutations)
    for element in np.flatnonzero(group.any(axis=0)):
        allowed[:, _PRODUCTS[:, element]] |= permutations & group[:, element, None]

    # With Q the permuted rotation, d² = |offset + (Q - 1) c|² + tr((Q - 1) M (Q - 1)ᵀ), which is linear in Q.
    pull = moments + (centroid - offsets)[:, :, None] * centroid[:, None, :]
    overlap = (rotations.swapaxes(1, 2) @ pull).reshape(-1, 9) @ CUBE.reshape(24, 9).T
    move = rotations @ CUBE[np.where(allowed, overlap, -np.inf).argmax(axis=1)] - np.eye(3)
    offsets = offsets + np.einsum("nij,nj->ni", move, centroid)
    squared = np.einsum("ni,ni->n", offsets, offsets) + np.einsum("nij,nij->n", move @ moments, move)
    return np.sqrt(np.maximum(squared, 0))
