"""The state from which a training run resumes."""

from __future__ import annotations

import io
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ..geometry.errors import UserError
from ..system.files import write_atomically


@dataclass(frozen=True)
class RunState:
    """`state.pt` beside the run's `weights`. It resumes only with the `settings` that it was saved with."""

    weights: Path
    settings: dict[str, Any]
    network: nn.Module
    optimisers: Sequence[torch.optim.Optimizer]
    validation: list[tuple[int, float, float]] = field(default_factory=list)
    """The step, the seconds and the score of each validation."""

    def resume(self) -> tuple[int, float]:
        """Load the state if there is one, and return the steps and the seconds that it has trained for."""
        out = self.weights.parent
        if not (out / "state.pt").exists():
            if self.weights.exists():
                raise UserError(f"{out} holds weights but no run to resume; choose another `out=`")
            return 0, 0.0
        content = io.BytesIO((out / "state.pt").read_bytes())
        try:
            state = torch.load(content, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, ValueError, pickle.UnpicklingError):
            raise UserError(
                f"{out / 'state.pt'} is damaged; go on in another `out=` with `start_from={self.weights}`"
            ) from None
        if changed := {
            name: was for name, was in state["settings"].items() if self.settings.get(name) != was
        }:
            told = ", ".join(f"{name} {was}" for name, was in changed.items())
            raise UserError(f"{out} holds a run with {told}; use those, or choose another `out=`")
        if state["network"].keys() != self.network.state_dict().keys():
            raise UserError(
                f"{out} trained an earlier network; go on in another `out=` with `start_from={self.weights}`"
            )
        self.network.load_state_dict(state["network"])
        for part, saved in zip(self.optimisers, state["optimisers"], strict=True):
            part.load_state_dict(saved)
        self.validation.extend(state.get("validation", ()))
        return state["step"], state["seconds"]

    def save(self, step: int, seconds: float) -> None:
        state = {
            "validation": self.validation,
            "network": self.network.state_dict(),
            "optimisers": [o.state_dict() for o in self.optimisers],
        }
        buffer = io.BytesIO()
        torch.save({"settings": self.settings, "step": step, "seconds": seconds, **state}, buffer)
        write_atomically(self.weights.parent / "state.pt", buffer.getvalue())
