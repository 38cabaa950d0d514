"""Turning the options of `train detector` into a model and its sources of frames."""

from __future__ import annotations

import os
import re
from pathlib import Path

import torch

from ..detector.checkpoints import new_model, read_model
from ..detector.model import Model
from ..detector.training.feed import Source, fingerprint, stored_source
from ..generator.preset import load_preset
from ..generator.training.random_frames import RandomFrames
from ..geometry.camera import ZED2
from ..geometry.errors import UserError
from ..system.machine import usable_cores

_TRACED_WIDTH = 588
"""A little wider than an example, so that there is room to zoom in."""


def first_model(
    preset: str, representation: str | None, start_from: Path | None, seed: int
) -> tuple[Model, str]:
    """The model to train, and where its weights come from."""
    if representation is not None and preset != "paper":
        raise UserError("only the paper's model has a --representation; add --preset paper, or leave it out")
    settings = {} if representation is None else {"representation": representation}
    if start_from is None:
        torch.manual_seed(seed)
        return new_model(preset, **settings), "random weights"
    model = read_model(start_from)
    if model.preset != preset or not settings.items() <= model.settings.items():
        options = "".join(f" --{name} {value}" for name, value in model.settings.items())
        raise UserError(f"{start_from} holds another model; use --preset {model.preset}{options}")
    return model, f"weights {fingerprint(start_from.read_bytes())}"


def open_sources(data: list[str], stream: list[str], matched: float | None, preset: str) -> list[Source]:
    """The paper's model is made for one camera, so it gets full-size frames of that camera's scenes."""
    paper = preset == "paper"
    if not data and not stream:
        stream = ["tabletop"] if paper else ["desk:3", "tabletop"]
    if matched and not stream:
        raise UserError("--matched is for streamed frames; add --stream, or leave it out")
    share = matched if matched is not None else 0.0 if data else 0.2
    sources = [stored_source(Path(name), weight) for name, weight in map(_weighted, data)]
    for name, weight in map(_weighted, stream):
        frames = RandomFrames(load_preset(name), ZED2.width if paper else _TRACED_WIDTH, share)
        mark = fingerprint(frames.preset.model_dump_json().encode())
        sources.append(Source(f"{Path(name).name} (streamed, {share:g} matched, {mark})", frames, weight))
    return sources


def spare_cores() -> int:
    """For each of this machine's training processes, which need one core each."""
    return max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1, 0)


def _weighted(text: str) -> tuple[str, float]:
    match = re.fullmatch(r"(.+):(\d*\.?\d+)", text)
    return (match[1], float(match[2])) if match and not Path(text).exists() else (text, 1.0)
