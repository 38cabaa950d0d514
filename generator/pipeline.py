"""From a recipe and an index to a labelled sample."""

from __future__ import annotations

import math
from collections.abc import Sequence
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
from .layout.camera_paths import FRAME_RATE
from .preset import Preset
from .recipe import Recipe
from .sampling import dataset_disparity_range, frame_rng, sample_views
from .scene import Scene
from .sensors.imaging import DOT_PATTERNS, apply_sensor
from .sensors.infrared import infrared_pair
from .surfaces.photos import with_photos

if TYPE_CHECKING:
    from .blender.process import BlenderProcess


class Pipeline:
    """Makes the frames of a recipe in any order, and fastest scene by scene, as it keeps the last one.

    Frames have images if there is an `engine`, and disparity if there is a `matcher` too. `blender` serves
    the presets that need one.
    """

    def __init__(
        self,
        recipe: Recipe,
        engine: Engine | None = None,
        matcher: Matcher | None = None,
        blender: BlenderProcess | None = None,
    ) -> None:
        self.recipe, self._engine, self._matcher, self._blender = recipe, engine, matcher, blender
        self.max_disparity = dataset_disparity_range(recipe.preset, recipe.camera)
        self._views: dict[int, Sequence[Scene]] = {}

    def __call__(self, index: int) -> Sample:
        return self.match(index, self.render(index))

    def scene(self, index: int) -> Scene:
        recipe = self.recipe
        number, view = divmod(index, recipe.views)
        if number not in self._views:
            views = sample_views(
                recipe.preset, recipe.seed, number, recipe.views, recipe.motion, recipe.camera, self._blender
            )
            if recipe.photos:
                views = with_photos(views, recipe.photos, frame_rng(recipe.seed, number, "photos"))
            self._views = {number: views}
        return self._views[number][view]

    def render(self, index: int) -> Sample:
        """The labels and images. The frame's `extra` holds `seed`, `index` and the set's `max_disparity`."""
        recipe, scene = self.recipe, self.scene(index)
        number, view = divmod(index, recipe.views)
        sample = label_scene(scene)
        extra = {"seed": recipe.seed, "index": index, "max_disparity": self.max_disparity}
        frame = replace(sample.frame, extra=sample.frame.extra | extra)
        rng = grain = frame_rng(recipe.seed, number, "sensor")
        if recipe.views > 1:  # One camera takes them all, so only the noise changes.
            rate = FRAME_RATE if recipe.motion == "handheld" else 1
            frame = replace(frame, scene=number, stamp=view / rate)
            grain = frame_rng(recipe.seed, index, "grain")
        if self._engine is None:
            return replace(sample, frame=frame)
        left, right = self._engine.render(scene)
        name, sensor = recipe.preset.camera.name, recipe.preset.sensor
        fraction = float(name in DOT_PATTERNS) if sensor.projector is None else sensor.projector
        dots = frame_rng(recipe.seed, number, "projector").random() < fraction
        if dots or name in DOT_PATTERNS:
            left, right = infrared_pair(scene, left, right, name, dots, rng, grain)
        left, right = apply_sensor(left, right, sensor, rng, grain)
        return replace(sample, frame=frame, left=left, right=right)

    def match(self, index: int, sample: Sample) -> Sample:
        """The rendered `sample` with the disparity and confidence of its images."""
        if self._matcher is None or sample.left is None or sample.right is None:
            return sample
        disparity, confidence = match_scene(self._matcher, sample.left, sample.right, self.scene(index))
        return replace(sample, disparity=disparity, confidence=confidence)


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
    """Frame number `index`, as a `Pipeline` makes it. `camera` replaces the preset's own."""
    return Pipeline(Recipe(preset, seed, camera), engine, matcher, blender)(index)


def match_scene(matcher: Matcher, left: Array, right: Array, scene: Scene) -> Match:
    """Match over all that the scene can hold: from infinity, at minus `doffs`, to `scene.max_disparity`."""
    match = match_between(matcher, left, right, -math.ceil(scene.camera.doffs), scene.max_disparity)
    # A matcher may round its range up. No surface lies out there, and equation 6 has no room for it.
    return Match(np.minimum(match.disparity, np.float32(scene.max_disparity)), match.confidence)
