"""Handing frames to workers, wherever they run, and replacing those that fail, die or hang."""

from __future__ import annotations

import contextlib
import queue
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any, Protocol

from ....geometry.errors import UserError
from ..manifest import Tools

ATTEMPTS = 3
"""How often a frame is tried, each time by a new worker."""

TICK_SECONDS = 0.25

_DEPARTURES = 10  # A frame that has lost this many machines is taken for the cause.

Made = tuple[int, dict[str, bytes]]


class Worker:
    """Makes one frame at a time, that of `index`, and tells of it in `Messages`.

    Its events are `ready` with its `Tools`; `made` with the files; `refused` with the reason; `failed` with
    the reason and a traceback; `died`; and `gone` when its machine is out of reach. The last three end it.
    """

    ready = False
    index: int | None = None
    place = ""
    """What messages about a worker on another computer begin with."""

    def give(self, index: int) -> None:
        raise NotImplementedError

    def kill_if_hung(self) -> None:
        """Called often while it is starting or busy."""

    def fate(self) -> str:
        """Why it ended without a word."""
        return "a worker was lost"


Messages = queue.SimpleQueue[tuple[Worker, str, Any]]


class Crew(Protocol):
    """Where workers run. As text, it says how many there are."""

    def seats(self) -> Collection[Hashable]:
        """One name for each worker that there is room for now."""

    def start(self, seat: Any, messages: Messages) -> Worker: ...

    def end(self, workers: Collection[Any]) -> None: ...


class WorkerPool:
    """Makes frames with the workers of a `crew`; use it in a `with`.

    `on_ready` sees the tools of every worker before any of its frames, and may refuse them by raising.
    `on_lost` is told the number of a frame that cannot be made, and why.
    """

    def __init__(
        self,
        crew: Crew,
        on_ready: Callable[[Tools], None],
        on_lost: Callable[[int, str], None],
        report: Callable[[str], None],
    ) -> None:
        self._crew, self._on_ready, self._on_lost, self._report = crew, on_ready, on_lost, report
        self._messages = Messages()
        self._workers: dict[Worker, Hashable] = {}
        self._seats: Collection[Hashable] = ()
        self._again: list[int] = []
        self._failures: Counter[int | None] = Counter()
        self._departures: Counter[int] = Counter()
        self._started = False

    def __enter__(self) -> WorkerPool:
        return self

    def __exit__(self, *_: object) -> None:
        self._crew.end(self._workers)

    def make(self, indices: Iterable[int]) -> Iterator[Made | None]:
        """Frames in the order in which they are finished, and None now and then while there is none.

        A frame is with one worker at a time, and a dismissed worker is not heard, so none comes twice.
        """
        fresh = iter(indices)
        upcoming = next(fresh, None)
        while not self._started or upcoming is not None or self._again or self._busy():
            self._fill_seats()
            made = None
            with contextlib.suppress(queue.Empty):
                made = self._handle(*self._messages.get(timeout=TICK_SECONDS))
            for worker in self._workers:
                if worker.ready and worker.index is None:
                    if self._again:
                        worker.index = self._again.pop()
                    else:
                        worker.index, upcoming = upcoming, next(fresh, None)
                    if worker.index is not None:
                        worker.give(worker.index)
                elif self._messages.empty():
                    worker.kill_if_hung()
            yield made

    def _busy(self) -> bool:
        return any(worker.index is not None for worker in self._workers)

    def _fill_seats(self) -> None:
        seats = self._crew.seats()
        if seats == self._seats and len(seats) == len(self._workers):
            return
        self._seats = seats
        for worker in [worker for worker, seat in self._workers.items() if seat not in seats]:
            self._handle(worker, "gone", None)
        taken = set(self._workers.values())
        for seat in seats:
            if seat not in taken:
                self._workers[self._crew.start(seat, self._messages)] = seat

    def _handle(self, worker: Worker, event: str, content: Any) -> Made | None:
        if worker not in self._workers:
            return None
        index = worker.index
        if event == "ready":
            try:
                self._on_ready(content)
            except UserError as error:
                raise UserError(f"{worker.place}{error}") from None
            worker.ready = self._started = True
            del self._failures[None]
        elif event in ("made", "refused"):
            assert index is not None
            worker.index = None
            if event == "made":
                return index, content
            self._on_lost(index, content)
        else:
            self._crew.end([worker])
            del self._workers[worker]
            if event != "gone":
                self._count_failure(worker, content)
            elif index is not None:
                self._count_departure(index)
        return None

    def _count_departure(self, index: int) -> None:
        self._departures[index] += 1
        if self._departures[index] < _DEPARTURES:
            self._again.append(index)
        else:
            self._on_lost(index, f"{_DEPARTURES} workers were lost while they made it")

    def _count_failure(self, worker: Worker, explanation: tuple[str, str] | None) -> None:
        reason, trace = explanation or (worker.fate(), "")
        reason, index = worker.place + reason, worker.index
        if index is not None or not worker.ready:
            self._failures[index] += 1
        last = self._failures[index] >= ATTEMPTS
        if last or (explanation and not self._started):
            if trace:
                self._report(trace.rstrip())
            if index is None:
                raise UserError(reason)
            self._on_lost(index, reason)
        elif index is None:
            self._report(f"{reason}; starting a new worker")
        else:
            self._report(f"frame {index}: {reason}; trying again with a new worker")
            self._again.append(index)
