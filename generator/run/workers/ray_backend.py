"""Workers on the nodes of a Ray cluster, which may come and go during the run."""

from __future__ import annotations

import importlib.metadata
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ....geometry.errors import UserError
from ....system.wording import counted
from ..settings import Job
from .gpus import WORKERS_ON_A_GPU
from .pool import ATTEMPTS, Messages, Worker
from .ray_node import WorkerKeeper
from .resources import worker_memory

_SURVEY_SECONDS = 2.0
_GRAIN = 10_000  # Ray counts resources in these parts of one.


class Share(NamedTuple):
    """How many workers a node takes, and what each of them reserves there."""

    workers: int
    cpus: float
    gpus: float
    memory: int


class Seat(NamedTuple):
    number: int
    node: str


def share_node(job: Job, resources: Mapping[str, float], workers: int | None) -> Share:
    """One worker for each of the node's CPUs, as far as its memory and GPUs go, or else `workers`."""
    cpus, memory = resources.get("CPU", 0), resources.get("memory", 0)
    gpus = int(resources.get("GPU", 0)) if job.wants_gpu else 0
    if not cpus or (job.wants_gpu and job.device == "cuda" and not gpus):
        return Share(0, 0, 0, 0)
    need = worker_memory(job)
    workers = workers or max(int(min(cpus, memory // need, gpus * WORKERS_ON_A_GPU or cpus)), 1)
    # Ray fills one GPU before the next, so the shares are as large as still seats every worker.
    gpu = _GRAIN // math.ceil(workers / gpus) / _GRAIN if gpus else 0
    return Share(workers, min(cpus * _GRAIN // workers / _GRAIN, 1), gpu, int(min(need, memory // workers)))


class RayCrew:
    """Up to `most` workers in all, and `workers` on each node if that is given. Needs `ray_session`."""

    def __init__(self, job: Job, workers: int | None, most: int, report: Callable[[str], None]) -> None:
        self._job, self._per_node, self._most, self._report = job, workers, most, report
        self._keeper: Any = ray.remote(WorkerKeeper)
        self._version = importlib.metadata.version("primitivepose")
        if job.weights is not None and not job.weights.is_file():
            raise UserError(f"there is no weights file {job.weights}; check the path")
        self._weights = job.weights and ray.put(job.weights.read_bytes())
        self._names: dict[str, str] = {}
        self._shares: dict[str, Share] = {}
        self._losses: Counter[Seat] = Counter()
        self._reasons: dict[str, str] = {}
        self._survey()
        if not self._shares:
            lack = "a CPU and a GPU" if job.wants_gpu and job.device == "cuda" else "a CPU"
            raise UserError(f"no node of the Ray cluster offers {lack}; see `ray status`, and add one")

    def __str__(self) -> str:
        nodes = len({seat.node for seat in self._seats})
        return f"workers {len(self._seats)} on {counted(nodes, 'node')}"

    def seats(self) -> Collection[Seat]:
        if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
            before = self._shares.keys()
            self._survey()
            for node in before - self._shares.keys():
                rest = "the others make its frames" if self._shares else "waiting for a node to join"
                self._report(f"{self._names[node]} has gone; {rest}")
            for node in self._shares.keys() - before:
                self._report(f"{self._names[node]} has joined; {self}")
        return self._seats

    def start(self, seat: Seat, messages: Messages) -> RayWorker:
        share = self._shares[seat.node]
        actor = self._keeper.options(
            num_cpus=share.cpus,
            num_gpus=share.gpus,
            memory=share.memory,
            scheduling_strategy=NodeAffinitySchedulingStrategy(seat.node, soft=False),
        ).remote()
        worker = RayWorker(actor, seat, self._names[seat.node], messages)
        job = self._job if share.gpus else replace(self._job, device="cpu")
        worker.expect(actor.start.remote(job, self._weights, self._version))
        return worker

    def end(self, workers: Collection[RayWorker]) -> None:
        for worker in workers:
            loss = worker.loss
            ray.kill(worker.actor)
            if worker.has_made:
                del self._losses[worker.seat]
            if isinstance(loss, ray.exceptions.ActorUnschedulableError):  # Ray has buried the node.
                self._surveyed = -math.inf
            elif loss is not None:
                self._count_loss(worker.seat, loss)

    def _count_loss(self, seat: Seat, loss: Exception) -> None:
        """A seat whose actors keep dying without making a frame stays empty."""
        self._losses[seat] += 1
        if self._losses[seat] == ATTEMPTS:
            self._surveyed = -math.inf
            if seat.node not in self._reasons:
                self._reasons[seat.node] = f"{self._names[seat.node]} cannot keep a worker: {_gist(loss)}"
                self._report(self._reasons[seat.node])

    def _survey(self) -> None:
        self._surveyed, self._shares = time.monotonic(), {}
        for node in ray.nodes():
            key, share = node["NodeID"], share_node(self._job, node.get("Resources", {}), self._per_node)
            if node["Alive"] and share.workers:
                self._shares[key] = share
                self._names[key] = f"node {node['NodeManagerHostname']} ({key[:8]})"
        seats = sorted(Seat(at, node) for node, share in self._shares.items() for at in range(share.workers))
        usable = [seat for seat in seats if self._losses[seat] < ATTEMPTS]
        if seats and not usable:
            raise UserError(
                f"{self._reasons[seats[0].node]}; check that Ray was started on every node "
                "from an environment with this version of primitivepose"
            )
        self._seats = dict.fromkeys(usable[: self._most])


class RayWorker(Worker):
    """A `WorkerKeeper` as the pool sees it. `loss` is why Ray lost the actor, if it has."""

    def __init__(self, actor: Any, seat: Seat, name: str, messages: Messages) -> None:
        self.actor, self.seat, self.place = actor, seat, f"{name}: "
        self.has_made = False
        self.loss: Exception | None = None
        self._messages, self._fate = messages, ""

    def give(self, index: int) -> None:
        self.expect(self.actor.make.remote(index))

    def fate(self) -> str:
        return self._fate

    def expect(self, answer: Any) -> None:
        self._answer = answer  # Ray drops an object that nothing refers to.
        answer.future().add_done_callback(self._hear)

    def _hear(self, answer: Future[tuple[str, Any]]) -> None:
        try:
            event, content = answer.result()
        except Exception as error:  # Ray raises its own errors, and the actor's under their own types.
            self.loss, event, content = error, "gone", None
        if event == "died":
            self._fate, content = content, None
        self.has_made |= event == "made"
        self._messages.put((self, event, content))


def _gist(error: Exception) -> str:
    """Of Ray's many lines, the last that names an exception, or else the first."""
    named = re.findall(r"^\w+Error: .*", str(error), re.MULTILINE)
    return (named[-1] if named else str(error).strip().partition("\n")[0]).rstrip(". ")
