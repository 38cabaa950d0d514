"""Image files: photographs, and depth and disparity maps. Uses OpenCV, so not inside Blender."""

from __future__ import annotations

import io
import math
import struct
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import MAX_SIDE
from ..geometry.errors import UserError, describe_os_error
from ..system.files import write_atomically
from .formats import exr
from .formats.maps import SCALE_TEXT, carried_scale, decode_map, decode_scaled
from .formats.photo_header import check_photo, photo_size

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
MAX_FILE_BYTES = 1 << 30
JPEG_QUALITY = 95
DISPARITY_SCALE = 1 / 256
DEPTH_SCALE = 0.001

_PNG_HEADER_BYTES = 33  # The signature and the IHDR chunk.
_HEADER_BYTES = 1 << 18
_HIGHLIGHTS = 0.001  # The fraction of an image's values that may be brighter than white.


def read_image(path: Path | str) -> Array:
    """Read any photograph, upright by its EXIF tag and without alpha.

    Args:
        path: A PNG, JPEG, TIFF, BMP, WebP or PGM/PPM file, colour or grey, of 8 to 16 bits.

    Returns:
        RGB uint8 (height, width, 3).
    """
    return to_8_bits([read_deep_image(path)])[0]


def read_deep_image(path: Path | str) -> Array:
    """As `read_image`, but in the file's own element type."""
    return decode_deep_image(read_bytes(path), path)


def decode_image(data: bytes) -> Array:
    """As `read_image`, from a file's bytes."""
    return to_8_bits([decode_deep_image(data)])[0]


def to_rgb(images: Sequence[Array]) -> list[Array]:
    """Grey, RGB or RGBA arrays of any type as contiguous RGB uint8, scaled together by `to_8_bits`."""
    views = []
    for view in map(np.asarray, images):
        if view.shape[2:] not in ((), (1,), (3,), (4,)) or view.ndim < 2 or view.dtype.kind not in "fiu":
            raise UserError(f"a view is {view.dtype} {view.shape}; it must be (height, width, 3), or grey")
        if not view.size:
            raise UserError("a view has no pixels; check that the camera gave an image")
        view = view[..., :3] if view.shape[2:] == (4,) else view
        views.append(view if view.dtype in (np.uint8, np.uint16) else view.astype(np.float32))
    return [
        np.ascontiguousarray(view) if view.shape[2:] == (3,) else cv2.cvtColor(view, cv2.COLOR_GRAY2RGB)
        for view in to_8_bits(views)
    ]


def to_8_bits(images: Sequence[Array]) -> list[Array]:
    """Images as uint8, all by one factor, so that the views of a pair stay equally bright.

    Cameras store 10, 12 or 14 bits in 16-bit files; the brightest pixels tell which, but for a few hot
    or saturated ones. Floats reach 1.
    """
    deep = [np.nan_to_num(image, posinf=0).clip(min=0) for image in images if image.dtype != np.uint8]
    if not deep:
        return list(images)
    peak = max(map(_peak, deep))
    if deep[0].dtype.kind == "f":
        white = max(peak, 1.0)
    else:
        white = next((2**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits), peak)
    return [
        image if image.dtype == np.uint8 else cv2.convertScaleAbs(deep.pop(0), alpha=255 / white)
        for image in images
    ]


def _peak(image: Array) -> float:
    values = image[::2, ::2]
    if image.dtype == np.uint16 and values.min() < 65535:
        values = values[values < 65535]  # Some cameras mark saturation so, however many bits they have.
    return float(np.quantile(values, 1 - _HIGHLIGHTS, method="higher"))


def encode_image(
    image: Array, suffix: str = ".png", quality: int = JPEG_QUALITY, *, smooth: bool = False
) -> bytes:
    """The file of an RGB (height, width, 3) or grey (height, width) image; PNG also takes uint16.

    `smooth` picks the PNG compression that suits an image without noise, such as true depth.
    """
    suffix = suffix.lower()
    if suffix not in IMAGE_SUFFIXES:
        raise UserError(f"cannot write an image as {suffix!r}; end its name in .png or .jpg")
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix in (".jpg", ".jpeg") else []
    if smooth and suffix == ".png":
        options = [cv2.IMWRITE_PNG_COMPRESSION, 1]
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    done, data = cv2.imencode(suffix, stored, options)
    if not done:
        raise UserError(f"cannot write this image as {suffix}; end its name in .png")
    return data.tobytes()


def write_image(path: Path | str, image: Array, quality: int = JPEG_QUALITY) -> None:
    """Write an image, whole or not at all.

    Args:
        path: The file, whose ending gives the format.
        image: RGB uint8 (height, width, 3), or grey (height, width). PNG also takes uint16.
        quality: For JPEG, from 0 to 100.
    """
    write_atomically(Path(path), encode_image(image, Path(path).suffix, quality))


def read_integers(path: Path | str) -> Array:
    """A one-channel image, such as an instance map, as uint16 (height, width) with its stored values."""
    return _decode_integers(read_bytes(path), path)


def encode_scaled(values: Array, finest: float, *, smooth: bool = False) -> tuple[bytes, float]:
    """A 16-bit PNG of positive values (height, width), and its scale: value = stored * scale.

    The scale is `finest`, doubled until the largest value fits; the file names it in a text chunk.
    NaN, infinity and negative values are stored as 0, which means no value; any other is at least 1.
    """
    known = (values >= 0) & (values < np.inf)
    values = np.where(known, values, 0)
    scale = finest * 2 ** math.ceil(math.log2(max(float(values.max()) / finest / 65535, 1)))
    stored = np.maximum(np.rint(values / scale).astype(np.uint16), known)
    data = encode_image(stored, smooth=smooth)
    text = SCALE_TEXT + repr(float(scale)).encode()
    chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
    return data[:_PNG_HEADER_BYTES] + chunk + data[_PNG_HEADER_BYTES:], scale


def read_scaled(path: Path | str, scale: float | None = None) -> Array:
    """A disparity or depth map as float32 (height, width), with NaN for no value.

    Integers are multiplied by `scale`, or else by the scale that a PNG carries. Floats need none.
    """
    return decode_scaled(read_bytes(path), path, scale, decode_measurements)


def read_map(path: Path) -> tuple[Array, float | None]:
    """A user's depth or disparity file: its numbers as they are stored, and the scale that it names."""
    data = read_bytes(path)
    values = decode_map(data, path, decode_measurements)
    if values.dtype == np.uint8 and path.suffix.lower() != ".npy":
        raise _no_measurements(path)
    return values, carried_scale(data)


def decode_measurements(data: bytes, name: object) -> Array:
    """The stored numbers (height, width) of an image with one channel, or with equal ones."""
    if data.startswith(exr.SIGNATURE):
        return exr.decode_exr(data, name)
    image = _decode(data, cv2.IMREAD_UNCHANGED, name)
    if image.ndim == 2:
        return image
    if image.dtype == np.uint8 or not np.array_equal(image[..., 0], image[..., 1], equal_nan=True):
        raise _no_measurements(name)
    return image[..., 0]


def _no_measurements(name: object) -> UserError:
    return UserError(
        f"{name} is an 8-bit or colour image, which holds no measurements; give the sensor's one-channel "
        "16-bit PNG, or a .npy, .pfm, .tif or .exr file"
    )


def check_stored_pixels(path: Path, limit: int) -> None:
    """Refuse an image or map of over `limit` pixels by its header, as decoding it can take gigabytes."""
    size = stored_size(path)
    if size is not None and size[0] * size[1] > limit:
        raise UserError(f"{path} is {size[0]}x{size[1]}, over {limit // 10**6} megapixels; scale it down")


def stored_size(path: Path) -> tuple[int, int] | None:
    """(width, height) by the header. None for a file that is unreadable or not compressed."""
    with suppress(OSError, ValueError, SyntaxError, EOFError), path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
        if header.startswith(b"\x93NUMPY"):
            height, width = np.load(path, mmap_mode="r").squeeze().shape[:2]
            return width, height
        if header.startswith((b"II", b"MM")):
            from PIL.TiffImagePlugin import TiffImageFile

            file.seek(0)
            return TiffImageFile(file).size
        return exr.exr_size(header) if header.startswith(exr.SIGNATURE) else photo_size(header)
    return None


def encode_map(values: Array, path: Path, finest: float) -> tuple[bytes, float | None]:
    """A map as the .npy, .pfm or 16-bit .png (see `encode_scaled`) that `path` names, and a PNG's scale."""
    suffix = path.suffix.lower()
    if suffix == ".png":
        return encode_scaled(values, finest)
    if suffix == ".pfm":
        return encode_pfm(values), None
    if suffix != ".npy":
        raise UserError(f"cannot write {path}; end its name in .npy, .pfm or .png")
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(values, np.float32))
    return buffer.getvalue(), None


def write_scaled(path: Path | str, values: Array, finest: float) -> float | None:
    """Write the file of `encode_map`, and return a PNG's scale."""
    data, scale = encode_map(values, Path(path), finest)
    write_atomically(Path(path), data)
    return scale


def read_pfm(path: Path | str) -> Array:
    """Float32 (height, width) as stored."""
    return decode_map(read_bytes(path), path, decode_measurements)


def encode_pfm(values: Array) -> bytes:
    """The PFM file of a map (height, width); NaN becomes infinity, the format's mark for no value."""
    rows = np.where(np.isnan(values), np.inf, values)[::-1].astype("<f4")
    return b"Pf\n%d %d\n-1.0\n" % values.shape[::-1] + rows.tobytes()


def read_bytes(path: Path | str) -> bytes:
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{path} is over {MAX_FILE_BYTES >> 30} GB; check that it is the right file")
        return Path(path).read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {describe_os_error(error, path)}") from None


def _decode(data: bytes, flags: int, name: object) -> Array:
    check_photo(data, name)
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise UserError(f"{name} is not an image, or is damaged; give a PNG, JPEG, TIFF, BMP or WebP file")
    if max(image.shape) > MAX_SIDE:
        raise UserError(f"{name} is over {MAX_SIDE} pixels wide or high; scale it down")
    return image


def decode_deep_image(data: bytes, name: object = "the image") -> Array:
    """As `read_deep_image`, from a file's bytes."""
    image = _decode(data, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH, name)
    if image.dtype not in (np.uint8, np.uint16):
        image = image.astype(np.float32)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB)


def _decode_integers(data: bytes, name: object) -> Array:
    image = _decode(data, cv2.IMREAD_UNCHANGED, name)
    if image.ndim != 2 or image.dtype not in (np.uint8, np.uint16):
        raise UserError(f"{name} must be a one-channel 16-bit PNG, not a colour or floating-point image")
    return image.astype(np.uint16, copy=False)
