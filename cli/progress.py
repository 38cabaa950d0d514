"""Progress on standard error for a function that takes `on_progress`."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from ..generator.run.progress import Reporter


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
