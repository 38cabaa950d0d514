"""`primitivepose detect`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from ...geometry.errors import UserError
from ...system.wording import counted
from ..camera_option import Baseline, CameraCommand, CameraFiles, Check, Rectified, Rescale
from ..collector import collector_paused
from ..failures import note_skipped, raise_failures


def _maps(text: str, metavar: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Depth and disparity images")


def _networks(text: str, **more: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Networks", **more)


def register(app: typer.Typer) -> None:
    app.command("detect", cls=CameraCommand)(command)


def command(
    out: Annotated[
        Path, typer.Option(metavar="FILE.json|DIR", help="The frame file, or the folder for several.")
    ],
    source: Annotated[
        Path | None,
        typer.Argument(
            metavar="[LEFT|FOLDER]",
            help="The left or side-by-side image or video, a frame file, or a folder of any of these. "
            "With --depth, the colour image to draw on.",
        ),
    ] = None,
    right: Annotated[Path | None, typer.Argument(help="The right image or video.")] = None,
    camera: CameraFiles = None,
    threshold: Annotated[
        float | None, typer.Option(help="The lowest score to keep, 0 to 1.", show_default="the model's")
    ] = None,
    overlay: Annotated[bool, typer.Option(help="Draw the boxes in NAME.overlay.jpg.")] = True,
    every: Annotated[int, typer.Option(metavar="N", help="Take each Nth frame of a video.")] = 1,
    depth: Annotated[Path | None, _maps("16-bit .png, .npy, .pfm or .tif, or a folder.", "FILE|DIR")] = None,
    depth_scale: Annotated[float | None, _maps("Metres in one unit: 0.001 for mm.", "METRES")] = None,
    disparity: Annotated[Path | None, _maps("As --depth, for a disparity map.", "FILE|DIR")] = None,
    disparity_scale: Annotated[float | None, _maps("Pixels in one unit.", "PIXELS")] = None,
    weights: Annotated[Path | None, _networks("From `train detector`.", metavar="FILE")] = None,
    device: Annotated[str | None, _networks("cpu or cuda.", show_default="cuda if present")] = None,
    matcher: Annotated[
        str | None, _networks("aanet or sgbm; frames are then matched anew.", show_default="aanet")
    ] = None,
    matcher_weights: Annotated[Path | None, _networks("As --weights of `stereo`.", metavar="FILE")] = None,
    nearest: Annotated[float | None, _networks("The nearest depth to match.", metavar="METRES")] = None,
    baseline: Baseline = None,
    rescale: Rescale = False,
    rectified: Rectified = None,
    check: Check = True,
) -> None:
    """Put oriented 3D boxes round the objects in stereo pairs, depth images or frames."""
    from ...detector.detector import Detector
    from ...detector.running import detect_files
    from ..progress import show_progress

    if (depth_scale is not None and disparity) or (disparity_scale is not None and depth):
        raise UserError("--depth-scale goes with --depth, and --disparity-scale with --disparity")

    def load() -> Detector:
        with collector_paused():
            return Detector(
                weights,
                device=device,
                threshold=threshold,
                matcher="aanet" if matcher is None else matcher,
                matcher_weights=matcher_weights,
                nearest=nearest,
            )

    with show_progress() as show:
        report = detect_files(
            source,
            right,
            out=out,
            camera=camera or None,
            depth=depth,
            disparity=disparity,
            scale=disparity_scale if depth_scale is None else depth_scale,
            detector=load,
            overlay=overlay,
            every=every,
            baseline=baseline,
            rescale=rescale,
            rectified=rectified,
            check=check,
            rematch=any(option is not None for option in (matcher, matcher_weights, nearest)),
            on_progress=show,
        )
    note_skipped(report.skipped)
    if report.reused:
        typer.echo(f"note: up to date already: {report.reused:,} of {len(report.written):,}", err=True)
    if count := len(report.written):
        boxes = counted(report.boxes, "box", "es")
        typer.echo(f"{boxes} in {report.written[0]}" if count == 1 else f"{boxes} in {count} frames in {out}")
    raise_failures(report.failures)
