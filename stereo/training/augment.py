"""The faults of real stereo cameras, applied to clean training pairs."""

from __future__ import annotations

import cv2
import numpy as np

from ...geometry.arrays import Array

Rng = np.random.Generator


def augment(left: Array, right: Array, rng: Rng) -> tuple[Array, Array]:
    """New RGB uint8 views with the same disparity: recoloured, unevenly lit, misaligned, blurred, noisy."""
    if rng.random() < 0.5:
        right = _misalign(right, rng)
    saturation = 0.0 if rng.random() < 0.08 else rng.uniform(0.3, 1.3)
    mixing = np.eye(3)[rng.permutation(3)] * saturation + (1 - saturation) / 3
    exposure = min(3.0, 105 / (left[::8, ::8].mean() + 1)) ** rng.uniform(0.3, 1)
    mixing *= exposure * 2 ** (rng.uniform(-0.5, 0.5) + rng.normal(0, 0.08, (3, 1)))
    mismatch = rng.choice([0.02, 0.06, 0.2], p=[0.5, 0.38, 0.12])
    blur, noise = rng.uniform(0.2, 0.8) if rng.random() < 0.85 else 1.3, 0.3 * 11 ** rng.random()
    grain, quality = rng.random() < 0.4, int(rng.integers(75, 97)) if rng.random() < 0.4 else None
    shared_light = _smooth_field(left.shape, rng) * rng.uniform(0, 0.06)

    def expose(view: Array) -> Array:
        gains = 2 ** (mismatch * (rng.normal() + rng.normal(0, 0.3, (3, 1))))
        tinted = cv2.transform(view.astype(np.float32), mixing * gains)
        image = np.asarray(cv2.GaussianBlur(tinted, (0, 0), blur * rng.uniform(0.85, 1.15)), np.float32)
        image *= 1 + shared_light + _smooth_field(view.shape, rng) * np.float32(mismatch * 0.3)
        speckle = np.empty_like(image)
        cv2.setRNGSeed(int(rng.integers(1 << 31)))
        cv2.randn(speckle.reshape(len(speckle), -1), 0, noise)  # type: ignore[call-overload]
        image += cv2.GaussianBlur(speckle, (3, 3), 0.7) * 1.6 if grain else speckle
        result = cv2.convertScaleAbs(np.maximum(image, 0, out=image))
        if quality:
            stored = cv2.imencode(".jpg", result, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            result = np.asarray(cv2.imdecode(stored, cv2.IMREAD_COLOR))
        return result

    return expose(left), expose(right)


def _smooth_field(shape: tuple[int, ...], rng: Rng) -> Array:
    """Slow changes over the image, the same in each colour, of about unit size."""
    knots = np.repeat(rng.standard_normal((3, 4, 1), dtype=np.float32), 3, axis=2)
    return cv2.resize(knots, (shape[1], shape[0]), interpolation=cv2.INTER_LINEAR)


def _misalign(view: Array, rng: Rng) -> Array:
    """The view moved up or down by about a pixel at most, more on one side than on the other."""
    height, width = view.shape[:2]
    shift, roll = rng.normal(0, 0.5), rng.normal(0, 0.6) / width
    matrix = np.array([[1, 0, 0], [roll, 1, shift - roll * width / 2]])
    return cv2.warpAffine(
        view, matrix, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
