"""Blender's rigid-body simulation of parts that fall into a bin. This module runs inside Blender."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ....geometry.arrays import Array
from ....geometry.shapes import CORNER_SIGNS
from ....geometry.transforms import rigid

_SCALE = 100.0
"""Blender units to the metre. Bullet rounds edges by 0.04 units, which this makes 0.4 mm."""
_FACETING = 0.04
"""How far the hull of a round solid may stand out from it, in Blender units."""
_FPS, _SUBSTEPS, _FRAMES = 10, 36, 30
_STILL = 0.3
"""The pile is at rest when no part has moved this far in a frame, in Blender units; falling takes it 5."""


def simulate(
    models: Sequence[Array], chosen: Sequence[int], poses: Array, fixed: Array
) -> tuple[Array, Array]:
    """Where parts come to rest: their poses (n, 4, 4), and how far each moved in the last 0.1 s (n,).

    `models` and `fixed` are convex solids as `convex` lays them out; a model's centre of mass is its origin.
    Part i is model `chosen[i]` and starts at `poses[i]`. Nothing is left behind in Blender.
    """
    world = _World()
    try:
        for piece in map(world.piece, fixed):
            world.add(*piece).rigid_body.type = "PASSIVE"
        pieces = [[world.piece(solid) for solid in model] for model in models]
        parts = [world.add_part(pieces[model], pose) for model, pose in zip(chosen, poses, strict=True)]
        reach = max(float(np.abs(model[:, 2:]).max()) for model in models) * _SCALE
        now, motion = _scaled(poses, _SCALE), np.zeros(len(parts))
        for frame in range(1, _FRAMES + 1):
            world.scene.frame_set(frame)
            graph = world.scene.view_layers[0].depsgraph
            before, now = now, np.array([part.evaluated_get(graph).matrix_world for part in parts])
            motion = np.linalg.norm((now - before)[:, :3] * (reach, reach, reach, 1), axis=1).max(axis=1)
            if frame > 5 and motion.max() < _STILL * min(frame / 14, 1):
                break
        return _scaled(now, 1 / _SCALE), motion / _SCALE
    finally:
        world.remove()


def _scaled(poses: Array, factor: float) -> Array:
    poses = poses.astype(float)
    poses[..., :3, 3] *= factor
    return poses


class _World:
    """A scene of its own, so that a result does not depend on what Blender did before."""

    def __init__(self) -> None:
        self.scene = bpy.data.scenes.new("pile")
        self.bodies = bpy.data.collections.new("pile")
        self.made: list[Any] = [self.bodies]
        self.scene.render.fps, self.scene.gravity = _FPS, (0, 0, -9.81 * _SCALE)
        self.scene.collection.children.link(self.bodies)
        with bpy.context.temp_override(scene=self.scene):
            bpy.ops.rigidbody.world_add()
        world = self.scene.rigidbody_world
        world.collection, world.substeps_per_frame, world.solver_iterations = self.bodies, _SUBSTEPS, 15
        world.point_cache.frame_end = _FRAMES
        self.nothing = self.mesh(CORNER_SIGNS)

    def remove(self) -> None:
        bpy.data.scenes.remove(self.scene)
        bpy.data.batch_remove(self.made)

    def mesh(self, points: Array) -> Any:
        mesh = bpy.data.meshes.new("pile")
        self.made.append(mesh)
        mesh.from_pydata(points.tolist(), [], [])
        return mesh

    def piece(self, solid: Array) -> tuple[str, Any, Array]:
        """A collision shape, its mesh and its pose: one of Bullet's own shapes if it fits, else a hull."""
        kind, taper, affine = int(solid[0]), solid[1], solid[2:].reshape(3, 4) * _SCALE
        half = np.linalg.norm(affine[:, :3], axis=0)
        axes = affine[:, :3] / half
        if taper == 1 and np.allclose(axes.T @ axes, np.eye(3)) and np.allclose(half[: kind + 1], half[0]):
            return (
                ("BOX", "CYLINDER", "SPHERE")[kind],
                self.mesh(CORNER_SIGNS * half),
                rigid(axes, affine[:, 3]),
            )
        points = _unit_hull(kind, taper, half.max() if kind == 2 else half[:2].max()) @ affine[:, :3].T
        return "CONVEX_HULL", self.mesh(points), rigid(np.eye(3), affine[:, 3])

    def add(self, shape: str, mesh: Any, pose: Array, parent: Any = None) -> Any:
        body = bpy.data.objects.new(f"pile{len(self.made)}", mesh)
        self.made.append(body)
        self.bodies.objects.link(body)
        body.parent, body.rotation_mode, body.matrix_basis = parent, "QUATERNION", Matrix(pose.tolist())
        physics = body.rigid_body
        physics.collision_shape, physics.mesh_source, physics.friction = shape, "BASE", 0.6
        return body

    def add_part(self, pieces: list[tuple[str, Any, Array]], pose: Array) -> Any:
        part = self.add("COMPOUND", self.nothing, _scaled(pose, _SCALE))
        part.rigid_body.linear_damping, part.rigid_body.angular_damping = 0.9, 0.999
        for piece in pieces:
            self.add(*piece, parent=part)
        return part


def _unit_hull(kind: int, taper: float, radius: float) -> Array:
    """Points whose hull holds a solid that fills the cube [-1, 1]^3 and will be scaled to `radius`."""
    if kind == 0:
        ring = CORNER_SIGNS[::2, :2]
    else:
        count = 2 * max(math.ceil(math.pi / 2 / math.acos(1 / (1 + kind * _FACETING / radius))), 4)
        angles = np.arange(count) * math.tau / count
        ring = np.stack([np.cos(angles), np.sin(angles)], axis=1) / math.cos(math.pi / count)
    levels = [(-1.0, 1.0), (1.0, taper)] if kind < 2 else ring[: len(ring) // 2 + 1].tolist()
    return np.array([(x * width, y * width, z) for z, width in levels for x, y in ring.tolist()])
