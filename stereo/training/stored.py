"""Training batches cut from a folder of stored frames."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from ...dataset.frame import Frame
from ...dataset.sample import Sample
from ...dataset.storage import load_sample
from ...geometry.errors import UserError

_PAIRS, _WIDTH, _HEIGHT = 2, 512, 256


def stored_batches(paths: Sequence[Path], seed: int, start: int = 0) -> Iterator[list[Sample]]:
    """Batches `start`, `start` + 1, ... of random crops of random frames."""
    for step in count(start):
        rng = np.random.default_rng([seed, step, 1])
        yield [_crop(paths[i], rng) for i in rng.integers(len(paths), size=_PAIRS)]


def _crop(path: Path, rng: np.random.Generator) -> Sample:
    kinds = ("left", "right", "depth", "instances")
    sample = load_sample(path, kinds)
    camera = sample.frame.camera
    if camera.width < _WIDTH or camera.height < _HEIGHT:
        raise UserError(f"{path} is too small to train on; frames must be at least {_WIDTH} x {_HEIGHT}")
    x, y = int(rng.integers(camera.width - _WIDTH + 1)), int(rng.integers(camera.height - _HEIGHT + 1))
    images = {kind: getattr(sample, kind) for kind in kinds}
    crops = {kind: p[y : y + _HEIGHT, x : x + _WIDTH] for kind, p in images.items() if p is not None}
    return Sample(Frame(camera.cropped(x, y, _WIDTH, _HEIGHT)), **crops)
