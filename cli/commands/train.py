"""`primitivepose train`."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

_train = typer.Typer(help="Train a network on generated data.", no_args_is_help=True)


def register(app: typer.Typer) -> None:
    app.add_typer(_train, name="train")


@_train.command()
def stereo(
    out: Annotated[Path, typer.Option(help="Folder of the run; the same command resumes it.")] = Path(
        "runs/stereo"
    ),
    steps: Annotated[
        int, typer.Option(min=1, help="The step to stop at; a larger one extends a run.")
    ] = 14_000,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1)] = 0,
    rate: Annotated[float, typer.Option(min=0, help="Peak learning rate.")] = 6e-3,
    start_from: Annotated[Path | None, typer.Option(help="Weights to begin with, not random ones.")] = None,
    data: Annotated[Path | None, typer.Option(help="Stored frames to learn from, not fresh scenes.")] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N; CUDA if there is one.")] = None,
) -> None:
    """Train the compact stereo matcher, and print the path of its weights."""
    from ...stereo.training.trainer import train_matcher

    if data is None:
        from ...generator.training.matcher_batches import matcher_batches

        batches, source = partial(matcher_batches, seed), "generated"
    else:
        from ...stereo.training.stored import stored_batches

        batches, source = partial(stored_batches, data, seed), data.resolve().name
    run = train_matcher(
        batches, out, steps, seed=seed, rate=rate, start_from=start_from, device=device, source=source
    )
    for step, loss, bad2, seconds in run:
        left = seconds / step * (steps - step) / 60
        print(f"step {step}/{steps}  loss {loss:.3f}  bad-2 {bad2:.1%}  {left:.0f} min left", file=sys.stderr)
    print(out / "matcher.safetensors")


@_train.command()
def detector(
    out: Annotated[Path, typer.Option(help="Folder of the run; the same command resumes it.")] = Path(
        "runs/detector"
    ),
    preset: Annotated[str, typer.Option(help="The model: default, or paper for the paper's.")] = "default",
    representation: Annotated[
        str | None, typer.Option(help="The paper model's input: disparity, normals or scaled-normals.")
    ] = None,
    data: Annotated[
        list[str] | None, typer.Option(metavar="DIR[:WEIGHT]", help="A stored set; may be repeated.")
    ] = None,
    stream: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PRESET[:WEIGHT]",
            help="Endless fresh scenes; may be repeated. With no --data, desk and tabletop.",
        ),
    ] = None,
    matched: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="Share of streamed frames to render and match: 0.2, or 0 with --data."
        ),
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="The step to stop at; 30,000 without --minutes.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(min=0, help="A time budget, counted over resumes.")] = None,
    batch: Annotated[int, typer.Option(min=1, max=1024, help="Examples in each process's step.")] = 64,
    reuse: Annotated[int, typer.Option(min=1, max=64, help="How often each example is used.")] = 4,
    workers: Annotated[
        int | None,
        typer.Option(min=0, max=256, help="Processes that make examples; by default one a spare core."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1)] = 0,
    start_from: Annotated[
        Path | None, typer.Option(help="Weights to begin with; they set the model.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N; CUDA if there is one.")] = None,
    rate: Annotated[
        float, typer.Option(min=0, help="Scales the learning rate; 0.2 suits fine-tuning.")
    ] = 1.0,
    save_every: Annotated[float, typer.Option(min=0, help="Seconds between checkpoints.")] = 30.0,
) -> None:
    """Train the detector, and print the path of its weights. Under torchrun, it uses several GPUs."""
    from ...detector.training.trainer import Budget, train_detector
    from ..detector_training import first_model, open_sources, spare_cores

    budget = Budget(30_000 if steps is None and minutes is None else steps, minutes)
    model, origin = first_model(preset, representation, start_from, seed)
    run = train_detector(
        model,
        open_sources(data or [], stream or [], matched, preset),
        out,
        budget,
        seed=seed,
        batch=batch,
        reuse=reuse,
        workers=spare_cores() if workers is None else workers,
        device=device,
        save_every=save_every,
        rate=rate,
        origin=origin,
    )
    for step, seconds, spent, terms in run:
        left = seconds / spent * (1 - spent) / 60
        print(
            f"step {step}  loss {terms['loss']:.3f}  {spent:.0%} done  {left:.0f} min left", file=sys.stderr
        )
    if os.environ.get("RANK", "0") == "0":
        print(out / "detector.safetensors")
