"""The options of the commands that read recordings: `import`, `detect` and `track`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from ..geometry.errors import UserError


def _maps(text: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Depth and disparity images")


def _bags(text: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="ROS bags")


Every = Annotated[int, typer.Option(metavar="N", help="Take each Nth frame of a video, bag or sequence.")]
DepthFiles = Annotated[Path | None, _maps("16-bit .png, .npy, .pfm, .tif or .exr, or a folder.", "FILE|DIR")]
DepthScale = Annotated[float | None, _maps("Metres in one unit: 0.001 for mm.", "METRES")]
DisparityFiles = Annotated[Path | None, _maps("As --depth, for a disparity map.", "FILE|DIR")]
DisparityScale = Annotated[float | None, _maps("Pixels in one unit.", "PIXELS")]
Topics = Annotated[
    list[str] | None, _bags("The image topics, where there is a choice: DEPTH[,COLOUR] or LEFT,RIGHT.", "A,B")
]
BaseFrame = Annotated[str | None, _bags("Take the camera's poses from /tf, in this frame.", "FRAME")]
BagOut = Annotated[Path | None, _bags("Also write the boxes as a .mcap, .db3 or ROS 1 .bag.", "FILE")]


def map_scale(
    depth: Path | None, depth_scale: float | None, disparity: Path | None, disparity_scale: float | None
) -> float | None:
    """The one `scale` that the library takes. A bag's depth has a scale but no file."""
    if (depth_scale is not None and disparity) or (disparity_scale is not None and not disparity):
        raise UserError("--depth-scale goes with --depth, and --disparity-scale with --disparity")
    return disparity_scale if depth_scale is None else depth_scale
