"""A scene's overview as a GLB file."""

from __future__ import annotations

import numpy as np
import trimesh

from ...dataset.draw import Colour, object_colour
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.shapes import BOX_EDGES
from ...geometry.transforms import transform_points
from .overview import Overview

_Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # glTF's convention
_CAMERA_COLOUR: Colour = (255, 170, 40)
_CAMERA_DEPTH = 0.03  # metres
_MAX_CAMERAS = 60


def encode_glb(overview: Overview) -> bytes:
    """Nodes named `cloud`, `cameras`, `path`, and like `003 sphere` for each box."""
    scene, cloud = trimesh.Scene(), overview.cloud

    def add_lines(name: str, segments: Array, colour: Colour) -> None:
        pairs = [trimesh.path.entities.Line([2 * at, 2 * at + 1]) for at in range(len(segments))]
        lines = trimesh.path.Path3D(pairs, segments.reshape(-1, 3) @ _Y_UP.T, process=False)
        lines.colors = np.tile(_linear(np.array([colour])), (len(pairs), 1))
        scene.add_geometry(lines, node_name=name, geom_name=name)

    if len(cloud.points):
        points = trimesh.PointCloud(cloud.points @ _Y_UP.T, _linear(cloud.colours))
        scene.add_geometry(points, node_name="cloud", geom_name="cloud")
    for obj in overview.objects:
        add_lines(f"{obj.id:03d} {obj.name}", obj.corners()[np.array(BOX_EDGES)], object_colour(obj.id))
    shown = overview.cameras[:: -(-len(overview.cameras) // _MAX_CAMERAS)]
    add_lines(
        "cameras", np.concatenate([_frustum(camera, pose) for _, camera, pose in shown]), _CAMERA_COLOUR
    )
    places = np.array([pose[:3, 3] for _, _, pose in overview.cameras])
    if np.ptp(places, axis=0).any():
        add_lines("path", np.stack([places[:-1], places[1:]], axis=1), _CAMERA_COLOUR)
    return bytes(scene.export(file_type="glb"))


def _frustum(camera: Camera, camera_to_world: Array) -> Array:
    """(8, 2, 3): the edges of a small pyramid from the camera to the corners of its image."""
    corners = camera.rays(np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * (camera.width, camera.height) - 0.5)
    edges = [np.stack([corners, other], axis=1) for other in (np.roll(corners, 1, axis=0), 0 * corners)]
    return transform_points(camera_to_world, _CAMERA_DEPTH * np.concatenate(edges))


def _linear(colours: Array) -> Array:
    """RGB as opaque RGBA in linear light, which is what glTF's vertex colours are."""
    linear = np.rint(255 * (colours / 255) ** 2.2)
    return np.column_stack([linear, np.full(len(colours), 255)]).astype(np.uint8)
