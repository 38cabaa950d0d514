"""Stereo pairs of a scene, with no Blender."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ..scene import Scene
from . import cpu
from .tables import pack_eyes


class RenderedPair(NamedTuple):
    """RGB uint8 (height, width, 3), and z in metres at each pixel's centre: float32, NaN for the sky."""

    left: Array
    right: Array
    depth: Array
    right_depth: Array | None


def sky_to_nan(depth: Array) -> Array:
    """Replace infinity by NaN, in place."""
    np.copyto(depth, np.nan, where=depth == np.inf)
    return depth


def cuda_number(device: str) -> int | None:
    """The number in `cuda` or `cuda:N`, or None for `cpu`."""
    if not (match := re.fullmatch(r"cpu|cuda(?::(\d+))?", device)):
        raise UserError(f"there is no device {device!r}; use cpu, cuda or cuda:N")
    return None if device == "cpu" else int(match[1] or 0)


def _render_eyes(
    scene: Scene, antialias: bool, depths: tuple[bool, bool], device: str
) -> list[tuple[Array, Array]]:
    render_view = cpu.render_view
    if (number := cuda_number(str(device))) is not None:
        from . import gpu

        render_view = functools.partial(gpu.render_view, number=number)
    shape, eyes = (scene.camera.height, scene.camera.width), zip(pack_eyes(scene), depths, strict=True)
    return [render_view(*eye, shape, antialias, with_depth) for eye, with_depth in eyes]


def render_pair(scene: Scene, antialias: bool = False, device: str = "cpu") -> tuple[Array, Array]:
    """The left and right RGB uint8 images. `antialias` gives pixels on outlines four rays each."""
    (left, _), (right, _) = _render_eyes(scene, antialias, (False, False), device)
    return left, right


def render_views(
    scene: Scene, antialias: bool = False, right_depth: bool = False, device: str = "cpu"
) -> RenderedPair:
    """As `render_pair`, with true depth but none of the cost of labelling objects."""
    (left, depth), (right, other) = _render_eyes(scene, antialias, (True, right_depth), device)
    return RenderedPair(left, right, sky_to_nan(depth), sky_to_nan(other) if right_depth else None)


def render_shadows(scene: Scene) -> list[Array]:
    """For the left and the right eye: the first light's cosine at each pixel in a cast shadow, else 0."""
    return [cpu.trace_shadows(*eye, (scene.camera.height, scene.camera.width)) for eye in pack_eyes(scene)]
