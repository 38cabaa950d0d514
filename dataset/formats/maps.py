"""Depth and disparity maps from their files' bytes. Needs only NumPy, so it also runs inside Blender."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Callable

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError

SCALE_TEXT = b"tEXtscale\0"
"""How the PNG chunk begins that names a map's scale."""

ImageDecoder = Callable[[bytes, object], Array]
"""From the bytes and the name of an image file, such as a PNG, to its stored numbers."""

_PFM_HEADER = re.compile(rb"P([fF])\s+(\d{1,9})\s+(\d{1,9})\s+(-?)[\d.eE+-]+[ \r]*\n")


def decode_map(data: bytes, name: object, decode_image: ImageDecoder) -> Array:
    """The numbers (height, width) of a .npy, .pfm or image file, in the type that they are stored in."""
    if data.startswith(b"\x93NUMPY"):
        values = _decode_npy(data, name)
    elif header := _PFM_HEADER.match(data):
        values = _decode_pfm(data, header, name)
    else:
        values = decode_image(data, name)
    if values.ndim > 2:  # Such as (height, width, 1), or a network's (1, 1, height, width).
        values = values.squeeze()
    if values.ndim != 2:
        raise UserError(f"{name} has the shape {values.shape}; it must hold one number for each pixel")
    return values


def decode_scaled(data: bytes, name: object, scale: float | None, decode_image: ImageDecoder) -> Array:
    """A map as float32 (height, width), with NaN for no value.

    Integers are multiplied by `scale`, or else by the scale that a PNG carries. Floats need none.
    """
    values = decode_map(data, name, decode_image)
    if values.dtype.kind == "f":
        return np.where(np.isfinite(values), values.astype(np.float32, copy=False), np.float32(np.nan))
    scale = scale or carried_scale(data)
    if scale is None:
        raise UserError(f"{name} has no scale; give `depth_scale` or `disparity_scale` in its frame file")
    return np.where(values > 0, values.astype(np.float32) * np.float32(scale), np.float32(np.nan))


def carried_scale(data: bytes) -> float | None:
    """The scale that one of our PNGs names, if any."""
    start = data.find(SCALE_TEXT, 0, data.find(b"IDAT")) if data.startswith(b"\x89PNG") else -1
    if start < 0:
        return None
    end = start + 4 + int.from_bytes(data[start - 4 : start], "big")
    try:
        return float(data[start + len(SCALE_TEXT) : end])
    except ValueError:
        return None


def _decode_npy(data: bytes, name: object) -> Array:
    try:
        values: Array = np.load(io.BytesIO(data))
        if values.dtype.kind in "fiu":
            return values
    except (ValueError, TypeError, EOFError, MemoryError):
        pass
    raise UserError(f"{name} is damaged or does not hold numbers; save it again")


def _decode_pfm(data: bytes, header: re.Match[bytes], name: object) -> Array:
    """The header's scale gives only the byte order."""
    shape = (int(header[3]), int(header[2]), *([3] if header[1] == b"F" else []))
    if len(data) - header.end() < 4 * math.prod(shape):
        raise UserError(f"{name} is cut short; copy or save it again")
    values = np.frombuffer(data, "<f4" if header[4] else ">f4", math.prod(shape), header.end())
    return values.reshape(shape)[::-1].astype(np.float32)
