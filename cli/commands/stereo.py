"""`primitivepose stereo`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from ...geometry.errors import UserError
from ..camera_option import Baseline, CameraCommand, CameraFiles, Check, Rectified, Rescale
from ..collector import collector_paused


def _file(text: str, *names: str) -> Any:
    return typer.Option(*names, metavar="FILE", help=text, rich_help_panel="Files to write")


def register(app: typer.Typer) -> None:
    app.command("stereo", cls=CameraCommand)(command)


def command(
    left: Annotated[Path, typer.Argument(help="The left image or video, or both views side by side.")],
    right: Annotated[Path | None, typer.Argument(help="The right image or video.")] = None,
    out: Annotated[Path | None, _file("Disparity in pixels: .npy, .pfm or 16-bit .png.")] = None,
    depth: Annotated[Path | None, _file("Depth: metres in .npy or .pfm, millimetres in .png.")] = None,
    confidence: Annotated[Path | None, _file("0 to 1 in .npy or .pfm, 0 to 255 in .png.")] = None,
    preview: Annotated[Path | None, _file("Disparity in colour: .png or .jpg.")] = None,
    ply: Annotated[Path | None, _file("A coloured point cloud in metres.")] = None,
    save_left: Annotated[Path | None, _file("The rectified left view, which the maps belong to.")] = None,
    camera: CameraFiles = None,
    matcher: Annotated[str, typer.Option(help="aanet or sgbm.")] = "aanet",
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Our own weights, or a checkpoint of AANet or AANet+.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="cpu or cuda.", show_default="cuda if present")] = None,
    nearest: Annotated[
        float | None, typer.Option(metavar="METRES", help="The nearest depth to search; needs --camera.")
    ] = None,
    max_disparity: Annotated[
        int | None, typer.Option(metavar="PIXELS", help="The range.", show_default="a third of the width")
    ] = None,
    frame: Annotated[int, typer.Option(help="Which frame of a video, from 0.")] = 0,
    baseline: Baseline = None,
    rescale: Rescale = False,
    rectified: Rectified = None,
    check: Check = True,
) -> None:
    """Match a stereo pair, and write its disparity, depth or point cloud."""
    with collector_paused():
        from ...dataset.outputs import OutputGuard
        from ...stereo.matching import match_files
        from ...stereo.outputs import check_outputs, write_outputs
        from ...stereo.rig import camera_files

        named = {"disparity": out, "depth": depth, "confidence": confidence, "preview": preview}
        named |= {"points": ply, "left": save_left}
        outputs = {kind: path for kind, path in named.items() if path is not None}
        if not outputs:
            raise UserError("there is nothing to write; give --out FILE.npy, .pfm or .png")
        guard = OutputGuard("stereo", [left, right, weights, *camera_files(camera)])
        check_outputs(outputs, guard, bool(camera))
        result = match_files(
            left,
            right,
            camera or None,
            matcher=matcher,
            weights=weights,
            device=device,
            frame=frame,
            nearest=nearest,
            max_disparity=max_disparity,
            baseline=baseline,
            rescale=rescale,
            rectified=rectified,
            check=check,
        )
        write_outputs(result, outputs, guard)
    for path in outputs.values():
        typer.echo(path)
