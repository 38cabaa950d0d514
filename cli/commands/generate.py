"""`primitivepose generate`."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from ...geometry.errors import UserError
from ..camera_option import Baseline, CameraCommand, CameraFiles, parse_size
from ..flags import as_flags

_MESHES = "Your own meshes"


class _GenerateCommand(CameraCommand):
    """`--meshes` and `--mesh-size` take all the words up to the next option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = ""
        for word in args:
            if word.startswith("-"):
                option = word.partition("=")[0]
            elif option in ("--meshes", "--mesh-size") and spread[-1] != option:
                spread.append(option)
            spread.append(word)
        return super().parse_args(ctx, spread)


def register(app: typer.Typer) -> None:
    app.command("generate", cls=_GenerateCommand)(command)


def command(
    n: Annotated[int, typer.Option("--n", "-n", help="Frames in the whole set; a larger number extends it.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The set's folder.")] = Path("data/primitives"),
    seed: Annotated[int, typer.Option(help="Another seed gives other scenes.")] = 0,
    preset: Annotated[
        str,
        typer.Option(
            metavar="NAME|FILE",
            help="tabletop, desk, paper, household, pile, tote, shelf, cell or a YAML file.",
        ),
    ] = "tabletop",
    meshes: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE|FOLDER...",
            help="STL, OBJ, PLY or GLB, in place of the preset's objects.",
            rich_help_panel=_MESHES,
        ),
    ] = None,
    mesh_unit: Annotated[
        str | None,
        typer.Option(metavar="m|cm|mm|in", help="Their unit.", show_default="m", rich_help_panel=_MESHES),
    ] = None,
    mesh_size: Annotated[
        list[float] | None,
        typer.Option(
            metavar="MIN [MAX]",
            help="Scale each object's longest side to so many metres.",
            show_default="their true size",
            rich_help_panel=_MESHES,
        ),
    ] = None,
    mesh_symmetry: Annotated[
        str | None, typer.Option(help="none, box, revolution or sphere.", rich_help_panel=_MESHES)
    ] = None,
    textures: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Photographs that cover the objects and the room.")
    ] = None,
    camera: CameraFiles = None,
    size: Annotated[
        str | None, typer.Option(metavar="WxH", help="Pick or scale the camera to this size.")
    ] = None,
    baseline: Baseline = None,
    projector: Annotated[
        bool | None,
        typer.Option(help="Infrared pairs under a dot projector.", show_default="on for d435 and d415"),
    ] = None,
    views: Annotated[int, typer.Option(metavar="K", help="Consecutive frames of each arrangement.")] = 1,
    motion: Annotated[
        str, typer.Option(help="The camera in these: scattered, or handheld for a smooth path.")
    ] = "scattered",
    engine: Annotated[
        str | None, typer.Option(help="workbench, eevee, cycles or raycast.", show_default="the preset's")
    ] = None,
    matcher: Annotated[str, typer.Option(help="aanet, sgbm or none.")] = "aanet",
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="AANet's weights.", show_default="the shipped ones")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND,...",
            help="The images to store: left, right, disparity, depth, instances, confidence "
            "(together: default), disparity_image, normals, scaled_normals; or all, or none.",
        ),
    ] = None,
    png: Annotated[bool, typer.Option("--png", help="Store the views as PNG instead of JPEG.")] = False,
    workers: Annotated[
        int | None, typer.Option(help="Processes on each computer.", show_default="one a core")
    ] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Make every Nth scene, from scene I.")] = "0/1",
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Work on a Ray cluster: auto or HOST:PORT.")
    ] = None,
    blender: Annotated[
        str | None, typer.Option(metavar="PATH", help="Blender's executable.", show_default="the bpy module")
    ] = None,
    device: Annotated[
        str | None, typer.Option(help="Where AANet runs: cpu, cuda or cuda:N.", show_default="every GPU")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Print no progress.")] = False,
) -> None:
    """Render stereo pairs, match them and write a labelled data set. The same command resumes it."""
    if mesh_size and len(mesh_size) > 2:
        raise UserError("--mesh-size takes one length, or the least and the most")
    _stop_on_signals()
    try:
        from ...generator.run.generate import generate
        from ...system.progress_bar import REWORD

        REWORD.set(as_flags)
        with contextlib.redirect_stdout(sys.stderr):  # Ray prints news of its nodes.
            summary = generate(
                n,
                out,
                seed=seed,
                preset=preset,
                meshes=meshes or None,
                mesh_unit=mesh_unit,
                mesh_size=(mesh_size[0], mesh_size[-1]) if mesh_size else None,
                mesh_symmetry=mesh_symmetry,
                textures=textures,
                camera=camera,
                size=parse_size(size),
                baseline=baseline,
                projector=projector,
                views=views,
                motion=motion,
                engine=engine,
                matcher=matcher,
                weights=weights,
                keep=keep or None,
                png=png,
                workers=workers,
                shard=shard,
                ray=ray,
                blender=blender,
                device=device,
                quiet=quiet,
            )
    except _Stop as stop:
        if not quiet:
            with contextlib.suppress(OSError):
                print(f"stopped by {stop.number.name}; the same command resumes", file=sys.stderr)
        raise typer.Exit(128 + stop.number) from None
    print(summary)


class _Stop(BaseException):
    def __init__(self, number: int) -> None:
        self.number = signal.Signals(number)


def _stop_on_signals() -> None:
    """The first signal ends the run in good order, and a later one at once. `nohup` is respected."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)

    first: float | None = None

    def stop(number: int, _: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            raise _Stop(number)
        if time.monotonic() - first > 1:  # `timeout` and some shells send the same signal twice.
            os._exit(128 + number)

    for number in numbers:
        signal.signal(number, stop)
