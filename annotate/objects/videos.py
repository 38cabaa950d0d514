"""The objects of many posed frames of one scene, each listed once. Needs only NumPy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...dataset.frame import Frame
from ...geometry.shapes import PosedObject
from ...geometry.transforms import transform_points
from .labelling import coincide


@dataclass
class Stay:
    """An object at one pose in the world frame, from the frame with the index `first` to that with `last`."""

    obj: PosedObject
    first: int
    last: int


def find_stays(frames: Sequence[Frame]) -> list[Stay]:
    """One for an object that stands still, and one more whenever it moves.

    A stay also takes in the frames before and after it that look elsewhere.
    """
    poses = [np.eye(4) if frame.world_to_camera is None else frame.world_to_camera for frame in frames]
    by_id: dict[int, list[Stay]] = {}
    for index, frame in enumerate(frames):
        camera_to_world = np.linalg.inv(poses[index])
        for obj in (obj.transformed(camera_to_world) for obj in frame.objects):
            stays = by_id.setdefault(obj.id, [])
            if stays and coincide(stays[-1].obj, obj):
                stays[-1].last = index
            else:
                stays.append(Stay(obj, index, index))

    def in_view(obj: PosedObject, index: int) -> bool:
        camera, centre = frames[index].camera, transform_points(poses[index], obj.translation)
        if centre[2] <= 0:
            return False
        return bool((np.abs(camera.project(centre) / (camera.width, camera.height) - 0.5) < 0.5).all())

    for stays in by_id.values():
        while stays[0].first > 0 and not in_view(stays[0].obj, stays[0].first - 1):
            stays[0].first -= 1
        for stay, end in zip(stays, [*(later.first for later in stays[1:]), len(frames)], strict=True):
            while stay.last + 1 < end and not in_view(stay.obj, stay.last + 1):
                stay.last += 1
    return [stay for stays in by_id.values() for stay in stays]
