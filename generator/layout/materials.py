"""Materials and lights."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache

import numpy as np
from numpy.random import Generator

from ...geometry.arrays import Array
from ..preset import LooksSection
from ..scene import Colour, Light, Material
from ..surfaces.textures import TEXTURE_SIDE, pick_texture, texture
from .convex import sweep
from .random_numbers import integer, log_uniform, uniform, weighted
from .view import RigView


def sample_material(
    rng: Generator, kinds: Mapping[str, float], glossy: float, view: RigView, depth: float
) -> Material:
    """A material for a surface `depth` metres away, where one texel covers about one to three pixels."""
    tile = TEXTURE_SIDE * depth / view.camera.fx * log_uniform(rng, 1.0, 3.0)
    gloss = uniform(rng, 0.3, 1.0) if rng.random() < glossy else 0.0
    return Material(pick_texture(rng, weighted(rng, kinds)), tile, (rng.random(), rng.random()), gloss)


def sample_lights(
    rng: Generator, looks: LooksSection, view: RigView, structure: Array, backdrop: Material, roofed: bool
) -> tuple[tuple[Light, ...], Colour]:
    """The lights and the ambient colour, exposed for the `backdrop`, which fills most of the image.

    No solid of `structure` shades the target from the first light, which may be low if that is `roofed`.
    """
    exposure = min(0.92 / (_brightest(backdrop.texture) + 0.2 * backdrop.gloss), 1.3)
    brightness, warmth = exposure * uniform(rng, *looks.brightness), uniform(rng, -0.1, 0.1)

    def colour(strength: float) -> Colour:
        tint, level = warmth + uniform(rng, -0.05, 0.05), strength * brightness / (1 + abs(warmth))
        return level * (1 + tint), level, level * (1 - tint)

    ambient, fills = uniform(rng, 0.3, 0.55), integer(rng, *looks.lights) - 1
    key = (1.1 - ambient) * (uniform(rng, 0.6, 0.85) if fills else 1.0)
    lights = [Light(_key_direction(rng, view, structure, roofed), colour(key))]
    for _ in range(fills):
        direction = _direction(uniform(rng, 0, math.tau), uniform(rng, 5, 50))
        lights.append(Light(np.array(direction), colour(1.3 * (1.1 - ambient - key) / fills)))
    return tuple(lights), colour(ambient)


@cache
def _brightest(index: int) -> float:
    return round(float(np.percentile(texture(index)[::4, ::4].max(axis=2), 95)) / 255, 2)


def _direction(azimuth: float, elevation_degrees: float) -> tuple[float, float, float]:
    level, up = math.cos(math.radians(elevation_degrees)), math.sin(math.radians(elevation_degrees))
    return level * math.cos(azimuth), level * math.sin(azimuth), up


def _key_direction(rng: Generator, view: RigView, structure: Array, roofed: bool) -> Array:
    beam = view.middle()
    for elevations in [(40, 80)] * 12 + [(0, 40)] * (24 if roofed else 0):
        direction = _direction(uniform(rng, 0, math.tau), uniform(rng, *elevations))
        if sweep(beam, structure, direction, 20.0)[0] == 20.0:
            return np.array(direction)
    return np.array([0.0, 0.0, 1.0])
