"""Measures of an engine's images against the labels, shared by the tests and `benchmarks/engines.py`."""

import functools
import os
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from primitivepose.generator.blender.engine import BlenderEngine
from primitivepose.generator.labels import label_scene
from primitivepose.generator.scene import Body, Light, Material, Scene
from primitivepose.generator.surfaces.textures import BANK_SIZE, pick_texture, texture
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.mesh_model import MeshModel, MeshPart
from primitivepose.geometry.shapes import PosedObject, Primitive
from primitivepose.geometry.transforms import axis_rotation, orbit

BLENDERS = {"bpy": None, "binary": "blender"}
BLENDERS |= {path: path for path in os.environ.get("PRIMITIVEPOSE_TEST_BPY", "").split(":") if path}

BLACK, RED, GREEN, BLUE = range(BANK_SIZE, BANK_SIZE + 4)
WIDE = 30
"""Objects count if they are over this many pixels wide."""

AWKWARD = Camera(200, 240, 270.0, 295.0, 121.3, 101.8, baseline=0.05, doffs=-9.5)
"""Portrait, with unequal focal lengths and principal points that are off centre and differ."""


def textures_and_inks(index):
    if index < BANK_SIZE:
        return texture(index)
    return np.tile(np.eye(4, dtype=np.uint8)[index - BLACK, 1:] * 255, (4, 4, 1))


def open_measured(name, blender):
    """The engine, with plain inks added to its textures."""
    return BlenderEngine(name, blender, textures_and_inks)


def still_life(camera=AWKWARD, seed=0):
    """A box, an ellipsoid and a tapering tube on a foot, which hide parts of each other, on a table."""
    rng = np.random.default_rng(seed)

    def body(id_, shape, size, place, rotation, parts=()):
        size, place = np.array(size), np.array(place)
        obj = PosedObject(
            id=id_, name=shape, shape=shape, symmetry="none", size=size, rotation=rotation, translation=place
        )
        looks = [Material(pick_texture(rng, "leaves"), 0.9, tuple(rng.random(2))) for _ in parts or [0]]
        return Body(replace(obj, parts=parts), tuple(looks))

    tube = Primitive(shape="cylinder", size=np.array([0.14, 0.12, 0.1]), taper=0.7, bore=0.6)
    foot = Primitive(shape="cylinder", size=np.array([0.1, 0.1, 0.02]), translation=np.array([0, 0, -0.06]))
    bodies = (
        body(0, "cuboid", (0.9, 0.6, 0.03), (0, -0.05, -0.015), np.eye(3)),
        body(1, "cuboid", (0.16, 0.1, 0.14), (-0.08, 0.08, 0.07), axis_rotation(2, 0.5)),
        body(2, "sphere", (0.17, 0.11, 0.13), (-0.1, -0.06, 0.065), axis_rotation(2, -0.4)),
        body(3, "composite", (0.14, 0.12, 0.14), (0.05, -0.03, 0.1), axis_rotation(0, 0.3), (tube, foot)),
    )
    lights = (
        Light(np.array([-0.48, -0.36, 0.8]), (0.5, 0.47, 0.42)),
        Light(np.array([0.8, -0.48, 0.36]), (0.1, 0.12, 0.15)),
        Light(np.array([0.0, 0.6, 0.8]), (0.1, 0.05, 0.05)),
    )
    pose = orbit((0, 0, 0.05), 0.65, 0.1, 0.65, 0.07)
    return Scene(camera, pose, bodies, lights, (0.35, 0.36, 0.4), (0.2, 0.5, 0.8), 40)


def eye_labels(scene):
    """The labels of the left eye and of the right."""
    pose = scene.world_to_camera.copy()
    pose[0, 3] -= scene.camera.baseline
    camera = replace(scene.camera.right_eye(), baseline=scene.camera.baseline)
    return label_scene(scene), label_scene(replace(scene, camera=camera, world_to_camera=pose))


@functools.cache
def _bare(model):
    return MeshModel(model.name, tuple(MeshPart(part.vertices, part.faces) for part in model.parts))


def _uncoloured(obj):
    return replace(obj, model=_bare(obj.model)) if obj.model else obj


def _inked(scene, ids):
    """The scene with up to three objects in flat red, green and blue, and all else black."""
    inks = dict(zip(ids, (RED, GREEN, BLUE), strict=False))
    bodies = tuple(
        Body(_uncoloured(body.obj), (Material(inks.get(body.obj.id, BLACK), 1.0),) * len(body.materials))
        for body in scene.bodies
    )
    unlit = (replace(scene.lights[0], colour=(0.0, 0.0, 0.0)),)
    return replace(scene, bodies=bodies, lights=unlit, ambient=(1.0, 1.0, 1.0), sky=(0.0, 0.0, 0.0))


def _centre(weights):
    moments = cv2.moments(weights.astype(np.float32))
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def silhouettes(engine, scene):
    """The IoU (n,) of each wide object's visible pixels in each eye with its label, and the offset (2, 2).

    The offset is that between their centroids, in x and y for each eye, averaged over objects by area.
    """
    maps = [labels.instances for labels in eye_labels(scene)]
    ids = [body.obj.id for body in scene.bodies if body.obj.id]
    ids = [id_ for id_ in ids if all((labels == id_).any(axis=0).sum() > WIDE for labels in maps)]
    ious, moments, areas = [], np.zeros((2, 2)), np.zeros((2, 1))
    for first in range(0, len(ids), 3):
        group = ids[first : first + 3]
        for eye, image in enumerate(engine.render(_inked(scene, group))):
            for channel, id_ in enumerate(group):
                cover, label = image[..., channel], maps[eye] == id_
                ious.append((label & (cover > 127)).sum() / (label | (cover > 127)).sum())
                moments[eye] += (_centre(cover) - _centre(label)) * label.sum()
                areas[eye] += label.sum()
    return np.array(ious), moments / np.maximum(areas, 1)


def inside(blender, function, *arguments):
    """Call a function of `engines_blender`."""
    blender.call("site:addsitedir", str(Path(__file__).resolve().parents[1]))
    return blender.call(f"support.engines_blender:{function}", *arguments)


def occlusions(engine, scene):
    """(n, 2): each wide object's labelled occlusion and Blender's. The engine rendered the scene last."""
    objects = [t for t in label_scene(scene).frame.objects if t.bbox and t.bbox[2] - t.bbox[0] >= WIDE]
    windows = {t.id: [int(side) for side in np.add(t.bbox, (-2, -2, 3, 3))] for t in objects}
    shares = inside(engine.blender, "occlusions", engine.name, windows)
    return np.array([(t.occlusion, shares[t.id]) for t in objects]).reshape(-1, 2)


def warp_errors(scene, left, right, shifts):
    """The mean grey levels between the left view and the right one warped by true disparity plus (x, y)."""
    depth, right_depth = (labels.depth for labels in eye_labels(scene))
    y, x = np.indices(depth.shape, np.float32)
    x = np.nan_to_num(x - scene.camera.depth_to_disparity(depth), nan=-9).astype(np.float32)
    both = np.abs(cv2.remap(right_depth, x, y, cv2.INTER_LINEAR) / depth - 1) < 0.005
    both = cv2.erode(both.astype(np.uint8), np.ones((3, 3)), borderValue=0) > 0
    right = right.astype(np.float32)
    return [
        np.abs(cv2.remap(right, x + dx, y + dy, cv2.INTER_LINEAR) - left)[both].mean() for dx, dy in shifts
    ]


SHIFTS = [(0, 0), (-0.25, 0), (0.25, 0), (-1, 0), (1, 0), (0, -0.5), (0, 0.5)]
