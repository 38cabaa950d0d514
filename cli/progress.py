"""The progress display of every command, on standard error."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..system.progress import OnProgress
from ..system.progress_bar import Reporter


@contextlib.contextmanager
def show_progress(unit: str = "frames") -> Iterator[OnProgress]:
    """Gives the `on_progress` of a long call. Nothing shows before its first call."""
    reporter: Reporter | None = None
    with contextlib.ExitStack() as stack:

        def show(done: int, total: int | None) -> None:
            nonlocal reporter
            reporter = reporter or stack.enter_context(Reporter(0, total, unit))
            reporter.update(done, total)

        yield show
