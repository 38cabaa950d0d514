"""Shapes, random poses and slow, plain versions of the pose distance and its protocol."""

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from primitivepose.geometry.poses import PoseSpace, as_poses
from primitivepose.geometry.shapes import SHAPE_SYMMETRY, Box, PosedObject
from primitivepose.geometry.transforms import axis_rotation

SIZE = np.array([0.1, 0.2, 0.3])


def turn(axis, degrees):
    return axis_rotation("xyz".index(axis), np.radians(degrees))


def pose(rotation=None, translation=(0, 0, 0)):
    return as_poses(np.eye(3) if rotation is None else rotation, translation)


def random_poses(rng, count, reach=0.1):
    rotations = Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
    return as_poses(rotations, rng.uniform(-reach, reach, (count, 3)))


def nudges(rng, count, angle, shift):
    rotations = Rotation.from_rotvec(rng.normal(0, angle, (count, 3))).as_matrix()
    return as_poses(rotations, rng.normal(0, shift, (count, 3)))


def obj(shape="cuboid", size=SIZE, at=None, **fields):
    at = np.eye(4) if at is None else at
    fields = {"id": 1, "name": shape, "symmetry": SHAPE_SYMMETRY.get(shape, "none")} | fields
    size = np.array(size, dtype=float)
    return PosedObject(shape=shape, size=size, rotation=at[:3, :3], translation=at[:3, 3], **fields)


def hull(points):
    return points[ConvexHull(points).simplices]


def cuboid_mesh(size):
    return hull(Box(size=np.array(size)).corners())


def lathe(profile, sides=360):
    """The triangles that a line of (radius, z) points sweeps about z."""
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    grid = np.array(
        [np.stack([r * np.cos(angles), r * np.sin(angles), z + 0 * angles], 1) for r, z in profile]
    )
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.concatenate([np.stack([a, b, c], 2), np.stack([a, c, d], 2)]).reshape(-1, 3, 3)


def cylinder_mesh(radius, height, sides=360):
    return lathe([(0, -height / 2), (radius, -height / 2), (radius, height / 2), (0, height / 2)], sides)


def sphere_mesh(radius):
    return lathe([(radius * np.sin(a), radius * np.cos(a)) for a in np.linspace(0, np.pi, 120)], 240)


def sample_surface(rng, triangles, count):
    areas = np.linalg.norm(np.cross(*(triangles[:, 1:] - triangles[:, :1]).swapaxes(0, 1)), axis=1)
    chosen = np.searchsorted(areas.cumsum() / areas.sum(), (np.arange(count) + 0.5) / count)
    return np.einsum("nk,nki->ni", rng.dirichlet(np.ones(3), count), triangles[chosen])


def plain_curve(scenes, cuts, limit=None, max_occlusion=0.5):
    """Each scene's precision and recall (scenes, cuts, 2), matched afresh at every cut."""
    curves = []
    for truth, predicted in scenes:
        ranked = sorted(predicted, key=lambda result: -result.score)[:limit]
        spaces = [PoseSpace.of(instance) for instance in truth]
        distances = [space.distance(instance, ranked) for space, instance in zip(spaces, truth, strict=True)]
        wanted = [instance.occlusion <= max_occlusion for instance in truth]
        findable = min(sum(wanted), limit or len(truth))
        rows = []
        for cut in cuts:
            count, true, false = sum(result.score >= cut for result in ranked), 0, 0
            for p in range(count):
                ratios = [row[p] / space.threshold for row, space in zip(distances, spaces, strict=True)]
                if not ratios or min(ratios) > 1 or distances[np.argmin(ratios)][:count].argmin() != p:
                    false += 1
                else:
                    true += wanted[np.argmin(ratios)]
            rows.append((true / (true + false) if true + false else 1, true / findable if findable else 1))
        curves.append(rows)
    return np.array(curves, dtype=float)
