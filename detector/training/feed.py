"""Batches that depend only on the seed and the step, so that a run resumes exactly."""

from __future__ import annotations

from collections import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from ...dataset.folder import find_frames
from ...dataset.frame import read_frame
from ...dataset.sample import Sample
from ...dataset.storage import load_sample
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...learning.loader import load_steps
from ...learning.origins import describe_set, spread_over
from ..model import Batch, Example, ExampleMaker

_WINDOW = 96
"""The steps for which an example stays in the pool, when examples are reused."""


@dataclass(frozen=True)
class Source:
    """`draw` gives a frame chosen by the random numbers alone, and can be pickled.

    `name` tells it from other sources when a run resumes. `weight` sets its fraction of the examples.
    """

    name: str
    draw: Callable[[Generator], Sample]
    weight: float = 1.0


def stored_source(folder: Path, weight: float = 1.0) -> Source:
    """The frames under a folder, all equally likely."""
    paths = find_frames(folder)
    name = describe_set(folder, paths)
    if not any(read_frame(path).objects for path in spread_over(paths)):
        raise UserError(f"the frames in {folder} have no `objects`; train on generated or annotated ones")
    return Source(name, _Stored(np.array([str(path) for path in paths])), weight)


@dataclass(frozen=True)
class _Stored:
    paths: Array  # Not a list, whose reference counts would copy it into every worker.

    def __call__(self, rng: Generator) -> Sample:
        path = str(rng.choice(self.paths))
        sample = load_sample(path, ("disparity", "depth", "instances"))
        return replace(sample, frame=replace(sample.frame, extra=sample.frame.extra | {"path": path}))


@dataclass(frozen=True)
class _Chunks:
    """The fresh examples of each step."""

    sources: Sequence[Source]
    make: ExampleMaker
    key: tuple[int, int]
    size: int

    def __call__(self, step: int) -> Example:
        rng, weights = np.random.default_rng([*self.key, step]), np.array([s.weight for s in self.sources])
        examples = []
        for number in rng.choice(len(weights), self.size, p=weights / weights.sum()):
            where = self.sources[number].name
            try:
                sample = self.sources[number].draw(rng)
                where = sample.frame.extra.get("path", where)
                examples.append(self.make(sample, rng))
            except UserError as error:
                raise UserError(f"{where}: {error}") from None
        return {name: np.stack([example[name] for example in examples]) for name in examples[0]}


def batches(
    sources: Sequence[Source],
    make: ExampleMaker,
    first: int,
    *,
    key: tuple[int, int],
    size: int,
    reuse: int,
    workers: int,
    device: torch.device,
) -> abc.Generator[Batch]:
    """The batch of step `first` and all later ones. `key` is the seed and the process's rank.

    Each step makes `size` / `reuse` fresh examples, and draws its batch from those of the last steps.
    """
    fresh, window = -(-size // reuse), 1 if reuse == 1 else _WINDOW
    start = max(first - window + 1, 0)
    chunks = load_steps(_Chunks(sources, make, key, fresh), start, workers, pin=device.type == "cuda")
    pool: Batch = {}
    for step, chunk in enumerate(chunks, start):
        for name, value in chunk.items():
            if name not in pool:
                pool[name] = value.new_empty((window, *value.shape), device=device)
            pool[name][step % window].copy_(value, non_blocking=True)
        if step >= first:
            filled = min(step + 1, window) * fresh
            order = np.random.default_rng([*key, step, 1]).permutation(max(filled, size))[:size] % filled
            rows = torch.from_numpy(order).to(device, non_blocking=True)
            yield {name: value.flatten(0, 1)[rows] for name, value in pool.items()}
