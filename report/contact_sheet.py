"""One image of a folder of frames: a row for each, with its boxes, disparity and occlusion."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from ..dataset.frame import Frame, read_frame
from ..dataset.images import encode_image
from ..geometry.arrays import Array
from ..geometry.errors import UserError
from .listing import Listing, choose, list_frames
from .panels import BACKGROUND, comparison_panels, fitted, font, frame_panels

SUFFIXES = (".jpg", ".jpeg", ".png")
MAX_FRAMES = 60
WIDTHS = range(160, 2049)
_MAX_HEIGHT = 65000  # A JPEG's limit.
_GAP = 6
_CAPTION = 28


def write_contact_sheet(
    folder: Path | str | Listing,
    out: Path | str | None = None,
    *,
    predicted: Path | str | None = None,
    n: int = 8,
    start: int | None = None,
    width: int = 640,
) -> Path:
    """Draw `n` frames, spread evenly over the folder or in a row from position `start`; returns the file.

    That is `out`, or else `contact_sheet.jpg` in the folder. With a folder of `predicted` frames, each row
    has the true boxes beside the predicted ones.
    """
    if out is not None and Path(out).suffix.lower() not in SUFFIXES:
        raise UserError(f"cannot write {out}; end its name in .jpg or .png")
    if not 1 <= n <= MAX_FRAMES:
        raise UserError(f"`n=` is {n}; a sheet holds 1 to {MAX_FRAMES} frames, and `start=` shows others")
    if width not in WIDTHS:
        raise UserError(f"`width=` is {width}; use {WIDTHS[0]} to {WIDTHS[-1]}")
    listing = list_frames(folder, predicted)
    out = listing.root / "contact_sheet.jpg" if out is None else Path(out)
    listing.guard.check(out)
    sheet = _draw_sheet(listing, [listing.paths[at] for at in choose(len(listing.paths), n, start)], width)
    listing.guard.write(out, encode_image(sheet, out.suffix, 92))
    return out


def _draw_sheet(listing: Listing, paths: list[Path], width: int) -> Array:
    frames = [read_frame(path) for path in paths]
    sizes = [fitted(frame.camera, width) for frame in frames]
    height = sum(size[1] + _CAPTION for size in sizes) + _GAP
    if height > _MAX_HEIGHT:
        raise UserError(f"the sheet would be {height} pixels high; use a smaller `n=` or `width=`")
    sheet = Image.new("RGB", (3 * (width + _GAP) + _GAP, height), BACKGROUND)
    pen, top = ImageDraw.Draw(sheet), 0
    for path, frame, size in zip(paths, frames, sizes, strict=True):
        if listing.predicted is None:
            panels = frame_panels(path, frame, size)
        else:
            panels = comparison_panels(path, frame, _predictions(listing, path, frame), size)
        for column, (caption, panel) in enumerate(panels):
            left = _GAP + column * (width + _GAP)
            text = f"{listing.name(path)}: {caption}" if column == 0 else caption
            while pen.textlength(text, font(15)) > width:
                text = "..." + text[4:]
            pen.text((left, top + _CAPTION - 7), text, "white", font(15), anchor="ls")
            sheet.paste(panel, (left, top + _CAPTION))
        top += _CAPTION + size[1]
    return np.asarray(sheet)


def _predictions(listing: Listing, path: Path, truth: Frame) -> Frame | None:
    if (file := listing.prediction(path)) is None or listing.settings is None:
        return None
    frame = read_frame(file)
    kept = listing.settings.kept(frame.objects, len(truth.objects))
    return replace(frame, objects=tuple(frame.objects[at] for at in kept))
