"""Ending a command that went on after some of its inputs failed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ..geometry.errors import UserError
from .flags import as_flags

if TYPE_CHECKING:
    from ..stereo.recordings.reader import Failure

_MAX_LINES = 10


def note_skipped(skipped: Sequence[Path]) -> None:
    if skipped:
        count, first = len(skipped), skipped[0]
        typer.echo(f"Images that belong to no pair were left out ({count}), such as {first}.", err=True)


def raise_failures(failures: Sequence[Failure]) -> None:
    """Print a line for each cause, and raise the last as the command's error."""
    if not failures:
        return
    # A wrong calibration fails every recording alike, which is worth one line.
    causes = {failure.cause: failure for failure in reversed(failures)}
    *others, last = list(causes.values())[:_MAX_LINES][::-1]
    for line in others:
        typer.echo(f"error: {as_flags(line)}", err=True)
    more = len(failures) - len(others) - 1
    raise UserError(last + (f" ({more} more failed)" if more else ""))
