"""Telling calibration formats apart by their content, and files that hold several cameras in sections."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...dataset.files import read_text
from ...geometry.errors import UserError, error_context
from .choice import Request, choice_needed, choose_cameras, named_pair
from .documents import Document, parse_documents
from .entries import Entries, is_section
from .formats import kalibr, kitti, oak, opencv, pinhole, realsense, ros, zed
from .model import Pinhole, RigCalibration, common_size, read_unit

MAX_CHARACTERS = 2 << 20

_POSE_BETWEEN = re.compile(r"\w*(depth|colou?r|rgb)_?(to|2)_?(depth|colou?r|rgb)\w*")

_Test = Callable[[Entries], bool]

# Formats of one file that holds several cameras or modes, formats spread over files, and those of one camera.
# The first whose test a file passes is its format.
_RIGS: dict[_Test, Callable[[Entries, Request], RigCalibration]] = {
    zed.is_zed: zed.read_zed,
    oak.is_oak: oak.read_oak,
    realsense.is_viewer: realsense.read_viewer,
    kalibr.is_kalibr: kalibr.read_kalibr,
    kitti.is_kitti: kitti.read_kitti,
}
_SPREAD: dict[_Test, Callable[[Sequence[Entries]], RigCalibration]] = {
    kalibr.is_euroc: kalibr.read_euroc,
    ros.is_ros: ros.read_ros,
    opencv.is_opencv: opencv.read_opencv,
}
_PINHOLES: dict[_Test, Callable[[Entries, Request], RigCalibration]] = {
    pinhole.is_frame: pinhole.read_frame_camera,
    pinhole.is_numbers: pinhole.read_numbers,
    pinhole.is_middlebury: pinhole.read_middlebury,
    pinhole.is_bop: pinhole.read_bop,
    pinhole.is_open3d: pinhole.read_open3d,
    realsense.is_intrinsics: realsense.read_intrinsics,
    pinhole.is_plain: pinhole.read_plain,
}


def read_entries(path: Path) -> list[Entries]:
    """The entries of a calibration file: of each camera, if it is ROS's and lists two."""
    text = read_text(path)
    with error_context(path):
        if len(text) > MAX_CHARACTERS:
            raise UserError(f"it is over {MAX_CHARACTERS >> 20} MB; keep only the calibration in it")
        parts = [Entries(document, path) for document in parse_documents(text)]
        if not any(_format_of(part) or _camera_sections(part) for part in parts):
            raise UserError(_what_it_is(text))
    return parts


def read_calibration(parts: Sequence[Entries], request: Request) -> RigCalibration:
    """The calibration in one file or spread over several. All that bears on the geometry must be read."""
    formats = {_format_of(part) for part in parts}
    if formats == {ros.is_ros, opencv.is_opencv}:  # Two cameras' own files, and one with R and T.
        formats = {opencv.is_opencv}
    test = formats.pop()
    if len(parts) > 1 and (formats or test not in _SPREAD):
        raise UserError("these are not the parts of one calibration; if one is complete, give it alone")
    if test is None:
        return _read_sections(parts[0], request)
    if request.names and test not in _RIGS:
        raise UserError(
            f"it has no cameras or modes to choose from; leave out `:{','.join(request.names):.40}`"
        )
    calibration = _SPREAD[test](parts) if test in _SPREAD else (_RIGS | _PINHOLES)[test](parts[0], request)
    if calibration.unit is None:
        units = {read_unit(part.take(part.first("unit", "units"))) for part in parts} - {None}
        if len(units) > 1:
            raise UserError("the files state different units; give the parts of one calibration")
        calibration = replace(calibration, unit=next(iter(units), None))
    if calibration.size is None:
        calibration = replace(calibration, size=common_size(*(part.size() for part in parts)))
    for part in parts:
        part.check_all_read(np.append(calibration.numbers(), calibration.size or request.size or ()))
    return calibration


def _format_of(entries: Entries) -> _Test | None:
    tests = pinhole.is_frame, *_RIGS, *_SPREAD, *_PINHOLES  # A frame file may have any other keys.
    test = next((test for test in tests if test(entries)), None)
    if test is opencv.is_opencv and not opencv.holds_camera(entries):
        sections = _camera_sections(entries)
        if sections and not named_pair({name: name for name in sections}):
            return None  # It has only the pose between its sections, such as `color` and `depth`.
    return test


def _camera_sections(entries: Entries) -> dict[str, Document]:
    """The sections that hold a camera, such as `color` and `depth`, or BOP's one for each image."""
    sections = {key: Entries(value) for key, value in entries.document.items() if is_section(value)}
    return {key: section.document for key, section in sections.items() if _holds_camera(section)}


def _holds_camera(entries: Entries) -> bool:
    test = _format_of(entries)
    return (
        opencv.holds_camera(entries) if test is opencv.is_opencv else bool(test or _camera_sections(entries))
    )


def _read_sections(entries: Entries, request: Request) -> RigCalibration:
    """The chosen section, the pair named left and right, or the one camera that all sections describe."""
    sections = _camera_sections(entries)
    if not sections:
        raise UserError("it holds no calibration that is known; give the entries of a camera file")
    shared = {key: value for key, value in entries.document.items() if key not in sections}

    if len(request.names) == 1 < len(sections):  # One camera alone needs no pose to another.
        shared = {key: value for key, value in shared.items() if not _POSE_BETWEEN.fullmatch(key)}

    def read(name: str, names: tuple[str, ...] = ()) -> RigCalibration:
        with error_context(name):
            part = Entries(shared | sections[name], entries.path)
            return read_calibration([part], request._replace(names=names))

    if len(sections) == 1 and [name.lower() for name in request.names] != [*sections]:
        return read(next(iter(sections)), request.names)
    pair = named_pair({name: name for name in sections})
    if request.names or pair:
        chosen = [read(name) for name in choose_cameras(request, list(sections), pair)]
        return chosen[0] if len(chosen) == 1 else _rectified_pair(*chosen)
    with contextlib.suppress(UserError):
        cameras = [read(name) for name in sections]
        if all(_is_same_view(cameras[0], camera) for camera in cameras):
            fitting = [one for one in cameras if request.rescale or one.size == request.size] or cameras
            return max(
                fitting, key=lambda one: one.rectified is not None and one.rectified.baseline is not None
            )
    raise choice_needed(list(sections))


def _ideal(calibration: RigCalibration) -> Pinhole | None:
    return calibration.rectified if all(lens.is_ideal for lens in calibration.lenses) else None


def _is_same_view(first: RigCalibration, second: RigCalibration) -> bool:
    """Whether two cameras differ at most in the scale of their images, or in leaving out the baseline."""
    a, b = _ideal(first), _ideal(second)
    if a is None or b is None or len({a.baseline, b.baseline} - {None}) > 1 or a.doffs != b.doffs:
        return False
    scale = np.divide(first.size, second.size) if first.size and second.size else np.ones(2)
    return bool(np.allclose(a[:2], b[:2] * scale, rtol=1e-3) and np.allclose(a[2:4], b[2:4] * scale, atol=1))


def _rectified_pair(left: RigCalibration, right: RigCalibration) -> RigCalibration:
    a, b = _ideal(left), _ideal(right)
    if a is None or b is None or not np.allclose([a.fx, a.fy, a.cy], [b.fx, b.fy, b.cy], rtol=0, atol=0.02):
        raise UserError(
            "the two cameras are no rectified pair; choose one, as in FILE:NAME, or give a ROS, OpenCV or "
            "Kalibr file of both"
        )
    if len({a.baseline, b.baseline} - {None}) > 1:
        raise UserError("the two cameras give different baselines; remove the wrong one")
    pair = a._replace(baseline=a.baseline or b.baseline, doffs=a.doffs or b.cx - a.cx)
    return replace(
        left if a.baseline else right, size=common_size(left.size, right.size), lenses=(), rectified=pair
    )


def _what_it_is(text: str) -> str:
    start = " ".join(text[:200].split())
    if not start:
        return "it is empty; download or save the calibration again"
    if start.startswith("<") or (len(text) < 100 and ":" not in text):
        return f"it holds {start[:40]!r} and no calibration, like a failed download; get the file again"
    return (
        "it holds no calibration that is known; give a file of ZED, RealSense, OAK, ROS, OpenCV, Kalibr, "
        "EuRoC, KITTI, Middlebury, Open3D or BOP, or type the numbers: `camera=fx,fy,cx,cy,baseline`"
    )
