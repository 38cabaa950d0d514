"""A resumable training run of the compact AANet."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...dataset.sample import Sample
from ...geometry.errors import UserError
from ...learning.devices import choose_device, fastest_dtype
from ...learning.optimiser import MuonOptimiser
from ...learning.state import RunState, locked
from ..checkpoints import load_compact, save_compact, trained_steps
from ..compact.network import STRIDE, CompactAANet
from .augment import augment
from .losses import matcher_loss

Batches = Callable[[int], Iterator[Sequence[Sample]]]
"""Given a step's number, that step's batch and all later ones."""

_SAVE_EVERY = 100
_WARM_UP = 60
_SMALLEST = 128  # On volumes only two cells high, oneDNN leaves bfloat16 weight gradients uninitialised.
_OBJECT_WEIGHT = 3.0


class Progress(NamedTuple):
    """Means over the steps since the last report; `bad2` is a share of the training pixels."""

    step: int
    loss: float
    bad2: float
    seconds: float


def train_matcher(
    batches: Batches,
    out: Path,
    steps: int,
    *,
    seed: int = 0,
    rate: float = 6e-3,
    start_from: Path | None = None,
    device: str | None = None,
    source: str = "",
) -> Iterator[Progress]:
    """Train up to step `steps`, reporting whenever `out`/matcher.safetensors has been written.

    The samples of a batch need `left`, `right` and true `depth`, all of one size whose sides are
    multiples of 32 from 128 up; pixels of objects in `instances` count more. A run in `out` goes on where
    it stopped; it must have the same `seed`, `rate` and `source` (any text that names the data).
    """
    with locked(out):
        torch.manual_seed(seed)
        where = choose_device(device)
        network = (load_compact(start_from) if start_from else CompactAANet()).to(where)
        optimiser = MuonOptimiser(network)
        settings = {"seed": seed, "rate": rate, "source": source}
        state = RunState(out / "matcher.safetensors", settings, network, optimiser.parts)
        step, seconds = state.resume()

        def save_weights() -> None:
            recipe = settings | {"steps": step, "seconds": round(seconds), "device": where.type}
            save_compact(state.weights, network, recipe)

        # The weights were deleted, or the run was stopped between writing its state and writing them.
        if step >= steps and trained_steps(state.weights) < step:
            save_weights()
        stream, began, records = batches(step), time.monotonic() - seconds, []
        while step < steps:
            tensors = _tensors(next(stream), np.random.default_rng([seed, step]))
            records.append(_learn(network, *(x.to(where) for x in tensors)))
            # The rate rises briefly, holds, and falls linearly over the last 60 % of the run.
            optimiser.step(rate * min((step + 1) / _WARM_UP, 1, (steps - step) / (0.6 * steps)))
            network.zero_grad()
            step += 1
            if step % _SAVE_EVERY == 0 or step == steps:
                seconds = time.monotonic() - began
                state.save(step, seconds)
                save_weights()
                loss, bad2 = torch.stack(records).mean(0).tolist()
                yield Progress(step, loss, bad2, seconds)
                records = []


def _tensors(batch: Sequence[Sample], rng: np.random.Generator) -> list[Tensor]:
    rows = []
    for sample in batch:
        if sample.left is None or sample.right is None or sample.depth is None:
            raise UserError(
                "training needs frames with both views and true depth; generate them without --keep"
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
    return [torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)]


def _learn(network: CompactAANet, left: Tensor, right: Tensor, truth: Tensor, weight: Tensor) -> Tensor:
    """Leaves one batch's gradients in the network, and returns its loss and bad-2."""
    truth = truth[:, None].nan_to_num(-1.0, -1.0, -1.0)
    reach = min(float(truth[..., ::4, ::4].quantile(0.995)) + 8, left.shape[2] / 2)
    max_disparity = max(int(reach) // 16 * 16 + 12, 44)
    known = (truth >= 0) & (truth <= max_disparity)
    scores, choices = network(left, right, max_disparity, fastest_dtype(left.device))
    loss, bad = matcher_loss(scores, choices, truth * known, known * weight[:, None])
    loss.backward()
    return torch.stack([loss.detach(), bad])
