"""A photo's format, size and EXIF orientation from its bytes, without a decoder, for use inside Blender."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress

from ...geometry.camera import MAX_SIDE
from ...geometry.errors import UserError

_SIGNATURES = {b"\x89PNG": ".png", b"\xff\xd8": ".jpg", b"BM": ".bmp", b"GIF8": ".gif", b"RIFF": ".webp"}
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
ORIENTATION_TAG = 0x0112


def photo_suffix(data: bytes) -> str:
    """The usual ending of such a file's name; empty for an unknown format."""
    return next((suffix for start, suffix in _SIGNATURES.items() if data.startswith(start)), "")


def photo_size(data: bytes) -> tuple[int, int]:
    """(width, height) as stored, before any EXIF rotation."""
    try:
        width, height = _stored_size(data)
    except struct.error:
        width = height = 0
    if width <= 0 or height <= 0:
        raise UserError("the photo is damaged, or is not a PNG, JPEG, BMP, GIF or WebP; save it as a PNG")
    return width, height


def check_photo(data: bytes, name: object) -> None:
    """Refuse a file that is too large, cut short or fails its checksums.

    Decoders fill in what is missing, or complain on standard error, so this comes before them.
    """
    suffix = photo_suffix(data)
    with suppress(struct.error):
        if suffix in (".png", ".jpg", ".webp") and max(_stored_size(data)) > MAX_SIDE:
            raise UserError(f"{name} is over {MAX_SIDE} pixels wide or high; scale it down")
    try:
        for kind, body, checksum in png_chunks(data) if suffix == ".png" else ():
            if kind[:1].isupper() and zlib.crc32(body, zlib.crc32(kind)) != checksum:
                raise UserError(f"{name} is damaged; copy or save it again")
        # The search starts after the EXIF block, whose thumbnail has an end mark of its own.
        header = sum(4 + len(body) for _, body in _jpeg_segments(data))
        complete = suffix != ".jpg" or data.rfind(b"\xff\xd9", header) >= 0
    except struct.error:
        complete = False
    if not complete:
        raise UserError(f"{name} is cut short; copy or save it again")


def upright_size(data: bytes) -> tuple[int, int]:
    """(width, height) as viewers show it."""
    width, height = photo_size(data)
    return (height, width) if exif_orientation(data) > 4 else (width, height)


def exif_orientation(data: bytes) -> int:
    """The EXIF orientation of a JPEG, PNG or WebP, 1 to 8; 1 (upright) where there is none."""
    try:
        tiff = _exif(data)
        order = "<" if tiff.startswith(b"II") else ">"
        (start,) = struct.unpack_from(f"{order}I", tiff, 4)
        for entry in range(struct.unpack_from(f"{order}H", tiff, start)[0]):
            tag, value = struct.unpack_from(f"{order}H6xH", tiff, start + 2 + 12 * entry)
            if tag == ORIENTATION_TAG and 1 <= value <= 8:
                return int(value)
    except struct.error:
        pass
    return 1


def _exif(data: bytes) -> bytes:
    if photo_suffix(data) == ".png":
        return next((bytes(body) for kind, body, _ in png_chunks(data) if kind == b"eXIf"), b"")
    if data[8:12] == b"WEBP":
        return dict(webp_chunks(data)).get(b"EXIF", b"").removeprefix(b"Exif\0\0")
    blocks = (body for marker, body in _jpeg_segments(data) if marker == 0xE1 and body.startswith(b"Exif"))
    return next(blocks, b"")[6:]


def png_chunks(data: bytes) -> Iterator[tuple[bytes, memoryview, int]]:
    """The kind, body and checksum of each chunk; `struct.error` if the file ends before its last."""
    at, kind = 8, b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, at)
        if not kind.isalpha():
            raise struct.error
        end = at + 8 + length
        yield kind, memoryview(data)[at + 8 : end], struct.unpack_from(">I", data, end)[0]
        at = end + 4


def webp_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The kind and body of each chunk."""
    at, end = 12, 8 + struct.unpack_from("<I", data, 4)[0]
    while at < end:
        kind, length = struct.unpack_from("<4sI", data, at)
        yield kind, data[at + 8 : at + 8 + length]
        at += 8 + length + length % 2


def _jpeg_segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The marker and body of each segment before the pixels."""
    at = 2 if photo_suffix(data) == ".jpg" else len(data)
    while data[at : at + 1] == b"\xff" and data[at + 1 : at + 2] != b"\xda":
        marker, length = struct.unpack_from(">xBH", data, at)
        if marker == 0xFF:
            at += 1
        else:
            yield marker, data[at + 4 : at + 2 + length]
            at += 2 + length


def _stored_size(data: bytes) -> tuple[int, ...]:
    suffix = photo_suffix(data)
    if suffix == ".png":
        return struct.unpack_from(">II", data, 16)
    if suffix == ".gif":
        return struct.unpack_from("<HH", data, 6)
    if suffix == ".bmp":
        return tuple(abs(side) for side in struct.unpack_from("<ii", data, 18))
    if data[8:16] == b"WEBPVP8 ":
        return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    if data[8:16] == b"WEBPVP8L":
        return tuple((int.from_bytes(data[21:25], "little") >> shift & 0x3FFF) + 1 for shift in (0, 14))
    if data[8:16] == b"WEBPVP8X":
        return tuple(int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27))
    frames = (body for marker, body in _jpeg_segments(data) if marker in _JPEG_FRAMES)
    return struct.unpack_from(">HH", next(frames, b""), 1)[::-1]
