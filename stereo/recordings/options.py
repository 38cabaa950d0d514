"""How a user's recordings are to be read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...geometry.errors import UserError
from ..rig import CameraSource


@dataclass(frozen=True, eq=False)
class ReadOptions:
    """The options that every reading command shares.

    Attributes:
        camera: The calibration. Frames and bags bring their own.
        baseline: Metres, in place of the calibration's.
        rescale: The images were scaled from the calibration's size.
        rectified: Whether the images are rectified. By default a pair's rows tell.
        check: Refuse pairs that are swapped or do not line up.
        every: Take each Nth frame of a video or bag or, where there is none, each Nth image or frame.
        depth: A depth file or a folder of them. The images are then their colour images.
        disparity: The same for disparity maps.
        scale: The metres or pixels in one unit of a map.
        rematch: Read a frame by its pair, not by its stored disparity, and refuse inputs with no pair.
        topics: A bag's image topics, where it offers a choice: depth and perhaps colour, or left and right.
            An item may hold several with commas between them.
        base_frame: The frame in a bag's /tf to give the camera's poses in. Its z must be up.
    """

    camera: CameraSource | None = None
    baseline: float | None = None
    rescale: bool = False
    rectified: bool | None = None
    check: bool = True
    every: int = 1
    depth: Path | str | None = None
    disparity: Path | str | None = None
    scale: float | None = None
    rematch: bool = False
    topics: Sequence[str] = ()
    base_frame: str | None = None

    def __post_init__(self) -> None:
        if self.every < 1:
            raise UserError(f"`every=` is {self.every}; give 1 or more")
