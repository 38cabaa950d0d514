"""The options by which `detect` and `track` take what a robot knows."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import typer


def _robot(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="What the robot knows", **more)


PoseOption = Annotated[
    str | None,
    _robot("The camera in the base frame, or the 16 numbers of its matrix.", metavar="X,Y,Z,QX,QY,QZ,QW"),
]
UsePose = Annotated[bool, _robot("Take up from a frame's own pose.")]
Workspace = Annotated[
    str | None, _robot("Keep the boxes whose centres lie in here, in metres.", metavar="X0,Y0,Z0,X1,Y1,Z1")
]
Ignore = Annotated[Path | None, _robot("Leave out the pixels that are not black here.", metavar="IMAGE")]


def parse_numbers(text: str | None) -> list[str] | None:
    """The words of a typed or pasted list. The library checks that they are numbers."""
    return None if text is None else re.findall(r"[^\s,;\[\]()]+", text)
