"""Progress on standard error: a bar on a terminal, and in a log file dated lines that grow rarer."""

from __future__ import annotations

import contextlib
import sys
import time
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

REWORD: ContextVar[Callable[[str], str]] = ContextVar("REWORD", default=str)
"""Applied to each message, so that a command can show its flags for the library's argument names."""

_RATE_SECONDS = 120.0
_LOG_SECONDS = (5.0, 600.0)


class Reporter:
    """Follows work of which `done` of `total` `unit`s are there at its start; use it in a `with`."""

    def __init__(self, done: int, total: int | None, unit: str = "frames", quiet: bool = False) -> None:
        self.done, self.total, self._unit, self._quiet = done, total, unit, quiet
        self._found = done
        self._start = self._logged = time.monotonic()
        self._marks: deque[tuple[float, int]] = deque()
        console = Console(stderr=True)
        self._bar = None
        if not quiet and console.is_interactive:
            self._bar = Progress(
                BarColumn(bar_width=None), TextColumn("{task.description}"), console=console, transient=True
            )
            self._task = self._bar.add_task("starting", total=total, completed=done)

    def __enter__(self) -> Reporter:
        if self._bar:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            with contextlib.suppress(OSError):
                self._bar.stop()

    def say(self, text: str) -> None:
        """A message. A closed terminal or a log on a full disk does not stop the run."""
        text = REWORD.get()(text)
        with contextlib.suppress(OSError):
            if self._bar:
                self._bar.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)
            elif not self._quiet:
                print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=sys.stderr, flush=True)

    def update(self, done: int, total: int | None) -> None:
        """An `OnProgress`. A count that falls begins a new step; an unchanged one keeps a slow log alive."""
        now = time.monotonic()
        if done < self.done:
            self._marks.clear()
        if done != self.done:
            self._marks.append((now, done))
            while len(self._marks) > 20 and now - self._marks[0][0] > _RATE_SECONDS:
                self._marks.popleft()
        self.done, self.total = done, total
        if self._bar:
            self._bar.update(self._task, completed=done, total=total, description=self.status())
        elif now - self._logged >= min(max((now - self._start) / 5, _LOG_SECONDS[0]), _LOG_SECONDS[1]):
            self._logged = now
            self.say(self.status())

    def status(self) -> str:
        """The count, the recent rate and the time left. Starting up is not part of the rate."""
        now, text = time.monotonic(), f"{self.done:,} {self._unit}"
        if self.total:
            percent = self.done * 1000 // self.total / 10
            text = f"{self.done:,}/{self.total:,} {self._unit} ({percent:.1f} %)"
        if len(self._marks) < 2 or now - self._marks[0][0] < 0.5:
            return text if self.done > self._found else f"{text}, starting"
        then, before = self._marks[0]
        rate = (self.done - before) / (now - then)
        left = f", {duration((self.total - self.done) / rate)} left" if self.total else ""
        return f"{text}, {rate:.3g} {self._unit}/s{left}"


def duration(seconds: float) -> str:
    """In its two largest units, such as "1 d 8 h"."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days or hours:
        return f"{days} d {hours} h" if days else f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
