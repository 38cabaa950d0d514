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

from ....system.tuning import WORKER_ENVIRONMENT
from ....system.watchdog import Watchdog, process_tree
from ..settings import Job
from .pool import Messages, Worker

STALL_SECONDS = 60.0
"""A busy worker counts as hung when neither it nor its Blender has used the processor for this long."""

LIMIT_SECONDS = 3600.0
_EXIT_SECONDS = 3.0


class LocalBackend:
    """One process for each of `jobs`."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs

    def __str__(self) -> str:
        gpus = len({job.gpu for job in self._jobs})
        return f"workers {len(self._jobs)}" + (f" on {gpus} GPUs" if gpus > 1 else "")

    def slots(self) -> range:
        return range(len(self._jobs))

    def start(self, slot: int, messages: Messages) -> WorkerProcess:
        return WorkerProcess(self._jobs[slot], messages, slot)

    def end(self, workers: Collection[WorkerProcess]) -> None:
        """Ask the workers to leave, then see to it that they and their Blenders have."""
        running = [worker.process.pid for worker in workers if worker.process.poll() is None]
        processes = [process for pid in running for process in process_tree(pid)]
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
        while (processes := list(filter(_alive, processes))) and time.monotonic() < deadline:
            time.sleep(0.01)
        for process in processes:
            with contextlib.suppress(psutil.Error):
                process.kill()


class WorkerProcess(Worker):
    """One process that runs `worker.py`, on one thread: sums then add up in the same order everywhere."""

    def __init__(self, job: Job, messages: Messages, slot: int = 0) -> None:
        super().__init__(slot)
        self._hung = False
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | WORKER_ENVIRONMENT | ({"CUDA_VISIBLE_DEVICES": job.gpu} if job.gpu else {}),
            process_group=0 if os.name == "posix" else None,  # Ctrl-C is for the parent to act on.
        )
        self._watch_anew()
        threading.Thread(target=self._listen, args=(messages,), daemon=True).start()
        self._send(pickle.dumps(job))

    def give(self, index: int) -> None:
        self._watch_anew()
        self._send(index)

    def kill_if_hung(self) -> None:
        if self._watchdog.hung():
            self._hung = True
            self.process.kill()

    def _watch_anew(self) -> None:
        self._watchdog = Watchdog(self.process.pid, LIMIT_SECONDS, STALL_SECONDS)

    def _exit_reason(self) -> str:
        status = self.process.wait()
        if self._hung:
            return "a worker hung"
        if status >= 0:
            return f"a worker ended with status {status}"
        hint = " (if memory ran out, lower `workers=`)" if status == -signal.SIGKILL else ""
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
                if event == "waiting":  # For the shared matcher, which the worker watches itself.
                    self._watch_anew()
                else:
                    messages.put((self, event, content))
        messages.put((self, "failed", (self._exit_reason(), None)))


def _alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
