"""What a real camera does to each eye's image: blur, exposure and noise."""

from __future__ import annotations

from functools import cache
from typing import Annotated

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import BaseModel, ConfigDict, Field

from ..geometry.arrays import Array
from .ranges import Range, within

_NOISE_UNIT = 24
_NOISE_POOL = 1 << 22


class Sensor(BaseModel):
    """`blur` (Gaussian, pixels) and `noise` (grey levels) are ranges of standard deviations.

    `exposure` is the largest change of gain that the eyes share, in stops, and `mismatch` the largest
    further change for one eye, of which a third again applies to each colour.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    blur: Annotated[Range, within(0, 50)] = (0.3, 0.8)
    noise: Annotated[Range, within(0, 50)] = (0.3, 2.5)
    exposure: float = Field(default=0.2, ge=0, le=4)
    mismatch: float = Field(default=0.06, ge=0, le=4)


def apply_sensor(
    left: Array, right: Array, sensor: Sensor, rng: Generator, grain: Generator | None = None
) -> tuple[Array, Array]:
    """New RGB uint8 views. The eyes share a level of each effect and differ a little around it.

    `grain`, if given, draws the pixels' noise, so that frames with equal `rng`s differ in nothing else.
    """
    blur, noise = rng.uniform(*sensor.blur), rng.uniform(*sensor.noise)
    stops = rng.uniform(-sensor.exposure, sensor.exposure)

    def expose(view: Array) -> Array:
        sigma = blur * rng.uniform(0.9, 1.1)
        if sigma > 0.2:
            side = 2 * max(1, round(1.8 * sigma)) + 1
            view = cv2.GaussianBlur(view, (side, side), sigma)
        gains = 2 ** (stops + sensor.mismatch * (rng.uniform(-1, 1) + rng.uniform(-1, 1, 3) / 3))
        view = cv2.transform(view, np.diag(gains))
        pattern = _white_noise(view.size, grain or rng).reshape(view.shape)
        strength = noise / _NOISE_UNIT
        return cv2.addWeighted(view, 1.0, pattern, strength, -128 * strength)

    return expose(left), expose(right)


@cache
def _noise_pool() -> Array:
    normal = np.random.default_rng(0).standard_normal(_NOISE_POOL, dtype=np.float32)
    return np.clip(normal * _NOISE_UNIT + 128.5, 0, 255).astype(np.uint8)


def _white_noise(count: int, rng: Generator) -> Array:
    """Gaussian bytes around 128. Copying runs from a pool is many times quicker than drawing them."""
    pool, run = _noise_pool(), 1 << 14
    starts = rng.integers(len(pool) - run, size=-(-count // run))
    return np.concatenate([pool[start : start + run] for start in starts])[:count]
