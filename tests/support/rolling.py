"""The same scene from a camera that is rolled by quarter turns."""

import numpy as np

from primitivepose.dataset.frame import Frame
from primitivepose.dataset.sample import Sample
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.transforms import axis_rotation, rigid

QUARTER = rigid(axis_rotation(2, -np.pi / 2), 0)


def rolled(sample, turns):
    """Its depth, instances, boxes and pose."""
    for _ in range(turns):
        old, pose = sample.frame.camera, sample.frame.world_to_camera
        camera = Camera(old.height, old.width, old.fy, old.fx, old.cy, old.width - 1 - old.cx)
        objects = tuple(obj.transformed(QUARTER) for obj in sample.frame.objects)
        frame = Frame(camera, objects, None if pose is None else QUARTER @ pose)
        instances = None if sample.instances is None else np.rot90(sample.instances)
        sample = Sample(frame, depth=np.rot90(sample.depth), instances=instances)
    return sample
