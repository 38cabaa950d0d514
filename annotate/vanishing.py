"""A camera from lines along the world's axes, after Guillou et al. (2000). Needs only NumPy."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.transforms import nearest_rotation, rigid
from .solving.calibration import (
    FOCAL_GUESSES,
    Calibration,
    CameraOrSize,
    checked_pixels,
    fit_notes,
    judge_focal,
    judge_tilt,
    unit_camera,
)
from .solving.fitting import PoseFit, fit

AXES = ("x", "y", "z")
MAX_LINES = 1000
_MIN_LENGTH = 5.0  # pixels
_SURE_CENTRE = 0.025  # standard deviation of a solved principal point, in long image sides
_CHI2_TWO = 6.0  # the 95 % point with two degrees of freedom


@dataclass(frozen=True, eq=False)
class KnownLength:
    """Two pixels `metres` apart: both on the table or, with `upright`, `end` straight above `start`."""

    start: ArrayLike
    end: ArrayLike
    metres: float
    upright: bool = False


def solve_vanishing(
    lines: Mapping[str, ArrayLike], length: KnownLength, view: CameraOrSize, origin: ArrayLike | None = None
) -> Calibration:
    """The camera whose axes' vanishing points best fit the lines.

    `lines` maps two or three of "x", "y" and "z" (upright) to two or more segments (n, 2, 2) in pixels.
    A third axis also gives the principal point. `origin` is a pixel on the table, by default the start of
    the known length. z is up, and x runs the way its first segment was drawn (without x lines, y does).
    """
    camera = unit_camera(view)
    segments = _checked_lines(lines, camera)
    ends = checked_pixels([length.start, length.end], (2, 2), camera, "the ends of the known length")
    anchor = ends[0] if origin is None else checked_pixels(origin, (2,), camera, "the origin")
    if not 0 < length.metres < math.inf or np.linalg.norm(ends[1] - ends[0]) < _MIN_LENGTH:
        raise UserError("the known length must be above zero, with its ends at least 5 px apart")
    solved = _fit_axes(segments, camera, isinstance(view, Camera))
    error = math.sqrt(solved.cost / (2 * sum(map(len, segments.values()))))
    notes = fit_notes(error, camera, "check that every line follows its axis, and that the axes are square")
    interval = None
    if isinstance(view, Camera):
        notes += judge_tilt(solved, "draw longer lines, farther apart")
    else:
        zoom, dx, dy = _lenses(solved.values[None])[0].tolist()
        focal = camera.fx * zoom
        interval, weak = judge_focal(solved, focal, _focal_hint(segments, camera))
        camera = Camera(*view, focal, focal, camera.cx + dx * camera.fx, camera.cy + dy * camera.fx)
        notes += weak
        if len(segments) == 3 and len(solved.values) == 1:
            notes += ("the lines do not fix the principal point, so it stays at the centre of the photo",)
    rotation = _oriented(solved.rotation, segments, camera, ends[0])
    on_table = np.stack([anchor, ends[0], ends[0 if length.upright else 1]])
    position, start, end = _table_points(camera, rotation[:, 2], on_table)
    if length.upright:
        span = along_line(start, rotation[:, 2], camera.rays(ends[1]))
        if not span > 0:
            raise UserError("an upright known length must start on the table and end above it; swap its ends")
    else:
        span = float(np.linalg.norm(end - start))
    return Calibration(camera, rigid(rotation, position * length.metres / span), error, interval, notes)


def along_line(point: Array, direction: Array, ray: Array) -> float:
    """How far from `point`, along a unit `direction`, a line comes closest to a ray from the camera."""
    return float(np.linalg.lstsq(np.stack([-direction, ray], axis=1), point, rcond=None)[0][0])


def _checked_lines(lines: Mapping[str, ArrayLike], camera: Camera) -> dict[int, Array]:
    if not set(lines) <= set(AXES) or len(lines) < 2:
        raise UserError("give lines along at least two of the axes x, y and z")
    segments = {}
    for name in sorted(lines):
        drawn = checked_pixels(lines[name], (-1, 2, 2), camera, f"the {name} lines")
        if not 2 <= len(drawn) <= MAX_LINES:
            raise UserError(f"the {name} axis has {len(drawn)} line(s); give it 2 to {MAX_LINES}")
        if np.linalg.norm(drawn[:, 1] - drawn[:, 0], axis=1).min() < _MIN_LENGTH:
            raise UserError(f"one of the {name} lines is under 5 px long; draw it along a long edge")
        points = drawn.reshape(-1, 2)
        if np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[1] < _MIN_LENGTH / 2:
            raise UserError(f"the {name} lines lie on one line; move one to another edge parallel to it")
        segments[AXES.index(name)] = drawn
    return segments


def _vanishing_point(rays: Array) -> Array:
    """The homogeneous unit point (3,) nearest to the lines through pairs of rays (n, 2, 3)."""
    normals = np.cross(rays[:, 0], rays[:, 1])
    return np.linalg.eigh(normals.T @ normals)[1][:, 0]


def _lenses(values: Array) -> Array:
    """(k, 3) focal length and principal point in the unit camera's rays, from 0, 1 or 3 fitted values."""
    lenses = np.zeros((len(values), 3))
    lenses[:, : values.shape[1]] = values
    lenses[:, 0] = np.exp(np.clip(lenses[:, 0], -50, 50))
    return lenses


def _fit_axes(segments: dict[int, Array], camera: Camera, known: bool) -> PoseFit:
    """Fit the rotation and, unless they are known, the log focal length and perhaps the principal point."""
    rays = camera.rays(np.concatenate(list(segments.values())))
    axis_of = np.repeat(list(segments), [len(drawn) for drawn in segments.values()])
    normals = np.cross(rays[:, 0], rays[:, 1])
    vanishing = np.zeros((3, 3))
    for axis in segments:
        vanishing[:, axis] = _vanishing_point(rays[axis_of == axis])

    def residuals(rotations: Array, values: Array) -> Array:
        """How far each segment's ends must move, together, for it to pass through its vanishing point."""
        lenses, points = _lenses(values)[:, None], rotations.transpose(0, 2, 1)[:, axis_of]
        points[..., :2] = points[..., :2] * lenses[..., :1] + points[..., 2:] * lenses[..., 1:]
        levers = (points[:, :, None, :2] - points[:, :, None, 2:] * rays[..., :2]) / (camera.fy, camera.fx)
        return (points * normals).sum(axis=2) / np.sqrt((levers**2).sum(axis=(2, 3)))

    def solve(values: Array) -> PoseFit:
        lenses, axes = _lenses(values)[..., None], np.tile(vanishing, (len(values), 1, 1))
        axes[:, :2] = (axes[:, :2] - axes[:, 2:] * lenses[:, 1:]) / lenses[:, :1]
        axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-30)
        axes[np.linalg.det(axes) < 0] *= -1
        return fit(residuals, nearest_rotation(axes), values)

    centred = solve(np.zeros((1, 0)) if known else FOCAL_GUESSES[:, None])
    if known or len(segments) < 3:
        return centred
    starts = np.array(
        [[guess, *centre] for centre in ((0, 0), orthocentre(vanishing.T)) for guess in FOCAL_GUESSES]
    )
    free = solve(starts)
    sure = free.deviations()[4:].max() < _SURE_CENTRE
    needed = centred.cost - free.cost > _CHI2_TWO * free.noise**2
    inside = (np.abs(free.values[1:]) * camera.fx < (camera.width / 2, camera.height / 2)).all()
    return free if inside and (sure or needed) else centred


def orthocentre(points: Array) -> Array:
    """The principal point (2,) of three homogeneous vanishing points (3, 3) of perpendicular axes."""
    a, b = points, np.roll(points, 1, axis=0)
    terms = np.column_stack([a[:, :2] * b[:, 2:] + b[:, :2] * a[:, 2:], -a[:, 2] * b[:, 2]])
    return np.linalg.lstsq(terms, (a[:, :2] * b[:, :2]).sum(axis=1), rcond=None)[0][:2]


def _focal_hint(segments: dict[int, Array], camera: Camera) -> str:
    nearness = {axis: abs(_vanishing_point(camera.rays(drawn))[2]) for axis, drawn in segments.items()}
    axis = min(nearness, key=nearness.__getitem__)
    otherwise = "use a rectangle of known size, or give the camera's intrinsics"
    if nearness[axis] < 0.2:
        return f"the {AXES[axis]} lines are almost parallel in the photo: turn the camera, {otherwise}"
    return f"draw longer lines, farther apart, along edges that are at right angles; or {otherwise}"


def _oriented(rotation: Array, segments: dict[int, Array], camera: Camera, on_table: Array) -> Array:
    """The same axes, signed so that the camera is above the table and the first segment runs forwards."""
    axis = min(segments)
    start, end = camera.rays(segments[axis][0])
    forwards, up = rotation[:, axis], rotation[:, 2]
    forwards = forwards * math.copysign(1, np.cross(start, end) @ np.cross(start, forwards))
    up = up * math.copysign(1, -up @ camera.rays(on_table))
    if axis == 0:
        return np.stack([forwards, np.cross(up, forwards), up], axis=1)
    return np.stack([np.cross(forwards, up), forwards, up], axis=1)


def _table_points(camera: Camera, up: Array, pixels: Array) -> Array:
    """Where pixels (n, 2) meet a table one unit below the camera, in the camera frame."""
    rays = camera.rays(pixels)
    drops = -rays @ up
    if (drops < 0.01 * np.linalg.norm(rays, axis=1)).any():
        raise UserError("the origin or the known length is at or beyond the horizon; put them on the table")
    return rays / drops[:, None]
