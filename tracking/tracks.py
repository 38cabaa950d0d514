"""One object over time: the places where it has stood, and how sure we are of it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..geometry.arrays import Array
from ..geometry.shapes import PosedObject
from .boxes.fusion import fuse, with_form_of
from .boxes.refinement import refine
from .sightings import Evidence, Sighting, depth_tolerance

MAX_SIGHTINGS = 24
_THIN_PATIENCE = 10
_MIN_TOTAL_SCORE = 1.0
_MIN_DETECTION_RATE = 0.25
_MAX_MISSES_IN_A_ROW = 10


class TrackStay:
    """An object standing in one place, from frame `first` to frame `last`, and its best sightings there.

    `box` is their consensus, which is quick, and `measured` is that box as last fitted to the images.
    `absence` is raised by frames that show the place empty, and reset by one that shows the object.
    """

    def __init__(self, sighting: Sighting, index: int) -> None:
        self.sightings, self.first, self.last = [sighting], index, index
        self.box = self.measured = sighting.obj
        self.weight, self.absence = sighting.score, 0.0
        self._unfused = self._unmeasured = 0

    @property
    def is_over(self) -> bool:
        return self.absence >= 2

    def add(self, sighting: Sighting, index: int) -> None:
        self.last, self.absence = index, 0.0
        self.weight += sighting.score
        self.sightings.append(sighting)
        if len(self.sightings) > MAX_SIGHTINGS and self.sightings.pop(self._most_redundant()) is sighting:
            return
        self._unfused += 1
        self._unmeasured += 1
        if self._unfused > len(self.sightings) / 4:  # One more among many changes little.
            self.box, self._unfused = fuse(self.sightings), 0

    @property
    def staleness(self) -> float:
        """The sightings that `measured` has not seen, as a fraction of all."""
        return self._unmeasured / len(self.sightings)

    def measure(self) -> None:
        """Bring `measured` up to date."""
        if self._unmeasured:
            self.measured, self._unmeasured = refine(fuse(self.sightings), self.sightings), 0

    def seen_from(self, eye: Array) -> Sighting:
        """The oldest sighting from about the nearest place, against which even a slow movement shows."""
        distances = np.linalg.norm([one.eye - eye for one in self.sightings], axis=1)
        slack = 0.05 * np.linalg.norm(self.box.translation - eye)
        return self.sightings[int(np.argmax(distances <= distances.min() + slack))]

    def note_missing(self, evidence: Evidence, eye: Array) -> None:
        """Weigh a frame in which the object was not detected."""
        distance = np.asarray(np.linalg.norm(self.box.translation - eye))
        if evidence.is_gone:
            self.absence += 1
        elif evidence.is_there and self.box.size.min() > depth_tolerance(distance):
            self.absence = 0.0
        elif evidence.is_there and evidence.same_view:  # Depth cannot tell it from what it lies on.
            self.absence += 2 / _THIN_PATIENCE

    def _most_redundant(self) -> int:
        """Of the two sightings from the nearest places, the later one, unless it is clearly better."""
        eyes = np.array([one.eye for one in self.sightings])
        earlier, later = np.triu_indices(len(eyes), 1)
        pair = np.linalg.norm(eyes[earlier] - eyes[later], axis=1)[::-1].argmin()
        a, b = int(earlier[::-1][pair]), int(later[::-1][pair])
        return a if self.sightings[b].score > self.sightings[a].score + 0.05 else b


class Track:
    """`key` names it from its first sighting, and `id` from when it counts as an object.

    `hits` are the frames that detected it, and `misses` those that showed its place and did not.
    """

    def __init__(self, key: int, sighting: Sighting, index: int) -> None:
        self.key, self.last_hit, self.total_score = key, index, sighting.score
        self.id: int | None = None
        self.stay = self.best_stay = TrackStay(sighting, index)
        self.hits, self.misses, self._misses_in_a_row = 1, 0, 0
        self.has_moved = False

    def hit(self, sighting: Sighting, index: int, moved: bool = False) -> None:
        if moved:
            self.stay, self.has_moved = TrackStay(sighting, index), True
        else:
            self.stay.add(sighting, index)
        self.hits += 1
        self.total_score += sighting.score
        self.last_hit, self._misses_in_a_row = index, 0
        if self.stay.weight > self.best_stay.weight:
            self.best_stay = self.stay

    def miss(self, evidence: Evidence, eye: Array, index: int) -> None:
        """A camera that lingers where the detector fails does not undo what other views have found."""
        if self.stay.is_over:
            return
        self.stay.note_missing(evidence, eye)
        if self.stay.absence < 1:
            self.stay.last = index
        if evidence.is_there and self._misses_in_a_row < _MAX_MISSES_IN_A_ROW:
            self.misses += 1
            self._misses_in_a_row += 1

    @property
    def is_moving(self) -> bool:
        return self.has_moved and len(self.stay.sightings) < 3

    @property
    def is_credible(self) -> bool:
        often = self.hits >= max(2, _MIN_DETECTION_RATE * (self.hits + self.misses))
        return often and self.total_score >= _MIN_TOTAL_SCORE

    def object_at(self, box: PosedObject) -> PosedObject:
        """In the place of `box`, with the size and shape of the stay that was seen best."""
        form = self.best_stay.measured
        placed = box if box is form else with_form_of(form, box)
        score = self.total_score / (self.hits + self.misses)
        return replace(placed, id=self.id or 0, score=score, bbox=None, extra={})
