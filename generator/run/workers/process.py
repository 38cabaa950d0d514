"""Workers on this computer: processes that are watched for hanging and never outlive the run."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Sequence

import psutil

from ..settings import Job
from .pool import Messages, Worker

STALL_SECONDS = 60.0
"""A busy worker counts as hung when neither it nor its Blender has used the processor for this long."""

_LIMIT_SECONDS = 3600.0
_EXIT_SECONDS = 3.0
_ONE_THREAD = ("OMP", "MKL", "OPENBLAS", "NUMBA")
_ENVIRONMENT = {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD} | {"VECLIB_MAXIMUM_THREADS": "1"}


class LocalCrew:
    """One process for each of `jobs`."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs

    def __str__(self) -> str:
        gpus = len({job.gpu for job in self._jobs})
        return f"workers {len(self._jobs)}" + (f" on {gpus} GPUs" if gpus > 1 else "")

    def seats(self) -> range:
        return range(len(self._jobs))

    def start(self, seat: int, messages: Messages) -> WorkerProcess:
        return WorkerProcess(self._jobs[seat], messages)

    def end(self, workers: Collection[WorkerProcess]) -> None:
        end_processes(workers)


class WorkerProcess(Worker):
    """One process that runs `worker.py`."""

    def __init__(self, job: Job, messages: Messages) -> None:
        self._hung = False
        self._used = 0.0
        self._since = self._active = self._looked = time.monotonic()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ENVIRONMENT | ({"CUDA_VISIBLE_DEVICES": job.gpu} if job.gpu else {}),
            process_group=0 if os.name == "posix" else None,  # Ctrl-C is for the parent to act on.
        )
        threading.Thread(target=self._listen, args=(messages,), daemon=True).start()
        self._send(pickle.dumps(job))

    def give(self, index: int) -> None:
        self._since = self._active = self._looked = time.monotonic()
        self._send(index)

    def family(self) -> list[psutil.Process]:
        """The process and all below it."""
        with contextlib.suppress(psutil.Error):
            if self.process.poll() is None:
                process = psutil.Process(self.process.pid)
                return [process, *process.children(recursive=True)]
        return []

    def kill_if_hung(self) -> None:
        now = time.monotonic()
        if now - self._looked < STALL_SECONDS / 10:
            return
        self._looked = now
        with contextlib.suppress(psutil.Error):
            used = sum(sum(process.cpu_times()[:4]) for process in self.family())
            if abs(used - self._used) > 0.05:
                self._active, self._used = now, used
        if now - self._active > STALL_SECONDS or now - self._since > _LIMIT_SECONDS:
            self._hung = True
            self.process.kill()

    def fate(self) -> str:
        """Why the process ended without a word."""
        status = self.process.returncode
        if self._hung:
            return "a worker hung"
        if status >= 0:
            return f"a worker ended with status {status}"
        hint = " (if memory ran out, use fewer --workers)" if status == -signal.SIGKILL else ""
        return f"a worker was ended by signal {-status}{hint}"

    def _send(self, message: object) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(OSError):  # `_listen` reports a dead worker.
            pickle.dump(message, self.process.stdin)
            self.process.stdin.flush()

    def _listen(self, messages: Messages) -> None:
        assert self.process.stdout is not None
        with contextlib.suppress(EOFError, pickle.UnpicklingError), self.process.stdout as replies:
            while True:
                event, content = pickle.load(replies)
                messages.put((self, event, content))
        messages.put((self, "died", None))


def end_processes(workers: Collection[WorkerProcess]) -> None:
    """Ask the workers to leave, then see to it that they and their Blenders have."""
    family = [process for worker in workers for process in worker.family()]
    for worker in workers:
        assert worker.process.stdin is not None
        with contextlib.suppress(OSError):
            worker.process.stdin.close()
    deadline = time.monotonic() + _EXIT_SECONDS
    for worker in workers:
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.process.wait(max(deadline - time.monotonic(), 0))
        worker.process.kill()
        worker.process.wait()
    deadline = time.monotonic() + _EXIT_SECONDS  # Blender's guard clears up once its worker has gone.
    while (family := list(filter(_alive, family))) and time.monotonic() < deadline:
        time.sleep(0.01)
    for process in family:
        with contextlib.suppress(psutil.Error):
            process.kill()


def _alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
