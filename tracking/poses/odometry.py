"""The camera's pose in a map of keyframes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.transforms import invert, nearest_rotation, rigid
from ..snapshot import Snapshot
from .registration import Registration, recognise, register

MAX_KEYFRAMES = 32
_NEW_KEYFRAME_OVERLAP = 0.6
_NEW_KEYFRAME_TRAVEL = 0.2  # as a fraction of the distance to the scene
_SEARCHED_PER_FRAME = 3


class _Keyframe(NamedTuple):
    snapshot: Snapshot
    pose: Array


class Odometry:
    """Poses are from the map to the camera. The map is the first camera's frame, unless poses are told.

    Each frame is registered to the nearest keyframe, so error grows only where the camera sees new ground.
    """

    def __init__(self) -> None:
        self._keyframes: list[_Keyframe] = []
        self._previous: _Keyframe | None = None
        self._velocity: Array = np.eye(4)
        self._searched = 0

    @property
    def has_map(self) -> bool:
        return self._previous is not None

    def tell(self, snapshot: Snapshot, pose: Array) -> None:
        """Take a known pose, from which later frames can be located."""
        if not math.isnan(snapshot.distance):
            self._previous, self._velocity = _Keyframe(snapshot, pose), np.eye(4)

    def locate(self, snapshot: Snapshot) -> Array | None:
        """The pose, or None while the camera is lost."""
        if math.isnan(snapshot.distance):
            return None
        if self._previous is None:
            self.tell(snapshot, np.eye(4))
            return np.eye(4)
        if not self._keyframes:
            self._add(self._previous)
        for keyframe, found in self._attempts(snapshot, self._previous):
            if found is not None:
                return self._accept(snapshot, keyframe, found, self._previous)
        self._velocity = np.eye(4)
        return None

    def _attempts(
        self, snapshot: Snapshot, previous: _Keyframe
    ) -> Iterator[tuple[_Keyframe, Registration | None]]:
        """From the quickest and most exact way to a search through a few more keyframes on each frame."""
        guess = self._velocity @ previous.pose
        nearest = min(self._keyframes, key=lambda keyframe: _separation(keyframe, guess))
        yield nearest, register(nearest.snapshot, snapshot, guess @ invert(nearest.pose))
        yield previous, recognise(previous.snapshot, snapshot)
        yield previous, register(previous.snapshot, snapshot, np.eye(4))
        for _ in self._keyframes[:_SEARCHED_PER_FRAME]:
            self._searched += 1
            keyframe = self._keyframes[self._searched % len(self._keyframes)]
            yield keyframe, recognise(keyframe.snapshot, snapshot)

    def _accept(
        self, snapshot: Snapshot, keyframe: _Keyframe, found: Registration, previous: _Keyframe
    ) -> Array:
        pose = found.pose @ keyframe.pose
        current = _Keyframe(snapshot, rigid(nearest_rotation(pose[:3, :3]), pose[:3, 3]))
        if all(keyframe is not known for known in self._keyframes):
            self._add(keyframe)
        travel = np.linalg.norm(found.pose[:3, 3]) / snapshot.distance
        if found.overlap < _NEW_KEYFRAME_OVERLAP or travel > _NEW_KEYFRAME_TRAVEL:
            self._add(current)
        self._previous, self._velocity = current, current.pose @ invert(previous.pose)
        return current.pose

    def _add(self, keyframe: _Keyframe) -> None:
        """A full map gives up the keyframe that is nearest to an older one."""
        known = self._keyframes
        if len(known) == MAX_KEYFRAMES:
            gaps = [
                min(_separation(old, known[at].pose) for old in known[:at]) for at in range(1, len(known))
            ]
            del known[1 + int(np.argmin(gaps))]
        known.append(keyframe)


def _separation(keyframe: _Keyframe, pose: Array) -> float:
    """How far the camera and the point that it looks at have moved, over the distance to the scene."""
    step, distance = pose @ invert(keyframe.pose), keyframe.snapshot.distance
    camera = step[:3, 3] / distance
    return math.hypot(*camera) + math.dist(camera + step[:3, 2], (0, 0, 1))
