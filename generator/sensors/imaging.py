"""What a real camera does to each eye's image: blur, exposure and noise."""

from __future__ import annotations

import math
from functools import cache
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ...geometry.arrays import Array
from ..ranges import Range, within

_NOISE_UNIT = 24
_NOISE_POOL = 1 << 22
_MIDDLE_LEVELS, _BRIGHT_LEVELS = (75, 130), (238, 258)  # The median and the 99th percentile of photographs.
_BRIGHTEST_MIDDLE = 160
_GAMMAS = (0.8, 1.8)


class DotPattern(NamedTuple):
    """A projector's dots: the angle between neighbours, and each one's standard deviation, in radians."""

    spacing: float
    radius: float


DOT_PATTERNS = {"d435": DotPattern(0.018, 0.0018), "d415": DotPattern(0.010, 0.0012)}
"""The named cameras that see infrared and have a projector."""


def _null(value: object) -> object:
    """Presets are read as text."""
    return None if str(value).lower() in ("null", "~", "none") else value


class Sensor(BaseModel):
    """`blur` (Gaussian, pixels) and `noise` (grey levels) are ranges of standard deviations.

    `exposure` is the largest change of gain that the eyes share, in stops, and `mismatch` the largest
    further change for one eye, of which a third again applies to each colour. `auto_exposure` first
    sets gain and contrast from the image, as a camera does. `projector` is the fraction of scenes that are
    taken in infrared under a dot projector; by default all for a camera that has one, and else none.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    blur: Annotated[Range, within(0, 50)] = (0.3, 0.8)
    noise: Annotated[Range, within(0, 50)] = (0.3, 2.5)
    exposure: float = Field(default=0.2, ge=0, le=4)
    mismatch: float = Field(default=0.06, ge=0, le=4)
    auto_exposure: bool = False
    projector: Annotated[Annotated[float, Field(ge=0, le=1)] | None, BeforeValidator(_null)] = None


def apply_sensor(
    left: Array, right: Array, sensor: Sensor, rng: Generator, grain: Generator | None = None
) -> tuple[Array, Array]:
    """RGB uint8 views from RGB or grey ones. The eyes differ a little around one level of each effect.

    `grain`, if given, draws the pixels' noise, so that frames with equal `rng`s differ in nothing else.
    """
    blur, noise = rng.uniform(*sensor.blur), rng.uniform(*sensor.noise)
    stops = rng.uniform(-sensor.exposure, sensor.exposure)

    if sensor.auto_exposure and left.ndim == 3:
        curve = _tone_curve(left, rng)
        left, right = cv2.LUT(left, curve), cv2.LUT(right, curve)

    def expose(view: Array) -> Array:
        sigma = blur * rng.uniform(0.9, 1.1)
        if sigma > 0.2:
            side = 2 * max(1, round(1.8 * sigma)) + 1
            view = cv2.GaussianBlur(view, (side, side), sigma)
        gains = 2 ** (stops + sensor.mismatch * (rng.uniform(-1, 1) + rng.uniform(-1, 1, 3) / 3))
        view = cv2.transform(view, np.diag(gains if view.ndim == 3 else gains[:1]))
        pattern = _white_noise(view.size, grain or rng).reshape(view.shape)
        strength = noise / _NOISE_UNIT
        view = cv2.addWeighted(view, 1.0, pattern, strength, -128 * strength)
        return view if view.ndim == 3 else cv2.cvtColor(view, cv2.COLOR_GRAY2RGB)

    return expose(left), expose(right)


def _tone_curve(view: Array, rng: Generator) -> Array:
    """256 grey levels that bring the view's highlights near white and its median near the middle."""
    middle, bright = np.percentile(view[::8, ::8], (50, 99)).clip(8, None)
    wanted_middle, wanted_bright = rng.uniform(*_MIDDLE_LEVELS), rng.uniform(*_BRIGHT_LEVELS)
    gamma = np.clip(math.log(wanted_bright / wanted_middle) / math.log(max(bright / middle, 1.01)), *_GAMMAS)
    # An image with hardly any highlights, such as an empty table, must not turn white.
    wanted_bright = min(wanted_bright, _BRIGHTEST_MIDDLE * (bright / middle) ** gamma)
    return np.clip(wanted_bright * (np.arange(256) / bright) ** gamma + 0.5, 0, 255).astype(np.uint8)


@cache
def _noise_pool() -> Array:
    normal = np.random.default_rng(0).standard_normal(_NOISE_POOL, dtype=np.float32)
    return np.clip(normal * _NOISE_UNIT + 128.5, 0, 255).astype(np.uint8)


def _white_noise(count: int, rng: Generator) -> Array:
    """Gaussian bytes around 128. Copying runs from a pool is many times quicker than drawing them."""
    pool, run = _noise_pool(), 1 << 14
    starts = rng.integers(len(pool) - run, size=-(-count // run))
    return np.concatenate([pool[start : start + run] for start in starts])[:count]
