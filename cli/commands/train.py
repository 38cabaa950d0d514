"""`primitivepose train`."""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

_train = typer.Typer(help="Train a network on generated data.", no_args_is_help=True)

Workers = Annotated[
    int | None,
    typer.Option(min=0, max=256, help="Processes that make examples; by default one a spare core."),
]


def register(app: typer.Typer) -> None:
    app.add_typer(_train, name="train")


@_train.callback()
def _show_each_checkpoint() -> None:
    logging.getLogger("primitivepose.learning").setLevel(logging.INFO)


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
    workers: Workers = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N; CUDA if there is one.")] = None,
) -> None:
    """Train the compact stereo matcher, and print the path of its weights."""
    from ..._training import train_matcher

    weights = train_matcher(
        out,
        steps=steps,
        data=data,
        start_from=start_from,
        rate=rate,
        seed=seed,
        workers=workers,
        device=device,
    )
    print(weights)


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
            help="Endless fresh scenes; may be repeated. With no --data, a mix of presets.",
        ),
    ] = None,
    matched: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="Fraction of streamed frames to render and match: 0.2, or 0 with --data."
        ),
    ] = None,
    validate: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Score on these frames, and keep the best weights.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="The step to stop at; 30,000 without --minutes.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(min=0, help="A time budget, counted over resumes.")] = None,
    batch: Annotated[int, typer.Option(min=1, max=1024, help="Examples in each process's step.")] = 64,
    reuse: Annotated[int, typer.Option(min=1, max=64, help="How often each example is used.")] = 4,
    workers: Workers = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1)] = 0,
    start_from: Annotated[Path | None, typer.Option(help="Weights to fine-tune, or `shipped`.")] = None,
    device: Annotated[str | None, typer.Option(help="cpu, cuda or cuda:N; CUDA if there is one.")] = None,
    rate: Annotated[
        float, typer.Option(min=0, help="Scales the learning rate; 0.2 suits fine-tuning.")
    ] = 1.0,
    save_every: Annotated[float, typer.Option(min=0, help="Seconds between checkpoints.")] = 30.0,
) -> None:
    """Train the detector, and print the path of its weights. Under torchrun, it uses several GPUs."""
    from ..._training import train_detector

    weights = train_detector(
        out,
        data=data or (),
        stream=stream or (),
        matched=matched,
        validate=validate,
        steps=steps,
        minutes=minutes,
        start_from=start_from,
        preset=preset,
        representation=representation,
        batch=batch,
        reuse=reuse,
        rate=rate,
        seed=seed,
        workers=workers,
        device=device,
        save_every=save_every,
    )
    if os.environ.get("RANK", "0") == "0":
        print(weights)
