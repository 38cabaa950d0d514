"""Objects with markers, rendered by Blender. The markers are placed here by the manual alone."""

import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import yaml

from primitivepose.geometry.camera import Camera
from primitivepose.geometry.shapes import CORNER_SIGNS
from primitivepose.geometry.transforms import (
    CV_TO_BLENDER,
    axis_rotation,
    invert,
    orbit,
    rigid,
    transform_points,
)

CAMERA = Camera(1280, 720, 1000.0, 1000.0, 650.2, 352.7)
RIGHT_AND_UP = {
    "top": ((1, 0, 0), (0, 1, 0)),
    "bottom": ((-1, 0, 0), (0, 1, 0)),
    "front": ((1, 0, 0), (0, 0, 1)),
    "back": ((-1, 0, 0), (0, 0, 1)),
    "right": ((0, 1, 0), (0, 0, 1)),
    "left": ((0, -1, 0), (0, 0, 1)),
}
BOX_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


@dataclass
class MarkedScene:
    layout: dict  # in millimetres
    object_to_world: list
    markers: dict  # id: (side in metres, marker_to_world)
    world_to_camera: list

    def write_layout(self, path):
        path.write_text(yaml.safe_dump(self.layout))
        return path

    def corners(self, id):
        side, pose = self.markers[id]
        return transform_points(pose, side / 2 * np.array([[-1, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]))

    def errors(self, index, frame):
        """(n, 2): each object's error in the camera frame, in millimetres and degrees."""
        rows = []
        for obj in frame.objects:
            truth = self.world_to_camera[index] @ self.object_to_world[obj.id - 1]
            turn = np.linalg.norm(cv2.Rodrigues(truth[:3, :3].T @ obj.rotation)[0])
            rows.append((1000 * np.linalg.norm(truth[:3, 3] - obj.translation), np.degrees(turn)))
        return np.array(rows)


def marked_scene(seed, views=6, objects=5, faces=tuple(RIGHT_AND_UP), table=3, slip=0.0):
    """Boxes in a ring, every other one tilted, with 30 to 45 mm markers, seen from 0.6 to 0.9 m.

    Stickers miss their places by `slip` millimetres and degrees (standard deviations).
    """
    rng = np.random.default_rng(seed)
    scene = MarkedScene({"unit": "mm", "table": [], "objects": []}, [], {}, [])
    for id in range(table):
        turn = rigid(axis_rotation(2, 2 * np.pi * id / table), (0, 0, 0))
        scene.markers[id] = (0.06, turn @ rigid(np.eye(3), (0.29, 0, 0)) if id else np.eye(4))
        scene.layout["table"].append({"id": id, "side": 60})
    for index in range(objects):
        size, side = rng.integers(62, 95, 3), int(rng.integers(30, 46))
        turn = axis_rotation(2, rng.uniform(0, 7)) @ axis_rotation(0, index % 2 * rng.uniform(0, 3))
        angle, height = 2 * np.pi * index / objects, np.abs(turn[2]) @ size / 2000
        pose = rigid(turn, (0.16 * np.cos(angle), 0.16 * np.sin(angle), height))
        entries = [{"id": 10 * index + 10 + at, "side": side, "face": face} for at, face in enumerate(faces)]
        for entry in entries:
            right, up = RIGHT_AND_UP[entry["face"]]
            out = np.cross(right, up)
            on_face = rigid(np.stack([right, up, out], axis=1), out * size / 2000)
            if slip:
                dx, dy, dz, spin = rng.normal(0, slip, 4)
                on_face = on_face @ rigid(
                    axis_rotation(2, np.radians(spin)), np.array([dx, dy, abs(dz) / 2]) / 1000
                )
            scene.markers[entry["id"]] = (side / 1000, pose @ on_face)
        scene.layout["objects"].append({"name": f"box {index}", "size": size.tolist(), "markers": entries})
        scene.object_to_world.append(pose)
    for view in range(views):
        angles = 2 * np.pi * view / views + rng.uniform(0, 0.5), rng.uniform(0.5, 1.1), rng.uniform(-0.2, 0.2)
        scene.world_to_camera.append(orbit(rng.uniform(-0.04, 0.04, 3), rng.uniform(0.6, 0.9), *angles))
    return scene


def ideal_detections(scene, index, rng, noise=0.1, camera=CAMERA):
    """The projected corners of the markers that face a view, with noise in pixels."""
    pose, found = scene.world_to_camera[index], []
    for id, (_, marker_to_world) in scene.markers.items():
        marker = pose @ marker_to_world
        if -marker[:3, 2] @ marker[:3, 3] > 0.35 * np.linalg.norm(marker[:3, 3]):
            pixels = camera.project(transform_points(pose, scene.corners(id)))
            found.append((id, pixels + rng.normal(0, noise, (4, 2))))
    return found


def render_views(scene, folder, camera=CAMERA):
    """JPEG files as a camera gives them: blurred in linear light, with uneven light and noise."""
    quads = [(np.array([[-2, -2, 0], [2, -2, 0], [2, 2, 0], [-2, 2, 0]]) - (0, 0, 2e-4), 0.2)]
    for entry, pose in zip(scene.layout["objects"], scene.object_to_world, strict=True):
        corners = transform_points(pose, CORNER_SIGNS * (np.array(entry["size"]) / 2000 - 2e-4))
        quads += [(corners[list(face)], 0.1 + 0.05 * at) for at, face in enumerate(BOX_FACES)]
    codes = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_250)
    for id, (side, pose) in scene.markers.items():
        cells = np.pad(codes.generateImageMarker(id, 6), 1, constant_values=255)
        for (row, column), white in np.ndenumerate(cells):
            cell = np.array([[0, 0, 0], [0, -1, 0], [1, -1, 0], [1, 0, 0]]) + np.array(
                [column - 4, 4 - row, 0]
            )
            quads.append((transform_points(pose, cell * side / 6), 0.8 if white else 0.03))
    job = {
        "quads": [(corners.tolist(), shade) for corners, shade in quads],
        "cameras": [(invert(pose) @ CV_TO_BLENDER).tolist() for pose in scene.world_to_camera],
        "lens": (camera.width, camera.height, camera.fx, camera.cx, camera.cy),
    }
    script = Path(__file__).with_name("markers_blender.py")
    subprocess.run(
        [sys.executable, script, folder], input=pickle.dumps(job), check=True, stdout=subprocess.DEVNULL
    )
    rng, paths = np.random.default_rng(0), []
    for index in range(len(scene.world_to_camera)):
        raw = folder / f"{index}.png"
        light = cv2.GaussianBlur((cv2.imread(str(raw), 0) / np.float32(255)) ** 2.2, (0, 0), 0.7)
        light *= np.linspace(*rng.uniform(0.5, 1.3, 2), camera.width)
        photo = np.clip(255 * light ** (1 / 2.2) + rng.normal(0, 2, light.shape), 0, 255).astype(np.uint8)
        paths.append(folder / f"view {index}.jpg")
        cv2.imwrite(str(paths[-1]), photo, [cv2.IMWRITE_JPEG_QUALITY, 90])
        raw.unlink()
    return paths
