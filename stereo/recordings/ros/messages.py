"""Image and camera_info messages as an observation, from a bag or a live node. Needs no rosbags."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ....dataset.images import to_rgb
from ....geometry.errors import UserError
from ...matching import check_pixels
from ...pair_check import Pair
from ..observation import Observation
from ..options import ReadOptions
from ..preparation import Preparer, observe_pair
from .images import DEPTH_ENCODINGS, decode, encoding_of

ROS = "ros"
"""A frame's key for its image's `frame_id` and exact `stamp` (seconds, nanoseconds). Where the image was
rectified here, `rotation` turns that frame into the frame file's camera."""


def from_messages(
    images: Any, infos: Any, *, scale: float | None = None, rectified: bool | None = None
) -> Observation:
    """Make what `Detector.detect` takes from a ROS node's messages.

    Args:
        images: `Image` or `CompressedImage` messages: a depth image, [depth, colour] or [left, right].
        infos: The depth's `CameraInfo`, or [left, right] for a pair.
        scale: The metres in one unit of depth. By default 16 bits are millimetres and floats are metres.
        rectified: Whether the images are rectified. By default a pair's rows tell, and depth is taken to
            have the distortion that its `CameraInfo` states.

    Returns:
        The rectified observation, whose frame has the first image's stamp and frame id.
    """
    images, infos = (list(given) if isinstance(given, list | tuple) else [given] for given in (images, infos))
    is_depth = len(infos) == 1 and len(images) in (1, 2) and encoding_of(images[0]) in DEPTH_ENCODINGS
    if not is_depth and not len(images) == len(infos) == 2:
        raise UserError(
            "give a 16UC1 or 32FC1 depth image and its CameraInfo, or two images and both of theirs"
        )
    return observe_messages(images, _live_preparer(camera_text(infos), rectified), is_depth, scale)


def observe_messages(
    messages: Sequence[Any],
    preparer: Preparer,
    is_depth: bool,
    scale: float | None,
    like: Pair | None = None,
    photos: bool = False,
) -> Observation:
    """`like` is as for `Preparer.pair`. With `photos`, a single view that is no depth image is taken too."""
    images = [decode(message) for message in messages]
    if is_depth:
        view, colour = images[0], to_rgb(images[1:])
        unit = 1.0 if view.dtype.kind == "f" else 0.001  # REP 118.
        observation = preparer.depth(view, unit if scale is None else scale, colour[0] if colour else None)
        was_raw = preparer.depth_lens(view).raw
    elif scale is not None:
        raise UserError("a scale is for depth images, and these are views; leave it out")
    else:
        views = preparer.split(images)
        view = views[0]
        single = photos and len(views) == 1
        observation = preparer.photo(view) if single else observe_pair(preparer.pair(views, like, not photos))
        was_raw = observation.pair.was_raw if observation.pair else observation.left is not view
    header = messages[0].header
    ros = {"frame_id": frame_name(header.frame_id), "stamp": [header.stamp.sec, header.stamp.nanosec]}
    if was_raw and not np.allclose(rotation := preparer.rig(view).rotations[0], np.eye(3)):
        ros["rotation"] = np.round(rotation, 9).tolist()
    return replace(observation, frame=replace(observation.frame, stamp=seconds(header), extra={ROS: ros}))


def seconds(header: Any) -> float:
    return float(header.stamp.sec + header.stamp.nanosec / 1e9)


def frame_name(name: str) -> str:
    """ROS 1 allowed a slash before a frame's name, and tf2 drops it."""
    return name.lstrip("/")


def info_fields(info: Any) -> dict[str, Any]:
    """A CameraInfo of either ROS as `load_rig` takes it, without the stamp that differs in each."""
    try:
        fields = {
            key: getattr(info, key)
            for key in ("width", "height", "distortion_model", "binning_x", "binning_y")
        }
        for key in "dkrp":
            fields[key] = np.ravel(getattr(info, key if hasattr(info, key) else key.upper())).tolist()
        roi = {
            key: getattr(info.roi, key) for key in ("x_offset", "y_offset", "width", "height", "do_rectify")
        }
        return fields | {"roi": roi, "header": {"frame_id": info.header.frame_id}}
    except AttributeError:
        raise UserError(f"a {type(info).__name__} is no calibration; give a sensor_msgs CameraInfo") from None


def camera_text(infos: Sequence[Any]) -> str:
    """The JSON of `info_fields`, which is the same for as long as the calibration is."""
    return json.dumps([info_fields(info) for info in infos])


@lru_cache(maxsize=8)
def _live_preparer(cameras: str, rectified: bool | None) -> Preparer:
    return Preparer(ReadOptions(json.loads(cameras), rectified=rectified), check_pixels)
