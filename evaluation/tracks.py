"""Scores over the views of one scene: id switches, and the error of the camera's path."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..dataset.frame import Frame
from ..geometry.arrays import Array
from ..geometry.transforms import invert, nearest_rotation

TRACK_IOU = 0.25
"""A match of at least this IoU shows which id a true object has."""


@dataclass(frozen=True)
class TrackScores:
    """Over the `scenes` of two or more views.

    An id switch is a true object's match having another id than its last match. `switched` is the fraction
    of the `objects`, those matched in two or more views, that have one. `path_error` is the root mean square
    distance in metres between the camera centres of the `posed_frames`, after each scene's best rigid
    alignment. `lost_frames` have a true pose and no predicted one. A figure of nothing is NaN.
    """

    id_switches: int
    switched: float
    switched_objects: int
    objects: int
    path_error: float
    posed_frames: int
    lost_frames: int
    scenes: int


class _TrackedView(NamedTuple):
    """`ids` maps true ids to predicted ones. The camera centres (3,) are in each side's own world."""

    stamp: float | None
    ids: dict[int, int]
    true_centre: Array | None
    centre: Array | None


class TrackTally:
    """Collects the views of each true `scene`."""

    def __init__(self) -> None:
        self._scenes: dict[object, list[_TrackedView]] = defaultdict(list)
        self._has_predictions = False
        self.poses_are_copied = True

    def add(self, truth: Frame, predicted: Frame, ids: dict[int, int]) -> None:
        """`ids` are those of the predictions that match the true objects, by true id."""
        if truth.scene is None:
            return
        self._has_predictions |= predicted.scene is not None
        true_centre, centre = _centre(truth), _centre(predicted)
        if true_centre is not None and centre is not None:
            self.poses_are_copied &= bool(np.abs(true_centre - centre).max() < 1e-8)
        self._scenes[truth.scene].append(_TrackedView(truth.stamp, ids, true_centre, centre))

    def scores(self) -> TrackScores | None:
        """None unless both sides have scenes."""
        scenes = [views for views in self._scenes.values() if len(views) > 1]
        if not scenes or not self._has_predictions:
            return None
        switches = [count for views in scenes for count in _id_switches(views)]
        distances = np.concatenate([_path_distances(views) for views in scenes])
        switched = int(np.count_nonzero(switches))
        return TrackScores(
            id_switches=sum(switches),
            switched=switched / (len(switches) or np.nan),
            switched_objects=switched,
            objects=len(switches),
            path_error=float(np.sqrt(np.mean(distances**2))) if len(distances) else np.nan,
            posed_frames=len(distances),
            lost_frames=sum(
                v.true_centre is not None and v.centre is None for views in scenes for v in views
            ),
            scenes=len(scenes),
        )


def aligned_distances(truth: Array, predicted: Array) -> Array:
    """(n,): how far apart points (n, 3) are after the rigid motion that fits them best (Kabsch)."""
    truth, predicted = truth - truth.mean(axis=0), predicted - predicted.mean(axis=0)
    return np.asarray(np.linalg.norm(truth - predicted @ nearest_rotation(truth.T @ predicted).T, axis=1))


def _centre(frame: Frame) -> Array | None:
    return None if frame.world_to_camera is None else invert(frame.world_to_camera)[:3, 3].copy()


def _id_switches(views: list[_TrackedView]) -> list[int]:
    """For each true object that is matched more than once, in the order of time, or else of the names."""
    if all(view.stamp is not None for view in views):
        views = sorted(views, key=lambda view: view.stamp or 0)
    histories: dict[int, list[int]] = defaultdict(list)
    for view in views:
        for true_id, predicted_id in view.ids.items():
            histories[true_id].append(predicted_id)
    return [int(np.count_nonzero(np.diff(ids))) for ids in histories.values() if len(ids) > 1]


def _path_distances(views: list[_TrackedView]) -> Array:
    pairs = [(v.true_centre, v.centre) for v in views if v.true_centre is not None and v.centre is not None]
    return aligned_distances(*np.swapaxes(pairs, 0, 1)) if len(pairs) > 1 else np.zeros(0)
