"""`primitivepose view`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...geometry.errors import UserError

if TYPE_CHECKING:
    from ...report.listing import Listing

_PRODUCTS = {
    ".jpg": "sheet",
    ".jpeg": "sheet",
    ".png": "sheet",
    ".html": "gallery",
    ".htm": "gallery",
    ".blend": "3d",
    ".glb": "3d",
    ".rrd": "3d",
}


def register(app: typer.Typer) -> None:
    @app.command()
    def view(
        folder: Annotated[Path, typer.Argument(metavar="DIR", help="Any folder of frames, or one frame.")],
        out: Annotated[
            Path | None,
            typer.Option(
                metavar="PATH",
                help="A .html for the gallery, a .jpg or .png for the sheet, a folder for both,"
                " or a .glb, .blend or .rrd (Rerun) for one scene in 3D.",
                show_default="DIR",
            ),
        ] = None,
        predicted: Annotated[
            Path | None,
            typer.Option(metavar="DIR", help="Frames of the same names, to pair with the truth."),
        ] = None,
        cap: Annotated[
            bool, typer.Option("--cap", help="Keep a frame's 2n + 2 best predictions, for n true objects.")
        ] = False,
        min_score: Annotated[float | None, typer.Option(help="Drop predictions with a lower score.")] = None,
        min_visible: Annotated[
            float | None,
            typer.Option(
                help="A true object of which a smaller fraction shows is hidden.", show_default="0.1"
            ),
        ] = None,
        n: Annotated[int, typer.Option("--n", "-n", help="How many frames the sheet shows.")] = 8,
        draw: Annotated[
            int | None,
            typer.Option(
                help="How many of the gallery's frames also get disparity, depth, normals, points and masks.",
                show_default="all of up to 200, else 48",
            ),
        ] = None,
        start: Annotated[
            int | None,
            typer.Option(
                help="Take those from this position on, from 0.",
                show_default="spread over the set, or the worst",
            ),
        ] = None,
        width: Annotated[int, typer.Option(help="Of each image of the sheet, in pixels.")] = 640,
        blender: Annotated[
            Path | None,
            typer.Option(
                metavar="PATH", help="The Blender that saves a .blend.", show_default="the bpy module"
            ),
        ] = None,
    ) -> None:
        """Make an HTML gallery and a contact sheet of a folder of frames, or a 3D file of a scene."""
        from ...report.listing import list_frames

        product = (
            None if out is None or out.is_dir() or not out.suffix else _PRODUCTS.get(out.suffix.lower(), "")
        )
        if product == "":
            raise UserError(
                f"cannot write {out}; end its name in .html, .jpg, .png, .glb, .blend or .rrd, "
                "or give a folder"
            )
        if blender is not None and (out is None or out.suffix.lower() != ".blend"):
            raise UserError("--blender saves a .blend; name one with --out, or leave it out")
        if min_visible is not None and product == "sheet":
            raise UserError("--min-visible is for the gallery; leave it out, or give --out a .html")
        if out is not None and product == "3d":
            from ..._viewing import save_3d

            if cap or (predicted, min_score, min_visible) != (None, None, None):
                raise UserError("a 3D file shows one set of boxes; leave out --predicted and its options")
            print(save_3d(folder, out, start=start, blender=blender))
            return
        listing = list_frames(
            folder, predicted, cap=cap or None, min_score=min_score, min_visible=min_visible
        )
        out = out or listing.root
        if product == "gallery":
            print(_write_gallery(listing, out, draw, start))
        else:
            from ...report.contact_sheet import write_contact_sheet

            sheet = out if product else out / "contact_sheet.jpg"
            print(write_contact_sheet(listing, sheet, n=n, start=start, width=width), flush=True)
            if not product:
                page = _write_gallery(listing, out / "gallery.html", draw, start)
                print(f"gallery: {page.absolute().as_uri()}", file=sys.stderr)


def _write_gallery(listing: Listing, out: Path, draw: int | None, start: int | None) -> Path:
    from ...report.gallery.page import write_gallery
    from ...system.machine import usable_cores
    from ..progress import show_progress

    def warn(fault: str) -> None:
        print(f"warning: {fault}. `primitivepose verify` lists every damaged file.", file=sys.stderr)

    with show_progress("frames") as show:
        return write_gallery(
            listing, out, draw=draw, start=start, workers=usable_cores(), on_progress=show, on_fault=warn
        )
