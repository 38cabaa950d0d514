"""Primitives and the posed objects made of them. Metres; sizes are full sides; origins are box centres."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np

from .arrays import Array
from .mesh_model import MeshModel

PrimitiveShape = Literal["cuboid", "cylinder", "sphere"]
Shape = Literal["cuboid", "cylinder", "sphere", "composite", "mesh"]
Symmetry = Literal["box", "revolution", "sphere", "none"]

SHAPE_SYMMETRY: dict[str, Symmetry] = {"cuboid": "box", "cylinder": "revolution", "sphere": "sphere"}

CORNER_SIGNS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
BOX_EDGES = tuple((a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit)
"""Pairs of indices into `Box.corners()`."""

_B = TypeVar("_B", bound="Box")


@dataclass(frozen=True, eq=False, kw_only=True)
class Box:
    """An oriented box: `size` (3,), and `rotation` (3, 3) and `translation` (3,) into its parent frame."""

    size: Array
    rotation: Array = field(default_factory=lambda: np.eye(3))
    translation: Array = field(default_factory=lambda: np.zeros(3))

    def corners(self) -> Array:
        """(8, 3) in the parent frame."""
        return (CORNER_SIGNS * self.size / 2) @ self.rotation.T + self.translation

    def contains(self, points: Array, margin: float | Array = 0.0) -> Array:
        """Which points (..., 3) of the parent frame lie in the box, or within `margin` metres of it."""
        return (np.abs((points - self.translation) @ self.rotation) < self.size / 2 + margin).all(axis=-1)

    def moved(self: _B, rotation: Array, translation: Array) -> _B:
        """The same object after x -> rotation @ x + translation."""
        return replace(
            self, rotation=rotation @ self.rotation, translation=rotation @ self.translation + translation
        )

    def transformed(self: _B, parent_to_other: Array) -> _B:
        """The same object in another frame, given the rigid (4, 4) into it."""
        return self.moved(parent_to_other[:3, :3], parent_to_other[:3, 3])


@dataclass(frozen=True, eq=False, kw_only=True)
class Primitive(Box):
    """A cuboid, a cylinder about z, or a sphere, stretched to fill its box.

    Cylinders only: `taper` is the radius at +z over the radius at -z (0 to 1), and `bore` is the radius
    of a hole right through over the outer radius at the same height (0 for a solid, under 1).
    """

    shape: PrimitiveShape
    taper: float = 1.0
    bore: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class PosedObject(Box):
    """One entry of a frame's `objects`, or the same in the world frame. Lengths are metres.

    Args:
        size: The box's full sides (3,).
        rotation: From the object's frame to the camera's (3, 3).
        translation: The box's centre (3,) in the camera's frame.
        id: From 1, unique in its frame; the object's value in the instance map.
        name: Any text.
        shape: "cuboid", "cylinder" (about z), "sphere", "composite" or "mesh".
        symmetry: "box" (any permutation of the axes), "revolution" (about z), "sphere" or "none".
        parts: A composite's primitives, in the object's frame.
        triangles: A mesh's surface (n, 3, 3), in the object's frame. Frame files do not store it.
        model: A mesh with its colours, which is stretched to fill the box; what a scene draws.
        bbox: The first and last pixel (x0, y0, x1, y1) of the silhouette inside the image.
        occlusion: The hidden fraction of the silhouette inside the image.
        truncation: The fraction of the silhouette outside the image.
        score: A detector's confidence, from 0 to 1.
        extra: The entry's other keys, which are written back unchanged.
    """

    id: int
    name: str
    shape: Shape
    symmetry: Symmetry
    parts: tuple[Primitive, ...] = ()
    triangles: Array | None = None
    model: MeshModel | None = None
    bbox: tuple[float, float, float, float] | None = None
    occlusion: float | None = None
    truncation: float | None = None
    score: float | None = None
    extra: dict[str, Any] = field(default_factory=dict)

    def primitives(self) -> tuple[Primitive, ...]:
        """What it is made of, in its parent frame. Without parts a composite or mesh counts as its box."""
        if self.parts:
            return tuple(part.moved(self.rotation, self.translation) for part in self.parts)
        shape: PrimitiveShape = "cuboid"
        if self.shape == "cylinder" or self.shape == "sphere":
            shape = self.shape
        return (Primitive(shape=shape, size=self.size, rotation=self.rotation, translation=self.translation),)
