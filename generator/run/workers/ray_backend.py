"""Workers on the nodes of a Ray cluster, which may come and go during the run."""

from __future__ import annotations

import importlib.metadata
import math
import re
import time
import uuid
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ....geometry.errors import UserError
from ....system.wording import counted
from ..settings import Job
from .pool import ATTEMPTS, Messages, Worker
from .ray_node import WorkerActor
from .resources import worker_memory

_SURVEY_SECONDS = 2.0
_GRAIN = 10_000  # Ray counts resources in these parts of one.


class NodePlan(NamedTuple):
    """How many workers a node takes, and what each of them reserves there."""

    workers: int
    cpus: float
    gpus: float
    memory: int


class NodeSlot(NamedTuple):
    number: int
    node: str


def plan_node(job: Job, resources: Mapping[str, float], workers: int | None) -> NodePlan:
    """One worker for each of the node's CPUs, as far as its memory goes, or else `workers`."""
    cpus, memory = resources.get("CPU", 0), resources.get("memory", 0)
    gpus = int(resources.get("GPU", 0)) if job.wants_gpu else 0
    if not cpus or (job.wants_gpu and job.device == "cuda" and not gpus):
        return NodePlan(0, 0, 0, 0)
    need = worker_memory(job)
    workers = workers or max(int(min(cpus, memory // need)), 1)
    # Ray fills one GPU before the next, so each worker takes the largest fraction that leaves room for all.
    gpu = _GRAIN // math.ceil(workers / gpus) / _GRAIN if gpus else 0
    return NodePlan(
        workers, min(cpus * _GRAIN // workers / _GRAIN, 1), gpu, int(min(need, memory // workers))
    )


class RayBackend:
    """Up to `most` workers in all, and `workers` on each node if that is given. Needs `ray_session`."""

    def __init__(self, job: Job, workers: int | None, most: int, report: Callable[[str], None]) -> None:
        self._job, self._per_node, self._most, self._report = job, workers, most, report
        self._actor: Any = ray.remote(WorkerActor)
        self._version = importlib.metadata.version("primitivepose")
        if job.weights is not None and not job.weights.is_file():
            raise UserError(f"there is no weights file {job.weights}; check the path")
        self._weights = job.weights and ray.put(job.weights.read_bytes())
        self._shared_job = ray.put(job)  # Once for all actors, as it may hold meshes and photographs.
        self._run = uuid.uuid4().hex
        self._names: dict[str, str] = {}
        self._plans: dict[str, NodePlan] = {}
        self._closed: dict[NodeSlot, str] = {}
        self._survey()
        if not self._plans:
            lack = "a CPU and a GPU" if job.wants_gpu and job.device == "cuda" else "a CPU"
            raise UserError(f"no node of the Ray cluster offers {lack}; see `ray status`, and add one")

    def __str__(self) -> str:
        nodes = len({slot.node for slot in self._slots})
        return f"workers {len(self._slots)} on {counted(nodes, 'node')}"

    def slots(self) -> Collection[NodeSlot]:
        if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
            before = self._plans.keys()
            self._survey()
            for node in before - self._plans.keys():
                rest = "the others make its frames" if self._plans else "waiting for a node to join"
                self._report(f"{self._names[node]} has gone; {rest}")
            for node in self._plans.keys() - before:
                self._report(f"{self._names[node]} has joined; {self}")
        return self._slots

    def start(self, slot: NodeSlot, messages: Messages) -> RayWorker:
        plan = self._plans[slot.node]
        actor = self._actor.options(
            num_cpus=plan.cpus,
            num_gpus=plan.gpus,
            memory=plan.memory,
            scheduling_strategy=NodeAffinitySchedulingStrategy(slot.node, soft=False),
            max_restarts=ATTEMPTS - 1,
            max_task_retries=-1,
        ).remote(self._shared_job, self._weights, self._version, self._run)
        return RayWorker(actor, slot, self._names[slot.node], messages)

    def end(self, workers: Collection[RayWorker]) -> None:
        """The slot of an actor that Ray gave up on before it made a frame stays empty."""
        for worker in workers:
            if worker.loss:
                self._surveyed = -math.inf
                if not worker.has_made:
                    self._closed[worker.slot] = worker.prefix + worker.loss
                    self._report(self._closed[worker.slot])
            ray.kill(worker.actor)

    def _survey(self) -> None:
        self._surveyed, self._plans = time.monotonic(), {}
        for node in ray.nodes():
            key, plan = node["NodeID"], plan_node(self._job, node.get("Resources", {}), self._per_node)
            if node["Alive"] and plan.workers:
                self._plans[key] = plan
                self._names[key] = f"node {node['NodeManagerHostname']} ({key[:8]})"
        slots = sorted(NodeSlot(n, node) for node, plan in self._plans.items() for n in range(plan.workers))
        usable = [slot for slot in slots if slot not in self._closed]
        if slots and not usable:
            raise UserError(
                f"{self._closed[slots[0]]}; check that Ray was started on every node "
                "from an environment with this version of primitivepose"
            )
        self._slots = set(usable[: self._most])


class RayWorker(Worker):
    """A `WorkerActor` as the pool sees it. Ray restarts a lost actor; `loss` is why it gave up, if it has."""

    slot: NodeSlot

    def __init__(self, actor: Any, slot: NodeSlot, name: str, messages: Messages) -> None:
        super().__init__(slot, f"{name}: ")
        self.actor, self._messages = actor, messages
        self.has_made, self.loss = False, ""
        self.give(None)

    def give(self, index: int | None) -> None:
        self._answer = self.actor.answer.remote(index)  # Ray drops an object that nothing refers to.
        self._answer.future().add_done_callback(self._receive)

    def _receive(self, answer: Future[tuple[str, Any]]) -> None:
        try:
            event, content = answer.result()
        except ray.exceptions.ActorUnschedulableError:  # Its node has died.
            event, content = "gone", None
        except Exception as error:  # Ray raises its own errors, and the actor's under their own types.
            self.loss = f"Ray cannot keep a worker: {_gist(error)}"
            event, content = "gone" if self.index is None else "failed", (self.loss, None)
        self.has_made |= event == "made"
        self._messages.put((self, event, content))


def _gist(error: Exception) -> str:
    """Of Ray's many lines, the last that names an exception, or else the first."""
    named = re.findall(r"^\w+Error: .*", str(error), re.MULTILINE)
    return (named[-1] if named else str(error).strip().partition("\n")[0]).rstrip(". ")
