"""The options that commands with a camera share."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from ..geometry.errors import UserError
from ..stereo import calibration

CAMERA_HELP = (
    "Calibration file(s) or their folder: ZED, RealSense, OAK, ROS, OpenCV, Kalibr, EuRoC, KITTI, "
    "Middlebury, Open3D, BOP, JSON or YAML; FILE:NAME or FILE:LEFT,RIGHT chooses among a file's cameras. "
    "Or the numbers fx,fy,cx,cy and perhaps ,baseline. Or zed2, zed2-wide, zed-mini, d435, d415."
)
CameraFiles = Annotated[list[str] | None, typer.Option("--camera", metavar="FILE...", help=CAMERA_HELP)]
Baseline = Annotated[
    float | None, typer.Option(metavar="METRES", help="The baseline, in place of the calibration's.")
]
Rescale = Annotated[
    bool, typer.Option("--rescale", help="The images were scaled, not cropped, from the calibration's size.")
]
Rectified = Annotated[
    bool | None,
    typer.Option("--rectified/--raw", help="What the images are. Default: told from how their rows line up."),
]
Check = Annotated[bool, typer.Option(help="Refuse pairs that are swapped or do not line up.")]


class CameraCommand(TyperCommand):
    """A command whose `--camera` takes several files in a row: `--camera left.yaml right.yaml`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        for word in args:
            after_camera = spread[-2:-1] == ["--camera"] or (spread and spread[-1].startswith("--camera="))
            if (
                after_camera
                and not word.startswith("-")
                and Path(word).suffix.lower() in calibration.SUFFIXES
            ):
                spread.append("--camera")
            spread.append(word)
        return super().parse_args(ctx, spread)


def parse_size(text: str | None) -> tuple[int, int] | None:
    """`1280x720` as (width, height)."""
    if text is None:
        return None
    found = re.fullmatch(r"\s*([1-9]\d{0,8})\s*[xX×*,]\s*([1-9]\d{0,8})\s*", text)
    if found is None:
        raise UserError(f"the size is {text!r}; give width and height, such as 1280x720")
    return int(found[1]), int(found[2])
