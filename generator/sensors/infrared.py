"""Active stereo: a rendered pair as a camera with a dot projector sees it, whichever engine made it.

The projector is a third pinhole, midway between the eyes. Its own depth map gives its shadows and fall-off.
"""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ..labels import trace_depth
from ..raycast.render import render_views
from ..scene import Scene
from .imaging import DOT_PATTERNS, DotPattern

_AMBIENT = (0.25, 0.8)  # The fraction of the room's light that reaches the infrared.
_POWER = (0.08, 0.5)  # A dot's peak on a white surface that faces the projector from 1 m; white is 1.
_MEAN_LEVEL = (50, 95)  # Where the camera's exposure control holds the image's mean.
_VIGNETTING = (1.0, 3.0)  # The power of the cosine by which the lenses darken away from their axis.
_LEAST_ALBEDO = 0.25  # Most dyes are paler in the infrared.
_SPECKLE = 0.15  # Laser light makes each dot's brightness differ between the eyes.
_SHADOW_SLACK = 1.01
_FARTHEST = 100.0  # Metres: stands for the sky.


def infrared_pair(
    scene: Scene, left: Array, right: Array, camera_name: str, dots: bool, rng: Generator, grain: Generator
) -> tuple[Array, Array]:
    """Grey uint8 (height, width) images from the RGB ones, with or without the projector's `dots`.

    `rng` draws what all views of the scene share, and `grain` what changes with each frame. A camera that is
    not in `DOT_PATTERNS` gets one of them at random.
    """
    camera, patterns = scene.camera, list(DOT_PATTERNS.values())
    ambient, power, level, vignetting = (
        rng.uniform(*r) for r in (_AMBIENT, _POWER, _MEAN_LEVEL, _VIGNETTING)
    )
    images = [cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) * np.float32(ambient / 255) for view in (left, right)]
    if dots:
        pattern = DOT_PATTERNS.get(camera_name) or patterns[rng.integers(len(patterns))]
        for image, light in zip(images, projector_light(scene, pattern), strict=True):
            image += light * (1 + _SPECKLE * _speckle(light.shape, grain)) * np.float32(power)
    for image, eye in zip(images, (camera, camera.right_eye()), strict=True):
        image *= _ray_lengths(eye) ** np.float32(-vignetting)
    gain = level / max(float(images[0].mean()), 0.01)
    return cv2.convertScaleAbs(images[0], alpha=gain), cv2.convertScaleAbs(images[1], alpha=gain)


def projector_light(scene: Scene, pattern: DotPattern) -> list[Array]:
    """What each eye gets back from the projector, float32 (height, width): 1 for a dot on white at 1 m."""
    camera, half = scene.camera, scene.camera.stereo_baseline / 2
    margin = (scene.max_disparity + abs(round(camera.doffs))) // 2 + 2
    projector = replace(camera, width=camera.width + 2 * margin, cx=camera.cx + margin, doffs=0.0)
    pose = scene.world_to_camera.copy()
    pose[0, 3] -= half
    nearness = _inverse(trace_depth(replace(scene, camera=projector, world_to_camera=pose)))
    thrown: Array = _dots(projector, pattern) * _irradiance(projector, nearness)

    unlit = replace(scene.lights[0], colour=(0.0, 0.0, 0.0))
    colours = render_views(replace(scene, lights=(unlit,), ambient=(1.0, 1.0, 1.0)), right_depth=True)
    assert colours.right_depth is not None
    rows, columns = np.indices((camera.height, camera.width), np.float32)
    eyes = (colours.left, colours.depth, -half, 0.0), (colours.right, colours.right_depth, half, camera.doffs)
    lights = []
    for colour, depth, offset, doffs in eyes:
        own = _inverse(depth)
        there = columns + np.float32(margin - doffs) + np.float32(camera.fx * offset) * own
        lit = cv2.remap(nearness, there, rows, cv2.INTER_LINEAR) <= own * np.float32(_SHADOW_SLACK)
        grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY) / np.float32(255)
        albedo = _LEAST_ALBEDO + (1 - _LEAST_ALBEDO) * grey
        lights.append(cv2.remap(thrown, there, rows, cv2.INTER_LINEAR) * albedo * lit)
    return lights


def _inverse(depth: Array) -> Array:
    return 1 / np.fmin(depth, np.float32(_FARTHEST))


def _irradiance(projector: Camera, nearness: Array) -> Array:
    """The cosine of incidence over the squared distance, from `nearness`, which is 1 / z.

    On a plane 1 / z is linear in the ray's x and y, and its three coefficients lie along the normal.
    """
    x, y = projector.pixel_rays()
    down, across = np.gradient(nearness)
    a, b = across * np.float32(projector.fx), down * np.float32(projector.fy)
    c = nearness - a * x - b * y
    inverse_distance = nearness / _ray_lengths(projector)
    return inverse_distance * inverse_distance * inverse_distance / np.sqrt(a * a + b * b + c * c)


def _ray_lengths(camera: Camera) -> Array:
    x, y = camera.pixel_rays()
    return np.sqrt(1 + x * x + y * y)


@lru_cache(maxsize=4)
def _dots(projector: Camera, pattern: DotPattern) -> Array:
    """The pattern in the projector's pixels, with peaks near 1. Like a real one, it never changes."""
    rng, shape = np.random.default_rng(0), (projector.height, projector.width)
    spacing = max(pattern.spacing * projector.fx, 3.0)  # Closer dots would blur into an even glow.
    sigma = max(pattern.radius * projector.fx, 0.6)
    cells = np.indices([int(side / spacing) + 1 for side in shape], float).reshape(2, -1)
    cells[1] += cells[0] % 2 / 2
    y, x = np.rint((cells + rng.uniform(-0.3, 0.3, cells.shape)) * spacing).astype(int)
    inside = (y >= 0) & (y < shape[0]) & (x >= 0) & (x < shape[1])
    peaks = np.zeros(shape, np.float32)
    peaks[y[inside], x[inside]] = rng.uniform(0.7, 1.3, inside.sum()) * 2 * np.pi * sigma**2
    return cv2.GaussianBlur(peaks, (0, 0), sigma)


def _speckle(shape: tuple[int, ...], rng: Generator) -> Array:
    """Noise of unit size, in grains about as large as a dot."""
    coarse = rng.uniform(-2, 2, (shape[0] // 3 + 1, shape[1] // 3 + 1)).astype(np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]))
