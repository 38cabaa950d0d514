"""Clicked corners moved onto the corners in the photo. Needs only NumPy.

Half a pixel at the corners of a sheet of paper moves the focal length, and every distance, by about 1 %.
"""

from __future__ import annotations

import numpy as np

from ...geometry.arrays import Array

REACH = 4.0
"""How many pixels from a click an edge is looked for."""

_STEP = 0.25
_ACROSS = np.arange(-REACH - 2, REACH + 2 + _STEP, _STEP)
_PIXEL = round(1 / _STEP)
_MIN_CONTRAST = 6.0  # grey levels over one pixel
_MAX_SCATTER = 0.35  # pixels


def snap_corner(photo: Array, corners: Array, index: int) -> Array:
    """Where the edges towards its two neighbours meet; the click itself, unless both are clear and near.

    `photo` is uint8 (height, width, 3 or 4), and `corners` (4, 2) are pixels in order round a rectangle.
    """
    corner = corners[index]
    first, second = (_edge(photo, corner, corners[(index + step) % len(corners)]) for step in (1, -1))
    if first is None or second is None or abs(np.linalg.det([first[:2], second[:2]])) < 0.2:
        return corner
    shift = np.linalg.solve([first[:2], second[:2]], [first[2], second[2]])
    return corner + shift if np.linalg.norm(shift) <= REACH else corner


def _edge(photo: Array, start: Array, towards: Array) -> Array | None:
    """(a, b, c) of the straight edge a x + b y = c along the first part of a side; `start` is the origin."""
    length = float(np.linalg.norm(towards - start))
    distances = np.arange(REACH + 2, min(0.4 * length, max(photo.shape) / 12))
    if len(distances) < 10:
        return None
    along = (towards - start) / length
    normal = np.array([-along[1], along[0]])
    points = start + distances[:, None, None] * along + _ACROSS[:, None] * normal
    if (points < 0).any() or (points >= np.subtract(photo.shape[1::-1], 1)).any():
        return None
    profiles = _sample(photo, points)
    changes = profiles[:, _PIXEL:] - profiles[:, :-_PIXEL]
    offsets = _ACROSS[:-_PIXEL] + 0.5
    mean = changes.mean(axis=0)
    strength = np.linalg.norm(mean, axis=1) / np.sqrt(3)
    peaks = 1 + np.flatnonzero((strength[1:-1] >= strength[:-2]) & (strength[1:-1] >= strength[2:]))
    peaks = peaks[
        (strength[peaks] > max(0.4 * strength.max(), _MIN_CONTRAST)) & (abs(offsets[peaks]) <= REACH)
    ]
    if not len(peaks):
        return None
    peak = peaks[np.argmin(np.abs(offsets[peaks]))]  # the nearest, since a printed border has two edges
    response = np.maximum(changes @ mean[peak], 0) ** 2
    line, kept = np.array([0, offsets[peak]]), np.ones(len(distances), bool)
    for _ in range(4):
        expected = np.polyval(line, distances)
        weights = response * np.clip(2 - np.abs(offsets - expected[:, None]), 0, 1) + 1e-9
        found = weights @ offsets / weights.sum(axis=1)
        line = np.polyfit(distances[kept], found[kept], 1)
        misses = np.abs(found - np.polyval(line, distances))
        kept = misses <= 3 * np.median(misses) + 1e-6
    return np.append(normal - line[0] * along, line[1]) if np.median(misses) < _MAX_SCATTER else None


def _sample(photo: Array, points: Array) -> Array:
    """Bilinear colours (..., 3) at pixels (..., 2)."""
    (x, y), (dx, dy) = np.moveaxis(points.astype(int), -1, 0), np.moveaxis(points % 1, -1, 0)[..., None]
    upper, lower = (photo[row, x, :3] * (1 - dx) + photo[row, x + 1, :3] * dx for row in (y, y + 1))
    return upper * (1 - dy) + lower * dy
