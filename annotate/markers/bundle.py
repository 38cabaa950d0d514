"""Bundle adjustment of cameras and rigid bodies from the corners of their markers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.transform import Rotation

from ...geometry.arrays import Array


@dataclass(frozen=True, eq=False)
class Observations:
    """n markers seen in photos. `view` and `body` (n,) index one array of poses (k, 4, 4) into the world.

    `points` (n, 4, 3) are the corners in the body's frame, `rays` (n, 4, 2) their x/z and y/z in the camera,
    and `focal` (n, 1, 2) that camera's fx and fy.
    """

    view: Array
    body: Array
    points: Array
    rays: Array
    focal: Array

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, which: Array) -> Observations:
        return Observations(*(getattr(self, field.name)[which] for field in fields(self)))

    def in_camera(self, view_to_world: Array, body_to_world: Array) -> Array:
        """The corners (..., n, 4, 3), given poses that broadcast to (..., n, 4, 4)."""
        world = self.points @ body_to_world[..., :3, :3].swapaxes(-1, -2) + body_to_world[..., None, :3, 3]
        return (world - view_to_world[..., None, :3, 3]) @ view_to_world[..., :3, :3]

    def residuals(self, corners: Array) -> Array:
        """Projected minus detected corners (..., n, 4, 2) in pixels."""
        return (corners[..., :2] / np.maximum(corners[..., 2:], 1e-6) - self.rays) * self.focal

    def errors(self, view_to_world: Array, body_to_world: Array) -> Array:
        """The RMS distance (..., n) in pixels between each marker's projected and detected corners."""
        return _rms(self.residuals(self.in_camera(view_to_world, body_to_world)))

    def errors_at(self, poses: Array) -> Array:
        return self.errors(poses[self.view], poses[self.body])

    def widths(self) -> Array:
        """(n,) the longest side of each marker in pixels."""
        return np.linalg.norm((self.rays - np.roll(self.rays, 1, axis=1)) * self.focal, axis=2).max(axis=1)

    def linearised(self, poses: Array) -> Linearised:
        cameras, bodies = poses[self.view], poses[self.body]
        corners = self.in_camera(cameras, bodies)
        depth, to_camera = np.maximum(corners[..., 2:], 1e-6), cameras[:, :3, :3].swapaxes(1, 2)
        by_corner = np.eye(2, 3) - (corners / depth)[..., :2, None] * (0, 0, 1)
        by_world = (by_corner * (self.focal / depth)[..., None]) @ to_camera[:, None]
        levers = np.stack([corners @ to_camera, self.points @ bodies[:, :3, :3].swapaxes(1, 2)])
        return Linearised(self.residuals(corners), by_world, levers, np.stack([self.view, self.body]))


@dataclass(frozen=True, eq=False)
class Ties:
    """Springs that hold n markers, each with a pose of its own, near their places on their bodies.

    `points` (n, 4, 3) are the corners in both frames, and `stiffness` is in pixels per metre.
    """

    body: Array
    marker: Array
    points: Array
    stiffness: float

    def linearised(self, poses: Array) -> Linearised:
        nodes = np.stack([self.body, self.marker])
        levers = self.points @ poses[nodes, :3, :3].swapaxes(2, 3)
        on_body, on_marker = levers + poses[nodes, None, :3, 3]
        by_world = np.broadcast_to(self.stiffness * np.eye(3), (len(self.body), 4, 3, 3))
        return Linearised(self.stiffness * (on_marker - on_body), by_world, levers, nodes)

    def errors_at(self, poses: Array) -> Array:
        return _rms(self.linearised(poses).residuals)


class Linearised(NamedTuple):
    """`residuals` (n, 4, d) of corners, and their derivatives `by_world` (n, 4, d, 3) by position.

    The corners move with the second of `nodes` (2, n) and against the first. `levers` (2, n, 4, 3) lead to
    them from each node, in world axes.
    """

    residuals: Array
    by_world: Array
    levers: Array
    nodes: Array

    def system(self, slots: Array, tolerance: float) -> tuple[sparse.csr_matrix, Array]:
        """The Jacobian by the rotation and translation of each pose with a slot (-1: none), and residuals.

        Both are weighted for `robust_cost`.
        """
        weights = 1 / np.hypot(1, _rms(self.residuals) / tolerance)[:, None, None]
        by_world = np.stack([-self.by_world, self.by_world]) * weights[..., None]
        values = np.concatenate([np.cross(self.levers[..., None, :], by_world), by_world], axis=-1)
        columns = np.broadcast_to(6 * slots[self.nodes][..., None, None, None] + np.arange(6), values.shape)
        rows = np.broadcast_to(np.arange(self.residuals.size).reshape(*self.residuals.shape, 1), values.shape)
        used, shape = columns >= 0, (self.residuals.size, 6 * (slots.max() + 1))
        jacobian = sparse.csr_matrix((values[used], (rows[used], columns[used])), shape)
        return jacobian, (self.residuals * weights).ravel()


def _rms(residuals: Array) -> Array:
    return np.sqrt((residuals**2).sum(axis=(-1, -2)) / 4)


def robust_cost(errors: Array, tolerance: float) -> Array:
    """Cauchy's loss summed over the last axis: errors far above `tolerance` pixels count little."""
    return np.log1p((errors / tolerance) ** 2).sum(axis=-1)


def adjust(
    terms: Sequence[Observations | Ties], poses: Array, free: Array, tolerance: float, steps: int = 30
) -> Array:
    """The poses after moving those with the indices `free` to lower `robust_cost`.

    Levenberg-Marquardt; its damping also holds the choice of world frame, which the markers leave open.
    SciPy's `least_squares` has only an iterative solver for sparse systems, which makes it slower here.
    """

    def cost_at(poses: Array) -> float:
        return sum(float(robust_cost(term.errors_at(poses), tolerance)) for term in terms)

    slots = np.full(len(poses), -1)
    slots[free] = np.arange(len(free))
    cost, damping = cost_at(poses), 1e-6
    for _ in range(steps):
        systems = [term.linearised(poses).system(slots, tolerance) for term in terms]
        normal = sparse.csc_matrix(sum(jacobian.T @ jacobian for jacobian, _ in systems))
        slope = sum(jacobian.T @ residuals for jacobian, residuals in systems)
        while True:
            damped = normal + sparse.diags(damping * normal.diagonal() + 1e-9, format="csc")
            step = spsolve(damped, -slope, permc_spec="MMD_AT_PLUS_A").reshape(-1, 6)
            moved = poses.copy()
            moved[free, :3, :3] = Rotation.from_rotvec(step[:, :3]).as_matrix() @ poses[free, :3, :3]
            moved[free, :3, 3] += step[:, 3:]
            gain = cost - cost_at(moved)
            if gain >= 0:
                break
            damping *= 30
            if damping > 1e3:
                return poses
        poses, cost, damping = moved, cost - gain, max(damping / 10, 1e-10)
        if gain <= 1e-4 * cost:
            break
    return poses


def rotation_deviations(observed: Observations, poses: Array, noise: float) -> Array:
    """(k,) how far `noise` pixels leave each pose free to rotate while the others are held, in radians."""
    jacobian, _ = observed.linearised(poses).system(np.arange(len(poses)), np.inf)
    normal = (jacobian.T @ jacobian).tocsr()
    blocks = np.array([normal[at : at + 6, at : at + 6].toarray() for at in range(0, 6 * len(poses), 6)])
    return noise * np.sqrt(np.linalg.eigvalsh(np.linalg.inv(blocks + 1e-6 * np.eye(6))[:, :3, :3])[:, -1])
