"""ROS `camera_info`: the calibrator's files, or messages. One for each camera, in metres."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ..choice import side_of
from ..entries import Entries, Size, image_size, is_section
from ..lens import Lens, image_scaling, opencv_lens
from ..model import (
    RigCalibration,
    common_size,
    pair_of_projections,
    read_matrix,
    read_projection,
    read_rotation,
    single_projection,
)

_MESSAGE_KEYS = ("k", "d", "r", "p")
_FILE_KEYS = ("camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix")


class _CameraInfo(NamedTuple):
    """`labels` are its own name, its file's and its folder's."""

    labels: tuple[str, str, str]
    size: Size | None
    lens: Lens
    rotation: Array
    projection: Array


def is_ros(entries: Entries) -> bool:
    keys = entries.document.keys()
    message = {"k", "p"} <= keys or ("header" in keys and {"k", "p"} & keys)
    return bool(message or {"rectification_matrix", "projection_matrix"} & keys) and "t" not in keys


def read_ros(parts: Sequence[Entries]) -> RigCalibration:
    if len(parts) > 2:
        raise UserError("there are more than two cameras; give only the left and the right one")
    cameras = [_camera_info(part) for part in parts]
    if len(cameras) == 1:
        _, _, lens, rotation, projection = cameras[0]
        if "header" in parts[0] and not (lens.is_ideal and projection[0, 3] < 0):
            projection[0, 3] = 0  # The message that goes with a depth image may be either eye's.
        rectified = single_projection(projection, (lens,), rotation)
    else:
        cameras = _left_first(*cameras)
        rectified = pair_of_projections(*(camera.projection for camera in cameras))
    return RigCalibration(
        common_size(*(camera.size for camera in cameras)),
        lenses=tuple(camera.lens for camera in cameras),
        rotations=tuple(camera.rotation for camera in cameras),
        rectified=rectified,
        usual_unit="m",
    )


def _camera_info(entries: Entries) -> _CameraInfo:
    is_message = "k" in entries or "p" in entries
    k, d, r, p = _MESSAGE_KEYS if is_message else _FILE_KEYS
    matrix, terms = read_matrix(entries, k), entries.numbers(d, 5, 4, 8, 12, 14, 0)
    if "header" in entries and terms.any() and not entries.text("distortion_model"):
        raise UserError("`distortion_model` is missing; use plumb_bob, rational_polynomial or equidistant")
    lens = opencv_lens(matrix, terms, entries.text("distortion_model"), d)
    if (size := entries.size()) is None and "header" in entries:
        raise UserError("`width` and `height` are missing; save the message again")
    if is_section(entries.document.get("roi")):
        roi = entries.section("roi")
        region = [roi.number(key, 0) for key in ("x_offset", "y_offset", "width", "height")]
        if any(region) and region != [0, 0, *(size or ())]:
            raise UserError("it describes a region of the sensor; calibrate the camera with that region set")
    name = entries.text("camera_name")
    if is_section(entries.document.get("header")):
        name = entries.section("header").text("frame_id")
    labels = name, entries.path.stem, entries.path.parent.name
    # Drivers that do not rectify may leave P at zero.
    projection = (
        read_projection(entries, p) if entries.numbers(p, 12, 9).any() else np.c_[matrix, np.zeros(3)]
    )
    # The calibration is of the full sensor, and the images of its binned pixels.
    bx, by = (max(entries.number(key, 0), 1) for key in ("binning_x", "binning_y"))
    if (bx, by) != (1, 1):
        if size is None:
            raise UserError("it describes binned images, and lacks the sensor's width and height; add them")
        size, lens = image_size(size[0] // bx, size[1] // by), lens.scaled(1 / bx, 1 / by)
        projection = image_scaling(1 / bx, 1 / by) @ projection
    return _CameraInfo(labels, size, lens, read_rotation(entries, r), projection)


def _left_first(first: _CameraInfo, second: _CameraInfo) -> list[_CameraInfo]:
    """By their names, else by Tx, else as given. The right one is given the lower Tx where that is safe.

    ROS puts -fx * baseline on the right camera, and depthai-ros puts it on the left one.
    """
    cameras, named_by = [first, second], None
    for source, labels in enumerate(zip(first.labels, second.labels, strict=True)):
        if len({*(sides := list(map(side_of, labels)))}) == 2:
            cameras, named_by = cameras[:: 1 if sides[0] == "left" or sides[1] == "right" else -1], source
            break
    else:
        cameras.sort(key=lambda camera: -camera.projection[0, 3])
    left, right = cameras
    left_tx, right_tx = left.projection[0, 3], right.projection[0, 3]
    rectified_already = all(np.allclose(camera.rotation, np.eye(3)) for camera in cameras)
    if left_tx == right_tx and not rectified_already and np.array_equal(left.rotation, right.rotation):
        raise UserError("both are of one camera, so they give no baseline; give the other camera's file too")
    alike = rectified_already and _is_same_lens(left, right)
    if named_by is None and not alike and left_tx != right_tx and (right_tx == 0 or _may_be_oak(left)):
        raise UserError(
            "nothing names the left and the right camera, and Tx does not tell: drivers differ in which one "
            "they put it on; put `left` and `right` in the files' names"
        )
    is_oak = any("oak" in camera.labels[0] for camera in cameras) or _may_be_oak(right)
    trusted = alike or (named_by is not None and is_oak) or (named_by == 0 and right_tx == 0)
    if left_tx < right_tx and trusted:
        left.projection[0, 3], right.projection[0, 3] = right_tx, left_tx
    return cameras


def _is_same_lens(first: _CameraInfo, second: _CameraInfo) -> bool:
    return all(
        np.array_equal(a, b)
        for a, b in (
            (first.lens.matrix, second.lens.matrix),
            (first.lens.distortion, second.lens.distortion),
            (first.lens.shape, second.lens.shape),
            (first.projection[:, :3], second.projection[:, :3]),
        )
    )


def _may_be_oak(camera: _CameraInfo) -> bool:
    """depthai-ros rectifies to the right camera's own matrix, and gives eight distortion terms."""
    lens = camera.lens
    own_matrix = np.allclose(lens.matrix, camera.projection[:, :3])
    return own_matrix and len(lens.distortion) == 8 and not lens.is_ideal
