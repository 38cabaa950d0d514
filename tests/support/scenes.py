"""Checks of scenes that share no code with the sampler: points on surfaces and signed distances."""

import itertools

import numpy as np
from scipy.optimize import linprog

from primitivepose.generator.labels import label_scene
from primitivepose.generator.preset import Preset
from primitivepose.geometry.transforms import rigid
from primitivepose.geometry.visibility import trace_instances


def extended(name, **sections):
    return Preset.model_validate({"extends": name, **sections})


def labelled(scene):
    return [body.obj for body in scene.bodies if body.obj.id]


def fingerprint(scene):
    objects = [
        (b.obj.id, b.obj.name, b.materials, [p.corners().tolist() for p in b.obj.primitives()])
        for b in scene.bodies
    ]
    lights = [(light.direction.tolist(), light.colour) for light in scene.lights]
    return scene.camera, scene.world_to_camera.tolist(), objects, lights, scene.ambient, scene.max_disparity


def assert_in_range(scene, closed=True):
    """Check both eyes' depths on a coarse grid; returns the fraction of objects that the left eye sees."""
    camera = scene.camera.resized(128, 128 * scene.camera.height // scene.camera.width)
    to_right = rigid(np.eye(3), (-camera.baseline, 0, 0)) @ scene.world_to_camera
    for eye, pose in ((camera.right_eye(), to_right), (camera, scene.world_to_camera)):
        depth, instances = trace_instances(eye, [body.obj.transformed(pose) for body in scene.bodies])
        assert np.isfinite(depth).all() or not closed
        depth = depth[np.isfinite(depth)]
        disparity = scene.camera.depth_to_disparity(depth)
        assert 0 <= disparity.min() <= disparity.max() <= scene.max_disparity
        assert depth.max() <= 13
    return np.count_nonzero(np.unique(instances)) / len(labelled(scene))


def assert_pixels_lie_in_their_boxes(scene):
    sample = label_scene(scene)
    assert sample.instances.any()
    for label in sample.frame.objects:
        rows, columns = np.nonzero(sample.instances == label.id)
        points = scene.camera.rays(np.column_stack([columns, rows])) * sample.depth[rows, columns, None]
        assert (np.abs((points - label.translation) @ label.rotation) <= label.size / 2 + 1e-4).all()


def surface_points(part, n=17):
    """Points on a primitive, densest along its edges, in its parent frame."""
    line, fine = np.linspace(-1, 1, n), np.linspace(-1, 1, 8 * n + 1)
    if part.shape == "cuboid":
        grids = [(line, line, (-1, 1)), (fine, (-1, 1), (-1, 1))]
        unit = np.concatenate([np.roll(_grid(*grid), axis, axis=1) for grid in grids for axis in range(3)])
    elif part.shape == "sphere":
        unit = _revolved(_grid(line * np.pi / 2, (1,)), 4 * (n - 1))
        unit = np.column_stack([unit[:, :2] * np.cos(unit[:, 2:]), np.sin(unit[:, 2])])
    else:
        walls = (part.bore, 1) if part.bore else (1,)
        caps = _grid((-1, 1), np.linspace(part.bore, 1, n // 2))
        profile = np.concatenate([_grid(np.linspace(-1, 1, 2 * n), walls), caps])
        profile[:, 1] *= 1 + (part.taper - 1) * (profile[:, 0] + 1) / 2
        unit = _revolved(profile, 4 * (n - 1))
    return unit * part.size / 2 @ part.rotation.T + part.translation


def _grid(*axes):
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes)).astype(float)


def _revolved(profile, count):
    angle, (z, r) = np.arange(count)[:, None] * 2 * np.pi / count, profile.T
    return np.stack([r * np.cos(angle), r * np.sin(angle), z + 0 * angle], axis=-1).reshape(-1, 3)


def signed_distance(part, points):
    """Negative inside. Exact near the faces, and to first order for stretched round shapes."""
    local, half = (points - part.translation) @ part.rotation, part.size / 2
    if part.shape == "cuboid":
        return (np.abs(local) - half).max(axis=1)
    round_axes = slice(3 if part.shape == "sphere" else 2)
    unit = local[:, round_axes] / half[round_axes] + 1e-12
    r = np.linalg.norm(unit, axis=1)
    metres = r / np.linalg.norm(unit / half[round_axes], axis=1)
    if part.shape == "sphere":
        return (r - 1) * metres
    slope = (part.taper - 1) / (2 * half[2])
    outer = 1 + slope * (local[:, 2] + half[2])
    distance = np.maximum((r - outer) * metres / np.hypot(1, slope * metres), np.abs(local[:, 2]) - half[2])
    hole = (part.bore * outer - r) * metres / np.hypot(1, part.bore * slope * metres)
    return np.maximum(distance, hole) if part.bore else distance


def near_pairs(one, other, margin):
    """The pairs of the two objects' primitives whose world-aligned boxes come within `margin`."""

    def near(a, b):
        reach = (np.abs(a.rotation) @ a.size + np.abs(b.rotation) @ b.size) / 2 + margin
        return (np.abs(a.translation - b.translation) <= reach).all()

    if not near(one, other):
        return []
    return [pair for pair in itertools.product(one.primitives(), other.primitives()) if near(*pair)]


def deepest_overlap(scene):
    """How far any point of a labelled object lies inside another body, or the reverse, in metres."""
    objects, deepest = [body.obj for body in scene.bodies], 0.0
    for one, other in itertools.combinations(objects, 2):
        for a, b in near_pairs(one, other, 0.0) if one.id or other.id else ():
            for inner, outer in ((a, b), (b, a)):
                deepest = max(deepest, -signed_distance(outer, surface_points(inner)).min())
    return deepest


def contacts(scene, obj, tolerance, n=17):
    """Points (n, 3) at which other bodies touch an object, the normals into it, and those bodies' ids."""
    points, normals, ids = [np.zeros((0, 3))], [np.zeros((0, 3))], set()
    for other in (body.obj for body in scene.bodies if body.obj is not obj):
        for own, foreign in near_pairs(obj, other, tolerance):
            for sampled, solid, sign in ((own, foreign, 1), (foreign, own, -1)):
                found = surface_points(sampled, n)
                found = found[signed_distance(solid, found) < tolerance]
                if len(found):
                    found = found[np.unique((found @ _SPREAD).argmax(axis=0))]
                    steps = [signed_distance(solid, found + step) for step in 1e-6 * np.eye(3)]
                    slope = np.array(steps).T - signed_distance(solid, found)[:, None]
                    points.append(found)
                    normals.append(sign * slope / (np.linalg.norm(slope, axis=1, keepdims=True) + 1e-30))
                    ids.add(other.id)
    return np.concatenate(points), np.concatenate(normals), ids


_SPREAD = np.random.default_rng(0).normal(size=(3, 60))


def centre_of_mass(obj):
    """By counting the points of a grid that lie in each part."""
    cells, moment, mass = _grid(*[(np.arange(24) + 0.5) / 24 - 0.5] * 3), 0, 0
    for part in obj.primitives():
        points = cells * part.size @ part.rotation.T + part.translation
        inside = points[signed_distance(part, points) < 0]
        moment, mass = moment + inside.sum(axis=0) * part.size.prod(), mass + len(inside) * part.size.prod()
    return moment / mass


def is_supported(scene, obj, tolerance=5e-4, friction=0.6):
    """Whether pushes at its contacts, within their friction cones, can bear an object's weight."""
    return any(_bears(obj, *contacts(scene, obj, tolerance, n)[:2], tolerance, friction) for n in (17, 97))


def _bears(obj, points, normals, tolerance, friction):
    if not len(points):
        return False
    u = np.cross(normals, (0.36, 0.48, 0.8))
    u /= np.linalg.norm(u, axis=1, keepdims=True) + 1e-30
    v = np.cross(normals, u)
    forces = np.concatenate(
        [normals + friction * (np.cos(a) * u + np.sin(a) * v) for a in np.arange(8) * np.pi / 4]
    )
    torques = np.cross(np.tile(points - centre_of_mass(obj), (8, 1)), forces)
    # The torque may be out by that of moving the weight by `tolerance`.
    limits = {"A_ub": np.concatenate([torques.T, -torques.T]) / tolerance, "b_ub": np.ones(6)}
    return linprog(np.ones(len(forces)), A_eq=forces.T, b_eq=(0, 0, 1), **limits).success
