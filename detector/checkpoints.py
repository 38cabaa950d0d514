"""A detector's weights file: which model it is, its weights, and the recipe that made them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from ..geometry.errors import UserError
from ..learning.devices import choose_device
from ..learning.folding import fold_normalisation
from ..learning.weights import fill_network, read_weights, write_weights
from ..learning.workspace import reserve_workspace
from .model import Model

FORMAT = "primitivepose-detector/2"
FIRST_FORMAT = "primitivepose-detector/1"
SHIPPED = Path(__file__).parent / "weights" / "detector.safetensors"
PRESETS = ("default", "paper")


def new_model(preset: str = "default", **settings: Any) -> Model:
    """An untrained model of one of `PRESETS`."""
    if preset == "default":
        from .voting.model import VotingModel

        return VotingModel(**settings)
    if preset == "paper":
        from .paper.model import PaperModel

        return PaperModel(**settings)
    raise UserError(f"there is no detector preset {preset!r}; use {' or '.join(PRESETS)}")


def read_model(path: Path | str | None = None) -> Model:
    """The model in a weights file, or the shipped one, on the CPU and able to go on training."""
    path = Path(path or SHIPPED)
    weights, metadata = read_weights(path, [FIRST_FORMAT, FORMAT], "primitivepose train detector")
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            model = new_model(**json.loads(metadata["model"]))
    except (KeyError, TypeError, ValueError):
        raise UserError(f"{path} does not describe a known model; train or copy it again") from None
    if metadata["format"] == FIRST_FORMAT and model.preset == "default":
        weights = _migrated(weights, model)
    fill_network(model, weights, path)
    return model


def _migrated(weights: dict[str, Tensor], model: Model) -> dict[str, Tensor]:
    """The first format lacks two parts. It gets the shipped support network and an untrained mask head."""
    untrained = {key: value for key, value in model.state_dict().items() if key.startswith("mask_head.")}
    shipped = safetensors.torch.load_file(SHIPPED)
    return (
        untrained
        | {key: value for key, value in shipped.items() if key.startswith("support_network.")}
        | weights
    )


def load_model(path: Path | str | None = None, device: str | None = None) -> Model:
    """`read_model`, made fast for inference on `device` (CUDA if there is one)."""
    model = read_model(path)
    fold_normalisation(model)
    model.requires_grad_(False).place(choose_device(device))
    if model.device.type == "cpu":
        reserve_workspace()
    return model


def save_model(path: Path | str, model: Model, recipe: dict[str, Any] | None = None) -> None:
    """Kernels are stored as float16, which is finer than the bfloat16 that they run in."""
    weights = {key: value.half() if value.ndim > 1 else value for key, value in model.state_dict().items()}
    described = json.dumps({"preset": model.preset, **model.settings})
    write_weights(Path(path), FORMAT, weights, model=described, recipe=json.dumps(recipe or {}))
