"""The resumable training loop of both networks."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor, nn

from ..geometry.errors import UserError
from ..system.extras import has_extra
from ..system.locks import locked
from .optimiser import Optimiser
from .process_group import ProcessGroup
from .state import RunState

logger = logging.getLogger(__name__)

AnyBatch = TypeVar("AnyBatch")

BEST = "best.safetensors"
"""The weights that had the best validation score."""

_LOG_EVERY = 25
_VALIDATIONS = 20  # Over a run, besides the one before its first step.


class Progress(NamedTuple):
    """`spent` is the fraction of the budget, and `terms` are the loss's, as means since the last report."""

    step: int
    seconds: float
    spent: float
    terms: dict[str, float]


@dataclass(frozen=True)
class Training(Generic[AnyBatch]):
    """What the loop needs to know of a network and its data. A run resumes only with the same `settings`."""

    network: nn.Module
    optimiser: Optimiser
    settings: dict[str, Any]
    batches: Callable[[int], Iterator[AnyBatch]]
    """Given a step's number, that step's batch and all later ones."""
    backward: Callable[[AnyBatch, int], dict[str, Tensor]]
    """Given a batch and its step, leaves the gradients in the network and returns the terms to report."""
    spent: Callable[[int, float], float]
    """The fraction of the budget that so many steps and seconds use up."""
    rate: Callable[[int, float], float]
    """The learning rate, given the step and the fraction of the budget that is spent."""
    save: Callable[[Path, dict[str, Any]], None]
    """Writes the weights with their recipe."""
    validate: Callable[[], float] | None = None
    """Scores the network on frames that it does not learn from; higher is better."""


def train(
    training: Training[Any], weights: Path, group: ProcessGroup, save_every: float
) -> Iterator[Progress]:
    """Train, writing `weights` and the run's state beside them and reporting every `save_every` seconds.

    Only the first process of the group writes and reports.
    """
    network, out, first = training.network, weights.parent, group.rank == 0
    with ExitStack() as stack:
        if first:
            busy = f"another run is training in {out}; wait for it, or choose another `out=`"
            stack.enter_context(locked(out / ".lock", busy))
        group.all_reduce([parameter.detach() for parameter in network.parameters()])
        state = RunState(weights, training.settings, network, training.optimiser.parts)
        step, seconds = state.resume()

        def save_weights(path: Path = weights) -> None:
            spent = {"steps": step, "seconds": round(seconds), "device": group.device.type}
            curve = {"validation": state.validation} if state.validation else {}
            training.save(path, training.settings | spent | curve)

        def validate() -> None:
            """If it is due. The state is saved afterwards, so `BEST` is never behind the scores in it."""
            last = training.spent(*state.validation[-1][:2]) if state.validation else -1
            if training.validate is None or spent < min(last + 1 / _VALIDATIONS, 1) or last >= spent:
                return
            score, earlier = training.validate(), [score for *_, score in state.validation]
            state.validation.append((step, seconds, score))
            if score > max(earlier, default=-math.inf):
                save_weights(out / BEST)
            if log is not None:
                log.add_scalar("validation", score, step)
            before = f" ({earlier[0]:.3f} before training)" if earlier else ""
            logger.info(f"step {step}  validation {score:.3f}{before}")

        log = None
        if first and has_extra("train"):
            from torch.utils.tensorboard import SummaryWriter

            log = stack.enter_context(SummaryWriter(out / "logs", purge_step=step + 1))
        if first and step:  # A run can be stopped between writing its state and its weights.
            save_weights()
        batches = training.batches(step)
        began, saved, spent = None, seconds, training.spent(step, seconds)
        records: list[Tensor] = []
        if first:
            validate()
        while spent < 1:
            batch = next(batches)
            began = time.monotonic() - seconds if began is None else began
            terms, rate = training.backward(batch, step), training.rate(step, spent)
            records.append(torch.stack(list(terms.values())))
            group.all_reduce([p.grad for p in network.parameters() if p.grad is not None])
            training.optimiser.step(rate)
            step, seconds = step + 1, group.mean(time.monotonic() - began)
            spent = training.spent(step, seconds)
            if spent < 1 and seconds - saved < save_every:
                continue
            if not all(value.isfinite().all() for value in network.state_dict().values()):
                raise UserError(f"training diverged before step {step}; start again with a lower `rate=`")
            if first:
                validate()
                state.save(step, seconds)
                save_weights()
                names, values = [name.lstrip("_") for name in terms], torch.stack(records).cpu()
                if log is not None:
                    _write_curves(log, names, values, step, rate)
                means = dict(zip(names, values.mean(0).tolist(), strict=True))
                yield _logged(Progress(step, seconds, min(spent, 1), means))
            saved, records = seconds, []


def _write_curves(log: Any, names: list[str], values: Tensor, last: int, rate: float) -> None:
    """For TensorBoard: the `values` (steps, names) of the steps up to `last`."""
    step = last - len(values)
    for part in values.split(_LOG_EVERY):
        step += len(part)
        for name, value in zip(names, part.mean(0).tolist(), strict=True):
            log.add_scalar(name, value, step)
    log.add_scalar("rate", rate, last)
    log.flush()


def _logged(progress: Progress) -> Progress:
    step, seconds, spent, terms = progress
    left = seconds / spent * (1 - spent) / 60
    logger.info(f"step {step}  loss {terms['loss']:.3f}  {spent:.0%} done  {left:.0f} min left")
    return progress
