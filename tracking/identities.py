"""Deciding which detections are the same object, which objects have moved, and which are gone."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..dataset.frame import MAX_ID
from ..geometry.arrays import Array
from ..geometry.iou import box_iou, iou_matrix, pack
from ..geometry.shapes import PosedObject
from .sightings import Evidence, PosedSnapshot, Sighting
from .tracks import Track, TrackStay

MEMORY = 100
"""For how many frames an object that has gone, or was seen too seldom to count, can come back."""

_MARGIN = 0.01  # Metres added to every side, so that thin boxes overlap in spite of noise.
_MIN_IOU = 0.12
_SAME_IOU, _SAME_INSIDE, _MIN_PART = 0.3, 0.6, 0.1
# The fraction of the surface that has changed, and the IoU as a fraction of the most that the sizes allow.
_STARTS_MOVING, _KEEPS_MOVING = (0.15, 0.75), (0.03, 0.92)
_SIMILAR_SIZE = 0.6


class Placement(NamedTuple):
    """Where a track stood from frame `first` to frame `last`."""

    track: Track
    box: PosedObject
    first: int
    last: int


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
            earlier, now = track.stay.seen_from(view.eye), None if at is None else sightings[at]
            evidence = view.check(earlier, now)
            if at is not None and self._follow(track, earlier, sightings[at], evidence, index):
                found[at] = track
            else:
                _note_missing(track, evidence, view.eye, index)
        for at, track in self._by_size(sightings, found).items():
            self._move(track, sightings[at], index)
            found[at] = track
        for at, sighting in enumerate(sightings):
            if at not in found:
                stay = TrackStay(sighting, index)
                found[at] = Track(next(self._keys), stay, stay, sighting.score)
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
                gains[row, column] = 1 / (
                    1 + np.linalg.norm(track.stay.box.translation - sightings[at].obj.translation)
                )
        return {new[column]: missing[row] for row, column in _assign(gains)}

    def _follow(self, track: Track, earlier: Sighting, now: Sighting, evidence: Evidence, index: int) -> bool:
        """Take a detection that overlaps the track, unless it is another object in its place.

        Boxes differ from view to view, so a still object starts to move only when the depth says so too.
        """
        changed = evidence.vanished + evidence.covered
        moved = track.stay.is_over
        surface, overlap = _KEEPS_MOVING if track.is_moving else _STARTS_MOVING
        if changed > surface and not moved:
            moved = bool(
                box_iou(*_padded([earlier.obj, now.obj])) < overlap * _size_iou(earlier.obj, now.obj)
            )
        if moved and _size_iou(track.best_stay.box, now.obj) > _SIMILAR_SIZE:
            self._move(track, now, index)
            return True
        if track.stay.is_over or evidence.is_gone:
            return False
        track.stay.add(now, index)
        track.is_moving = track.is_moving and len(track.stay.sightings) < 3
        _count_hit(track, now)
        return True

    def _move(self, track: Track, sighting: Sighting, index: int) -> None:
        self._close(track)
        track.stay, track.is_moving = TrackStay(sighting, index), True
        _count_hit(track, sighting)

    def _close(self, track: Track) -> None:
        if track.id is None:
            return
        track.stay.measure()
        if self._history:
            self.past.append(Placement(track, track.stay.measured, track.stay.first, track.stay.last))
            self.first_stays.setdefault(track, track.stay)

    def _prune(self, index: int) -> None:
        """Forget what is long gone, merge duplicates, and give ids to the tracks that have earned one."""
        for track in [track for track in self.tracks if _is_forgotten(track, index)]:
            self._close(track)
            self.tracks.remove(track)
        credible = [track for track in self.tracks if track.is_credible and not track.stay.is_over]
        credible.sort(key=lambda track: (track.id is None, -track.total_score))
        same = _duplicates([track.stay.box for track in credible])
        kept: list[int] = []
        for at, track in enumerate(credible):
            rival = next((credible[other] for other in kept if same[at, other]), None)
            if rival is None:
                kept.append(at)
                track.id = track.id or next(self._ids) % MAX_ID + 1
            else:
                self.tracks.remove(track)
                if self._history:
                    self.merged[track.key] = rival.key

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


def _count_hit(track: Track, sighting: Sighting) -> None:
    track.hits += 1
    track.total_score += sighting.score
    if track.stay.weight > track.best_stay.weight:
        track.best_stay = track.stay


def _note_missing(track: Track, evidence: Evidence, eye: Array, index: int) -> None:
    if track.stay.is_over:
        return
    track.stay.note_missing(evidence, eye)
    track.misses += evidence.is_there
    if track.stay.absence < 1:
        track.stay.last = index


def _is_forgotten(track: Track, index: int) -> bool:
    if track.id is None:
        return track.stay.is_over or index - track.stay.first > MEMORY or track.misses > 5 * track.hits
    return track.stay.is_over and index - track.stay.last > MEMORY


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


def _duplicates(boxes: Sequence[PosedObject]) -> Array:
    """(n, n): whether two boxes overlap too much to be two objects. A small one may lie in a large one."""
    packed = pack(boxes)
    iou, volume = iou_matrix(packed, packed), packed[:, 12:].prod(axis=1)
    shared = iou / (1 + iou) * np.add.outer(volume, volume)
    part = np.maximum(np.minimum.outer(volume, volume), _MIN_PART * np.maximum.outer(volume, volume))
    return (iou > _SAME_IOU) | (shared > _SAME_INSIDE * part)
