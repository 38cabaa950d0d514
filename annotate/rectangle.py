"""A camera from the four corners of a rectangle of known size. Needs only NumPy."""

from __future__ import annotations

import math
from dataclasses import replace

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

_SQUARE = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
_MIN_THICKNESS = 4.0  # pixels


def solve_rectangle(corners: ArrayLike, size: ArrayLike, view: CameraOrSize) -> Calibration:
    """The camera that best projects a rectangle on the table onto its clicked corners.

    `corners` (4, 2) are pixels in order round the rectangle, in either direction. `size` holds the metres
    from the first corner to the second, and from the second to the third. The world's origin is the first
    corner, x points to the second, and z is up.
    """
    camera, known = unit_camera(view), isinstance(view, Camera)
    pixels = checked_pixels(corners, (4, 2), camera, "the corners")
    sides = np.array(size, dtype=float)
    if sides.shape != (2,) or not ((sides >= 1e-4) & (sides <= 1e4)).all():
        raise UserError("the rectangle's size must be two side lengths in metres, from 0.0001 to 10000")
    half = sides / sides.max() * (1, _handedness(pixels))
    solved = _fit_rectangle(pixels, half, camera, known)
    error = math.sqrt(solved.cost / 4)
    hint = "check the corners and the two side lengths" + (", and the camera file" if known else "")
    if error > 2 and sides[0] != sides[1]:
        swapped = _fit_rectangle(pixels, np.abs(half[::-1]) * np.sign(half), camera, known)
        if swapped.cost < solved.cost / 16:
            hint = "the side lengths look swapped: give first the side from the first corner to the second"
    notes = fit_notes(error, camera, hint)
    interval = None
    if known:
        notes += judge_tilt(solved, "use a larger rectangle, or one nearer the camera")
    else:
        focal = camera.fx * math.exp(min(solved.values[0], 50))
        better = "use a larger rectangle, look at it more obliquely, or give the camera's intrinsics"
        interval, weak = judge_focal(solved, focal, hint if notes else better)
        camera, notes = replace(camera, fx=focal, fy=focal), notes + weak
    centre = _centres(solved.values[None], known)[0]
    origin = (centre - solved.rotation[:, :2] @ half) * sides.max() / 2
    return Calibration(camera, rigid(solved.rotation, origin), error, interval, notes)


def _handedness(pixels: Array) -> float:
    """1 for corners that run anticlockwise seen from above, -1 for clockwise."""
    edges = np.roll(pixels, -1, axis=0) - pixels
    following = np.roll(edges, -1, axis=0)
    bends = edges[:, 1] * following[:, 0] - edges[:, 0] * following[:, 1]
    if (np.abs(bends) <= _MIN_THICKNESS * np.linalg.norm(edges + following, axis=1) / 2).any():
        raise UserError("three corners lie almost on one line; spread them out, or look down more steeply")
    if abs(np.sign(bends).sum()) < 4:
        raise UserError(
            "the outline crosses itself or is dented; give the corners in order round the rectangle"
        )
    return float(np.sign(bends[0]))


def _zooms(values: Array, known: bool) -> Array:
    """(k, 1) focal lengths in those of the unit camera."""
    return np.ones((len(values), 1)) if known else np.exp(values[:, :1])


def _centres(values: Array, known: bool) -> Array:
    """(k, 3) positions of the rectangle's centre.

    The last three values are its position in the image and its apparent size, which change little with the
    focal length; that keeps the fit close to linear.
    """
    return np.concatenate([values[:, -3:-1], _zooms(values, known)], axis=1) * np.exp(values[:, -1:])


def _fit_rectangle(pixels: Array, half: Array, camera: Camera, known: bool) -> PoseFit:
    """Fit a rectangle with corners at +-`half`, whose signs give the direction of travel."""
    plane, rays = _SQUARE * half, camera.rays(pixels)

    def residuals(rotations: Array, values: Array) -> Array:
        points = plane @ rotations[:, :, :2].transpose(0, 2, 1) + _centres(values, known)[:, None]
        depth = np.where(points[..., 2:] > 0, points[..., 2:], np.nan) / _zooms(values, known)[:, None]
        return ((points[..., :2] / depth - rays[:, :2]) * (camera.fx, camera.fy)).reshape(len(values), 8)

    # The diagonals of a parallelogram halve each other, which gives the corners' depths up to a scale.
    depths = np.append(np.linalg.solve(rays[:3].T * (1, -1, 1), rays[3]), 1)
    logs = np.zeros(1) if known else FOCAL_GUESSES
    points = np.tile(rays * depths[:, None], (len(logs), 1, 1))
    points[..., 2] *= np.exp(logs)[:, None]
    axes = points.transpose(0, 2, 1) @ (_SQUARE / half / 4)
    scale = np.sqrt(np.linalg.norm(axes, axis=1).prod(axis=1))[:, None]
    rotations = nearest_rotation(np.concatenate([axes, np.zeros((len(logs), 3, 1))], axis=2))
    centres = points.mean(axis=1) / scale
    distance = centres[:, 2:] / np.exp(logs)[:, None]
    values = np.concatenate([logs[:, None], centres[:, :2] / distance, np.log(distance)], axis=1)
    if not known:
        return fit(residuals, rotations, values)
    # A small rectangle looks almost the same when tilted the other way about the line of sight.
    sight = centres[0] / np.linalg.norm(centres[0])
    mirrored = (np.eye(3) - 2 * np.outer(sight, sight)) @ rotations * (1, 1, -1)
    fits = sorted(
        (fit(residuals, start, values[:, 1:]) for start in (rotations, mirrored)), key=lambda f: f.cost
    )
    apart = np.linalg.norm(fits[0].rotation[:, 2] - fits[1].rotation[:, 2])
    if apart > 0.2 and fits[1].cost - fits[0].cost < 6 and fits[0].cost < 16:
        raise UserError(
            "the rectangle could be tilted either way; use a larger one, or one nearer the camera"
        )
    return fits[0]
