"""Pairs of boxes, SciPy's IoU of them, and frames with predictions of known quality."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection
from scipy.spatial.transform import Rotation

from primitivepose.dataset.frame import Frame, write_frame
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.shapes import SHAPE_SYMMETRY, Box, PosedObject
from primitivepose.geometry.transforms import axis_rotation, orbit

KINDS = (
    "random",
    "near",
    "identical",
    "renamed",
    "coplanar",
    "upright",
    "touching",
    "nested",
    "thin",
    "hair",
)
PERMUTATIONS = Rotation.create_group("O").as_matrix().round()


def turn(rng, spread):
    return Rotation.from_rotvec(rng.normal(0, spread, 3)).as_matrix()


def renamed(box, permutation):
    return replace(box, rotation=box.rotation @ permutation, size=np.abs(permutation).T @ box.size)


def box_pair(rng, kind):
    size, other = rng.uniform(0.03, 0.3, (2, 3))
    rotation, offset = np.eye(3), rng.normal(0, 0.04, 3)
    if kind == "random":
        rotation = turn(rng, 3)
    elif kind == "near":
        rotation, offset, other = turn(rng, 0.1), offset / 4, size * rng.uniform(0.8, 1.2, 3)
    elif kind in ("identical", "renamed"):
        offset, other = np.zeros(3), size
    elif kind == "coplanar":
        offset, other = offset * (rng.random(3) < 0.5), size
    elif kind == "upright":
        rotation, offset[2] = axis_rotation(2, rng.uniform(0, 7)), (other[2] - size[2]) / 2
    elif kind == "touching":
        sides = rng.permutation(3)[: rng.integers(1, 4)]
        offset[sides] = (size + other)[sides] / 2
    elif kind == "nested":
        other = size * rng.uniform(0.1, 1, 3)
        offset = (size - other) / 2 * rng.integers(-1, 2, 3)
    elif kind == "thin":
        size[2], other[2] = 10 ** rng.uniform(-6, -3) * rng.uniform(1, 2, 2)
        rotation, offset = turn(rng, size[2] * 5), offset * (1, 1, size[2] * 10)
    elif kind == "hair":
        hair = 10 ** rng.uniform(-16, -5)
        rotation, offset, other = turn(rng, hair), offset * hair, size
    second = Box(size=other, rotation=rotation, translation=offset)
    if kind != "identical":
        second = renamed(second, PERMUTATIONS[rng.integers(24)])
    pose = turn(rng, 3 * (rng.random() < 0.8)), rng.uniform((-0.3, -0.3, 0.4), (0.3, 0.3, 1.5))
    return Box(size=size).moved(*pose), second.moved(*pose)


def box_pairs(n, seed=0):
    rng = np.random.default_rng(seed)
    return tuple(zip(*(box_pair(rng, KINDS[i % len(KINDS)]) for i in range(n)), strict=True))


def scipy_iou(a, b):
    """By half-space intersection, in units that make `a` a cube, so that thin boxes do not trouble Qhull."""
    normals = b.rotation.T @ a.rotation * (a.size / 2)
    centre = b.rotation.T @ (b.translation - a.translation)
    normals = np.vstack([np.eye(3), -np.eye(3), normals, -normals])
    levels = np.concatenate([np.ones(6), b.size / 2 + centre, b.size / 2 - centre])
    planes = np.column_stack([normals, -levels]) / np.linalg.norm(normals, axis=1)[:, None]
    ball = linprog(
        [0, 0, 0, -1], np.column_stack([planes[:, :3], np.ones(12)]), -planes[:, 3], bounds=(None, None)
    )
    if ball.x[3] < 1e-7:
        return 0.0
    corners = HalfspaceIntersection(planes, ball.x[:3]).intersections
    shared = ConvexHull(corners, qhull_options="Q12").volume * a.size.prod() / 8
    return shared / (a.size.prod() + b.size.prod() - shared)


def obj(x=0.0, y=0.0, z=1.0, size=(0.1, 0.2, 0.3), shape="cuboid", **more):
    more = {"id": 1, "name": shape, "symmetry": SHAPE_SYMMETRY.get(shape, "none")} | more
    return PosedObject(
        shape=shape, size=np.array(size, float), translation=np.array([x, y, z], float), **more
    )


def frame_of(*objects, camera=ZED2, **more):
    return Frame(camera, tuple(replace(one, id=at + 1) for at, one in enumerate(objects)), **more)


def table_frames(rng, objects=12):
    """A true frame of objects that stand close together on a table, and a fair detector's view of it."""
    view = orbit((0, 0, 0), rng.uniform(0.7, 1.2), rng.uniform(0, 7), rng.uniform(0.4, 1.2))
    truth, found = [], []
    for place in rng.permutation(max(16, objects))[:objects]:
        shape = ("cuboid", "cuboid", "cylinder", "cylinder", "sphere")[rng.integers(5)]
        size = rng.uniform(0.04, (0.13, 0.13, 0.2))[
            {"cuboid": [0, 1, 2], "cylinder": [0, 0, 2], "sphere": [0] * 3}[shape]
        ]
        x, y = 0.17 * (np.array(divmod(place, 4)) - 1.5)
        spin = axis_rotation(2, rng.uniform(0, 7))
        one = obj(x, y, size[2] / 2, size, shape, rotation=spin, occlusion=rng.random() ** 3).transformed(
            view
        )
        truth.append(one)
        for _ in range(rng.choice(3, p=(0.1, 0.8, 0.1))):
            centre = one.translation * rng.normal(1, 0.015) + rng.normal(0, 0.005, 3)
            sides, rotation = size * rng.uniform(0.85, 1.15, 3), one.rotation @ turn(rng, 0.07)
            found.append(obj(*centre, sides, shape, rotation=rotation, score=rng.random()))
    return frame_of(*truth), frame_of(*found)


def table_sets(n, seed=0):
    rng = np.random.default_rng(seed)
    return tuple(zip(*(table_frames(rng) for _ in range(n)), strict=True))


def write_set(folder, frames):
    for at, frame in enumerate(frames):
        write_frame(folder / f"{at:06d}.json", frame)
    return folder
