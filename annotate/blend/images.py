"""Photos through Blender's own codecs, turned upright by their EXIF tag, which Blender ignores."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...dataset.formats.photo_header import check_photo, exif_orientation, upright_size
from ...geometry.arrays import Array
from ...geometry.errors import UserError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
_HEADER_BYTES = 1 << 20


def new_image(path: Path) -> Any:
    """An image that refers to a file, which is not read yet and need not exist."""
    image = bpy.data.images.new(path.name, 1, 1)
    image.source, image.filepath = "FILE", relative(str(path.absolute()))
    return image


def relative(path: str) -> str:
    """A path as Blender writes it relative to the .blend, if that is saved and on the same drive."""
    try:
        return bpy.path.relpath(path) if path and bpy.data.filepath else path
    except ValueError:
        return path


def path_of(image: Any) -> Path:
    """Its file, also when the path was stored on Windows."""
    stored = image.filepath.replace("\\", "/") if image.filepath.startswith("//") else image.filepath
    return Path(os.path.normpath(bpy.path.abspath(stored)))


def orientation_of(image: Any) -> int:
    """The EXIF orientation, 1 to 8; 1 for a file that cannot be read."""
    try:
        return exif_orientation(_bytes(image))
    except UserError:
        return 1


def size_of(image: Any) -> tuple[int, int]:
    """Width and height of the upright photo."""
    header = _bytes(image)
    try:
        return upright_size(header)
    except UserError:
        height, width = read_pixels(image).shape[:2]
        return width, height


def check_size(found: tuple[int, ...], expected: tuple[int, int], path: Path) -> None:
    if found != expected:
        sizes = "{} x {}, but its camera is for {} x {}".format(*found, *expected)
        raise UserError(f"the image {path} is {sizes}; put the original back")


def stored_pixels(image: Any) -> Array:
    """Float32 (height, width, channels) as Blender holds them, bottom row first."""
    width, height = image.size
    if not width:
        raise UserError(f"{path_of(image)} is not an image that Blender can read; replace or remove it")
    values = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(values.ravel())
    return values


def read_pixels(image: Any, step: int = 1) -> Array:
    """Every `step`th row and column of the upright photo as RGBA uint8, top row first."""
    check_photo(_bytes(image, -1), path_of(image))
    shown = image.has_data
    values = turn_upright(stored_pixels(image)[::-1], orientation_of(image))[::step, ::step]
    if image.is_float and not image.colorspace_settings.is_data:  # 16-bit files arrive in linear light
        values = values.clip(0, 1)
        values = np.where(values < 0.0031308, 12.92 * values, 1.055 * values ** (1 / 2.4) - 0.055)
    if not shown:
        image.buffers_free()
    values *= 255
    values += 0.5
    return values.astype(np.uint8)


def turn_upright(pixels: Array, orientation: int) -> Array:
    """An array (rows, columns, ...) as a viewer that follows the EXIF orientation shows it."""
    if orientation > 4:
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def encode_jpeg(pixels: Array) -> bytes:
    """RGBA uint8, top row first, as a JPEG. Blender can encode only into a file."""
    image = bpy.data.images.new("Overlay", pixels.shape[1], pixels.shape[0])
    try:
        with tempfile.TemporaryDirectory() as folder:
            image.pixels.foreach_set(np.multiply(pixels[::-1], np.float32(1 / 255), order="C").ravel())
            image.file_format, image.filepath_raw = "JPEG", f"{folder}/overlay.jpg"
            image.save()
            return Path(image.filepath_raw).read_bytes()
    except RuntimeError:
        raise UserError(f"cannot write to {tempfile.gettempdir()}; free some space there") from None
    finally:
        bpy.data.images.remove(image, do_unlink=False)


def _bytes(image: Any, count: int = _HEADER_BYTES) -> bytes:
    if image.packed_file:
        return bytes(image.packed_file.data)
    try:
        with path_of(image).open("rb") as file:
            return file.read(count)
    except FileNotFoundError:
        hint = "put it back, or use File > External Data > Find Missing Files"
        raise UserError(f"the photo {path_of(image)} is missing; {hint}") from None
    except OSError as error:
        raise UserError(f"cannot read {path_of(image)}: {error.strerror}") from None
