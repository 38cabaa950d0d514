"""The options of an evaluation."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..geometry.errors import UserError
from ..geometry.poses.space import MATCH_FRACTION


@dataclass(frozen=True)
class Settings:
    """`min_score` drops the predictions below it, and `cap` keeps a frame's 2 n + 2 best, for n true objects.

    In Brégier's protocol, instances more occluded than `pose_occlusion` need not be found, and a pose is
    right within `pose_threshold` times the object's diameter. Disparities are scored on at most
    `stereo_frames` frames, spread evenly. `sensor` picks the camera of a BOP set.
    """

    cap: bool = False
    min_score: float | None = None
    pose_occlusion: float = 0.5
    pose_threshold: float = MATCH_FRACTION
    stereo_frames: int = 200
    sensor: str | None = None

    def __post_init__(self) -> None:
        if self.min_score is not None and not math.isfinite(self.min_score):
            raise UserError(f"the least score is {self.min_score}; give a number")
        if not 0 <= self.pose_occlusion <= 1:
            raise UserError(f"the occlusion cut-off is {self.pose_occlusion}; give a share from 0 to 1")
        if not 0 < self.pose_threshold <= 1:
            raise UserError(f"the pose threshold is {self.pose_threshold}; give a share above 0, up to 1")
        if self.stereo_frames < 0:
            raise UserError(f"the number of stereo frames is {self.stereo_frames}; give 0 or more")
