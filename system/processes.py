"""Work on many frames, spread over processes."""

from __future__ import annotations

import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from typing import Any

import psutil

from ..geometry.errors import UserError
from .tuning import WORKER_ENVIRONMENT


def run_in_processes(jobs: Iterable[Callable[[], Any] | None], workers: int) -> Generator[Any, None, None]:
    """Each job's result in order, or None for no job. Few are under way, so memory stays flat. Close it.

    One worker is this process. Others never outlive it, and need no `__main__` guard in a user's script.
    """
    if workers <= 1:
        yield from (job and job() for job in jobs)
        return
    import loky

    pool = loky.ProcessPoolExecutor(
        workers, initializer=_start_worker, initargs=(os.getpid(),), env=WORKER_ENVIRONMENT
    )
    waiting: deque[Any] = deque()
    try:
        for job in jobs:
            waiting.append(job and pool.submit(job))
            if len(waiting) > 4 * workers:
                yield _result(waiting.popleft())
        while waiting:
            yield _result(waiting.popleft())
    except loky.BrokenProcessPool:
        raise UserError(
            "a worker was killed, perhaps for lack of memory; free some, or use fewer workers"
        ) from None
    finally:
        pool.shutdown(kill_workers=bool(waiting))


def _result(future: Any) -> Any:
    return None if future is None else future.result()


def _start_worker(main: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the main process's to handle.
    threading.Thread(target=_leave_with, args=(main,), daemon=True).start()


def _leave_with(main: int) -> None:
    """A main process that is killed cannot end its workers."""
    with suppress(psutil.Error):
        psutil.Process(main).wait()
    os._exit(1)
