"""The cores and the memory that this process may use, within the limits of a container or a batch job."""

from __future__ import annotations

import contextlib
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import psutil


def usable_cores(root: Path = Path("/")) -> int:
    """`root` holds `proc` and `sys`."""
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
