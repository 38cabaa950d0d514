"""What runs on a node of a Ray cluster: an actor that keeps one ordinary worker process."""

from __future__ import annotations

import contextlib
import importlib.metadata
import queue
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from ..settings import Job
from .pool import TICK_SECONDS, Messages
from .process import WorkerProcess


class WorkerActor:
    """The worker ends when the actor does. `weights` are the contents of `job.weights`.

    The workers of one `run` to which Ray gives the same GPU share a matcher.
    """

    def __init__(self, job: Job, weights: bytes | None, version: str, run: str) -> None:
        ours = importlib.metadata.version("primitivepose")
        if ours != version:
            reason = f"it has primitivepose {ours}, not {version}; install the same everywhere"
            self._first_event: tuple[str, Any] = "failed", (reason, "")
            return
        self._messages, gpus = Messages(), ray.get_gpu_ids()
        job = job.sharing(f"{run}-{gpus[0]}") if gpus else replace(job, device="cpu")
        with tempfile.TemporaryDirectory(prefix="primitivepose-") as folder:
            if job.weights is not None and weights is not None:
                copy = Path(folder, job.weights.name)
                copy.write_bytes(weights)
                job = replace(job, weights=copy)
            self._worker = WorkerProcess(job, self._messages)
            self._first_event = self._next_event()

    def answer(self, index: int | None) -> tuple[str, Any]:
        """The worker's event for frame `index`; or that of its start, if that failed or there is no index."""
        if index is None or self._first_event[0] != "ready":
            return self._first_event
        self._worker.give(index)
        return self._next_event()

    def _next_event(self) -> tuple[str, Any]:
        while True:
            with contextlib.suppress(queue.Empty):
                return self._messages.get(timeout=TICK_SECONDS)[1:]
            self._worker.kill_if_hung()
