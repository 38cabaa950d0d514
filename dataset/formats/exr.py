"""The depth in an OpenEXR file, as renderers and the ZED SDK write it. Needs the `exr` extra."""

from __future__ import annotations

import io
import re

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...system.extras import require_extra

SIGNATURE = b"v/1\x01"

_DEPTH_CHANNEL = re.compile(r"(^|\.)(depth|disparity)(\.|$)|^z$", re.IGNORECASE)


def decode_exr(data: bytes, name: object) -> Array:
    """(height, width): the channel named Z or depth, or else the one map in it besides alpha and zeros."""
    require_extra("exr", f"reading {name}")
    import OpenEXR

    try:
        parts = OpenEXR.File(io.BytesIO(data), separate_channels=True).parts
    except RuntimeError:
        parts = []
    channels = {key: channel.pixels for part in parts for key, channel in part.channels.items()}
    if not channels:
        raise UserError(f"{name} is damaged; copy or save it again")
    names = [key for key in channels if key.rpartition(".")[2] != "A"] or list(channels)
    names = [key for key in names if _DEPTH_CHANNEL.search(key) or channels[key].any()] or names
    first, *others = (channels[key] for key in list(filter(_DEPTH_CHANNEL.search, names)) or names)
    if not all(np.array_equal(first, other, equal_nan=True) for other in others):
        raise UserError(f"{name} has the channels {', '.join(channels)}; save the depth alone, or name it Z")
    return np.asarray(first)


def exr_size(header: bytes) -> tuple[int, int] | None:
    """(width, height) from the start of a file."""
    _, found, rest = header.partition(b"dataWindow\0box2i\0")
    if not found or len(rest) < 20:
        return None
    x0, y0, x1, y1 = np.frombuffer(rest, "<i4", 4, 4).tolist()
    return x1 - x0 + 1, y1 - y0 + 1
