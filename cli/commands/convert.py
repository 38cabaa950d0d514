"""`primitivepose convert`."""

from __future__ import annotations

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from ...system.wording import counted


def register(app: typer.Typer) -> None:
    @app.command()
    def convert(
        source: Annotated[
            Path, typer.Argument(metavar="DIR", help="A folder of frames, or a BOP, Siléane or _gt.yml set.")
        ],
        to: Annotated[str, typer.Option(metavar="FORMAT", help="bop, coco, webdataset, sileane or frames.")],
        out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
        split: Annotated[str, typer.Option(help="BOP: the split's folder, such as val or test.")] = "train",
        models_per_part: Annotated[
            int, typer.Option(help="BOP: start another data set after so many models.")
        ] = 100_000,
        frames_per_shard: Annotated[int, typer.Option(help="WebDataset: frames in each tar file.")] = 1000,
        sensor: Annotated[
            str | None, typer.Option(help="The camera to read in a BOP set of several.")
        ] = None,
        workers: Annotated[int | None, typer.Option(help="Processes.", show_default="one a core")] = None,
    ) -> None:
        """Write a set of frames as BOP, COCO, WebDataset or Siléane, or such a set as frames."""
        from ...dataset.exchange.convert import convert as convert_frames
        from ..progress import show_progress

        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So that it tidies up.
        with show_progress() as show:
            converted = convert_frames(
                source,
                out,
                to,
                split=split,
                models_per_part=models_per_part,
                frames_per_shard=frames_per_shard,
                sensor=sensor,
                workers=workers,
                on_progress=show,
            )
        for note in converted.notes:
            print(f"note: {note}", file=sys.stderr)
        print(f"{out}: {counted(converted.frames, 'frame')} as {to}")
