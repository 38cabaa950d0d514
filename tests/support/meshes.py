"""Meshes made for tests, and measures of scenes of meshes that share no code with the sampler."""

import functools
import itertools
import tempfile
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from scipy.ndimage import binary_dilation
from scipy.spatial import KDTree

from primitivepose.dataset.formats.mesh_files import read_mesh, to_model
from primitivepose.geometry.drawing.meshes import object_mesh

from .scenes import signed_distance

_SPACING, _REACH = 7e-4, 4e-3


def bracket():
    """An L of 80 x 60 x 30 mm with arms 8 mm thick, as two boxes that overlap."""
    arms = [(0, 0, 0), (0.08, 0.008, 0.03)], [(0, 0, 0), (0.008, 0.06, 0.03)]
    return trimesh.util.concatenate([trimesh.creation.box(bounds=arm) for arm in arms])


def bowl(radius=0.06):
    """Half a sphere with no thickness, open towards +z."""
    angles = np.linspace(0, np.pi / 2, 9)
    return trimesh.creation.revolve(radius * np.stack([np.sin(angles), -np.cos(angles)], axis=1), sections=32)


def knot(triangles, seed=0):
    """A bumpy torus about 12 cm across with nearly so many triangles."""
    rng, around = np.random.default_rng(seed), round((triangles / 6) ** 0.5)
    u, v = np.meshgrid(
        *(np.linspace(0, 2 * np.pi, n, endpoint=False) for n in (3 * around, around)), indexing="ij"
    )
    lobes, ripples = rng.integers(2, 5), rng.integers(5, 12)
    tube = 0.02 + 0.005 * np.sin(lobes * u + v) + 0.001 * np.sin(ripples * v + 9 * u)
    ring = 0.04 + tube * np.cos(v)
    points = np.stack(
        [ring * np.cos(u), ring * np.sin(u), tube * np.sin(v) + 0.012 * np.sin(lobes * u)], axis=-1
    )
    a = np.arange(u.size).reshape(u.shape)
    b, c, d = np.roll(a, -1, 0), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 1)
    faces = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    return trimesh.Trimesh(points.reshape(-1, 3), faces, process=False)


def painted_ball():
    """12 cm across, with red, green and blue that rise along x, y and z."""
    mesh = trimesh.creation.icosphere(1, 0.06)
    mesh.visual.vertex_colors = np.rint(127 * (mesh.vertices / 0.06 + 1)).astype(np.uint8)
    return mesh


def printed_card():
    """A square of 10 cm, whose texture has red where x is positive and green where y is."""
    uv, image = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]), np.zeros((64, 48, 3), np.uint8)
    image[:, 24:, 0] = image[:32, :, 1] = 255
    material = trimesh.visual.material.SimpleMaterial(Image.fromarray(image), diffuse=(255, 255, 255))
    visual = trimesh.visual.TextureVisuals(uv, material)
    return trimesh.Trimesh(np.insert(0.1 * uv, 2, 0, axis=1), [(0, 1, 2), (0, 2, 3)], visual=visual)


def as_model(mesh):
    """Through a file, as a user's would come."""
    with tempfile.TemporaryDirectory() as folder:
        mesh.export(path := Path(folder, "part.glb" if mesh.visual.kind == "texture" else "part.ply"))
        return to_model("part", read_mesh(path), np.eye(3))


class _Surface:
    """Dense points on outward triangles, in an object's frame."""

    def __init__(self, triangles):
        mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
        points, faces = trimesh.sample.sample_surface(mesh, int(mesh.area / _SPACING**2), seed=0)
        self.points, self.normals, self.tree = points, mesh.face_normals[faces], KDTree(points)
        self.corner = points.min(axis=0) - 2 * _REACH
        near = np.zeros(self._cells(points).max(axis=0) + 3, bool)
        near[tuple(self._cells(points).T)] = True
        self.near = binary_dilation(near, np.ones((3, 3, 3)))

    def _cells(self, points):
        return ((points - self.corner) / _REACH).astype(int)

    def gap(self, points):
        """The least signed distance of the points, if it is within `_REACH`."""
        points = points[self.near[tuple(np.clip(self._cells(points), 0, np.array(self.near.shape) - 1).T)]]
        distances, nearest = self.tree.query(points, 6, distance_upper_bound=_REACH)
        found = np.isfinite(distances[:, -1])
        points, distances, nearest = points[found], distances[found, 0], nearest[found]
        heights = np.einsum("nkc,nkc->nk", points[:, None] - self.points[nearest], self.normals[nearest])
        # Beside an edge or the rim of a hole, a point is behind some faces and yet not inside.
        inside = heights.max(axis=1) < -0.5 * distances
        return np.where(inside, heights.max(axis=1), distances).min(initial=np.inf)


@functools.lru_cache(maxsize=16)
def _model_surface(model, *size):
    return _Surface(model.triangles * (size / model.size))


def gaps(scene):
    """For each labelled object, the least signed distance in metres from its surface to another body's.

    It holds for meshes that face outwards and have a thickness.
    """
    objects, surfaces = [body.obj for body in scene.bodies], {}
    for obj in filter(lambda obj: obj.id, objects):
        mesh = None if obj.model else object_mesh(obj)
        surfaces[obj] = _Surface(mesh.vertices[mesh.faces]) if mesh else _model_surface(obj.model, *obj.size)
    least = dict.fromkeys(surfaces, np.inf)
    for one, other in itertools.product(surfaces, objects):
        apart = np.abs((one.translation - other.translation) @ other.rotation) - other.size / 2
        if one is other or np.linalg.norm(np.maximum(apart, 0)) > np.linalg.norm(one.size) / 2 + _REACH:
            continue
        points = surfaces[one].points @ one.rotation.T + one.translation
        if other.model:
            gap = surfaces[other].gap((points - other.translation) @ other.rotation)
        else:
            gap = min(signed_distance(part, points).min() for part in other.primitives())
        for obj in {one, other} & least.keys():
            least[obj] = min(least[obj], gap)
    return np.array(list(least.values()))
