"""`primitivepose import`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ..camera_option import CAMERA_HELP, Baseline, CameraCommand, Check, Rectified, Rescale
from ..failures import note_skipped, raise_failures


def register(app: typer.Typer) -> None:
    app.command("import", cls=CameraCommand)(command)


def command(
    photos: Annotated[Path, typer.Argument(help="A folder of images and videos at any depth, or one file.")],
    camera: Annotated[list[str], typer.Option(metavar="FILE...", help=CAMERA_HELP)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the frames.")],
    every: Annotated[int, typer.Option(metavar="N", help="Take each Nth frame of a video.")] = 1,
    jpeg: Annotated[bool, typer.Option("--jpeg", help="Store the views as JPEG, not PNG.")] = False,
    baseline: Baseline = None,
    rescale: Rescale = False,
    rectified: Rectified = None,
    check: Check = True,
) -> None:
    """Turn recordings into rectified frames with no objects yet."""
    from ...stereo.importing import import_recordings
    from ..progress import show_progress

    with show_progress() as show:
        report = import_recordings(
            photos,
            camera,
            out,
            every=every,
            jpeg=jpeg,
            baseline=baseline,
            rescale=rescale,
            rectified=rectified,
            check=check,
            on_progress=show,
        )
    note_skipped(report.skipped)
    if report.written or report.kept:
        kept = f"; {len(report.kept)} were there already" if report.kept else ""
        typer.echo(f"Frames written to {out}: {len(report.written)}{kept}.")
    raise_failures(report.failures)
