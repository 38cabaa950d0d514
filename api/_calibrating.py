"""Calibrating one photo from files: this joins camera files to the solvers of `annotate`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .annotate.fspy import is_fspy, read_fspy
from .annotate.rectangle import solve_rectangle
from .annotate.solving.calibration import Calibration, checked_pixels, unit_camera
from .annotate.vanishing import KnownLength, solve_vanishing
from .dataset.formats.location import without_location
from .dataset.formats.photo_header import photo_suffix
from .dataset.frame import Frame
from .dataset.images import encode_image, read_image
from .dataset.outputs import OutputGuard
from .geometry.arrays import Array
from .geometry.errors import UserError
from .geometry.units import UNITS
from .stereo.rig import CameraSource, camera_files, load_single_rig
from .system.files import check_writable
from .system.paths import relative_path

_IMPLAUSIBLE_HEIGHT = 15.0  # metres


def calibrate(
    source: Path | str,
    *,
    corners: ArrayLike | None = None,
    size: tuple[float, float] | None = None,
    x_lines: ArrayLike | None = None,
    y_lines: ArrayLike | None = None,
    z_lines: ArrayLike | None = None,
    length: float | None = None,
    between: ArrayLike | None = None,
    upright: bool = False,
    origin: ArrayLike | None = None,
    camera: CameraSource | None = None,
    rectified: bool | None = None,
    rescale: bool = False,
    unit: str | None = None,
    up: str | None = None,
    camera_height: float | None = None,
    out: Path | str | None = None,
) -> Calibration:
    """Find where a photo's camera stands above the table, from a rectangle, lines or an fSpy file.

    Args:
        source: A photo, a .fspy project or fSpy's JSON.
        corners, size: A rectangle's corners (4, 2) in pixels, in order, and its first and second side.
        x_lines, y_lines, z_lines: Instead, edges (n, 2, 2) in pixels along two or three axes; z is up.
        length, between, upright: With lines, a known length and its ends (2, 2) in pixels. It lies on
            the table or, if `upright`, rises from it.
        origin: With lines, the pixel (2,) of the world's origin; by default the length's first end.
        camera, rectified, rescale: The intrinsics, if known; whether the photo is free of their lens
            distortion; and whether it was scaled from their size.
        unit: Of `size`, `length`, or an fSpy file that states none; by default metres.
        up, camera_height: For fSpy, its upward axis, and the metres above the table that set the scale.
        out: A frame file to write, which names its photo.

    Returns:
        The `camera`, `world_to_camera` (4, 4) in metres with the table at z = 0, and the fit's quality.
    """
    source, guard = Path(source), OutputGuard("calibrate", [source, *camera_files(camera)])
    lines = {axis: v for axis, v in zip("xyz", (x_lines, y_lines, z_lines), strict=True) if v is not None}
    has_rectangle = corners is not None or size is not None
    has_lines = bool(lines) or upright or any(v is not None for v in (length, between, origin))
    if out is not None:
        if Path(out).suffix.lower() != ".json":
            raise UserError(f"cannot write the frame to {out}; end its name in .json")
        check_writable(Path(out).parent)
    if camera is None and (rescale or rectified is not None):
        raise UserError("`rescale=` and `rectified=` describe the photos of a `camera=`; give that too")
    if is_fspy(source):
        if has_rectangle or has_lines or camera is not None:
            raise UserError("an fSpy file is a full calibration; to give points or `camera=`, name a photo")
        project = read_fspy(source, unit, up, camera_height)
        if out is not None:
            _save(guard, Path(out), project.calibration.frame(), project.photo or None)
        return project.calibration

    if up is not None or camera_height is not None:
        raise UserError("`up=` and `camera_height=` are for fSpy files; leave them out for a photo")
    if unit is not None and unit not in UNITS:
        raise UserError(f"the unit {unit!r} is unknown; use one of {', '.join(UNITS)}")
    image, metres = read_image(source), UNITS[unit or "m"]
    shape = image.shape[1], image.shape[0]
    rig = None if camera is None else load_single_rig(camera, shape, rectified=rectified, rescale=rescale)
    lens = rig.camera if rig else shape

    def pixels(clicks: ArrayLike, wanted: tuple[int, ...], name: str) -> Array:
        points = checked_pixels(clicks, wanted, unit_camera(lens), f"`{name}=`")
        return rig.undistort_points(points.reshape(-1, 2)).reshape(points.shape) if rig else points

    if corners is not None and size is not None and not has_lines:
        solved = solve_rectangle(pixels(corners, (4, 2), "corners"), np.multiply(size, metres), lens)
    elif length is not None and between is not None and not has_rectangle:
        start, end = pixels(between, (2, 2), "between")
        segments = {axis: pixels(ends, (-1, 2, 2), f"{axis}_lines") for axis, ends in lines.items()}
        anchor = None if origin is None else pixels(origin, (2,), "origin")
        solved = solve_vanishing(segments, KnownLength(start, end, length * metres, upright), lens, anchor)
    else:
        raise UserError(
            "a photo needs either `corners=` with `size=`, or two of `x_lines=`, `y_lines=` and `z_lines=` "
            "with `length=` and `between=`"
        )
    if solved.height > _IMPLAUSIBLE_HEIGHT and unit is None:
        raise UserError(
            f"the camera would be {solved.height:.0f} m above the table; give `unit=` mm, cm or m"
        )
    if out is not None:
        photo = encode_image(rig.undistort(image)) if rig and rig.lenses else None
        _save(guard, Path(out), solved.frame(), photo or source)
    return solved


def _save(guard: OutputGuard, out: Path, frame: Frame, photo: bytes | Path | None) -> None:
    """Write the frame with a path to its photo; one given as bytes is written beside it."""
    files = {}
    if isinstance(photo, bytes):
        name = f"{out.stem}_photo{photo_suffix(photo)}"
        files[name], photo = without_location(photo), out.with_name(name)
    frame = replace(frame, files={"left": relative_path(photo, out.parent)} if photo else {})
    guard.write_frame(out, frame, files, replace_if=_is_bare_calibration)


def _is_bare_calibration(frame: Frame) -> bool:
    return set(frame.extra) == {"calibration"} and not frame.objects
