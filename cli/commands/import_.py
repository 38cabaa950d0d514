"""`primitivepose import`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..camera_option import Baseline, CameraCommand, CameraFiles, Check, Rectified, Rescale
from ..failures import note_skipped, raise_failures
from ..read_options import BaseFrame, DepthFiles, DepthScale, Every, Topics


def register(app: typer.Typer) -> None:
    app.command("import", cls=CameraCommand)(command)


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the frames.")],
    source: Annotated[
        Path | None,
        typer.Argument(
            help="An image, video or ROS bag, or a folder of them. With --depth, the colour images."
        ),
    ] = None,
    camera: CameraFiles = None,
    every: Every = 1,
    jpeg: Annotated[bool, typer.Option("--jpeg", help="Store the views as JPEG, not PNG.")] = False,
    baseline: Baseline = None,
    rescale: Rescale = False,
    rectified: Rectified = None,
    check: Check = True,
    depth: DepthFiles = None,
    depth_scale: DepthScale = None,
    topics: Topics = None,
    base_frame: BaseFrame = None,
) -> None:
    """Turn recordings into rectified frames with no objects yet."""
    from ...stereo.importing import import_recordings
    from ..progress import show_progress

    with show_progress() as show:
        report = import_recordings(
            source,
            camera or None,
            out,
            every=every,
            jpeg=jpeg,
            baseline=baseline,
            rescale=rescale,
            rectified=rectified,
            check=check,
            depth=depth,
            scale=depth_scale,
            topics=topics or (),
            base_frame=base_frame,
            on_progress=show,
        )
    note_skipped(report.skipped)
    if report.written or report.kept:
        kept = f"; {len(report.kept)} were there already" if report.kept else ""
        typer.echo(f"Frames written to {out}: {len(report.written)}{kept}.")
    raise_failures(report.failures)
