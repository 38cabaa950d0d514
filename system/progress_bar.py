"""Progress on standard error: a bar on a terminal, and in a log file dated lines that grow rarer."""

from __future__ import annotations

import contextlib
import sys
import time
from collections import deque

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

_RATE_SECONDS = 120.0
_LOG_SECONDS = (5.0, 600.0)


class Reporter:
    """Follows a run that has `done` of `total` frames at its start; use it in a `with`."""

    def __init__(self, done: int, total: int, quiet: bool = False) -> None:
        self.done, self.total, self._quiet = done, total, quiet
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
        with contextlib.suppress(OSError):
            if self._bar:
                self._bar.console.print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)
            elif not self._quiet:
                print(time.strftime("%Y-%m-%d %H:%M:%S"), text, file=sys.stderr, flush=True)

    def advance(self, frames: int, now: float | None = None) -> None:
        """Count more finished frames; call it with 0 too, so that a slow run still reports."""
        now = time.monotonic() if now is None else now
        self.done += frames
        if frames:
            self._marks.append((now, self.done))
            while len(self._marks) > 20 and now - self._marks[0][0] > _RATE_SECONDS:
                self._marks.popleft()
        if self._bar:
            self._bar.update(self._task, completed=self.done, description=self.status(now))
        elif now - self._logged >= min(max((now - self._start) / 5, _LOG_SECONDS[0]), _LOG_SECONDS[1]):
            self._logged = now
            self.say(self.status(now))

    def status(self, now: float) -> str:
        """The count, the recent rate and the time left. Starting up is not part of the rate."""
        text = f"{self.done:,}/{self.total:,} frames ({self.done * 1000 // max(self.total, 1) / 10:.1f} %)"
        if len(self._marks) < 2 or now - self._marks[0][0] < 0.5:
            waiting = "starting" if self.done < self.total else "checking the settings"
            return text if self.done > self._found else f"{text}, {waiting}"
        then, before = self._marks[0]
        rate = (self.done - before) / (now - then)
        return f"{text}, {rate:.3g} frames/s, {duration((self.total - self.done) / rate)} left"


def duration(seconds: float) -> str:
    """In its two largest units, such as "1 d 8 h"."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days or hours:
        return f"{days} d {hours} h" if days else f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
