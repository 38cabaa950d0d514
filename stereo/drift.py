"""The small misalignment of a rig that has drifted since it was calibrated, and its correction."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry.arrays import Array

MAX_DRIFT = 3.5
"""The median offset of the rows that is still corrected, in pixels, or 1/600 of the width if that is more."""

_MAX_SPREAD = 0.01  # Of the width, from the 10th to the 90th percentile. More is a lens's distortion.
_MODELS = (1, 3, 5)  # How many of the terms 1, x, y, xy and yy: a shift, also roll and zoom, also keystone.
_MATCHES_PER_TERM = 8


@dataclass(frozen=True, eq=False)
class Drift:
    """How far the right view lies below the left, as a polynomial over an image of `size`.

    `offset` is the median of that distance over the matches, in pixels.
    """

    coefficients: Array
    size: tuple[int, int]
    offset: float

    def flow(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Where the right view shows what belongs at the pixels (x, y), relative to them. They broadcast."""
        terms = _terms(x, y, self.size)
        down = sum(term * np.float32(factor) for term, factor in zip(terms, self.coefficients, strict=False))
        across = np.zeros_like(down)
        if len(self.coefficients) == 3:  # Roll and zoom move columns as they move rows.
            _, roll, zoom = self.coefficients.tolist()
            across = zoom * terms[1] - roll * terms[2]
        return across, np.asarray(down)

    def correct(self, right: Array) -> Array:
        """The right view with its rows on those of the left."""
        y, x = np.indices(right.shape[:2], np.float32)
        across, down = self.flow(x, y)
        return cv2.remap(right, x + across, y + down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)

    def crop_alike(self, left: Array) -> Array:
        """The left view with the rows that the right one lacks repeated from the last that both have.

        That is how `correct` fills them, and rows that differ mislead a matcher far into the image.
        """
        rows = np.arange(len(left))
        shown = rows + self.flow(np.full(len(rows), self.size[0] / 2), rows)[1]
        both = rows[(shown > -0.5) & (shown < len(rows) - 0.5)]
        return left[rows.clip(both[0], both[-1])]


def drift_limit(width: int) -> float:
    return max(MAX_DRIFT, width / 600)


def fit_drift(points: Array, flow: Array, size: tuple[int, int], tolerance: float) -> Drift | None:
    """The simplest drift that explains matches (n, 2) to half the `tolerance`, if it is small."""
    offsets = flow[:, 1]
    offset, spread = float(np.median(np.abs(offsets))), np.ptp(np.percentile(offsets, (10, 90)))
    if offset > drift_limit(size[0]) or spread > _MAX_SPREAD * size[0]:
        return None
    terms = np.stack(_terms(points[:, 0] + flow[:, 0], points[:, 1], size), axis=1)
    fits = [_robust_fit(terms[:, :n], offsets) for n in _MODELS if len(offsets) >= _MATCHES_PER_TERM * n]
    least = min(error for _, error in fits)
    coefficients, error = next(fit for fit in fits if fit[1] <= 1.2 * least + tolerance / 20)
    return Drift(coefficients, size, offset) if error <= tolerance / 2 else None


def _terms(x: Array, y: Array, size: tuple[int, int]) -> list[Array]:
    """Coordinates are from the image's centre, in half widths."""
    x, y = (2 * x + 1 - size[0]) / size[0], (2 * y + 1 - size[1]) / size[0]
    return [np.ones_like(x), x, y, x * y, y * y]


def _robust_fit(terms: Array, values: Array) -> tuple[Array, float]:
    """The coefficients and the median error, by least squares reweighted with Cauchy's loss."""
    errors = np.abs(values - np.median(values))
    for _ in range(10):
        weights = 1 / np.hypot(1, errors / (2 * np.median(errors) + 0.01))
        coefficients = np.linalg.lstsq(terms * weights[:, None], values * weights, rcond=None)[0]
        errors = np.abs(terms @ coefficients - values)
    return coefficients, float(np.median(errors))
