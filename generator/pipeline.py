"""From a preset, a seed and an index to a labelled sample."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..dataset.sample import Sample
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..stereo.match import Match
from ..stereo.matcher import Matcher
from ..stereo.matching import match_between
from .engines import Engine
from .labels import label_scene
from .preset import Preset
from .sampling import dataset_disparity_range, frame_rng, sample_scene
from .scene import Scene
from .sensor import apply_sensor

if TYPE_CHECKING:
    from .blender.process import BlenderProcess


def make_sample(
    preset: Preset,
    seed: int,
    index: int,
    engine: Engine | None,
    matcher: Matcher | None = None,
    *,
    camera: Camera | None = None,
    blender: BlenderProcess | None = None,
) -> Sample:
    """Frame number `index`: its labels, its views if there is an `engine`, and its disparity by `matcher`.

    `camera` replaces the preset's own, and `blender` serves the presets that need one.
    The frame's `extra` holds `seed`, `index` and `max_disparity`, the range of the whole data set.
    """
    scene = sample_scene(preset, seed, index, camera, blender)
    return add_disparity(render_sample(scene, preset, seed, index, engine, camera), matcher, scene)


def render_sample(
    scene: Scene, preset: Preset, seed: int, index: int, engine: Engine | None, camera: Camera | None
) -> Sample:
    """The first half of `make_sample`: the labels and the views of that frame's `scene`."""
    sample = label_scene(scene)
    extra = {"seed": seed, "index": index, "max_disparity": dataset_disparity_range(preset, camera)}
    sample = replace(sample, frame=replace(sample.frame, extra=sample.frame.extra | extra))
    if engine is None:
        return sample
    left, right = apply_sensor(*engine.render(scene), preset.sensor, frame_rng(seed, index, "sensor"))
    return replace(sample, left=left, right=right)


def add_disparity(sample: Sample, matcher: Matcher | None, scene: Scene) -> Sample:
    """The second half, where there are views and a matcher."""
    if matcher is None or sample.left is None or sample.right is None:
        return sample
    disparity, confidence = match_scene(matcher, sample.left, sample.right, scene)
    return replace(sample, disparity=disparity, confidence=confidence)


def match_scene(matcher: Matcher, left: Array, right: Array, scene: Scene) -> Match:
    """Match over all that the scene can hold: from infinity, at minus `doffs`, to `scene.max_disparity`."""
    match = match_between(matcher, left, right, -math.ceil(scene.camera.doffs), scene.max_disparity)
    # A matcher may round its range up. No surface lies out there, and equation 6 has no room for it.
    return Match(np.minimum(match.disparity, np.float32(scene.max_disparity)), match.confidence)
