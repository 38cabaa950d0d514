"""Progress on standard error."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from ..system.progress_bar import Reporter


@contextlib.contextmanager
def frame_progress() -> Iterator[Callable[[int, int], None]]:
    """Gives a function of the frames done and their total. Nothing shows before its first call."""
    reporter: Reporter | None = None
    with contextlib.ExitStack() as stack:

        def show(done: int, total: int) -> None:
            nonlocal reporter
            reporter = reporter or stack.enter_context(Reporter(0, total))
            reporter.advance(done - reporter.done)

        yield show


def terminal_bar() -> Progress:
    """For work of unknown length or in several steps; use it in a `with`. It shows only on a terminal."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
