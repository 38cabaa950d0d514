"""A photo's depth and its colours, read through Blender's codecs."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np

from ...dataset.formats.maps import decode_scaled
from ...dataset.formats.photo_header import check_photo
from ...dataset.frame import NEGATIVE, Frame
from ...geometry.arrays import Array
from ...geometry.errors import UserError, describe_os_error
from ..depth.cloud import Cloud
from . import images
from .project import Photo

_WIDEST = 1000  # pixels; larger frames are thinned out


@dataclass(frozen=True, eq=False)
class PhotoCloud:
    """A cloud of every `step`th pixel of a photo, and their `colours` (height, width, 3) as uint8."""

    cloud: Cloud
    colours: Array
    step: int


_last: dict[tuple[Path, str], PhotoCloud] = {}


def has_depth(frame: Frame | None) -> bool:
    if frame is None:
        return False
    return "depth" in frame.files or ("disparity" in frame.files and frame.camera.baseline is not None)


def loaded_cloud(photo: Photo) -> PhotoCloud | None:
    """The photo's cloud if it is the last one read. Safe while Blender draws, unlike `read_cloud`."""
    return _last.get(_key(photo))


def read_cloud(photo: Photo) -> PhotoCloud:
    """From the `depth` of the photo's frame, or else its `disparity`."""
    if loaded := loaded_cloud(photo):
        return loaded
    frame = photo.source
    if frame is None or not has_depth(frame):
        raise UserError("this photo has no depth; load frames with depth, or press Detect on a stereo pair")
    camera = frame.camera
    step = math.ceil(max(camera.width, camera.height) / _WIDEST)

    def read(kind: str, scale: float | None) -> Array:
        path = photo.path.parent / frame.files[kind]
        values = _read_map(path, scale)
        images.check_size(values.shape[::-1], (camera.width, camera.height), path)
        return values

    if "depth" in frame.files:
        depth = read("depth", frame.depth_scale)
    else:
        disparity = read("disparity", frame.disparity_scale)
        if NEGATIVE in frame.files:
            disparity = np.where(np.isnan(disparity), -read(NEGATIVE, frame.disparity_scale), disparity)
        depth = camera.disparity_to_depth(disparity)
    cloud = Cloud(camera, depth).sampled(step)
    cloud = Cloud(cloud.camera, np.where(cloud.depth > 0, cloud.depth, np.nan).astype(np.float32))
    colours = np.full((*cloud.depth.shape, 3), 200, np.uint8)
    if not photo.blank and photo.image.size[0]:
        pixels = images.read_pixels(photo.image, step)[..., :3]
        colours = pixels if pixels.shape == colours.shape else colours
    _last.clear()
    return _last.setdefault(_key(photo), PhotoCloud(cloud, colours, step))


def _key(photo: Photo) -> tuple[Path, str]:
    return photo.path, photo.record.get("source", "")


def _read_map(path: Path, scale: float | None) -> Array:
    try:
        return decode_scaled(path.read_bytes(), path, scale, _decode)
    except OSError as error:
        raise UserError(f"cannot read {describe_os_error(error, path)}") from None


def _decode(data: bytes, path: object) -> Array:
    """The stored integers of an image file. Blender gives them as fractions of their range."""
    check_photo(data, path)
    image = bpy.data.images.load(str(path))
    try:
        image.colorspace_settings.name = "Non-Color"
        values = images.stored_pixels(image)[::-1, :, 0]
        if image.file_format == "OPEN_EXR" or (values.max() > 1):
            return values
        return (values * (65535 if image.is_float else 255) + 0.5).astype(np.uint16)
    finally:
        bpy.data.images.remove(image)
