"""The pixels of sensor_msgs/Image and CompressedImage messages. Needs neither ROS nor rosbags."""

from __future__ import annotations

import re
import struct
from typing import Any

import cv2
import numpy as np

from ....dataset.images import decode_deep_image, decode_measurements
from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ...matching import check_pixels

DEPTH_ENCODINGS = ("16uc1", "32fc1", "mono16", "z16")

_PLAIN = re.compile(r"(mono|rgba?|bgra?|bayer_[rgb]{4}|z)(8|16)")
_TYPED = re.compile(r"(8|16|32|64)([usf])c([134])")
# OpenCV names a Bayer pattern from the second row's second pixel, and ROS from the first pixel.
_TO_RGB = {
    "bgr": cv2.COLOR_BGR2RGB,
    "bgra": cv2.COLOR_BGRA2RGB,
    "bayer_rggb": cv2.COLOR_BayerBG2RGB,
    "bayer_bggr": cv2.COLOR_BayerRG2RGB,
    "bayer_gbrg": cv2.COLOR_BayerGR2RGB,
    "bayer_grbg": cv2.COLOR_BayerGB2RGB,
}
_PACKED = {
    "yuv422": cv2.COLOR_YUV2RGB_UYVY,
    "uyvy": cv2.COLOR_YUV2RGB_UYVY,
    "yuv422_yuy2": cv2.COLOR_YUV2RGB_YUY2,
    "yuyv": cv2.COLOR_YUV2RGB_YUY2,
}
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth: a format, and A and B of z = A / (stored - B).


def encoding_of(message: Any) -> str:
    """In lower case. A compressed image names the encoding that it had, or else only its format."""
    if hasattr(message, "encoding"):
        return str(message.encoding).lower()
    if not hasattr(message, "format"):
        raise UserError(
            f"a {type(message).__name__} is no image; give a sensor_msgs Image or CompressedImage"
        )
    encoding = str(message.format).partition(";")[0].strip().lower()
    if encoding == "png" and bytes(message.data[24:26]) == b"\x10\x00":  # 16 bits, grey.
        return "mono16"
    return encoding


def decode(message: Any) -> Array:
    """RGB or RGBA (height, width, 3 or 4), or grey or depth (height, width), in the message's own type."""
    encoding = encoding_of(message)
    if hasattr(message, "encoding"):
        return _decode_raw(message, encoding)
    data, form = bytes(message.data), message.format.lower()
    if "compresseddepth" in form:
        return _decode_depth(data, encoding, "rvl" in form)
    if encoding in DEPTH_ENCODINGS:
        if data.startswith(b"\xff\xd8"):
            raise UserError(
                "the 16-bit image is stored as a JPEG, which holds no measurements; record compressedDepth"
            )
        return decode_measurements(data, "the image")
    image = decode_deep_image(data)
    if encoding.startswith("bayer"):
        return cv2.cvtColor(np.ascontiguousarray(image[..., 0]), _TO_RGB[encoding.rstrip("168")])
    return image[..., ::-1] if "compressed rgb" in form else image


def _decode_raw(message: Any, encoding: str) -> Array:
    if encoding in _PACKED:
        return cv2.cvtColor(_pixels(message, "u1", 2), _PACKED[encoding])
    if plain := _PLAIN.fullmatch(encoding):
        order, element = plain[1], f"u{int(plain[2]) // 8}"
        channels = len(order) if order.startswith(("rgb", "bgr")) else 1
    elif typed := _TYPED.fullmatch(encoding):
        element, channels = f"{typed[2].replace('s', 'i')}{int(typed[1]) // 8}", int(typed[3])
        order = {1: "mono", 3: "bgr", 4: "bgra"}[channels]  # As OpenCV, whose type names these are.
    else:
        raise UserError(
            f"cannot read the image encoding {encoding!r}; record rgb8, bgr8, mono8, 16UC1 or 32FC1"
        )
    image = _pixels(message, element, channels)
    if order in _TO_RGB:
        return cv2.cvtColor(image, _TO_RGB[order])
    return image[..., 0] if channels == 1 else image


def _pixels(message: Any, element: str, channels: int) -> Array:
    """(height, width, channels), without the padding at the end of each row."""
    height, width, stored = message.height, message.width, np.dtype(element)
    check_pixels(width, height)
    data, row = np.frombuffer(message.data, np.uint8), width * channels * stored.itemsize
    if not 0 < row <= message.step or not 0 < height * message.step <= data.size:
        raise UserError(
            f"the {width}x{height} {message.encoding} image has {data.size} bytes in rows of {message.step}, "
            "which is too few; check the node that published it"
        )
    rows = data[: height * message.step].reshape(height, -1)[:, :row]
    values = np.ascontiguousarray(rows).view(stored.newbyteorder(">" if message.is_bigendian else "<"))
    return values.astype(stored, copy=False).reshape(height, width, channels)


def _decode_depth(data: bytes, encoding: str, rvl: bool) -> Array:
    body = data[_DEPTH_HEADER.size :]
    stored = _decode_rvl(body) if rvl else decode_measurements(body, "the depth image")
    if encoding != "32fc1":
        return stored
    _, a, b = _DEPTH_HEADER.unpack_from(data)
    return np.float32(a) / (np.where(stored > 0, stored, np.nan).astype(np.float32) - np.float32(b))


def _decode_rvl(data: bytes) -> Array:
    """Wilson's RVL (2017): counts of empty and of valid pixels in turn, and the steps between valid ones.

    Each number is written three bits at a time, in nibbles whose top bit says that another follows.
    """
    try:
        width, height = struct.unpack_from("<II", data)
        check_pixels(width, height)
        words = np.frombuffer(data, "<u4", (len(data) - 8) // 4, 8)
        numbers = _rvl_numbers(words)
        values, heads, pixel, at = numbers.data, [], 0, 0
        while pixel < width * height:
            heads.append(at)
            pixel, at = pixel + values[at] + values[at + 1], at + 2 + values[at + 1]
        counts = np.add.outer(heads, [0, 1]).ravel().astype(np.intp)
        ends = np.cumsum(numbers[counts], dtype=np.intp).clip(max=width * height)
        valid = np.repeat(np.tile([False, True], len(heads)), np.diff(ends, prepend=0))
        steps, depth = np.delete(numbers[:at], counts), np.zeros(width * height, np.uint16)
        depth[valid] = np.cumsum((steps >> 1) ^ -(steps & 1), dtype=np.uint16)
    except (struct.error, IndexError, ValueError):
        raise UserError("the RVL depth image is damaged or too large; copy the bag again") from None
    return depth.reshape(height, width)


def _rvl_numbers(words: Array) -> Array:
    """Uint32. Nearly all have one nibble, so only the others are gone through again."""
    packed = words.byteswap().view(np.uint8)
    nibbles = np.stack([packed >> 4, packed & 15], 1).ravel()
    starts = np.flatnonzero(np.r_[True, nibbles[:-1] < 8])
    numbers, longer = (nibbles[starts] & 7).astype(np.uint32), np.flatnonzero(nibbles[starts] >= 8)
    for digit in range(1, 11):
        following = nibbles[starts[longer] + digit]
        numbers[longer] |= (following & 7).astype(np.uint32) << 3 * digit
        longer = longer[following >= 8]
    return numbers
