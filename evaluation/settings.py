"""The options of an evaluation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..geometry.errors import UserError
from ..geometry.poses.space import MATCH_FRACTION
from ..geometry.shapes import PosedObject

MIN_VISIBLE = 0.1
"""As in BOP, a true object of which less shows need not be found."""


@dataclass(frozen=True)
class Settings:
    """The options that `evaluate` was given; its docstring describes them."""

    cap: bool = False
    min_score: float | None = None
    pose_occlusion: float = 0.5
    pose_threshold: float = MATCH_FRACTION
    stereo_frames: int = 200
    sensor: str | None = None
    min_visible: float = MIN_VISIBLE
    any_camera: bool = False

    def __post_init__(self) -> None:
        if self.min_score is not None and not math.isfinite(self.min_score):
            raise UserError(f"`min_score=` is {self.min_score}; give a number")
        if not 0 <= self.pose_occlusion <= 1:
            raise UserError(f"`pose_occlusion=` is {self.pose_occlusion}; give a fraction from 0 to 1")
        if not 0 < self.pose_threshold <= 1:
            raise UserError(f"`pose_threshold=` is {self.pose_threshold}; give a fraction above 0, up to 1")
        if not 0 <= self.min_visible <= 1:
            raise UserError(f"`min_visible=` is {self.min_visible}; give a fraction from 0 to 1")
        if self.stereo_frames < 0:
            raise UserError(f"`stereo_frames=` is {self.stereo_frames}; give 0 or more")

    def kept(self, predictions: Sequence[PosedObject], true_objects: int) -> list[int]:
        """The indices of a frame's predictions that are scored."""
        scores = [1.0 if obj.score is None else obj.score for obj in predictions]
        kept = [at for at, score in enumerate(scores) if self.min_score is None or not score < self.min_score]
        return sorted(kept, key=lambda at: -scores[at])[: 2 * true_objects + 2] if self.cap else kept
