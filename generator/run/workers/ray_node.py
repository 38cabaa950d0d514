"""What runs on a node of a Ray cluster: an actor that keeps one ordinary worker process."""

from __future__ import annotations

import contextlib
import importlib.metadata
import queue
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..settings import Job
from .pool import TICK_SECONDS, Messages
from .process import WorkerProcess, end_processes


class WorkerKeeper:
    """Each method returns the worker's next event and its content. The worker ends when the actor does."""

    def start(self, job: Job, weights: bytes | None, version: str) -> tuple[str, Any]:
        """`weights` are the contents of `job.weights`, which need not exist on this node."""
        ours = importlib.metadata.version("primitivepose")
        if ours != version:
            return "failed", (f"it has primitivepose {ours}, not {version}; install the same everywhere", "")
        self._messages = Messages()
        with tempfile.TemporaryDirectory(prefix="primitivepose-") as folder:
            if job.weights is not None and weights is not None:
                copy = Path(folder, job.weights.name)
                copy.write_bytes(weights)
                job = replace(job, weights=copy)
            self._worker = WorkerProcess(job, self._messages)
            return self._next_event()

    def make(self, index: int) -> tuple[str, Any]:
        self._worker.give(index)
        return self._next_event()

    def _next_event(self) -> tuple[str, Any]:
        while True:
            with contextlib.suppress(queue.Empty):
                _, event, content = self._messages.get(timeout=TICK_SECONDS)
                break
            self._worker.kill_if_hung()
        if event != "died":
            return event, content
        end_processes([self._worker])
        return "died", self._worker.fate()
