"""An object of the catalogue or a mesh, at its size, in its tight box, and the ways in which it rests."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.mesh_model import MeshModel
from ....geometry.shapes import PosedObject, Primitive, Symmetry
from ....geometry.transforms import axis_rotation
from ....geometry.vectors import Vector
from ...mesh_sources import MeshSource
from ...preset import ObjectsSection
from ..catalogue import KINDS
from ..convex import bounds, moved, settle, to_solids
from ..parts import Span
from ..random_numbers import clamped, integer, log_uniform, one_of, uniform, weighted
from .hulls import convex_model

_MESH_POSES = {"square": 1.0, "tumbled": 1.0}
_STAVE_ERROR = 6e-4
"""How far the staves that stand in for a hollow cylinder may stand out from it, in metres."""


@dataclass(frozen=True, eq=False)
class Template:
    """An object at the origin. `groups` numbers each part's material; `centre` is that of its mass."""

    obj: PosedObject
    groups: tuple[int, ...]
    solids: Array
    centre: Array
    volume: float

    @property
    def length(self) -> float:
        return float(self.obj.size.max())

    @property
    def poses(self) -> Mapping[str, float]:
        """The weights of the ways in which it rests."""
        return _MESH_POSES if self.obj.model else KINDS[self.obj.name].poses

    @cached_property
    def pieces(self) -> Array:
        """Convex solids that cover the object and, unlike `solids`, leave its holes open."""
        if model := self.obj.model:
            return _scaled(convex_model(model).pieces, self.length / model.size.max())
        parts = self.obj.primitives()
        if not any(part.bore for part in parts):
            return self.solids
        return np.concatenate([_staves(part) if part.bore else to_solids([part]) for part in parts])

    def posed(self, number: int, rotation: Array, translation: Array) -> PosedObject:
        return replace(self.obj, id=number, rotation=rotation, translation=translation)


def sample_template(rng: Generator, objects: ObjectsSection, preferred: Span = (0.0, math.inf)) -> Template:
    """A random object. Its longest side obeys, in order: `objects.size`, `preferred`, its kind's range.

    A mesh has its true size instead, or else one within its source's `size`.
    """
    if objects.meshes:
        weights: dict[int | None, float] = {None: sum(objects.kinds.values())}
        weights |= {i: source.weight or len(source.load()) for i, source in enumerate(objects.meshes)}
        if (index := weighted(rng, weights)) is not None:
            return _sample_mesh(rng, objects.meshes[index], preferred)
    name = weighted(rng, objects.kinds)
    lengths = clamped(KINDS[name].size, clamped(preferred, objects.size))
    return build_template(rng, name, log_uniform(rng, *lengths))


def _sample_mesh(rng: Generator, source: MeshSource, preferred: Span) -> Template:
    model = one_of(rng, source.load())
    scale = log_uniform(rng, *clamped(preferred, source.size)) / model.size.max() if source.size else 1.0
    return mesh_template(model, scale, source.symmetry)


def mesh_template(model: MeshModel, scale: float = 1.0, symmetry: Symmetry = "none") -> Template:
    """Its `solids` are one hull round it all."""
    convex, size = convex_model(model), model.size * scale
    obj = PosedObject(id=0, name=model.name, shape="mesh", symmetry=symmetry, size=size, model=model)
    return Template(obj, (0,), _scaled(convex.hull, scale), convex.centre * scale, convex.volume * scale**3)


def _scaled(solids: Array, scale: float) -> Array:
    return moved(solids, scale * np.eye(3), np.zeros(3))


def build_template(rng: Generator, name: str, length: float) -> Template:
    """An object of one of `KINDS`, with random proportions, whose longest side is `length`."""
    design = KINDS[name].design(rng)
    drawn = [part for group in design for part in group]
    low, high = np.array(bounds(to_solids(drawn)))
    scale, middle = length / (high - low).max(), (low + high) / 2
    parts = tuple(
        replace(part, size=part.size * scale, translation=(part.translation - middle) * scale)
        for part in drawn
    )
    plain = name == parts[0].shape
    obj = PosedObject(
        id=0,
        name=name,
        shape=parts[0].shape if plain else "composite",
        symmetry=KINDS[name].symmetry,
        size=(high - low) * scale,
        parts=() if plain else parts,
    )
    volumes, centres = zip(*map(_mass, parts), strict=True)
    groups = tuple(number for number, group in enumerate(design) for _ in group)
    return Template(obj, groups, to_solids(parts), np.dot(volumes, centres) / sum(volumes), sum(volumes))


def _mass(part: Primitive) -> tuple[float, Array]:
    """A part's volume and its centre."""
    x, y, z = part.size.tolist()
    if part.shape != "cylinder":
        return x * y * z * (1 if part.shape == "cuboid" else math.pi / 6), part.translation
    k = part.taper
    rise = z * (k * k - 1) / (4 * (1 + k + k * k))
    volume = x * y * z * math.pi / 12 * (1 + k + k * k) * (1 - part.bore**2)
    return volume, part.translation + rise * part.rotation[:, 2]


def _staves(tube: Primitive) -> Array:
    count = max(math.ceil(math.pi * math.sqrt(tube.size[:2].max() / 4 / _STAVE_ERROR)), 6)
    inner, half_width = tube.bore * math.cos(math.pi / count), math.sin(math.pi / count)
    middle, narrowing = (1 + inner) / 2, (1 - tube.taper) / 2
    stave = np.array(
        [[1 - middle, 0, -middle * narrowing, middle * (1 - narrowing)], [0, half_width, 0, 0], [0, 0, 1, 0]]
    )
    rotations = np.array([axis_rotation(2, math.tau * i / count) for i in range(count)])
    affine = (tube.size[:, None] / 2 * rotations @ stave).reshape(count, 12)
    solids = np.concatenate([np.tile((0.0, tube.taper), (count, 1)), affine], axis=1)
    return moved(solids, tube.rotation, tube.translation)


def resting_rotation(rng: Generator, template: Template, pose: str) -> Array:
    """A rotation (3, 3) in which the template is at rest on a level surface; see `Kind` for the poses.

    A mesh topples from any direction if `tumbled`, and from standing on a side of its box if `square`.
    """
    if pose in ("upright", "inverted"):
        return axis_rotation(0, math.pi if pose == "inverted" else 0.0)
    if pose == "flat":
        down: Vector = (0.0, 0.0, math.copysign(1, rng.random() - 0.5))
    elif pose in _MESH_POSES:
        start = rng.normal(0, 1, 3)
        if pose == "square":
            start = 0.01 * start + np.eye(3)[integer(rng, 0, 2)] * math.copysign(1, rng.random() - 0.5)
        down = tuple((start / np.linalg.norm(start)).tolist())
    else:
        azimuth = integer(rng, 0, 3) * math.pi / 2 + uniform(rng, -0.1, 0.1)
        down = (math.cos(azimuth), math.sin(azimuth), 0.0)
    if template.obj.parts or template.obj.model:
        down = settle(template.solids, tuple(template.centre.tolist()), down)
    x, y, z = down
    return axis_rotation(1, math.atan2(math.hypot(x, y), -z)) @ axis_rotation(2, -math.atan2(y, x))
