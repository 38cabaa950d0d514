"""Scenes, a raw ZED's photographs and a stand-in network for the tests of `detect`."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import cv2
import numpy as np

from primitivepose.dataset.frame import Frame
from primitivepose.dataset.images import write_image
from primitivepose.dataset.sample import Sample
from primitivepose.detector.detector import Detector
from primitivepose.generator.raycast.render import render_pair
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.shapes import PosedObject
from primitivepose.geometry.transforms import axis_rotation, invert, rigid, transform_points
from support.addon import SHEET, seven_objects, structure
from support.addon_clicks import click_points

VGA = (672, 376)
LENSES = {
    "LEFT": (
        np.array([[350.2, 0, 331.0], [0, 350.1, 184.5], [0, 0, 1]]),
        np.array([-0.17, 0.027, 4e-4, -2e-4, 0]),
    ),
    "RIGHT": (
        np.array([[349.1, 0, 340.5], [0, 349.3, 191], [0, 0, 1]]),
        np.array([-0.175, 0.028, -3e-4, 1e-4, 0]),
    ),
}
ROTATION, SHIFT = np.array([0.004, 0.011, -0.002]), np.array([-0.12, 0.0002, -0.0006])

table_scene = cache(seven_objects)


def bare(scene):
    return replace(scene, bodies=tuple(body for body in scene.bodies if not body.obj.id))


def primitivepose(line, folder):
    command = [sys.executable, "-m", "primitivepose.cli.main", *line.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


class Probe(Detector):
    """The real matcher, and in place of the network one small box on the middle pixel's surface.

    `depths` has each depth map that reached the network.
    """

    def __init__(self, matcher="sgbm"):
        super().__init__(matcher=matcher)
        self.depths = []
        self.model.detect = self._one_box

    def _one_box(self, depth, camera, threshold, up):
        assert depth.dtype == np.float32 and depth.shape == (camera.height, camera.width)
        self.depths.append(depth)
        pixel = camera.width // 2, camera.height // 2
        centre = camera.rays(np.array(pixel)) * depth[pixel[::-1]]
        box = PosedObject(
            id=1,
            name="box",
            shape="cuboid",
            symmetry="box",
            size=np.full(3, 0.1),
            translation=centre,
            score=0.5,
        )
        return Sample(Frame(camera, (box,) if np.isfinite(centre).all() else ()))


def zed_conf():
    lines = []
    for side, (matrix, distortion) in LENSES.items():
        values = [*matrix[(0, 1, 0, 1), (0, 1, 2, 2)], *distortion]
        keys = ["fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3"]
        lines += [f"[{side}_CAM_VGA]", *(f"{k}={v}" for k, v in zip(keys, values, strict=True)), ""]
    lines += ["[STEREO]", f"Baseline={-SHIFT[0] * 1000}", f"TY={SHIFT[1] * 1000}", f"TZ={SHIFT[2] * 1000}"]
    return "\r\n".join(lines + [f"{k}_VGA={v}" for k, v in zip(("RX", "CV", "RZ"), ROTATION, strict=True)])


@cache
def _rectification():
    """By OpenCV alone: the rotation from the raw left camera to the rectified one, and that camera."""
    rotation, _, p = cv2.stereoRectify(
        *LENSES["LEFT"], *LENSES["RIGHT"], VGA, cv2.Rodrigues(ROTATION)[0], SHIFT[:, None], alpha=0
    )[:3]
    return rotation, Camera(*VGA, p[0, 0], p[1, 1], p[0, 2], p[1, 2])


@cache
def _bent_rays(side):
    """Where each raw pixel's ray meets the plane z = 1."""
    pixels = np.indices(VGA, np.float32).T.reshape(-1, 1, 2)
    exact = (cv2.TERM_CRITERIA_COUNT, 20, 0)
    return cv2.undistortPointsIter(pixels, *LENSES[side], None, None, exact).reshape(*VGA[::-1], 2)


def raw_photo(scene):
    """Both eyes side by side, as a ZED gives them, whose rectified left eye is the scene's camera."""
    wide = Camera(1200, 700, 420, 420, 599.5, 349.5, baseline=0.12)
    left = rigid(_rectification()[0].T, np.zeros(3)) @ scene.world_to_camera
    poses = {"LEFT": left, "RIGHT": rigid(cv2.Rodrigues(ROTATION)[0], SHIFT) @ left}
    views = []
    for side, pose in poses.items():
        ideal = render_pair(replace(scene, camera=wide, world_to_camera=pose), antialias=True)[0]
        where = _bent_rays(side) * np.float32(wide.fx) + np.float32([wide.cx, wide.cy])
        views.append(cv2.remap(ideal, where, None, cv2.INTER_LINEAR))
    return np.hstack(views)


def record_session(folder):
    """Write SN1000.conf, and raw photos of a sheet and seven objects. Returns the true frame and clicks."""
    scene, truth = table_scene()
    camera, camera_to_world = _rectification()[1], invert(scene.world_to_camera)
    eye, ahead, right = camera_to_world[:3, 3], camera_to_world[:3, 2], camera_to_world[:3, 0]
    rotation = axis_rotation(2, np.arctan2(right[1], right[0]) + 0.35)
    sheet = structure((*SHEET, 2e-4), eye - ahead * eye[2] / ahead[2], rotation)
    write_image(folder / "photos/1_sheet.png", raw_photo(replace(scene, bodies=(*bare(scene).bodies, sheet))))
    write_image(folder / "photos/2_objects.png", raw_photo(scene))
    (folder / "SN1000.conf").write_bytes(zed_conf().encode())

    def pixels(points):
        return np.round(camera.project(transform_points(scene.world_to_camera, np.array(points))), 1).tolist()

    clicks = [click_points(obj.transformed(camera_to_world), eye) for obj in truth.objects]
    objects = [(kind, pixels(points)) for kind, points in clicks]
    corners = pixels(sheet.obj.corners()[[1, 5, 7, 3]])
    return replace(truth, camera=camera), {"sides": SHEET, "corners": corners, "objects": objects}
