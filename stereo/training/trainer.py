"""A resumable training run of the compact AANet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...dataset.sample import Sample
from ...geometry.errors import UserError
from ...learning.devices import choose_device, fastest_dtype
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


def train_matcher(
    batches: Callable[[int], Iterator[Sequence[Sample]]],
    out: Path,
    steps: int,
    *,
    seed: int = 0,
    rate: float = 6e-3,
    start_from: Path | None = None,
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
    """
    if steps < 1:
        raise UserError(f"`steps=` is {steps}; give at least 1")
    where = choose_device(device)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = (load_compact(start_from) if start_from else CompactAANet()).to(where)

    def backward(batch: Sequence[Sample], step: int) -> dict[str, Tensor]:
        tensors = _tensors(batch, np.random.default_rng([seed, step]))
        return _backward(network, *(tensor.to(where) for tensor in tensors))

    training = Training(
        network=network,
        optimiser=MuonOptimiser(network),
        settings={"seed": seed, "rate": rate, "source": source, "origin": origin_of(start_from)},
        batches=batches,
        backward=backward,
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


def _tensors(batch: Sequence[Sample], rng: np.random.Generator) -> list[Tensor]:
    rows = []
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
    return [torch.from_numpy(np.stack(column)) for column in zip(*rows, strict=True)]


def _backward(
    network: CompactAANet, left: Tensor, right: Tensor, truth: Tensor, weight: Tensor
) -> dict[str, Tensor]:
    """Leaves one batch's gradients in the network, and returns its loss and bad-2."""
    truth = truth[:, None].nan_to_num(-1.0, -1.0, -1.0)
    reach = min(float(truth[..., ::4, ::4].quantile(0.995)) + 8, left.shape[2] / 2)
    max_disparity = max(int(reach) // 16 * 16 + 12, 44)
    known = (truth >= 0) & (truth <= max_disparity)
    scores, choices = network(left, right, max_disparity, fastest_dtype(left.device))
    loss, bad = matcher_loss(scores, choices, truth * known, known * weight[:, None])
    network.zero_grad()
    loss.backward()
    return {"loss": loss.detach(), "bad2": bad}
