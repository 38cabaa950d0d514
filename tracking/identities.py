"""Deciding which detections are the same object, which objects have moved, and which are gone."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..dataset.frame import MAX_ID
from ..geometry.arrays import Array
from ..geometry.iou import box_iou, iou_matrix, pack
from ..geometry.shapes import PosedObject
from .sightings import Evidence, PosedSnapshot, Sighting, depth_tolerance
from .tracks import Track, TrackStay

MEMORY = 100
"""For how many frames an object that has gone, or was seen too seldom to count, can come back."""

_MARGIN = 0.01  # Metres added to every side, so that thin boxes overlap in spite of noise.
_MIN_IOU = 0.12
_SAME_IOU, _SAME_INSIDE, _MIN_PART = 0.3, 0.6, 0.1
# The fraction of the surface that has changed, and the IoU as a fraction of the most that the sizes allow.
_STARTS_MOVING, _KEEPS_MOVING = (0.15, 0.75), (0.03, 0.92)
_SURFACE_PER_VIEW_CHANGE, _SURELY_MOVED = 4, 0.45
_POSE_ERROR = 0.02  # as a fraction of the distance
_SIMILAR_SIZE = 0.6


class Placement(NamedTuple):
    """Where a track stood from frame `first` to frame `last`, and whether it was then seen to be gone."""

    track: Track
    box: PosedObject
    first: int
    last: int
    is_over: bool


class Identities:
    """The tracks of one scene. With `history`, the places that objects have left are kept in `past`."""

    def __init__(self, history: bool = False) -> None:
        self.tracks: list[Track] = []
        self.past: list[Placement] = []
        self.first_stays: dict[Track, TrackStay] = {}
        self.merged: dict[int, int] = {}
        self._history, self._keys, self._ids = history, itertools.count(1), itertools.count()

    def present(self) -> list[Track]:
        return [track for track in self.tracks if track.id and track.is_credible and not track.stay.is_over]

    def update(self, view: PosedSnapshot, detections: Sequence[PosedObject], index: int) -> dict[int, Track]:
        """Take frame number `index`; returns the track of each detection by its id."""
        sightings = [view.sighting(obj) for obj in detections]
        nearby = self._by_overlap(sightings)
        found: dict[int, Track] = {}
        for track in self.tracks:
            at = nearby.get(track)
            if at is None:
                track.miss(view.check(track.stay.seen_from(view.eye)), view.eye, index)
            elif self._follow(track, view, sightings[at], index):
                found[at] = track
        for at, track in self._by_size(sightings, found).items():
            self._move(track, sightings[at], index)
            found[at] = track
        for at, sighting in enumerate(sightings):
            if at not in found:
                found[at] = Track(next(self._keys), sighting, index)
                self.tracks.append(found[at])
        self._prune(index)
        return {detections[at].id: track for at, track in found.items()}

    def _by_overlap(self, sightings: list[Sighting]) -> dict[Track, int]:
        """Established tracks choose first, so that a duplicate cannot grow at their cost."""
        overlaps = iou_matrix(
            _padded([track.stay.box for track in self.tracks]), _padded([one.obj for one in sightings])
        )
        bonus = np.array([0.5 if track.id and not track.stay.is_over else 0.0 for track in self.tracks])
        gains = np.where(overlaps > _MIN_IOU, overlaps + bonus[:, None], 0)
        return {self.tracks[row]: column for row, column in _assign(gains)}

    def _by_size(self, sightings: list[Sighting], found: dict[int, Track]) -> dict[int, Track]:
        """An object that is missing from its place is the nearest new one of its size."""
        new = [at for at in range(len(sightings)) if at not in found]
        missing = [track for track in self.tracks if track.id and track.stay.absence >= 1]
        gains = np.zeros((len(missing), len(new)))
        for (row, track), (column, at) in itertools.product(enumerate(missing), enumerate(new)):
            if _size_iou(track.best_stay.box, sightings[at].obj) > _SIMILAR_SIZE:
                distance = np.linalg.norm(track.stay.box.translation - sightings[at].obj.translation)
                gains[row, column] = 1 / (1 + distance)
        return {new[column]: missing[row] for row, column in _assign(gains)}

    def _follow(self, track: Track, view: PosedSnapshot, now: Sighting, index: int) -> bool:
        """Take a detection that overlaps the track, unless it is another object in its place."""
        nearest = track.stay.seen_from(view.eye)
        evidence = view.check(nearest, now)
        moved = track.stay.is_over or _has_moved(track, view, nearest, now, evidence)
        if moved and _size_iou(track.best_stay.box, now.obj) > _SIMILAR_SIZE:
            self._move(track, now, index)
        elif track.stay.is_over or (evidence.is_gone and not _is_in_place(nearest, now)):
            track.miss(evidence, view.eye, index)
            return False
        else:
            track.hit(now, index)
        return True

    def _move(self, track: Track, sighting: Sighting, index: int) -> None:
        self._close(track)
        track.hit(sighting, index, moved=True)

    def _close(self, track: Track) -> None:
        if track.id is None:
            return
        track.stay.measure()
        if self._history:
            stay = track.stay
            self.past.append(Placement(track, stay.measured, stay.first, stay.last, stay.is_over))
            self.first_stays.setdefault(track, stay)

    def _prune(self, index: int) -> None:
        """Forget what is long gone, merge duplicates, and give ids to the tracks that have earned one."""
        for track in [track for track in self.tracks if _is_forgotten(track, index)]:
            self._close(track)
            self.tracks.remove(track)
        credible = [track for track in self.tracks if track.is_credible and not track.stay.is_over]
        credible.sort(key=lambda track: (track.id is None, -track.total_score))
        same, inside = _overlaps([track.stay.box for track in credible])
        kept: list[int] = []
        for at, track in enumerate(credible):
            # An object that has been put into another is no fragment of it.
            duplicates = same[at] if track.id and track.has_moved else same[at] | inside[at]
            rival = next((other for other in kept if duplicates[other]), None)
            if rival is None:
                kept.append(at)
                track.id = track.id or next(self._ids) % MAX_ID + 1
            else:
                self._merge(track, credible[rival], bool(same[at, rival]))

    def _merge(self, track: Track, into: Track, is_same: bool) -> None:
        self.tracks.remove(track)
        if is_same and track.id and into.id:
            into.id = min(track.id, into.id)
        if self._history:
            self.merged[track.key] = into.key

    def finish(self) -> list[Placement]:
        """Every place where an object has stood. Needs `history`, and ends the scene."""
        for track in self.tracks:
            self._close(track)
        return [one for one in self.past if one.track.is_credible and one.track.key not in self.merged]

    def final_ids(self, placements: Sequence[Placement]) -> dict[int, int]:
        """The id for each key: that of the track itself, or of the one that it was merged into."""
        ids = {one.track.key: one.track.id or 0 for one in placements}
        for key, into in reversed(self.merged.items()):
            ids[key] = ids.get(into, 0)
        return ids


def _has_moved(
    track: Track, view: PosedSnapshot, nearest: Sighting, now: Sighting, evidence: Evidence
) -> bool:
    """Boxes differ from view to view, so the depth must say so too, and more so the further the camera went.

    `evidence` is about the sighting from the `nearest` place. The oldest shows a slow movement at last.
    """
    surface, overlap = _KEEPS_MOVING if track.is_moving else _STARTS_MOVING

    def shifted_from(earlier: Sighting) -> bool:
        shift = now.obj.translation - earlier.obj.translation
        before, after = _padded([earlier.obj, now.obj])
        after[9:12] -= shift * min(_pose_error(earlier, now) / (np.linalg.norm(shift) + 1e-9), 1)
        at_best = _size_iou(earlier.obj, now.obj)
        return at_best > _SIMILAR_SIZE and bool(box_iou(before, after) < overlap * at_best)

    oldest = track.stay.sightings[0]
    doubt = _SURFACE_PER_VIEW_CHANGE * nearest.view_change(view.eye)
    if evidence.vanished + evidence.covered > min(surface + doubt, _SURELY_MOVED) and shifted_from(nearest):
        return True
    return oldest is not nearest and view.check(oldest).vanished > _SURELY_MOVED and shifted_from(oldest)


def _pose_error(earlier: Sighting, now: Sighting) -> float:
    """How far a still object may seem to shift, in metres, since a camera that has moved may be off."""
    return min(earlier.view_change(now.eye), _POSE_ERROR) * math.dist(now.obj.translation, now.eye)


def _is_in_place(earlier: Sighting, now: Sighting) -> bool:
    """Whether the boxes differ only by errors of pose and depth, which can also make a surface vanish."""
    distance = np.asarray(math.dist(now.obj.translation, now.eye))
    shift = math.dist(earlier.obj.translation, now.obj.translation) - _pose_error(earlier, now)
    return bool(shift < depth_tolerance(distance)) and _size_iou(earlier.obj, now.obj) > _SIMILAR_SIZE


def _is_forgotten(track: Track, index: int) -> bool:
    if track.id is None and (track.stay.is_over or track.misses > 5 * track.hits):
        return True
    if track.stay.is_over:
        return index - track.stay.last > MEMORY
    return index - track.last_hit > MEMORY and not (track.id and track.is_credible)


def _assign(gains: Array) -> list[tuple[int, int]]:
    rows, columns = linear_sum_assignment(gains, maximize=True)
    return [
        (row, column)
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        if gains[row, column]
    ]


def _padded(boxes: Sequence[PosedObject]) -> Array:
    packed = pack(boxes)
    packed[:, 12:] += _MARGIN
    return packed


def _size_iou(a: PosedObject, b: PosedObject) -> float:
    """The IoU that two boxes would have in the same place."""
    first, second = np.sort(a.size) + _MARGIN, np.sort(b.size) + _MARGIN
    shared = np.minimum(first, second).prod()
    return float(shared / (first.prod() + second.prod() - shared))


def _overlaps(boxes: Sequence[PosedObject]) -> tuple[Array, Array]:
    """(n, n) each: whether two boxes are about the same, and whether one is a good part of the other."""
    packed = pack(boxes)
    iou, volume = iou_matrix(packed, packed), packed[:, 12:].prod(axis=1)
    shared = iou / (1 + iou) * np.add.outer(volume, volume)
    part = np.maximum(np.minimum.outer(volume, volume), _MIN_PART * np.maximum.outer(volume, volume))
    return iou > _SAME_IOU, shared > _SAME_INSIDE * part
