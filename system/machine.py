"""The cores and the memory that this process may use, within the limits of a container or a batch job."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import psutil


def usable_cores() -> int:
    """Within the affinity mask, a container's quota, and Slurm's grant, which not every cluster enforces."""
    import loky

    cores: int = loky.cpu_count()
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cores, int(granted) or cores) if granted.isdecimal() else cores


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes. `root` holds `proc` and `sys`."""
    left = [psutil.virtual_memory().available]
    for group in _memory_groups(root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError):  # No such file, or no limit.
                left.append(int((group / name).read_text()) - _memory_in_use(group))
    return max(min(left), 0)


def _memory_in_use(group: Path) -> int:
    """What the group's processes hold, without the file cache, which gives way."""
    with contextlib.suppress(OSError):
        if used := re.search(r"^(?:anon|total_rss) ([0-9]+)$", (group / "memory.stat").read_text(), re.M):
            return int(used[1])
    return 0


def _memory_groups(root: Path) -> Iterator[Path]:
    """The folders of this process's control group and those above it, in versions 1 and 2."""
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                group = Path(name.lstrip("/"))
                yield from (root / "sys/fs/cgroup" / controllers / part for part in (group, *group.parents))
