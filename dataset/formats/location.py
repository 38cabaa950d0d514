"""Copies of photos that do not say where they were taken. Needs only NumPy, so it also runs inside Blender.

A position may stand in EXIF, XMP, IPTC, a maker's notes, a comment or a second image after the first. So all
metadata goes, but for what changes how the image looks: its orientation and its colour profile.
"""

from __future__ import annotations

import re
import struct
import zlib

from ...geometry.errors import UserError
from .photo_header import ORIENTATION_TAG, exif_orientation, photo_suffix, png_chunks, webp_chunks

_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # The others are part of the compressed pixels.
_JPEG_KEPT = {0xE0: b"JFIF", 0xE2: b"ICC_PROFILE", 0xEE: b"Adobe"}
_PNG_KEPT = (b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT", b"bKGD", b"pHYs")
_TIFF_STARTS = {b"II*\0": "<", b"MM\0*": ">"}
_TIFF_DIRECTORIES = (34665, 34853)  # EXIF and GPS
_TIFF_BLOCKS = (700, 33723, 34377)  # XMP, IPTC and Photoshop's
_TIFF_TYPE_BYTES = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8}


def without_location(data: bytes) -> bytes:
    """A JPEG, PNG, WebP or TIFF file with the very same pixels and no position. Others stay as they are."""
    strip = {".jpg": _strip_jpeg, ".png": _strip_png, ".webp": _strip_webp}.get(photo_suffix(data))
    try:
        if data[:4] in _TIFF_STARTS:
            return _strip_tiff(data)
        return strip(data) if strip else data
    except struct.error:
        raise UserError("the photo is damaged; copy or save it again") from None


def _orientation_block(data: bytes) -> bytes:
    """EXIF that holds only the photo's orientation; empty for an upright one."""
    orientation = exif_orientation(data)
    entry = struct.pack(">HHIH2x", ORIENTATION_TAG, 3, 1, orientation)
    return b"" if orientation == 1 else b"MM\0*" + struct.pack(">IH", 8, 1) + entry + bytes(4)


def _strip_jpeg(data: bytes) -> bytes:
    parts, at, exif = [data[:2]], 2, _orientation_block(data)
    while found := _JPEG_MARKER.search(data, at):
        marker, start = found[0][1], found.start()
        parts.append(data[at:start])
        if marker == 0xD9:  # The end of the first image.
            return b"".join(parts) + found[0]
        at = start + 2 + struct.unpack_from(">H", data, start + 2)[0]
        is_metadata = 0xE0 <= marker <= 0xEF or marker == 0xFE
        if not is_metadata or (marker in _JPEG_KEPT and data.startswith(_JPEG_KEPT[marker], start + 4)):
            parts.append(data[start:at])
        elif exif and marker == 0xE1:
            parts.append(b"\xff\xe1" + struct.pack(">H", len(exif) + 8) + b"Exif\0\0" + exif)
            exif = b""
    raise struct.error


def _strip_png(data: bytes) -> bytes:
    parts = [data[:8]]
    for kind, body, checksum in png_chunks(data):
        if kind[:1].isupper() or kind in _PNG_KEPT or (kind == b"tEXt" and bytes(body[:6]) == b"scale\0"):
            parts.append(struct.pack(">I4s", len(body), kind) + body + struct.pack(">I", checksum))
        elif kind == b"eXIf" and (exif := _orientation_block(data)):
            parts.append(
                struct.pack(">I4s", len(exif), kind) + exif + struct.pack(">I", zlib.crc32(kind + exif))
            )
    return b"".join(parts)


def _strip_webp(data: bytes) -> bytes:
    if data[8:12] != b"WEBP":
        return data
    parts, exif = [b"WEBP"], _orientation_block(data)
    for kind, body in webp_chunks(data):
        if kind == b"VP8X":  # Its flags announce XMP (4) and EXIF (8).
            body = bytes([body[0] & ~12 | (8 if exif else 0)]) + body[1:]
        elif kind in (b"EXIF", b"XMP "):
            body = exif if kind == b"EXIF" else b""
        if body:
            parts.append(struct.pack("<4sI", kind, len(body)) + body + bytes(len(body) % 2))
    return b"RIFF" + struct.pack("<I", sum(map(len, parts))) + b"".join(parts)


def _strip_tiff(data: bytes) -> bytes:
    """The pixels are found by offsets, so the metadata of the first image is blanked where it stands."""
    order, out = _TIFF_STARTS[data[:4]], bytearray(data)

    def entries(directory: int) -> list[tuple[int, int, int]]:
        """The tag, the size in bytes and the offset of each value."""
        (count,) = struct.unpack_from(f"{order}H", data, directory)
        rows = (struct.unpack_from(f"{order}HHII", data, directory + 2 + 12 * row) for row in range(count))
        return [(tag, number * _TIFF_TYPE_BYTES.get(kind, 1), offset) for tag, kind, number, offset in rows]

    def blank(offset: int, size: int) -> None:
        if size > 4:  # A smaller value stands in its entry.
            out[offset : offset + size] = bytes(len(data[offset : offset + size]))

    for tag, size, offset in entries(struct.unpack_from(f"{order}I", data, 4)[0]):
        if tag in _TIFF_BLOCKS:
            blank(offset, size)
        elif tag in _TIFF_DIRECTORIES:
            inner = entries(offset)
            for _, inner_size, inner_offset in inner:
                blank(inner_offset, inner_size)
            blank(offset, 2 + 12 * len(inner))
    return bytes(out)
