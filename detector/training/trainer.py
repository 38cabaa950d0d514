"""A resumable training run of a detector."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...geometry.errors import UserError
from ...learning.process_group import join_team
from ...learning.state import RunState, locked
from ...system.extras import require_extra
from ..checkpoints import save_model
from ..model import Model
from .feed import Source, batches
from .gradients import Gradients

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

_LOG_EVERY = 25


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
    rate: float = 1.0,
    origin: str = "random weights",
) -> Iterator[Progress]:
    """Train `model`, writing `out`/detector.safetensors and reporting every `save_every` seconds.

    `batch` is that of each process under `torchrun`; only the first of them reports. Each example is used
    about `reuse` times. `rate` scales the model's own learning rates, and `origin` says where its first
    weights came from. A run in `out` goes on where it stopped, and must have the same settings.
    """
    require_extra("train", "training the detector")
    from torch.utils.tensorboard import SummaryWriter

    if not sources or not all(0 < source.weight < np.inf for source in sources):
        raise UserError("training needs at least one source of frames, and each weight must be above zero")
    if not 0 < rate < np.inf:
        raise UserError(f"the rate is {rate}; give a factor above zero")
    with ExitStack() as stack:
        team = stack.enter_context(join_team(device))
        if team.rank == 0:
            stack.enter_context(locked(out))
        model.train().place(team.device)
        team.average([parameter.detach() for parameter in model.parameters()])
        optimiser, gradients = model.optimiser(), Gradients(model)
        settings = {"preset": model.preset, **model.settings, "seed": seed, "batch": batch * team.size}
        settings |= {"reuse": reuse, "rate": rate, "origin": origin}
        settings["sources"] = [f"{source.name}:{source.weight:g}" for source in sources]
        state = RunState(out / "detector.safetensors", settings, model, optimiser.parts)
        step, seconds = state.resume()

        def save_weights() -> None:
            spent = {"steps": step, "seconds": round(seconds), "device": team.device.type}
            save_model(state.weights, model, settings | spent)

        log = None
        if team.rank == 0:
            log = stack.enter_context(SummaryWriter(out / "logs", purge_step=step + 1))
            if step:
                save_weights()
        key, make = (seed, team.rank), model.example_maker()
        feed = batches(
            sources, make, step, key=key, size=batch, reuse=reuse, workers=workers, device=team.device
        )
        stack.enter_context(closing(feed))
        began, saved, spent = None, seconds, budget.spent(step, seconds)
        records: list[Tensor] = []
        while spent < 1:
            examples = next(feed)
            began = time.monotonic() - seconds if began is None else began
            terms = gradients(examples, int(np.random.default_rng([*key, step, 2]).integers(1 << 62)))
            records.append(torch.stack(list(terms.values())))
            team.average([parameter.grad for parameter in model.parameters() if parameter.grad is not None])
            optimiser.step(rate * model.rate(spent))
            step, seconds = step + 1, team.agree(time.monotonic() - began)
            spent = budget.spent(step, seconds)
            if spent >= 1 or seconds - saved >= save_every:
                if not all(value.isfinite().all() for value in model.state_dict().values()):
                    raise UserError(f"training diverged before step {step}; start again with a lower --rate")
                if log is not None:
                    state.save(step, seconds)
                    save_weights()
                    means = _log(log, list(terms), torch.stack(records).cpu(), step)
                    log.add_scalar("rate", rate * model.rate(min(spent, 1)), step)
                    log.flush()
                    yield Progress(step, seconds, min(spent, 1), means)
                saved, records = seconds, []


def _log(log: SummaryWriter, names: list[str], records: Tensor, last: int) -> dict[str, float]:
    """Write the terms (steps, names) of the steps up to `last`, and return their means."""
    names, step = [name.lstrip("_") for name in names], last - len(records)
    for part in records.split(_LOG_EVERY):
        step += len(part)
        for name, value in zip(names, part.mean(0).tolist(), strict=True):
            log.add_scalar(name, value, step)
    return dict(zip(names, records.mean(0).tolist(), strict=True))
