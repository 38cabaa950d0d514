"""Sharing this computer's NVIDIA GPUs among workers. The driver is asked, since torch is slow to import."""

from __future__ import annotations

import importlib.metadata
import os
import re
import subprocess
from collections.abc import Sequence

WORKERS_ON_A_GPU = 8
"""For a GPU whose free memory is not known."""

_QUERY = ("nvidia-smi", "--query-gpu=index,uuid,memory.free", "--format=csv,noheader,nounits")
_QUERY_SECONDS = 30


def gpu_slots(device: str | None, need: int) -> Sequence[str | None]:
    """A GPU's name once for each worker of `need` bytes that fits on it, the GPUs taking turns.

    Empty if there is no GPU. The name is None where `device` picks the GPU already.
    """
    free = _free_memory()
    room = {name: WORKERS_ON_A_GPU if size is None else size // need for name, size in free.items()}
    if chosen := re.fullmatch(r"cuda:([0-9]+)", device or ""):
        number = int(chosen[1])
        return [None] * max(list(room.values())[number], 1) if number < len(room) else []
    slots = [name for turn in range(max(room.values(), default=0)) for name in room if turn < room[name]]
    return slots or sorted(room, key=lambda name: -(free[name] or 0))[:1]


def _free_memory() -> dict[str, int | None]:
    """The free bytes of each GPU that torch may use, by its name in CUDA_VISIBLE_DEVICES."""
    try:
        answer = subprocess.run(_QUERY, capture_output=True, text=True, check=True, timeout=_QUERY_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return {}
    if importlib.metadata.version("torch").endswith("+cpu"):
        return {}
    rows = re.findall(r"^([0-9]+), (\S+), (.*)$", answer.stdout, re.MULTILINE)
    gpus = [(index, uuid, int(size) << 20 if size.isdecimal() else None) for index, uuid, size in rows]
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return {uuid: size for _, uuid, size in gpus}
    visible: dict[str, int | None] = {}
    for name in map(str.strip, os.environ["CUDA_VISIBLE_DEVICES"].split(",")):
        sizes = [size for index, uuid, size in gpus if name == index or (name and uuid.startswith(name))]
        if not sizes and not name.startswith("MIG-"):
            break  # CUDA ignores all that follows a name it does not know.
        visible[name] = sizes[0] if sizes else None
    return visible
