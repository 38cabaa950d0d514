"""`primitivepose markers`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from ...geometry.errors import UserError
from ..camera_option import CameraCommand, CameraFiles, Rescale
from .calibrate import RectifiedPhotos

_EXAMPLE = """A layout file looks like this:

\b
unit: mm
table:
  - {id: 0, side: 60}
  - {id: 1, side: 60}
objects:
  - name: tea box
    size: [120, 70, 65]
    markers:
      - {id: 10, side: 40, face: top}
      - {id: 11, side: 40, face: front}
"""


def register(app: typer.Typer) -> None:
    @app.command(cls=CameraCommand, help=f"Label objects by their ArUco markers.\n\n{_EXAMPLE}")
    def markers(
        layout: Annotated[Path, typer.Argument(help="YAML that says where the markers are.")],
        photos: Annotated[
            list[Path] | None,
            typer.Argument(help="Views of one arrangement: photos with --camera, or frames from `import`."),
        ] = None,
        out: Annotated[Path | None, typer.Option(help="The folder for the frames and overlays.")] = None,
        camera: CameraFiles = None,
        rectified: RectifiedPhotos = None,
        rescale: Rescale = False,
        overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace frames that exist.")] = False,
        sheet: Annotated[Path | None, typer.Option(help="Write the markers to this PDF, to print.")] = None,
        paper: Annotated[str, typer.Option(help="Of the sheet: a4, letter or a3.")] = "a4",
    ) -> None:
        from ...annotate.markers.layout import read_layout
        from ...annotate.markers.photos import annotate_photos
        from ...annotate.markers.sheet import write_sheet
        from ...stereo.rig import load_single_rig
        from ..progress import show_progress

        def optics(size: tuple[int, int]) -> Any:
            rig = load_single_rig(camera or [], size, rectified=rectified, rescale=rescale)
            return rig.camera, rig.undistort if rig.lenses else None

        if bool(photos) != bool(out) or not (photos or sheet):
            raise UserError(
                "give --sheet FILE.pdf to print the markers, or photos and --out DIR to label them"
            )
        if not camera and (rescale or rectified is not None):
            raise UserError(
                "--rescale, --raw and --rectified describe the photos of a --camera; give that too"
            )
        plan = read_layout(layout)
        if sheet:
            typer.echo(f"Wrote {write_sheet(sheet, plan, paper)} page(s) to {sheet}. Print them at 100 %.")
        if photos and out:
            with show_progress("photos") as show:
                found = annotate_photos(
                    plan, photos, out, optics if camera else None, overwrite=overwrite, on_progress=show
                )
            for note in found.notes:
                typer.echo(f"note: {note}", err=True)
            views = sum(pose is not None for pose in found.world_to_camera)
            typer.echo(
                f"Wrote {views} of {len(found.views)} views with {len(found.objects)} of {len(plan.objects)} "
                f"objects to {out}. {found.used} detections fit within {found.error:.2f} px (RMS); "
                f"{len(found.dropped)} dropped."
            )
