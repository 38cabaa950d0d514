"""A resumable training run of a detector."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...geometry.errors import UserError
from ...geometry.extras import require_extra
from ...stereo.devices import keep_freed_memory
from ...stereo.training.runs import RunState, locked
from ..checkpoints import save_model
from ..model import Model
from .feed import Source, batches
from .gradients import Gradients
from .team import join_team


@dataclass(frozen=True)
class Budget:
    """A run ends after `steps` or `minutes`, whichever comes first, and its schedule is fitted to that."""

    steps: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.steps, self.minutes) if limit is not None]
        if not limits or not all(limit > 0 for limit in limits):
            raise UserError("training needs a budget; give --steps or --minutes, above zero")

    def spent(self, step: int, seconds: float) -> float:
        """The share that is used up."""
        return max(step / (self.steps or np.inf), seconds / 60 / (self.minutes or np.inf))


class Progress(NamedTuple):
    """`spent` is the share of the budget, and `terms` are the loss's, as means since the last report."""

    step: int
    seconds: float
    spent: float
    terms: dict[str, float]


def train_detector(
    model: Model,
    sources: Sequence[Source],
    out: Path,
    budget: Budget,
    *,
    seed: int = 0,
    batch: int = 64,
    reuse: int = 1,
    workers: int = 0,
    device: str | None = None,
    save_every: float = 30.0,
) -> Iterator[Progress]:
    """Train `model`, writing `out`/detector.safetensors and reporting every `save_every` seconds.

    `batch` is that of each process under `torchrun`; only the first of them reports. Each example is used
    about `reuse` times. A run in `out` goes on where it stopped, and must have the same settings.
    """
    require_extra("train", "training the detector")
    from torch.utils.tensorboard import SummaryWriter

    if not sources or not all(0 < source.weight < np.inf for source in sources):
        raise UserError("training needs at least one source of frames, and each weight must be above zero")
    keep_freed_memory()
    with ExitStack() as stack:
        team = stack.enter_context(join_team(device))
        if team.rank == 0:
            stack.enter_context(locked(out))
        model.train().to(team.device, memory_format=torch.channels_last)
        team.average([parameter.detach() for parameter in model.parameters()])
        optimiser, gradients = model.optimiser(), Gradients(model)
        settings = {"preset": model.preset, **model.settings, "seed": seed, "batch": batch * team.size}
        settings |= {"reuse": reuse, "sources": {source.name: source.weight for source in sources}}
        state = RunState(out / "detector.safetensors", settings, model, optimiser.parts)
        step, seconds = state.resume()
        log = (
            stack.enter_context(SummaryWriter(out / "logs", purge_step=step + 1)) if team.rank == 0 else None
        )
        key = (seed, team.rank)
        feed = batches(
            sources,
            model.example_maker(),
            step,
            key=key,
            size=batch,
            reuse=reuse,
            workers=workers,
            device=team.device,
        )
        stack.enter_context(closing(feed))
        began, saved, spent = time.monotonic() - seconds, seconds, budget.spent(step, seconds)
        records: list[Tensor] = []
        while spent < 1:
            terms = gradients(next(feed), int(np.random.default_rng([*key, step, 2]).integers(1 << 62)))
            records.append(torch.stack(list(terms.values())))
            team.average([parameter.grad for parameter in model.parameters() if parameter.grad is not None])
            optimiser.step(model.rate(spent))
            step, seconds = step + 1, team.agree(time.monotonic() - began)
            spent = budget.spent(step, seconds)
            if spent >= 1 or seconds - saved >= save_every:
                means = dict(
                    zip(
                        (name.lstrip("_") for name in terms),
                        torch.stack(records).mean(0).tolist(),
                        strict=True,
                    )
                )
                saved, records = seconds, []
                if log is not None:
                    state.save(step, seconds)
                    recipe = settings | {"steps": step, "seconds": round(seconds), "device": team.device.type}
                    save_model(state.weights, model, recipe)
                    for name, value in (means | {"rate": model.rate(min(spent, 1))}).items():
                        log.add_scalar(name, value, step)
                    log.flush()
                    yield Progress(step, seconds, min(spent, 1), means)
