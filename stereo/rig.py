"""From any kind of camera that a user has to a rig and its rectified camera."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import MAX_SIDE, NAMED_CAMERAS, Camera
from ..geometry.errors import UserError, error_context
from ..geometry.transforms import invert
from .calibration import SUFFIXES
from .calibration.model import RigCalibration, Size
from .calibration.read import read_calibration
from .rectification import Rig, rectify_pair, undistort_single

CameraSource: TypeAlias = (
    Camera | Rig | str | Path | Sequence[str | Path] | Array | Sequence[float] | Sequence[Sequence[float]]
)
"""What every function takes as a camera: a rectified `Camera`, a `Rig`, a name in `NAMED_CAMERAS`,
calibration files or their folder, or K (3 x 3, or nine numbers)."""

_MAX_FILES = 4

logger = logging.getLogger(__name__)


def load_camera(
    source: CameraSource, size: Size | None = None, *, baseline: float | None = None, rescale: bool = False
) -> Camera:
    """The rectified camera of `load_rig`. A named one takes any `size`, keeping its horizontal view."""
    if size is not None and (named := _named(_paths(source))):
        scale = size[0] / named.width
        cx, cy = ((side - 1) / 2 for side in size)
        source = Camera(*size, named.fx * scale, named.fy * scale, cx, cy, named.baseline)
    return load_rig(source, size, baseline=baseline, rescale=rescale).camera


def load_rig(
    source: CameraSource, size: Size | None = None, *, baseline: float | None = None, rescale: bool = False
) -> Rig:
    """Read a camera or a stereo pair's calibration, in whatever form you have it.

    Args:
        source: RigCalibration files or their folder, a camera's name such as "zed2", a rectified `Camera`,
            a `Rig`, or K as 3 x 3 or nine numbers, in pixels.
        size: (width, height) of one eye's images, in pixels. Needed where the source states none.
        baseline: The distance between the eyes in metres, in place of the source's.
        rescale: The images were scaled, not cropped, from the calibration's size. Without it, a
            calibration for another size is refused.

    Returns:
        The `Rig`: `rig.rectify(left, right)` gives rectified images, and `rig.camera` describes them.
    """
    if size is not None and not all(0 < side <= MAX_SIDE for side in size):
        raise UserError(f"the image is {size[0]}x{size[1]}; each side must be 1 to {MAX_SIDE}")
    if baseline is not None and not 0 < baseline < 10:
        raise UserError(f"the baseline is {baseline:g}; give it in metres, such as 0.12")
    paths = _paths(source)
    source = _named(paths) or source
    if isinstance(source, Rig):
        rig = source
    elif isinstance(source, Camera):
        rig = Rig(source, stated=source)
    elif paths is None:
        rig = Rig(_camera_of_matrix(source, size))
    else:
        rig = _read_rig(paths, size, baseline)
    own = rig.camera.width, rig.camera.height
    if size is not None and tuple(size) != own:
        _check_rescale(own, size, rescale)
        rig = rig.resized(*size)
    return rig if baseline is None else rig.with_baseline(baseline)


def load_single_rig(
    source: CameraSource, size: Size, *, rectified: bool | None = None, rescale: bool = False
) -> Rig:
    """The rig of photos from the left or only camera; it has `lenses` only if they need undistorting.

    No pair can show whether they are `rectified`. By default one camera's are raw, and a stereo rig's not.
    """
    rig = load_rig(source, size, rescale=rescale)
    if rectified is None and rig.lenses:
        rectified = len(rig.lenses) == 2
        kind = "rectified left images" if rectified else "raw"
        logger.warning("Photos are taken as %s; if they are not, give `rectified=%s`.", kind, not rectified)
    return Rig(rig.stated or rig.camera) if rectified else rig


def camera_files(source: CameraSource | None) -> list[Path]:
    """The files that `load_rig` reads for a source, which no output may replace."""
    paths = _paths(source)
    return _files(paths) if paths and not _named(paths) else []


def _paths(source: object) -> list[str] | None:
    """The files, folders or name that a source lists; None for the other kinds."""
    parts = source if isinstance(source, list | tuple) else [source]
    paths = [os.fspath(part) for part in parts if isinstance(part, str | os.PathLike)]
    return paths if len(paths) == len(parts) else None


def _named(paths: list[str] | None) -> Camera | None:
    return NAMED_CAMERAS.get(paths[0].lower()) if paths and len(paths) == 1 else None


def _camera_of_matrix(given: object, size: Size | None) -> Camera:
    try:
        matrix = np.asarray(given).astype(float)
    except (TypeError, ValueError):
        raise UserError(
            f"the camera is a {type(given).__name__}; give a Camera, a calibration file or K"
        ) from None
    if matrix.size != 9 or not np.allclose(matrix.ravel()[[3, 6, 7, 8]], (0, 0, 0, 1)):
        raise UserError("the camera's matrix must read fx, 0, cx, 0, fy, cy, 0, 0, 1")
    if size is None:
        raise UserError("the camera's matrix does not state the image size; give `size=`, or a Camera")
    fx, cx, fy, cy = map(float, matrix.ravel()[[0, 2, 4, 5]])
    width, height = size
    if max(abs(cx / width - 0.5), abs(cy / height - 0.5)) > 0.14:
        raise UserError(
            f"the principal point ({cx:.0f}, {cy:.0f}) is far from the centre of a {width}x{height} image; "
            "give the matrix of this size, or a Camera if the image is cropped"
        )
    return Camera(width, height, fx, fy, cx, cy)


def _read_rig(paths: list[str], size: Size | None, baseline: float | None) -> Rig:
    """The rig at the calibration's own size, or at `size` if it states none."""
    calibration = read_calibration(_files(paths), size)
    with error_context(" and ".join(paths)):
        if (own := calibration.size or size) is None:
            raise UserError(
                "it does not state the image size; give `size=`, or add image_width and image_height"
            )
        _check_fit(calibration, own)
        return _build(calibration, own, baseline)


def _files(sources: Sequence[str | Path]) -> list[Path]:
    paths: list[Path] = []
    for path in (Path(source).expanduser() for source in sources):
        if path.is_dir():
            paths += sorted(p for p in path.iterdir() if p.suffix.lower() in SUFFIXES and p.name[0] != ".")
        elif path.exists():
            paths.append(path)
        else:
            raise UserError(
                f"there is no file {path}; give a calibration file, or {' or '.join(NAMED_CAMERAS)}"
            )
    if not 0 < len(paths) <= _MAX_FILES:
        where = ", ".join(map(str, sources))
        raise UserError(
            f"found {len(paths)} calibration files in {where}; name the 1 to {_MAX_FILES} of one rig"
        )
    return paths


def _check_rescale(own: Size, size: Size, allowed: bool) -> None:
    same_aspect = abs(own[1] * size[0] / own[0] - size[1]) <= 1.5
    if not (allowed and same_aspect):
        hint = ", or `rescale=True` if the images were only scaled" if same_aspect else ""
        raise UserError(
            f"the calibration is for images of {own[0]}x{own[1]}, not {size[0]}x{size[1]}; "
            f"give the calibration of this size{hint}"
        )


def _check_fit(calibration: RigCalibration, size: Size) -> None:
    """A raw lens's principal point lies near the image's centre, which betrays a wrong size."""
    stated = calibration.size is not None
    points = [(lens.matrix[0, 0], *lens.matrix[:2, 2]) for lens in calibration.lenses]
    if not points and (pinhole := calibration.rectified) is not None:
        points = [(pinhole.fx, pinhole.cx, pinhole.cy)]
    for fx, cx, cy in points:
        if 0 < fx < 0.05 * size[0]:
            raise UserError(
                f"the focal length is {fx:g}, too small for {size[0]}x{size[1]}; give it in pixels"
            )
        off = np.abs(np.array([cx, cy]) / size - 0.5)
        cropped = stated and not calibration.lenses  # A rectified camera may be cropped anyhow.
        if not cropped and (off.min() > 0.14 or off.max() > 0.3 if stated else off.max() > 0.12):
            raise UserError(
                f"the principal point ({cx:.0f}, {cy:.0f}) belongs to images of about "
                f"{2 * cx:.0f}x{2 * cy:.0f}, not {size[0]}x{size[1]}; give the calibration of this size"
                + ("" if stated else ", or add image_width and image_height to it")
            )


def _build(calibration: RigCalibration, size: Size, baseline: float | None) -> Rig:
    lenses, pose = calibration.lenses, calibration.left_to_right
    if pose is not None:
        length = float(np.linalg.norm(pose[:3, 3]))
        if length == 0:
            raise UserError("the translation between the cameras is zero; calibrate both cameras together")
        baseline = baseline or calibration.metres(length)
    stated = None
    if (pinhole := calibration.rectified) is not None:
        if baseline is None and pinhole.baseline is not None:
            baseline = calibration.metres(pinhole.baseline)
        stated = pinhole.camera(size, baseline)

    if pose is not None:
        across, down, ahead = np.abs(pose[:3, 3])
        if across < max(down, ahead) or math.degrees(np.arccos(min((np.trace(pose) - 2) / 2, 1))) > 60:
            raise UserError(
                "the cameras are not side by side and looking one way; only such rigs are supported"
            )
        if pose[0, 3] > 0:
            logger.warning("The calibration's second camera is the left one; give its images as LEFT.")
            lenses, pose = lenses[::-1], invert(pose)
        pose = pose.copy()
        pose[:3, 3] *= (baseline or 0) / np.linalg.norm(pose[:3, 3])
        rig = replace(rectify_pair(lenses, pose, size), stated=stated)
    elif stated is not None:
        rig = Rig(stated, lenses, calibration.rotations, stated)
    else:
        rig = undistort_single(lenses[0], size)
        rig = replace(rig, camera=replace(rig.camera, baseline=baseline))
    if _changes_nothing(rig):
        return Rig(rig.camera, stated=rig.camera)
    if len(rig.lenses) == 1 and baseline is not None:
        raise UserError("it is one raw camera, and a pair needs both; give the other camera's file too")
    return rig


def _changes_nothing(rig: Rig) -> bool:
    grid = np.mgrid[:5, :5].reshape(2, -1).T / 4 * (rig.camera.width, rig.camera.height)
    return all(np.abs(rig.raw_pixels(grid, eye) - grid).max() < 0.01 for eye in range(len(rig.lenses)))
