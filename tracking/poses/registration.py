"""The motion between two snapshots, from their images (OpenCV) and their surfaces (small_gicp) together.

A table fixes only three of the six degrees of freedom, and a plain object has no texture, so neither is
enough alone. Each gives a pose with its information matrix, and the result is their weighted mean.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
import small_gicp

from ...geometry.arrays import Array
from ...geometry.transforms import invert, rigid, transform_points
from ..snapshot import Snapshot, interpolate

_MIN_MATCHES, _MANY_MATCHES, _NEARLY_ALL = 12, 60, 0.85
_PATCH = np.mgrid[-6:7:2, -6:7:2].reshape(2, -1).T
_MIN_CORRELATION = 0.6
_EXACT_PIXELS = (
    0.5  # A larger median error is systematic: blur, a rolling shutter, colour that is off the depth.
)
_WARP_PIXELS = 3  # A guess that is further off warps the image too badly for exact flow.
_INDEPENDENT_POINTS = 1000  # The errors of depth are correlated, so more points than this add nothing.
_SAME_DEPTH = 0.02  # as a fraction of the depth
_MIN_OVERLAP = 0.2
# How much of one view the other may see through. A matcher invents depth on plain walls, and people walk by.
_MAX_CONFLICT_WITHOUT_IMAGE, _MAX_CONFLICT, _MAX_CONFLICT_BEYOND_DOUBT = 0.02, 0.08, 0.5
_MIN_RIGIDITY = 0.95  # A plane has 0.5 along itself, or up to 0.8 with noise, and 500 across.


class Registration(NamedTuple):
    """`pose` is from the keyframe to the current camera, of whose surface the keyframe shows `overlap`."""

    pose: Array
    overlap: float


class _Estimate(NamedTuple):
    """`information` (6, 6) is about a small rotation and translation that follow the `pose`.

    Corners may fit it within half a pixel, and so many may agree that it is beyond doubt.
    """

    pose: Array
    information: Array
    is_exact: bool = True
    is_beyond_doubt: bool = False


def register(keyframe: Snapshot, current: Snapshot, guess: Array) -> Registration | None:
    """Refine a guessed pose. None if the snapshots do not fix the pose, or contradict each other at it."""
    visual = _follow_corners(keyframe, current, guess, levels=3)
    if visual is not None and _image_shift(keyframe, guess, visual.pose) > _WARP_PIXELS:
        visual = _follow_corners(keyframe, current, visual.pose, levels=0)
    spacing = 2 * current.distance / current.grid.fx
    pose = guess if visual is None else visual.pose
    if visual is None or not visual.is_exact:
        pose = _align_surfaces(keyframe, current, pose, (3 if visual else 7) * spacing)[0].pose
    surface, rigidity = _align_surfaces(keyframe, current, pose, spacing)
    pose = surface.pose
    if visual is not None and (visual.is_exact or rigidity < _MIN_RIGIDITY):
        pose = _weighted_mean(visual, surface)
    overlap, conflict = _compare_depths(current, keyframe, invert(pose))
    conflict = max(conflict, _compare_depths(keyframe, current, pose)[1])
    if visual is None:
        is_sound = rigidity >= _MIN_RIGIDITY and conflict <= _MAX_CONFLICT_WITHOUT_IMAGE
    else:
        is_sound = conflict <= (_MAX_CONFLICT_BEYOND_DOUBT if visual.is_beyond_doubt else _MAX_CONFLICT)
    return Registration(pose, overlap) if is_sound and overlap >= _MIN_OVERLAP else None


def recognise(keyframe: Snapshot, current: Snapshot) -> Registration | None:
    """As `register`, with the guess taken from matching features."""
    if keyframe.image is None or current.image is None:
        return None
    (old, old_descriptors), (new, new_descriptors) = keyframe.keypoints, current.keypoints
    if min(len(old), len(new)) < _MIN_MATCHES:
        return None
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_descriptors, new_descriptors)
    first, second = np.array([(match.queryIdx, match.trainIdx) for match in matches]).T
    points = keyframe.lift(old[first])
    known = np.isfinite(points[:, 2])
    guess = _solve_pnp(points[known], new[second[known]], current, tolerance=4.0, tries=500)
    return None if guess is None else register(keyframe, current, guess.pose)


def _follow_corners(keyframe: Snapshot, current: Snapshot, guess: Array, levels: int) -> _Estimate | None:
    """The current image is first warped into the keyframe's view, or perspective would bias the flow."""
    if keyframe.image is None or current.image is None or len(keyframe.corners[0]) < _MIN_MATCHES:
        return None
    pixels, points = keyframe.corners
    projected = cv2.transform(keyframe.filled_points, current.camera.matrix @ guess[:3])
    coarse = projected[..., :2] / np.maximum(projected[..., 2:], np.float32(1e-3))
    lookup = keyframe.enlarged(coarse)
    warped = interpolate(current.texture, lookup)
    stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        keyframe.texture, warped, pixels, pixels.copy(), winSize=(15, 15), maxLevel=levels, criteria=stop
    )
    targets = interpolate(lookup, moved)
    inside = ((targets > 8) & (targets < np.subtract(current.texture.shape[::-1], 8))).all(axis=1)
    # Flow on mere noise stays near its start, and so would seem to confirm the guess.
    alike = (_patches(keyframe.texture, pixels) * _patches(warped, moved)).sum(axis=1) > _MIN_CORRELATION
    usable = (found[:, 0] > 0) & inside & alike
    return _solve_pnp(points[usable], targets[usable], current, tolerance=2.0, tries=50)


def _image_shift(keyframe: Snapshot, a: Array, b: Array) -> float:
    """How many pixels the keyframe's corners lie apart under two poses, for the most part."""
    first, second = (keyframe.camera.project(transform_points(pose, keyframe.corners[1])) for pose in (a, b))
    return float(np.median(np.hypot(*(first - second).T)))


def _patches(image: Array, pixels: Array) -> Array:
    """(n, 49): the image round each pixel, with zero mean and unit length."""
    patches = interpolate(image, pixels[:, None] + _PATCH).astype(np.float32)
    patches -= patches.mean(axis=1, keepdims=True)
    return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6)


def _solve_pnp(
    points: Array, pixels: Array, current: Snapshot, tolerance: float, tries: int
) -> _Estimate | None:
    """RANSAC, then Gauss-Newton steps with Cauchy's weights."""
    if len(points) < _MIN_MATCHES:
        return None
    matrix, zero = current.camera.matrix, np.zeros(3)
    found, rotation, translation, inliers = cv2.solvePnPRansac(
        points,
        pixels.astype(float),
        matrix,
        np.zeros(4),
        iterationsCount=tries,
        reprojectionError=tolerance,
        flags=cv2.SOLVEPNP_AP3P,
    )
    if not found or len(inliers) < _MIN_MATCHES:
        return None
    pose = _motion(np.append(rotation, translation))
    for _ in range(4):
        projected, jacobian = cv2.projectPoints(
            transform_points(pose, points), zero, zero, matrix, np.zeros(4)
        )
        residuals, jacobian = pixels - projected[:, 0], jacobian[:, :6]
        errors = np.hypot(*residuals.T)
        noise = max(float(np.median(errors[inliers])), 0.1)
        weighted = jacobian.T * np.repeat(1 / (noise**2 + errors**2 / 2), 2)
        information = weighted @ jacobian
        pose = _motion(np.linalg.lstsq(information, weighted @ residuals.ravel(), rcond=None)[0]) @ pose
    is_exact, agreeing = noise < _EXACT_PIXELS, np.count_nonzero(errors < tolerance)
    return _Estimate(
        pose, information, is_exact, is_exact and agreeing >= max(_MANY_MATCHES, _NEARLY_ALL * len(points))
    )


def _align_surfaces(
    keyframe: Snapshot, current: Snapshot, guess: Array, reach: float
) -> tuple[_Estimate, float]:
    """Generalised ICP between points within `reach` metres, and how well it fixes its loosest motion."""
    target, tree = keyframe.surface
    result = small_gicp.align(
        target,
        current.samples,
        tree,
        invert(guess),
        "GICP",
        max_correspondence_distance=reach,
        max_iterations=10,
        translation_epsilon=3e-4,
        rotation_epsilon=3e-4,
    )
    count = result.num_inliers
    if count < _MIN_MATCHES:
        return _Estimate(guess, np.zeros((6, 6))), 0.0
    variance = max(2 * result.error / count, (1e-3 * current.distance) ** 2)
    estimate = _Estimate(invert(result.T_target_source), result.H * (_INDEPENDENT_POINTS / count / variance))
    # Rotations are taken about the middle of the view, and measured by how far they move its points.
    about_middle = np.diag([3 / current.distance] * 3 + [1.0] * 3)
    about_middle[3, 1], about_middle[4, 0] = -3, 3
    return estimate, float(np.linalg.eigvalsh(about_middle.T @ result.H @ about_middle)[0]) / count


def _weighted_mean(a: _Estimate, b: _Estimate) -> Array:
    gap: Array = b.pose @ invert(a.pose)
    twist = np.append(cv2.Rodrigues(gap[:3, :3])[0], gap[:3, 3])
    return (
        _motion(np.linalg.lstsq(a.information + b.information, b.information @ twist, rcond=None)[0]) @ a.pose
    )


def _motion(twist: Array) -> Array:
    return rigid(cv2.Rodrigues(twist[:3])[0], twist[3:])


def _compare_depths(a: Snapshot, b: Snapshot, a_to_b: Array) -> tuple[float, float]:
    """The fraction of a's points that b shows too, and that of the unhidden ones that b sees through."""
    points = transform_points(a_to_b, a.cloud(4))
    nearest, farthest = b.depth_around(points)
    through = nearest > points[:, 2] * (1 + _SAME_DEPTH)
    unhidden = farthest > points[:, 2] * (1 - _SAME_DEPTH)
    return float(np.mean(unhidden & ~through)), through.sum() / max(unhidden.sum(), 1)
