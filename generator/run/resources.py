"""How many workers this computer can feed, within the limits of a container or a batch job."""

from __future__ import annotations

import contextlib
import itertools
import math
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import psutil

from ...geometry.camera import ZED2
from .gpus import gpu_turns
from .settings import Job

_MEGABYTE = 1 << 20


def plan_workers(job: Job, workers: int | None, most: int, root: Path = Path("/")) -> list[Job]:
    """A job for each of `workers`, up to `most`. `root` holds `proc` and `sys`.

    By default there is one for each usable core, as far as the memory goes, and that of the GPUs.
    """
    cores = usable_cores(root)
    turns = gpu_turns(job.device, gpu_memory(job)) if job.wants_gpu else []
    workers = workers or min(cores, usable_memory(root) // worker_memory(job), len(turns) or cores)
    workers = max(min(workers, most), 1)
    job = replace(job, blender_threads=max(cores // workers, 1))
    return [replace(job, gpu=gpu) for gpu in itertools.islice(itertools.cycle(turns or [None]), workers)]


def worker_memory(job: Job) -> int:
    """A generous guess at the bytes that a worker and its Blender need."""
    settings, scale = job.settings, _scale(job)
    megabytes = 300 + 100 * scale
    if settings.needs_blender:
        megabytes += (1000 if settings.engine == "eevee" else 500) + 100 * scale
    if settings.matches and settings.matcher == "aanet":
        megabytes += 250 + _network_megabytes(job)
    return int(megabytes * _MEGABYTE)


def gpu_memory(job: Job) -> int:
    """The same on a GPU: CUDA's context, Blender's, and the network with what torch keeps in reserve."""
    return int((800 + 400 * job.settings.needs_blender + 2 * _network_megabytes(job)) * _MEGABYTE)


def _network_megabytes(job: Job) -> float:
    """A cost volume grows with the width twice over; the published networks are the large ones."""
    return (1000 if job.weights else 200) * _scale(job) ** 1.5


def _scale(job: Job) -> float:
    camera = job.settings.camera or ZED2
    return max(camera.width * camera.height / (ZED2.width * ZED2.height), 1)


def usable_cores(root: Path = Path("/")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")  # Not every cluster enforces it.
    if granted.isdecimal() and int(granted) > 0:
        cores = min(cores, int(granted))
    for group in _control_groups(root, "cpu"):
        quota = _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2 and min(quota) > 0:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return cores


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes."""
    groups = _control_groups(root, "memory")
    left = [
        limit - _memory_in_use(group)
        for group in groups
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes")
        for limit in _numbers(group, name)
    ]
    return max(min([psutil.virtual_memory().available, *left]), 0)


def _memory_in_use(group: Path) -> int:
    """What the group's processes hold, without the file cache, which gives way."""
    with contextlib.suppress(OSError):
        if used := re.search(r"^(?:anon|total_rss) ([0-9]+)$", (group / "memory.stat").read_text(), re.M):
            return int(used[1])
    return 0


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's control group and those above it, in versions 1 and 2."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / part for part in (group, *group.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """Empty where there is no such file, or no limit."""
    try:
        return [int(word) for name in names for word in (folder / name).read_text().split()]
    except (OSError, ValueError):
        return []
