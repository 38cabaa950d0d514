"""The poses of one rigid object as a metric space (Brégier et al., arXiv 1612.04631)."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array
from ..checks import check_rotations, finite_array, positive
from ..errors import UserError
from ..shapes import CORNER_SIGNS, PosedObject
from ..transforms import nearest_rotation
from .arrays import Poses, as_poses, as_weights, gap, split, split_list
from .groups import CUBE, across, box_symmetries, close_group, half_turn, swing
from .surfaces import cuboid_moments, enclosing_diameter, measure_surfaces, mesh_moments

Kind = Literal["finite", "revolution", "sphere"]

MATCH_FRACTION = 0.1
"""A pose is right when it is within this fraction of the object's diameter."""
EXTRA_KEY = "pose_space"
"""Where `PosedObject.extra` holds a known model's `PoseSpace.to_dict()`."""

_NODES = 128
_PARALLEL = np.cos(np.radians(3))
_Z = (0.0, 0.0, 1.0)


class PoseSpace:
    """An object's surface and symmetry, as far as distances between its poses depend on them.

    The `of...` methods make one from a shape. All lengths share one unit; vectors are in the object's frame.

    - `spread` (3, 3): Λ, the square root of the surface's covariance about its `centroid` (3,).
    - `symmetries` (n, 3, 3): rotations that leave the object as it is. Their products are added.
    - `axes` (k, 3): axes of revolution. One makes a solid of revolution and two a sphere.
    - `diameter`: of the sphere about the centroid that holds the object.
    - `threshold`: the distance up to which a pose is right. Either of these two gives the other:
      it is a tenth of the diameter.

    Λ is averaged over the symmetries, so the distance is a metric even for a scanned model that is only
    nearly symmetric. A pose is a 4 x 4 or 3 x 4 matrix from the object's frame, or a `Box`. One that is
    scaled, mirrored or not finite raises `UserError`.
    """

    def __init__(
        self,
        spread: ArrayLike,
        symmetries: ArrayLike = (),
        axes: ArrayLike = (),
        *,
        centroid: ArrayLike = (0.0, 0.0, 0.0),
        diameter: float | None = None,
        threshold: float | None = None,
    ) -> None:
        root, self.centroid = finite_array(spread, "spread", (3, 3)), finite_array(centroid, "centroid", (3,))
        if diameter is None:
            if threshold is None:
                raise UserError(
                    "give the object's `diameter`, or the `threshold` up to which a pose is right"
                )
            diameter = positive(threshold, "threshold") / MATCH_FRACTION
        self.diameter = positive(diameter, "diameter")
        self.threshold = (
            MATCH_FRACTION * self.diameter if threshold is None else positive(threshold, "threshold")
        )
        self.kind, self.symmetries, self.axis = _classify(symmetries, axes)

        # The distance is a metric only if the symmetries leave the covariance exactly as it is.
        covariance = (self.symmetries @ root @ root.T @ self.symmetries.transpose(0, 2, 1)).mean(axis=0)
        self.arm = 0.0
        """Brégier's λ, for a solid of revolution."""
        if self.axis is not None:
            along, on_axis = self.axis @ covariance @ self.axis, np.outer(self.axis, self.axis)
            radial = (np.trace(covariance) - along) / 2
            covariance = along * on_axis + radial * (np.eye(3) - on_axis)
            self.arm = float(np.sqrt(along + radial))
        elif self.kind == "sphere":
            covariance = np.trace(covariance) / 3 * np.eye(3)
        self.spread = square_root(covariance)

        arms = self.spread if self.axis is None else self.arm * self.axis[:, None]
        self.arms: Array = self.symmetries @ (arms[:, :0] if self.kind == "sphere" else arms)
        """(g, 3, k): a rotation times each of these, followed by the centroid, is a representative."""
        self._overlaps = (self.arms[0] @ self.arms.transpose(0, 2, 1)).reshape(-1, 9).T.copy()
        # The arms and the centroid as homogeneous rows, for each symmetry.
        rows = np.zeros((len(self.arms), self.arms.shape[2] + 1, 4))
        rows[:, :-1, :3], rows[:, -1] = self.arms.swapaxes(1, 2), (*self.centroid, 1)
        self._rows = rows.reshape(-1, 4)

    @classmethod
    def of(cls, obj: PosedObject) -> PoseSpace:
        """The space of an object of a frame: of its known model, else of its shape, size and `symmetry`.

        A known model is a `to_dict()` under `obj.extra["pose_space"]`. A composite counts only its outer
        surface, and is reversible if that surface's centroid and skew along z are both zero.
        """
        if EXTRA_KEY in obj.extra:
            return cls.from_dict(obj.extra[EXTRA_KEY])
        centroid, covariance, diameter, reversible = (row[0] for row in measure_surfaces([obj], _NODES))
        symmetries: ArrayLike = ()
        axes: ArrayLike = np.eye(3) if obj.symmetry == "sphere" else ()
        if obj.symmetry == "box":
            symmetries = CUBE[box_symmetries(np.asarray(obj.size, dtype=float))]
        elif obj.symmetry == "revolution":
            symmetries, axes = CUBE[: 4 if reversible else 1], _Z
        return cls(square_root(covariance), symmetries, axes, centroid=centroid, diameter=diameter)

    @classmethod
    def of_cuboid(
        cls, size: ArrayLike, symmetries: ArrayLike | None = None, axes: ArrayLike = ()
    ) -> PoseSpace:
        """A cuboid with full sides `size`. By default it has its own 4, 8 or 24 symmetries."""
        sides = finite_array(size, "size", (3,))
        if (sides <= 0).any():
            raise UserError(f"`size` is {sides.tolist()}; it must be three numbers above zero")
        if symmetries is None:
            symmetries = () if np.size(axes) else CUBE[box_symmetries(sides)]
        diameter = enclosing_diameter(CORNER_SIGNS * sides / 2, np.zeros(3))
        return cls(np.diag(np.sqrt(cuboid_moments(sides))), symmetries, axes, diameter=diameter)

    @classmethod
    def of_cylinder(cls, radius: float, height: float, reversible: bool = True) -> PoseSpace:
        """A closed cylinder about z. It is not `reversible` if its ends can be told apart."""
        size = np.array([2 * positive(radius, "radius")] * 2 + [positive(height, "height")])
        shape: Any = "cylinder" if reversible else "mesh"
        return cls.of(PosedObject(id=1, name="", shape=shape, symmetry="revolution", size=size))

    @classmethod
    def of_sphere(cls, radius: float) -> PoseSpace:
        return cls(np.eye(3) * positive(radius, "radius") / np.sqrt(3), axes=np.eye(3), diameter=2 * radius)

    @classmethod
    def of_revolution(cls, arm: float, reversible: bool, threshold: float) -> PoseSpace:
        """A solid of revolution about z, given only Brégier's λ."""
        return cls(np.diag([0, 0, arm]), CUBE[: 4 if reversible else 1], _Z, threshold=threshold)

    @classmethod
    def of_mesh(cls, triangles: ArrayLike, symmetries: ArrayLike = (), axes: ArrayLike = ()) -> PoseSpace:
        """The surface of `triangles` (n, 3, 3), or `vertices[faces]`. Symmetries are about its centroid."""
        corners = finite_array(triangles, "triangles", (..., 3, 3)).reshape(-1, 3, 3)
        centroid, covariance = mesh_moments(corners)
        diameter = enclosing_diameter(corners, centroid)
        return cls(square_root(covariance), symmetries, axes, centroid=centroid, diameter=diameter)

    def to_dict(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON."""
        axes = np.eye(3) if self.kind == "sphere" else [] if self.axis is None else [self.axis]
        keys = ("spread", "symmetries", "centroid", "diameter", "threshold")
        values = {key: getattr(self, key) for key in keys} | {"axes": axes}
        return {key: np.asarray(value).tolist() for key, value in values.items()}

    @classmethod
    def from_dict(cls, data: Any) -> PoseSpace:
        try:
            return cls(**data)
        except (TypeError, UserError) as error:
            raise UserError(f"`{EXTRA_KEY}` is not what PoseSpace.to_dict writes: {error}") from None

    @property
    def reversible(self) -> bool:
        """Whether it is a solid of revolution whose ends are alike (rotoreflection invariance)."""
        return self.kind == "revolution" and len(self.symmetries) == 2

    def distance(self, first: Poses, second: Poses) -> Array:
        """The smallest RMS displacement of the surface between poses. Leading dimensions broadcast."""
        (r1, t1), (r2, t2) = split(first), split(second)
        return self.distance_unchecked(r1, r2, gap(t1, t2))

    def distance_unchecked(self, first: Array, second: Array, shift: Array) -> Array:
        """The same from rotations (..., 3, 3) and the second translation minus the first."""
        if self.centroid.any():
            shift = shift + (second - first) @ self.centroid
        squared = np.einsum("...i,...i->...", shift, shift)
        if self.kind != "sphere":
            relative = first.swapaxes(-1, -2) @ second
            moved = relative @ self._nearest_arms(relative) - self.arms[0]
            squared = squared + np.einsum("...ij,...ij->...", moved, moved)
        return np.sqrt(squared)

    def representatives(self, poses: Poses) -> Array:
        """(..., g, 12, 6 or 3) points. Two poses are as far apart as their nearest two.

        Finite symmetries give a point of 12 numbers each. A solid of revolution has one point of 6, or two if
        it is `reversible`, and a sphere has one of 3.
        """
        rotations, translations = split(poses)
        return self.representatives_unchecked(rotations, translations, len(self.arms))

    def representatives_unchecked(self, rotations: Array, translations: Array, count: int) -> Array:
        """The first `count` of them, from rotations and translations."""
        poses = np.concatenate([rotations, translations[..., None]], axis=-1)
        rows = self._rows[: count * (self.arms.shape[2] + 1)]
        return (rows @ poses.swapaxes(-1, -2)).reshape(*poses.shape[:-2], count, 3 * len(rows) // count)

    def average(self, poses: Poses, weights: ArrayLike | None = None) -> Array:
        """The pose (4, 4) with the least weighted sum of squared distances to a cluster of poses.

        What the symmetry leaves free stays as near as it can to the first of the heaviest poses. Widely
        scattered poses have several local means, and this is the one nearest to that pose.
        """
        rotations, translations = split_list(poses)
        if not len(rotations):
            raise UserError("there are no poses to average; give at least one")
        fractions = as_weights(weights, len(rotations), "weights")
        return as_poses(*self.average_unchecked(rotations, translations, fractions))

    def average_unchecked(self, rotations: Array, translations: Array, weights: Array) -> tuple[Array, Array]:
        """The same on rotations (n, 3, 3) and translations (n, 3)."""
        fractions = weights / weights.sum()
        mean = reference = rotations[fractions.argmax()]
        chosen = None
        for _ in range(0 if self.kind == "sphere" else 20):
            arms = self._nearest_arms(mean.T @ rotations)
            if chosen is not None and np.array_equal(arms, chosen):
                break
            chosen, total = arms, np.einsum("n,nij->ij", fractions, rotations @ arms)
            if self.axis is None:
                mean = nearest_rotation(total @ self.spread)
            elif (length := np.linalg.norm(total)) > 1e-12 * self.arm:
                mean = swing(reference @ self.axis, total[:, 0] / length) @ reference
        return mean, fractions @ (rotations @ self.centroid + translations) - mean @ self.centroid

    def _nearest_arms(self, rotations: Array) -> Array:
        if len(self.arms) == 1:
            return self.arms[0]
        flat, step = rotations.reshape(-1, 9), 2**18 // len(self.arms)
        best = np.empty(len(flat), dtype=np.intp)
        for start in range(0, len(flat), step):
            best[start : start + step] = (flat[start : start + step] @ self._overlaps).argmax(axis=1)
        return self.arms[best.reshape(rotations.shape[:-2])]


def square_root(covariance: Array) -> Array:
    """The symmetric root of covariances (..., 3, 3)."""
    values, vectors = np.linalg.eigh(covariance)
    return (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]) @ vectors.swapaxes(-1, -2)


def _classify(symmetries: ArrayLike, axes: ArrayLike) -> tuple[Kind, Array, Array | None]:
    """The class of symmetry, its finite part and its axis."""
    rotations = finite_array(symmetries, "symmetries", (..., 3, 3)).reshape(-1, 3, 3)
    check_rotations(rotations, "symmetries")
    lines = finite_array(axes, "axes", (..., 3)).reshape(-1, 3)
    if not len(lines):
        return "finite", close_group(rotations), None
    if not lines.any(axis=1).all():
        raise UserError("one of `axes` is zero; give the direction of the axis of revolution")
    lines = lines / np.linalg.norm(lines, axis=1, keepdims=True)
    axis = lines[0]
    cosines = rotations @ axis @ axis
    if (np.abs(np.concatenate([lines @ axis, cosines])) < _PARALLEL).any():
        return "sphere", np.eye(3)[None], None
    return "revolution", np.array([np.eye(3), half_turn(across(axis))][: 1 + int((cosines < 0).any())]), axis
