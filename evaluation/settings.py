"""The options of an evaluation."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..geometry.errors import UserError
from ..geometry.poses.space import MATCH_FRACTION


@dataclass(frozen=True)
class Settings:
    """The options that `evaluate` was given; its docstring describes them."""

    cap: bool = False
    min_score: float | None = None
    pose_occlusion: float = 0.5
    pose_threshold: float = MATCH_FRACTION
    stereo_frames: int = 200
    sensor: str | None = None

    def __post_init__(self) -> None:
        if self.min_score is not None and not math.isfinite(self.min_score):
            raise UserError(f"`min_score=` is {self.min_score}; give a number")
        if not 0 <= self.pose_occlusion <= 1:
            raise UserError(f"`pose_occlusion=` is {self.pose_occlusion}; give a fraction from 0 to 1")
        if not 0 < self.pose_threshold <= 1:
            raise UserError(f"`pose_threshold=` is {self.pose_threshold}; give a fraction above 0, up to 1")
        if self.stereo_frames < 0:
            raise UserError(f"`stereo_frames=` is {self.stereo_frames}; give 0 or more")
