"""Nearest-pose and radius queries, exact, with a k-d tree over the poses' representatives."""

from __future__ import annotations

import numpy as np

from ..arrays import Array
from ..errors import UserError
from .arrays import Poses, split, split_list
from .space import PoseSpace


class PoseIndex:
    """Poses of one object, ready for queries. Answers are indices into `poses`."""

    def __init__(self, space: PoseSpace, poses: Poses) -> None:
        from scipy.spatial import KDTree

        self.space, self._copies = space, len(space.arms)
        points = space.representatives_unchecked(*split_list(poses), self._copies)
        self._tree = KDTree(points.reshape(-1, points.shape[-1]), balanced_tree=False)

    def __len__(self) -> int:
        return self._tree.n // self._copies

    def nearest(self, poses: Poses, k: int | None = None) -> tuple[Array, Array]:
        """The distance to, and index of, the nearest pose (...), or the `k` nearest in order (..., k)."""
        count = 1 if k is None else k
        if not 1 <= count <= len(self):
            raise UserError(
                f"cannot find the {count} nearest of {len(self)} poses; ask for fewer, or add poses"
            )
        points = self._points(poses)
        flat = points.reshape(-1, points.shape[-1])
        distances, indices = np.empty((len(flat), count)), np.empty((len(flat), count), dtype=np.intp)
        # A pose can be found through several of its representatives, so some queries must look further.
        pending, asked = np.arange(len(flat)), count
        while len(pending):
            far, found = self._tree.query(flat[pending], np.arange(1, asked + 1))
            found = found // self._copies
            fresh = _first_of_each(found)
            done = fresh.sum(axis=1) >= count
            keep = (fresh & (fresh.cumsum(axis=1) <= count))[done]
            distances[pending[done]] = far[done][keep].reshape(-1, count)
            indices[pending[done]] = found[done][keep].reshape(-1, count)
            pending, asked = pending[~done], min(2 * asked, self._tree.n)
        shape = points.shape[:-1] + (() if k is None else (k,))
        return distances.reshape(shape)[()], indices.reshape(shape)[()]

    def within(self, poses: Poses, radius: float) -> Array | list[Array]:
        """The ascending indices of the poses within `radius` of one pose, or a list of them for many."""
        if not radius >= 0:
            raise UserError(f"`radius` is {radius}; it must be zero or more")
        points = self._points(poses)
        lists = self._tree.query_ball_point(points.reshape(-1, points.shape[-1]), radius, return_sorted=False)
        found = [np.unique(np.array(hits, dtype=np.intp) // self._copies) for hits in lists]
        return found[0] if points.ndim == 1 else found

    def isolated(self, radius: float) -> Array:
        """True for poses with nothing within `radius`: no other pose, and no symmetric twin of their own."""
        points = self._tree.data[:: self._copies]
        return np.isinf(self._tree.query(points, [2], distance_upper_bound=radius * (1 + 1e-9))[0][:, 0])

    def _points(self, poses: Poses) -> Array:
        return self.space.representatives_unchecked(*split(poses), 1)[..., 0, :]


def _first_of_each(rows: Array) -> Array:
    """Whether each entry is the first with its value in its row."""
    order = np.argsort(rows, axis=1, kind="stable")
    first = np.empty(rows.shape, dtype=bool)
    np.put_along_axis(first, order, np.diff(np.take_along_axis(rows, order, 1), prepend=-1) != 0, 1)
    return first
