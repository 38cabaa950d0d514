"""A fixed bank of procedural, tileable images, from almost plain to rich."""

from __future__ import annotations

import colorsys
import string
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from ...geometry.arrays import Array

TEXTURE_SIDE = 256
TEXTURE_KINDS = ("plain", "faint", "noise", "wood", "striped", "printed", "leaves")
_PER_KIND = 36
BANK_SIZE = _PER_KIND * len(TEXTURE_KINDS)

Rng = np.random.Generator


def pick_texture(rng: Rng, kind: str) -> int:
    """The index of a random image of one of `TEXTURE_KINDS`."""
    return TEXTURE_KINDS.index(kind) * _PER_KIND + int(rng.integers(_PER_KIND))


@cache
def texture(index: int) -> Array:
    """Image `index` of the bank: read-only RGB uint8 (side, side, 3)."""
    image = _PAINTERS[TEXTURE_KINDS[index // _PER_KIND]](np.random.default_rng([7, index]))
    result = np.ascontiguousarray(np.clip(image * 255 + 0.5, 0, 255).astype(np.uint8))
    result.flags.writeable = False
    return result


def _colour(rng: Rng) -> Array:
    return np.array(colorsys.hsv_to_rgb(rng.random(), 0.9 * rng.random() ** 2, rng.uniform(0.15, 0.95)))


def _field(rng: Rng, slope: float, stretch: float = 1.0) -> Array:
    """Noise (side, side, 1) of unit variance whose amplitude falls as frequency ** -slope."""
    fy, fx = np.fft.fftfreq(TEXTURE_SIDE)[:, None], np.fft.rfftfreq(TEXTURE_SIDE) * stretch
    amplitude = (np.hypot(fx, fy) + 2 / TEXTURE_SIDE) ** -slope
    amplitude[0, 0] = 0
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((TEXTURE_SIDE, TEXTURE_SIDE))) * amplitude)
    return (field / field.std())[..., None]


def _grain(rng: Rng, low: float, high: float) -> Array:
    """A factor around 1 whose deviation lies between `low` and `high`."""
    return 1 + low * (high / low) ** rng.random() * _field(rng, rng.uniform(0.6, 1.6))


def _plain(rng: Rng) -> Array:
    return _colour(rng) * _grain(rng, 0.004, 0.02)


def _faint(rng: Rng) -> Array:
    return _colour(rng) * _grain(rng, 0.02, 0.08)


def _noise(rng: Rng) -> Array:
    blend = 0.5 + 0.5 * np.tanh(_field(rng, rng.uniform(0.8, 2.2)) * rng.choice([0.5, 1.0, 6.0]))
    return (_colour(rng) * blend + _colour(rng) * (1 - blend)) * _grain(rng, 0.03, 0.2)


def _wood(rng: Rng) -> Array:
    base = colorsys.hsv_to_rgb(rng.uniform(0.04, 0.12), rng.uniform(0.1, 0.65), rng.uniform(0.25, 0.85))
    rings = np.sin(_field(rng, 2.2, rng.uniform(4, 10)) * rng.uniform(2, 8))
    fibres = _field(rng, rng.uniform(0.6, 1.2), rng.uniform(4, 16))
    wood = np.array(base) * (1 + rng.uniform(0.02, 0.12) * rings + rng.uniform(0.03, 0.12) * fibres)
    return np.rot90(wood * _grain(rng, 0.01, 0.03), int(rng.integers(2)))


def _striped(rng: Rng) -> Array:
    y, x = np.mgrid[:TEXTURE_SIDE, :TEXTURE_SIDE][..., None] * (2 * np.pi / TEXTURE_SIDE)
    count = rng.integers(2, 14)
    a, b = [(count, 0), (0, count), (count, rng.integers(-8, 9))][rng.integers(3)]
    wave = np.sin(a * x + b * y) + rng.uniform(-0.9, 0.9)
    if rng.random() < 0.35:
        crossing = np.sin(a * y - b * x)
        wave = wave * crossing if rng.random() < 0.5 else np.minimum(wave, crossing + 0.9)
    blend = np.clip(0.5 + wave * 25 / count, 0, 1)
    return (_colour(rng) * blend + _colour(rng) * (1 - blend)) * _grain(rng, 0.01, 0.08)


def _ink(rng: Rng) -> list[int]:
    return (_colour(rng) * 255).astype(int).tolist()


def _scatter(rng: Rng, canvas: Array, count: int, smallest: float, largest: float) -> None:
    """Paint discs and polygons, many small and few large, that wrap around the edges."""
    for radius in np.sort(rng.uniform(largest**-1.5, smallest**-1.5, count) ** (-1 / 1.5))[::-1]:
        angles = np.linspace(0, 2 * np.pi, rng.choice([3, 4, 4, 20]), endpoint=False) + rng.uniform(0, 7)
        outline = np.stack([np.cos(angles), np.sin(angles) * rng.uniform(0.3, 1)], axis=1) * radius
        centre, ink = rng.uniform(0, TEXTURE_SIDE, 2), _ink(rng)
        for x in {centre[0], centre[0] + _wrap(centre[0], radius)}:
            for y in {centre[1], centre[1] + _wrap(centre[1], radius)}:
                corners = ((outline + np.array([x, y])) * 16).astype(np.int32)
                cv2.fillConvexPoly(canvas, corners, ink, cv2.LINE_AA, 4)


def _wrap(position: float, radius: float) -> int:
    """The shift at which a shape that crosses an edge comes back in."""
    return TEXTURE_SIDE * (int(position < radius) - int(position > TEXTURE_SIDE - radius))


def _printed(rng: Rng) -> Array:
    canvas = np.full((TEXTURE_SIDE, TEXTURE_SIDE, 3), _ink(rng), np.uint8)
    _scatter(rng, canvas, int(rng.integers(3, 14)), 18, 110)
    letters = list(string.ascii_letters + string.digits + " " * 10)
    for _ in range(rng.integers(3, 8)):
        scale, font, ink = 0.3 * 5 ** rng.random() ** 2, int(rng.integers(8)), _ink(rng)
        x, y = rng.integers(0, TEXTURE_SIDE - 40, 2).tolist()
        for line in range(rng.integers(1, 2 + int(2 / scale))):
            words = "".join(rng.choice(letters, rng.integers(4, 20)))
            origin = (x, y + int((line + 1) * 30 * scale))
            cv2.putText(canvas, words, origin, font, scale, ink, max(1, int(2 * scale)), cv2.LINE_AA)
    return canvas / 255 * _grain(rng, 0.005, 0.04)


def _leaves(rng: Rng) -> Array:
    canvas = np.full((TEXTURE_SIDE, TEXTURE_SIDE, 3), _ink(rng), np.uint8)
    smallest = rng.uniform(4, 16)
    _scatter(rng, canvas, int(2500 / smallest), smallest, 100)
    contrast = rng.uniform(0.3, 1)
    return (canvas / 255 * contrast + _colour(rng) * (1 - contrast)) * _grain(rng, 0.01, 0.1)


_PAINTERS: dict[str, Callable[[Rng], Array]] = dict(
    zip(TEXTURE_KINDS, (_plain, _faint, _noise, _wood, _striped, _printed, _leaves), strict=True)
)
