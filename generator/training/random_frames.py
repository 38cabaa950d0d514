"""Random frames of a preset, made on demand for the detector's training."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

from numpy.random import Generator

from ...dataset.sample import Sample
from ...geometry.errors import UserError
from ...stereo.matcher import load_matcher
from ..engines import open_engine
from ..labels import label_scene
from ..pipeline import make_sample
from ..preset import Preset
from ..sampling import dataset_disparity_range, sample_scene
from ..stream import FIRST_INDEX

_matcher = cache(load_matcher)


@dataclass(frozen=True)
class RandomFrames:
    """The fraction `matched` is rendered by `raycast` and matched on the CPU, which takes far longer.

    The others have only labels and true depth, traced `width` pixels wide. None is in any stored set.
    """

    preset: Preset
    width: int
    matched: float = 0.0

    def __post_init__(self) -> None:
        if self.preset.needs_blender:
            raise UserError(
                "simulated piles are too slow to stream; `generate` a set and give it as `data=`,"
                " or set the preset's `pile.physics` to false"
            )
        dataset_disparity_range(self.preset)

    def __call__(self, rng: Generator) -> Sample:
        index = FIRST_INDEX + int(rng.integers(1 << 60))
        if rng.random() < self.matched:
            return make_sample(
                self.preset, 0, index, open_engine("raycast", None), _matcher("aanet", None, "cpu")
            )
        scene = sample_scene(self.preset, 0, index)
        height = round(scene.camera.height * self.width / scene.camera.width)
        return label_scene(replace(scene, camera=scene.camera.resized(self.width, height)))
