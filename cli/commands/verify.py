"""`primitivepose verify`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ...geometry.errors import UserError
from ...system.wording import counted


def register(app: typer.Typer) -> None:
    @app.command()
    def verify(
        folder: Annotated[Path, typer.Argument(metavar="DIR", help="Any folder of frames, or one frame.")],
        quick: Annotated[bool, typer.Option("--quick", help="Look for the images; read none.")] = False,
        complete: Annotated[bool, typer.Option("--complete", help="Fail on an unfinished set too.")] = False,
        mark: Annotated[bool, typer.Option(help="Mark damaged frames, for `generate` to make again.")] = True,
    ) -> None:
        """Check that every frame is intact and that its labels agree with its images."""
        from ...dataset.verify import verify_folder
        from ...system.machine import usable_cores
        from ..progress import show_progress

        with show_progress() as show:
            verdict = verify_folder(folder, quick=quick, mark=mark, threads=usable_cores(), on_progress=show)
        for problem in verdict.problems:
            print(problem)
        count = counted(verdict.frames, "frame")
        unfinished = f"; {verdict.missing:,} missing, which `generate` will make" if verdict.missing else ""
        if verdict.problems:
            hint = "restore the files named above"
            if verdict.marked == len(verdict.problems):
                hint = "run the set's `generate` command again to remake them; the old files are kept"
            elif verdict.marked:
                hint = f"the set's `generate` command remakes {verdict.marked:,} of them; restore the others"
            raise UserError(f"{folder}: {count}, {len(verdict.problems):,} damaged{unfinished}; {hint}")
        if complete and verdict.missing:
            raise UserError(f"{folder}: {count}, all intact{unfinished}")
        print(f"{folder}: {count}, all {'present' if quick else 'intact'}{unfinished}")
