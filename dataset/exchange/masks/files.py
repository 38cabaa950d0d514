"""A mask that covers a small window of an image, encoded at the cost of that window alone."""

from __future__ import annotations

import struct
import zlib
from functools import lru_cache

import numpy as np

from ....geometry.arrays import Array
from ....geometry.raycast import Window

_ADLER = 65521


def mask_png(mask: Array, window: Window, width: int, height: int) -> bytes:
    """An 8-bit PNG of 0 and 255. Empty rows come ready compressed, which is 9 times as fast as OpenCV."""
    stride, (count, columns) = width + 1, mask.shape
    rows = np.zeros((count, stride), np.uint8)
    rows[:, 1 + window.x0 : 1 + window.x0 + columns] = mask * np.uint8(255)
    above, below = window.y0, height - window.y0 - count
    # Zeros leave Adler-32's first sum alone, and each adds it to the second.
    check = zlib.adler32(rows.data, (above * stride % _ADLER) << 16 | 1)
    first = check & 0xFFFF
    check = ((check >> 16) + first * below * stride) % _ADLER << 16 | first
    blocks = _empty_rows(above, stride) + _deflated(rows.tobytes()) + _empty_rows(below, stride)
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0),
        b"IDAT\x78\x01" + blocks + b"\x03\x00" + struct.pack(">I", check),
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _deflated(data: bytes) -> bytes:
    """Deflate blocks that end on a byte and refer to nothing before them, so that they can be joined."""
    packer = zlib.compressobj(1, wbits=-15, strategy=zlib.Z_RLE)
    return packer.compress(data) + packer.flush(zlib.Z_FULL_FLUSH)


@lru_cache(maxsize=256)
def _zeros(count: int) -> bytes:
    return _deflated(bytes(count))


def _empty_rows(count: int, stride: int) -> bytes:
    return b"".join(_zeros(stride << bit) for bit in range(count.bit_length()) if count >> bit & 1)


def mask_rle(mask: Array, window: Window, width: int, height: int) -> dict[str, object]:
    """COCO's compressed run lengths: down the columns, starting with a run of zeros."""
    columns = np.zeros((mask.shape[1], height), np.int8)
    columns[:, window.y0 : window.y0 + len(mask)] = mask.T
    edges = (
        np.flatnonzero(np.diff(columns.ravel(), prepend=np.int8(0), append=np.int8(0))) + window.x0 * height
    )
    runs = np.diff(edges[edges < width * height], prepend=0, append=width * height)
    runs[3:] = runs[3:] - runs[1:-2]
    text = bytearray()
    for value in runs.tolist():  # Five bits a character, the lowest first, signed; 32 means more follow.
        while not -16 <= value < 16:
            text.append(48 + 32 + (value & 31))
            value >>= 5
        text.append(48 + (value & 31))
    return {"size": [height, width], "counts": text.decode()}
