"""Telling a hung process from a slow one, by the processor time that it uses."""

from __future__ import annotations

import contextlib
import time

import psutil

_IDLE_CPU_SECONDS = 0.05


def process_tree(pid: int) -> list[psutil.Process]:
    """The process and all below it; nothing if it has gone."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []


class Watchdog:
    """Watches one task of a process tree, from now on.

    The task is hung after `timeout` seconds, or after `stall` seconds in which the tree used no CPU.
    """

    def __init__(self, pid: int, timeout: float, stall: float) -> None:
        self._pid, self._timeout, self._stall = pid, timeout, stall
        self._started = self._active = self._checked = time.monotonic()
        self._used = 0.0

    def hung(self) -> bool:
        """Cheap enough to call often."""
        now = time.monotonic()
        if now - self._checked >= self._stall / 10:
            self._checked = now
            with contextlib.suppress(psutil.Error):
                used = sum(sum(process.cpu_times()[:4]) for process in process_tree(self._pid))
                if abs(used - self._used) > _IDLE_CPU_SECONDS:
                    self._active, self._used = now, used
        return self._checked - self._active > self._stall or now - self._started > self._timeout
