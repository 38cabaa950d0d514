"""Poses from a bag's /tf and /tf_static, interpolated as tf2 does."""

from __future__ import annotations

import heapq
import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ....geometry.transforms import invert, rigid
from .messages import frame_name, seconds
from .storage import Bag

MAX_GAP = 10.0
"""Seconds: the longest that a transform is interpolated over, and waited for. tf2 keeps as much."""

_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")


class _Link(NamedTuple):
    """A frame's pose in its `parent` at one time, as a geometry_msgs/Transform."""

    stamp: float
    parent: str
    transform: Any


class Transforms:
    """Gives poses at rising times, reading only as far as each needs and forgetting what is past."""

    def __init__(self, bag: Bag) -> None:
        self._bag = bag
        self._static = {child: link for _, child, link in self._links("tf_static")}
        self._stream = self._links("tf")
        self._moving: dict[str, deque[_Link]] = {}
        self._read_until = -np.inf, -np.inf

    def check_joined(self, base: str, camera: str) -> None:
        """Refuse frames that no chain of transforms joins."""
        parents = {child: link.parent for child, link in self._static.items()}
        for _, child, link in itertools.chain([(0.0, "", None)], self._links("tf")):
            if link is None or parents.get(child) != link.parent:
                parents |= {child: link.parent} if link else {}
                if _ancestors(base, parents)[-1] == _ancestors(camera, parents)[-1]:
                    return
        if not parents:
            raise UserError("it has no /tf or /tf_static; leave out `base_frame=`")
        root = _ancestors(camera, parents)[-1]
        joined = sorted(name for name in {*parents, root} - {camera} if _ancestors(name, parents)[-1] == root)
        hint = f"give `base_frame=` as one of {', '.join(joined)}" if joined else "record its /tf_static too"
        raise UserError(f"its /tf does not lead from {base!r} to the camera's frame {camera!r}; {hint}")

    def pose(self, base: str, camera: str, stamp: float, recorded: float) -> Array | None:
        """From `base` to `camera` (4, 4) for an image's stamp and time of recording. Never extrapolated."""
        while (pose := self._between(base, camera, stamp)) is None:
            waited = self._read_until[0] > stamp + MAX_GAP and self._read_until[1] > recorded + MAX_GAP
            if waited or not self._read_more(stamp):
                break
        return pose

    def _read_more(self, stamp: float) -> bool:
        """Take in transforms up to the next one at or after `stamp`; False at the bag's end."""
        found = False
        for recorded, child, link in self._stream:
            found, links = True, self._moving.setdefault(child, deque())
            if not links or link.stamp > links[-1].stamp:
                links.append(link)
            while len(links) > 1 and links[1].stamp <= stamp:
                links.popleft()
            self._read_until = link.stamp, recorded
            if link.stamp >= stamp:
                break
        return found

    def _between(self, base: str, camera: str, stamp: float) -> Array | None:
        around = {child: (link, link) for child, link in self._static.items()}
        around |= {child: pair for child, links in self._moving.items() if (pair := _around(links, stamp))}
        parents = {child: before.parent for child, (before, _) in around.items()}
        chains = _ancestors(base, parents), _ancestors(camera, parents)
        if chains[0][-1] != chains[1][-1]:
            return None
        poses = [np.eye(4), np.eye(4)]  # Of each in the nearest ancestor of both.
        for side, chain in enumerate(chains):
            for name in chain:
                if name not in chains[1 - side]:
                    poses[side] = _interpolated(*around[name], stamp) @ poses[side]
        return invert(poses[1]) @ poses[0]

    def _links(self, name: str) -> Iterator[tuple[float, str, _Link]]:
        """(when it was recorded, child, link). A robot with a namespace has these topics in it."""
        topics = [t for t, kind in self._bag.types.items() if kind in _TYPES and t.rpartition("/")[2] == name]
        for recorded, message in heapq.merge(*map(self._bag.messages, topics), key=lambda entry: entry[0]):
            for one in message.transforms:
                link = _Link(seconds(one.header), frame_name(one.header.frame_id), one.transform)
                yield recorded, frame_name(one.child_frame_id), link


def _ancestors(name: str, parents: dict[str, str]) -> list[str]:
    """The frame, its parent, and so on."""
    chain = [name]
    while chain[-1] in parents and parents[chain[-1]] not in chain:
        chain.append(parents[chain[-1]])
    return chain


def _around(links: deque[_Link], stamp: float) -> tuple[_Link, _Link] | None:
    before = None
    for link in links:
        if link.stamp == stamp:
            return link, link
        if link.stamp > stamp:
            usable = before and before.parent == link.parent and link.stamp - before.stamp <= MAX_GAP
            return (before, link) if before and usable else None
        before = link
    return None


def _interpolated(before: _Link, after: _Link, stamp: float) -> Array:
    """Child to parent (4, 4), along a straight line and the shortest arc."""
    ends = before.transform, after.transform
    shifts = np.array([[end.translation.x, end.translation.y, end.translation.z] for end in ends])
    quaternions = np.array([[end.rotation.x, end.rotation.y, end.rotation.z, end.rotation.w] for end in ends])
    if not (np.isfinite(shifts).all() and np.allclose(np.linalg.norm(quaternions, axis=1), 1, atol=0.01)):
        raise UserError(f"a transform from {before.parent!r} is not a pose; check the node that published it")
    fraction = 0.0 if before is after else (stamp - before.stamp) / (after.stamp - before.stamp)
    first, second = Rotation.from_quat(quaternions[0]), Rotation.from_quat(quaternions[1])
    rotation = first * Rotation.from_rotvec(fraction * (first.inv() * second).as_rotvec())
    return rigid(rotation.as_matrix(), shifts[0] + fraction * (shifts[1] - shifts[0]))
