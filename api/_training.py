"""Training either network on generated scenes or stored frames."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch

from .dataset.folder import find_frames
from .dataset.storage import load_sample
from .detector.checkpoints import SHIPPED, new_model, read_model
from .detector.model import Model
from .detector.training import trainer as detector_trainer
from .detector.training.feed import Source, stored_source
from .evaluation.run import evaluate
from .generator.preset import load_preset
from .generator.training.matcher_batches import matcher_batches
from .generator.training.random_frames import RandomFrames
from .geometry.camera import ZED2
from .geometry.errors import UserError
from .learning.loop import BEST
from .learning.origins import describe_set, fingerprint, origin_of, spread_over
from .stereo.training import trainer as matcher_trainer
from .stereo.training.stored import stored_batches
from .system.machine import usable_cores
from .system.progress import OnProgress

_TRACED_WIDTH = 588
"""A little wider than an example, so that there is room to zoom in."""


def train_matcher(
    out: Path | str = "runs/stereo",
    *,
    steps: int = 14_000,
    data: Path | str | None = None,
    start_from: Path | str | None = None,
    rate: float = 6e-3,
    seed: int = 0,
    workers: int | None = None,
    device: str | None = None,
    on_progress: OnProgress | None = None,
) -> Path:
    """Train the compact stereo matcher, and return the path of its weights. The same call resumes.

    Args:
        out: The folder of the run. It gets matcher.safetensors and the run's state every 30 seconds.
        steps: The step to stop at.
        data: A folder of frames with both views and true depth; by default fresh scenes.
        start_from: Weights to fine-tune; by default random ones.
        rate: The peak learning rate.
        seed: Sets the first weights and every batch.
        workers: The processes that make the batches; by default one for each spare core.
        device: "cpu", "cuda" or "cuda:N"; by default CUDA if there is one.
        on_progress: Called at each checkpoint with the steps done and `steps`.
    """
    batches, source = partial(matcher_batches, seed), "generated"
    if data is not None:
        paths = find_frames(data)
        batches, source = partial(stored_batches, paths, seed), describe_set(Path(data), paths)
    matcher_trainer.train_matcher(
        batches,
        Path(out),
        steps,
        seed=seed,
        rate=rate,
        start_from=None if start_from is None else Path(start_from),
        workers=spare_cores() if workers is None else workers,
        device=device,
        source=source,
        on_progress=on_progress,
    )
    return Path(out, matcher_trainer.WEIGHTS)


def train_detector(
    out: Path | str = "runs/detector",
    *,
    data: Path | str | Sequence[Path | str] = (),
    stream: Path | str | Sequence[Path | str] = (),
    matched: float | None = None,
    validate: Path | str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    start_from: Path | str | None = None,
    preset: str = "default",
    representation: str | None = None,
    batch: int = 64,
    reuse: int = 4,
    rate: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    device: str | None = None,
    save_every: float = 30.0,
    on_progress: OnProgress | None = None,
) -> Path:
    """Train the detector, and return the path of its weights. The same call resumes.

    Args:
        out: The folder of the run.
        data: Folders of labelled frames, each as "DIR" or "DIR:WEIGHT".
        stream: Scene presets to draw fresh frames from, each as "PRESET" or "PRESET:WEIGHT".
        matched: The fraction of streamed frames that are rendered and matched; 0.2, or 0 with `data`.
        validate: A folder of labelled frames, on which the mean IoU is taken before training and twenty times
            during it. The weights with the best score are then kept, and theirs is the path returned.
        steps: The step to stop at; 30,000 without `minutes`.
        minutes: A budget of time, counted over resumes.
        start_from: Weights to fine-tune, or "shipped"; by default random ones.
        preset: The model, "default" or "paper".
        representation: The paper model's input, "disparity", "normals" or "scaled-normals".
        batch: The examples in each process's step.
        reuse: How often each example is used, on average.
        rate: A factor on the model's learning rates.
        seed: Sets the first weights and every batch.
        workers: The processes that make examples; by default one for each spare core.
        device: "cpu", "cuda" or "cuda:N"; by default CUDA if there is one.
        save_every: The seconds between checkpoints.
        on_progress: Called at each checkpoint with the steps done and their total, if that is known.
    """
    budget = detector_trainer.Budget(30_000 if steps is None and minutes is None else steps, minutes)
    first = None if start_from is None else SHIPPED if str(start_from) == "shipped" else Path(start_from)
    for report in detector_trainer.train_detector(
        first_model(preset, representation, first, seed),
        open_sources(_listed(data), _listed(stream), matched, preset),
        Path(out),
        budget,
        seed=seed,
        batch=batch,
        reuse=reuse,
        workers=spare_cores() if workers is None else workers,
        device=device,
        save_every=save_every,
        rate=rate,
        origin=origin_of(first),
        validation=None if validate is None else _validation(Path(validate)),
    ):
        if on_progress:
            on_progress(report.step, budget.steps)
    return Path(out, detector_trainer.WEIGHTS if validate is None else BEST)


def first_model(preset: str, representation: str | None, start_from: Path | None, seed: int) -> Model:
    """The model to train."""
    if representation is not None and preset != "paper":
        raise UserError(
            'only the paper\'s model has a `representation=`; add `preset="paper"`, or leave it out'
        )
    settings = {} if representation is None else {"representation": representation}
    if start_from is None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return new_model(preset, **settings)
    model = read_model(start_from)
    if model.preset != preset or not settings.items() <= model.settings.items():
        options = "".join(f" `{name}={value!r}`" for name, value in model.settings.items())
        raise UserError(f"{start_from} holds another model; use `preset={model.preset!r}`{options}")
    return model


def open_sources(
    data: Sequence[Path | str], stream: Sequence[Path | str], matched: float | None, preset: str
) -> list[Source]:
    """The paper's model is made for one camera, so it gets full-size frames of that camera's scenes."""
    paper = preset == "paper"
    if not data and not stream:
        stream = ["tabletop"] if paper else ["cell:3", "tote:3", "shelf", "desk", "tabletop"]
    if matched and not stream:
        raise UserError("`matched=` is for streamed frames; add `stream=`, or leave it out")
    fraction = matched if matched is not None else 0.0 if data else 0.2
    sources = [stored_source(Path(name), weight) for name, weight in map(_weighted, data)]
    for name, weight in map(_weighted, stream):
        frames = RandomFrames(load_preset(name), ZED2.width if paper else _TRACED_WIDTH, fraction)
        mark = fingerprint(frames.preset.model_dump_json().encode())
        sources.append(Source(f"{Path(name).name} (streamed, {fraction:g} matched, {mark})", frames, weight))
    return sources


def _validation(folder: Path) -> detector_trainer.Validation:
    """The mean IoU over at most a hundred of the frames, from their disparity or else their depth."""
    paths = find_frames(folder)
    name = describe_set(folder, paths)
    samples = [load_sample(path, ("disparity", "depth")) for path in spread_over(paths)]
    frames, depths = [sample.frame for sample in samples], []
    for sample in samples:
        disparity = sample.disparity
        depth = sample.depth if disparity is None else sample.frame.camera.disparity_to_depth(disparity)
        if depth is None:
            raise UserError(f"frames in {folder} have no `disparity` or `depth`; validate on some that have")
        depths.append(depth)
    if not any(frame.objects for frame in frames):
        raise UserError(f"the frames in {folder} have no `objects`; validate on generated or annotated ones")

    def score(model: Model) -> float:
        found = [model.detect(depth, frame.camera).frame for frame, depth in zip(frames, depths, strict=True)]
        return float(evaluate(frames, found).mean_iou)

    return detector_trainer.Validation(name, score)


def spare_cores() -> int:
    """For each of this machine's training processes, which need one core each."""
    return max(usable_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1, 0)


def _weighted(source: Path | str) -> tuple[str, float]:
    text = str(source)
    match = re.fullmatch(r"(.+):(\d*\.?\d+)", text)
    return (match[1], float(match[2])) if match and not Path(text).exists() else (text, 1.0)


def _listed(sources: Path | str | Sequence[Path | str]) -> Sequence[Path | str]:
    return [sources] if isinstance(sources, Path | str) else sources
