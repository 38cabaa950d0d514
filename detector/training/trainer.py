"""A resumable training run of a detector."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...geometry.errors import UserError
from ...learning.loop import Progress, Training, train
from ...learning.process_group import join_process_group
from ...system.extras import require_extra
from ..checkpoints import save_model
from ..model import Model
from .feed import Source, batches
from .gradients import Gradients

WEIGHTS = "detector.safetensors"


@dataclass(frozen=True)
class Budget:
    """A run ends after `steps` or `minutes`, whichever comes first, and its schedule is fitted to that."""

    steps: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.steps, self.minutes) if limit is not None]
        if not limits or not all(limit > 0 for limit in limits):
            raise UserError("training needs a budget; give `steps=` or `minutes=`, above zero")

    def spent(self, step: int, seconds: float) -> float:
        """The fraction that is used up."""
        return max(step / (self.steps or np.inf), seconds / 60 / (self.minutes or np.inf))


class Validation(NamedTuple):
    """`score` rates a model, higher being better. `name` tells it from others when a run resumes."""

    name: str
    score: Callable[[Model], float]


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
    validation: Validation | None = None,
) -> Iterator[Progress]:
    """Train `model` as reports are asked for, writing `out`/detector.safetensors before each one.

    `batch` is that of each process under `torchrun`; only the first of them reports. Each example is used
    about `reuse` times. `rate` scales the model's own learning rates, and `origin` says where its first
    weights came from. A run in `out` goes on where it stopped, and must have the same settings.
    """
    require_extra("train", "training the detector")
    if not sources or not all(0 < source.weight < np.inf for source in sources):
        raise UserError("training needs at least one source of frames, and each weight must be above zero")
    if not 0 < rate < np.inf:
        raise UserError(f"the rate is {rate}; give a factor above zero")
    with join_process_group(device) as group:
        model.train().place(group.device)
        key, make, gradients = (seed, group.rank), model.example_maker(), Gradients(model)
        settings = {"preset": model.preset, **model.settings, "seed": seed, "batch": batch * group.size}
        settings |= {"reuse": reuse, "rate": rate, "origin": origin}
        settings["sources"] = [f"{source.name}:{source.weight:g}" for source in sources]
        settings["validated_on"] = validation and validation.name
        training = Training(
            network=model,
            optimiser=model.optimiser(),
            settings=settings,
            batches=lambda first: batches(
                sources, make, first, key=key, size=batch, reuse=reuse, workers=workers, device=group.device
            ),
            backward=lambda examples, step: gradients(examples, _step_seed(key, step)),
            spent=budget.spent,
            rate=lambda _, spent: rate * model.rate(spent),
            save=lambda path, recipe: save_model(path, model, recipe),
            validate=partial(_validate, model, validation) if validation else None,
        )
        yield from train(training, out / WEIGHTS, group, save_every)


def _validate(model: Model, validation: Validation) -> float:
    score = validation.score(model.eval())
    model.train()
    return score


def _step_seed(key: tuple[int, int], step: int) -> int:
    return int(np.random.default_rng([*key, step, 2]).integers(1 << 62))
