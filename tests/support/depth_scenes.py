"""A few primitives on a table, as depth. Needs only NumPy."""

from dataclasses import replace

import numpy as np

from primitivepose.annotate.objects.placing import primitive_object
from primitivepose.dataset.frame import Frame
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.transforms import axis_rotation, orbit, transform_points
from primitivepose.geometry.visibility import measure_visibility, trace_instances

CAMERA = Camera(320, 240, 300.0, 300.0, 159.5, 119.5, baseline=0.1)
POSE = orbit((0, 0, 0), 0.7, 0.4, 0.7, 0.05)


def standing(id, shape, size, at, floor=0.0, yaw=0.0):
    centre = np.array([*at, floor + size[2] / 2])
    return replace(primitive_object(shape, size, centre, axis_rotation(2, yaw)), id=id)


TABLE = standing(0, "cuboid", (3, 3, 0.02), (0, 0), -0.02)
OBJECTS = (
    standing(1, "cuboid", (0.14, 0.09, 0.06), (-0.15, -0.05), yaw=0.9),
    standing(2, "cylinder", (0.07, 0.07, 0.12), (0.02, 0.08)),
    standing(3, "sphere", (0.08,) * 3, (0.15, -0.02)),
)


def view(objects=OBJECTS, pose=POSE, noise=0.0005, camera=CAMERA):
    """The true frame, and its depth with `noise` metres of noise."""
    in_camera = [obj.transformed(pose) for obj in (TABLE, *objects)]
    depth, instances = trace_instances(camera, in_camera)
    depth = np.where(np.isfinite(depth), depth, np.nan) + np.random.default_rng(0).normal(
        0, noise, depth.shape
    )
    labelled = tuple(measure_visibility(camera, obj, instances) for obj in in_camera if obj.id)
    return Frame(camera, labelled, pose), depth.astype(np.float32)


def pixel_of(point, pose=POSE):
    return CAMERA.project(transform_points(pose, np.array(point, dtype=float)))


def walk_pose(index):
    return orbit((0, 0, 0), 0.7, 0.4 + 0.5 * index, 0.6)
