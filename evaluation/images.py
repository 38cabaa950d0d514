"""Which frames have masks or disparities of their own to score."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..dataset.frame import Frame
from ..system.progress import OnProgress
from .disparity import StereoScores, score_frames
from .inputs import Side
from .masks import MaskScores, score_masks
from .settings import Settings


class ImageTally:
    """Predictions often point at their input's files, which earn them nothing.

    Only a set that is scored against itself gets the score of its stored maps.
    """

    def __init__(self, truth: Side, predicted: Side, settings: Settings) -> None:
        self._truth, self._predicted, self._settings = truth, predicted, settings
        self._stereo: list[str] = []
        self._masked: list[str] = []
        self._with_masks: set[str] = set()
        self._unusable = ""
        self.notes: list[str] = []

    def add(self, name: str, true: Frame, frame: Frame) -> None:
        has_stereo = "disparity" in frame.files and "depth" in true.files and true.camera.baseline
        if has_stereo and not self._is_borrowed(name, true, frame, "disparity"):
            self._stereo.append(name)
        if "instances" in true.files:
            self._masked.append(name)
            if "instances" in frame.files:
                self._add_masks(name, true, frame)

    def _add_masks(self, name: str, true: Frame, frame: Frame) -> None:
        if self._is_borrowed(name, true, frame, "instances"):
            self._unusable = "a prediction points at the truth's own `instances`"
        elif self._truth.holds(name, true, "instances") and self._predicted.holds(name, frame, "instances"):
            self._with_masks.add(name)
        else:
            self._unusable = "an `instances` file is absent"

    def has_only_masks(self, name: str, true: Frame) -> bool:
        """Whether the true frame has masks and no boxes, so that no predicted box is wrong in it."""
        if true.objects or not self._truth.holds(name, true, "instances"):
            return False
        return bool(self._truth.image(name, true, "instances").any())

    def score_masks(self, on_progress: OnProgress | None) -> MaskScores | None:
        if self._unusable:
            effect = "Some masks count as missed" if self._with_masks else "Masks are not scored"
            self.notes.append(f"{effect}: {self._unusable}.")
        names = self._masked if self._with_masks else []
        if names and self._is_same_frame(names[0]):  # That is done to score a matcher, and should stay quick.
            names = _spread(names, self._settings.stereo_frames)
        if not names:
            return None
        return score_masks(self._truth, self._predicted, names, self._with_masks, self._settings, on_progress)

    def score_stereo(self) -> StereoScores | None:
        names, total = _spread(self._stereo, self._settings.stereo_frames), len(self._truth.frames)
        scores = score_frames(self._truth, self._predicted, names)
        if scores and scores.frames < total:
            more = (
                f"; `stereo_frames={len(self._stereo)}` scores more" if len(names) < len(self._stereo) else ""
            )
            self.notes.append(f"Stereo is scored on {scores.frames:,} of {total:,} frames{more}.")
        elif names and not scores:
            self.notes.append(
                "Stereo is not scored: the `disparity` or `depth` files are absent or differ in size."
            )
        return scores

    def _is_borrowed(self, name: str, true: Frame, frame: Frame, kind: str) -> bool:
        true_file, file = self._truth.file(name, true, kind), self._predicted.file(name, frame, kind)
        return bool(true_file and file and true_file.samefile(file)) and not self._is_same_frame(name)

    def _is_same_frame(self, name: str) -> bool:
        true_path, path = (
            self._truth.path(name),
            self._predicted.path(name) if self._predicted.has(name) else None,
        )
        return bool(true_path and path and true_path.samefile(path))


def _spread(names: Sequence[str], most: int) -> list[str]:
    """At most so many, evenly spaced."""
    return [names[at] for at in np.linspace(0, len(names) - 1, min(most, len(names))).round().astype(int)]
