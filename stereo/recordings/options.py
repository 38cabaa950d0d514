"""How a user's recordings are to be read."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ...geometry.errors import UserError
from ..rig import CameraSource


@dataclass(frozen=True, eq=False)
class ReadOptions:
    """The options that every reading command shares.

    Attributes:
        camera: The calibration. Frames bring their own.
        baseline: Metres, in place of the calibration's.
        rescale: The images were scaled from the calibration's size.
        rectified: Whether the images are rectified. By default a pair's rows tell.
        check: Refuse pairs that are swapped or do not line up.
        every: Take each Nth frame of a video.
        depth: A depth file or a folder of them. The images are then their colour images.
        disparity: The same for disparity maps.
        scale: The metres or pixels in one unit of a map.
        rematch: Read a frame by its pair, not by its stored disparity, and refuse inputs with no pair.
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

    def __post_init__(self) -> None:
        if self.camera is None and (self.baseline is not None or self.rescale):
            raise UserError("`baseline=` and `rescale=` change a calibration; give one with `camera=`")
        if self.every < 1:
            raise UserError(f"`every=` is {self.every}; give 1 or more")
