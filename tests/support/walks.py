"""Small ray-cast views of a table, with detections as wrong as a test wants them."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from primitivepose.dataset.frame import Frame
from primitivepose.dataset.sample import Sample
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.iou import box_iou
from primitivepose.geometry.shapes import SHAPE_SYMMETRY, PosedObject
from primitivepose.geometry.support import Support
from primitivepose.geometry.transforms import axis_rotation, invert, orbit, transform_points
from primitivepose.geometry.visibility import trace_instances

CAMERA = Camera(320, 240, 300.0, 300.0, 159.5, 119.5)
_RAYS = CAMERA.rays(np.dstack(np.meshgrid(range(CAMERA.width), range(CAMERA.height))))
_GRAIN = np.random.default_rng(0).uniform(-25, 25, (256, 256))


def standing(id, shape, size, x, y, yaw=0.0):
    return PosedObject(
        id=id,
        name=shape,
        shape=shape,
        symmetry=SHAPE_SYMMETRY[shape],
        size=np.array(size),
        rotation=axis_rotation(2, yaw),
        translation=np.array([x, y, size[2] / 2]),
    )


TABLE = replace(standing(0, "cuboid", (6, 6, 0.1), 0, 0), translation=np.array([0, 0, -0.05]))
BOX = standing(1, "cuboid", (0.12, 0.08, 0.07), -0.13, 0, 0.5)
CAN = standing(2, "cylinder", (0.07, 0.07, 0.13), 0.1, 0.08)
BALL = standing(3, "sphere", (0.08, 0.08, 0.08), 0.07, -0.1)
OBJECTS = (BOX, CAN, BALL)


def looking(azimuth=0.0, target=(0, 0, 0)):
    return orbit(target, 0.65, np.radians(azimuth), np.radians(45))


def view(pose, objects=OBJECTS, detected=None, *, posed=True, grain=1.0):
    """A sample whose objects are the `detected` ones, by default all that show. Their ids are only ranks."""
    depth, owners = trace_instances(CAMERA, [obj.transformed(pose) for obj in (TABLE, *objects)])
    points = transform_points(invert(pose), _RAYS * np.minimum(depth, 9)[..., None])
    texture = map_coordinates(_GRAIN, points[..., :2].transpose(2, 0, 1) * 70, order=1, mode="grid-wrap")
    normals = np.cross(*np.gradient(points, axis=(0, 1)))
    shade = 50 * normals @ (0.6, -0.5, 0.6) / np.linalg.norm(normals, axis=2)
    colours = np.random.default_rng(1).uniform(130, 200, (10, 3))
    image = np.where(owners[..., None], colours[owners] + shade[..., None], 70 + grain * texture[..., None])
    if detected is None:
        detected = [obj for obj in objects if obj.id and np.count_nonzero(owners == obj.id) > 100]
    ranked = sorted(detected, key=lambda obj: obj.transformed(pose).translation[2])
    instances, found = np.zeros_like(owners), []
    for rank, obj in enumerate(ranked, start=1):
        instances[owners == obj.id] = rank
        found.append(replace(obj.transformed(pose), id=rank, score=0.8))
    frame = Frame(CAMERA, tuple(found), pose if posed else None, support=Support.of(pose))
    left = cv2.GaussianBlur(image.clip(0, 255).astype(np.uint8), (3, 3), 0.6)
    return Sample(frame, left=left, depth=np.where(depth < 9, depth, np.nan), instances=instances)


def shifted(obj, x, y=0.0):
    return replace(obj, translation=obj.translation + np.array([x, y, 0]))


def id_of(obj, sample, pose=None):
    """The id of the sample's box that fits the world's object, or None."""
    pose = sample.frame.world_to_camera if pose is None else pose
    fits = (one for one in sample.frame.objects if box_iou(obj.transformed(pose), one, obj.symmetry) > 0.6)
    return next((one.id for one in fits), None)
