"""The endless batches of generated pairs that the shipped matcher learns from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import count

import numpy as np

from ...dataset.frame import Frame
from ...dataset.sample import Sample
from ..labels import label_scene
from ..preset import Preset, load_preset
from ..raycast.render import render_views
from ..sampling import frame_rng, sample_scene
from ..scene import Scene
from .clutter import sample_clutter

_CYCLE = (
    # preset (None for clutter), pairs, width, height, disparity range of clutter or scale of a preset
    (None, 4, 320, 192, 76),
    ("tabletop", 2, 448, 256, 0.6),
    (None, 4, 320, 192, 92),
    ("household", 2, 448, 256, 0.6),
    (None, 2, 448, 256, 140),
    ("tabletop", 1, 896, 256, 1.0),
    (None, 4, 320, 192, 60),
    ("household", 2, 512, 224, 1.0),
)


def matcher_batches(seed: int, start: int = 0, device: str = "cpu") -> Iterator[list[Sample]]:
    """Batches `start`, `start` + 1, ... of clean views and true depth; one image size to a batch."""
    for step in count(start):
        rng = frame_rng(seed, step, "matcher batch")
        name, pairs, width, height, amount = _CYCLE[step % len(_CYCLE)]
        batch = []
        for _ in range(pairs):
            if name is None:
                scene = sample_clutter(rng, width, height, int(amount))
            else:
                scene = _crop_of_preset(rng, _preset(name), width, height, amount)
            views = render_views(scene, antialias=bool(rng.random() < 0.75), device=device)
            truth = label_scene(scene) if name else Sample(Frame(scene.camera), depth=views.depth)
            batch.append(replace(truth, left=views.left, right=views.right))
        yield batch


@cache
def _preset(name: str) -> Preset:
    return load_preset(name)


def _crop_of_preset(rng: np.random.Generator, preset: Preset, width: int, height: int, scale: float) -> Scene:
    # Seeds this large are never a user's, so generated test sets stay unseen.
    scene = sample_scene(preset, int(rng.integers(1 << 40, 1 << 62)), 0)
    camera = scene.camera
    scale = max(scale, width / camera.width, height / camera.height)
    camera = camera.resized(round(camera.width * scale), round(camera.height * scale))
    x, y = rng.integers(camera.width - width + 1), rng.integers(camera.height - height + 1)
    return replace(scene, camera=camera.cropped(int(x), int(y), width, height))
