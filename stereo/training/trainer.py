"""A resumable training run of the compact AANet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...dataset.sample import Sample
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...learning.devices import choose_device, fastest_dtype
from ...learning.loader import load_steps
from ...learning.loop import Progress, Training, train
from ...learning.optimiser import MuonOptimiser
from ...learning.origins import origin_of
from ...learning.process_group import ProcessGroup
from ...system.progress import OnProgress
from ..checkpoints import load_compact, save_compact
from ..compact.network import STRIDE, CompactAANet
from .augment import augment
from .losses import matcher_loss

WEIGHTS = "matcher.safetensors"

_WARM_UP = 60
_SMALLEST = 128  # On volumes only two cells high, oneDNN leaves bfloat16 weight gradients uninitialised.
_OBJECT_WEIGHT = 3.0

SampleBatches = Callable[[int], Iterator[Sequence[Sample]]]


@dataclass(frozen=True)
class _AugmentedBatch:
    """An augmented batch. As arrays it needs no shared memory, of which containers have little."""

    left: Array
    right: Array
    truth: Array
    weight: Array


def train_matcher(
    batches: SampleBatches,
    out: Path,
    steps: int,
    *,
    seed: int = 0,
    rate: float = 6e-3,
    start_from: Path | None = None,
    workers: int = 0,
    device: str | None = None,
    source: str = "",
    save_every: float = 30.0,
    on_progress: OnProgress | None = None,
) -> list[Progress]:
    """Train up to step `steps`, and return a report for each time that `out`/matcher.safetensors was written.

    `batches(step)` gives that step's batch and all later ones. Their samples need `left`, `right` and true
    `depth`, all of one size whose sides are multiples of 32 from 128 up; pixels of objects in `instances`
    count more. A run in `out` goes on where it stopped; it must have the same `seed`, `rate`, `start_from`
    and `source` (any text that names the data).

    `workers` processes make and augment the batches ahead of time. They call `batches` anew for each step,
    and it must be possible to pickle it.
    """
    if steps < 1:
        raise UserError(f"`steps=` is {steps}; give at least 1")
    if workers < 0:
        raise UserError(f"`workers=` is {workers}; give 0 or more")
    where = choose_device(device)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = (load_compact(start_from) if start_from else CompactAANet()).to(where)

    def augmented(first: int) -> Iterator[_AugmentedBatch]:
        if workers:
            return load_steps(partial(_pairs_of_step, batches, seed), first, workers)
        return (_pairs(batch, seed, step) for step, batch in enumerate(batches(first), first))

    training = Training(
        network=network,
        optimiser=MuonOptimiser(network),
        settings={"seed": seed, "rate": rate, "source": source, "origin": origin_of(start_from)},
        batches=augmented,
        backward=lambda pairs, _: _backward(network, pairs, where),
        spent=lambda step, _: step / steps,
        # The rate rises briefly, holds, and falls linearly over the last 60 % of the run.
        rate=lambda step, _: rate * min((step + 1) / _WARM_UP, 1, (steps - step) / (0.6 * steps)),
        save=lambda path, recipe: save_compact(path, network, recipe),
    )
    reports = []
    for report in train(training, out / WEIGHTS, ProcessGroup(0, 1, where), save_every):
        reports.append(report)
        if on_progress:
            on_progress(report.step, steps)
    return reports


def _pairs_of_step(batches: SampleBatches, seed: int, step: int) -> _AugmentedBatch:
    return _pairs(next(batches(step)), seed, step)


def _pairs(batch: Sequence[Sample], seed: int, step: int) -> _AugmentedBatch:
    rng, rows = np.random.default_rng([seed, step]), []
    for sample in batch:
        if sample.left is None or sample.right is None or sample.depth is None:
            raise UserError(
                "training needs frames with both views and true depth; generate them without `keep=`"
            )
        if any(side % STRIDE or side < _SMALLEST for side in sample.depth.shape):
            raise UserError(
                f"the sides of a training pair must be multiples of {STRIDE}, from {_SMALLEST} up"
            )
        truth = sample.frame.camera.depth_to_disparity(sample.depth).astype(np.float32)
        weight = np.ones_like(truth)
        if sample.instances is not None:
            weight[sample.instances > 0] = _OBJECT_WEIGHT
        order = -1 if rng.random() < 0.1 else 1
        rows.append([x[::order] for x in (*augment(sample.left, sample.right, rng), truth, weight)])
    return _AugmentedBatch(*(np.stack(column) for column in zip(*rows, strict=True)))


def _backward(network: CompactAANet, pairs: _AugmentedBatch, device: torch.device) -> dict[str, Tensor]:
    """Leaves one batch's gradients in the network, and returns its loss and bad-2."""
    left, right, truth, weight = (
        torch.from_numpy(x).to(device) for x in (pairs.left, pairs.right, pairs.truth, pairs.weight)
    )
    truth = truth[:, None].nan_to_num(-1.0, -1.0, -1.0)
    reach = min(float(truth[..., ::4, ::4].quantile(0.995)) + 8, left.shape[2] / 2)
    max_disparity = max(int(reach) // 16 * 16 + 12, 44)
    known = (truth >= 0) & (truth <= max_disparity)
    scores, choices = network(left, right, max_disparity, fastest_dtype(device))
    loss, bad = matcher_loss(scores, choices, truth * known, known * weight[:, None])
    network.zero_grad()
    loss.backward()
    return {"loss": loss.detach(), "bad2": bad}
