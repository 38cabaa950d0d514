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

Made = tuple[int, dict[str, bytes]]


class Worker:
    """Makes one frame at a time, that of `index`, and tells of it in `Messages`.

    Its events are `ready` with its `Tools`; `made` with the files; `refused` with the reason; `failed` with
    the reason and a traceback; and `gone` when its machine is out of reach. The last two end it.
    """

    def __init__(self, slot: Hashable, prefix: str = "") -> None:
        """Messages about a worker on another computer begin with `prefix`."""
        self.slot, self.prefix, self.ready = slot, prefix, False
        self.index: int | None = None
        self.waiting: list[int] = []  # The frames that come next. Workers may share this list.

    def give(self, index: int) -> None:
        raise NotImplementedError

    def kill_if_hung(self) -> None:
        """Called often while it is starting or busy."""


Messages = queue.SimpleQueue[tuple[Worker, str, Any]]


class Backend(Protocol):
    """Where workers run. As text, it says how many there are."""

    def slots(self) -> Collection[Hashable]:
        """One name for each worker that there is room for now."""

    def start(self, slot: Any, messages: Messages) -> Worker: ...

    def end(self, workers: Collection[Any]) -> None: ...


class WorkerPool:
    """Makes frames with the workers of a `backend`; use it in a `with`.

    `on_ready` sees the tools of every worker before any of its frames, and may refuse them by raising.
    `on_lost` is told the number of a frame that cannot be made, and why.
    """

    def __init__(
        self,
        backend: Backend,
        on_ready: Callable[[Tools], None],
        on_lost: Callable[[int, str], None],
        report: Callable[[str], None],
    ) -> None:
        self._backend, self._on_ready, self._on_lost, self._report = backend, on_ready, on_lost, report
        self._messages = Messages()
        self._workers: dict[Hashable, Worker] = {}
        self._again: list[list[int]] = []
        self._failures: Counter[int | None] = Counter()
        self._started = False

    def __enter__(self) -> WorkerPool:
        return self

    def __exit__(self, *_: object) -> None:
        self._backend.end(self._workers.values())

    def make(self, scenes: Iterable[list[int]]) -> Iterator[Made | None]:
        """Frames in the order in which they are finished, and None now and then while there is none.

        Each of `scenes` lists frames that one worker should make, so that it arranges their scene only once.
        A frame is with one worker at a time, and a replaced worker's events are ignored, so none comes twice.
        """
        fresh = iter(scenes)
        upcoming = next(fresh, None)
        while not self._started or upcoming or self._again or self._busy():
            self._fill_slots()
            made = None
            with contextlib.suppress(queue.Empty):
                made = self._handle(*self._messages.get(timeout=TICK_SECONDS))
            for worker in self._workers.values():
                if worker.ready and worker.index is None:
                    if not worker.waiting and self._again:
                        worker.waiting = self._again.pop()
                    elif not worker.waiting and upcoming:
                        worker.waiting, upcoming = upcoming, next(fresh, None)
                    elif not worker.waiting:  # At the end, help whoever has most left.
                        worker.waiting = max((other.waiting for other in self._workers.values()), key=len)
                    if worker.waiting:
                        worker.index = worker.waiting.pop(0)
                        worker.give(worker.index)
                elif self._messages.empty():
                    worker.kill_if_hung()
            yield made

    def _busy(self) -> bool:
        return any(worker.index is not None for worker in self._workers.values())

    def _fill_slots(self) -> None:
        slots = self._backend.slots()
        for slot in [slot for slot in self._workers if slot not in slots]:
            self._handle(self._workers[slot], "gone", None)
        for slot in slots:
            if slot not in self._workers:
                self._workers[slot] = self._backend.start(slot, self._messages)

    def _handle(self, worker: Worker, event: str, content: Any) -> Made | None:
        if self._workers.get(worker.slot) is not worker:
            return None
        index = worker.index
        if event == "ready":
            try:
                self._on_ready(content)
            except UserError as error:
                raise UserError(f"{worker.prefix}{error}") from None
            worker.ready = self._started = True
            del self._failures[None]
        elif event in ("made", "refused"):
            assert index is not None
            worker.index = None
            if event == "made":
                return index, content
            self._on_lost(index, content)
        else:
            self._backend.end([worker])
            del self._workers[worker.slot]
            if worker.waiting:
                self._again.append(worker.waiting.copy())
                worker.waiting.clear()
            if event != "gone":
                self._count_failure(worker, *content)
            elif index is not None:
                self._again.append([index])
        return None

    def _count_failure(self, worker: Worker, reason: str, trace: str | None) -> None:
        """`trace` is None for a worker that died. An error at the very start would only come again."""
        reason, index = worker.prefix + reason, worker.index
        if index is not None or not worker.ready:
            self._failures[index] += 1
        last = self._failures[index] >= ATTEMPTS
        if last or (trace is not None and not self._started):
            if trace:
                self._report(trace.rstrip())
            if index is None:
                raise UserError(reason)
            self._on_lost(index, reason)
        elif index is None:
            self._report(f"{reason}; starting a new worker")
        else:
            self._report(f"frame {index}: {reason}; trying again with a new worker")
            self._again.append([index])
