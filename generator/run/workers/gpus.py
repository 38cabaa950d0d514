"""Which of this computer's NVIDIA GPUs a run uses. The driver is asked, since torch is slow to import."""

from __future__ import annotations

import importlib.metadata
import os
import re
import subprocess

_QUERY = ("nvidia-smi", "--query-gpu=index,uuid,memory.free", "--format=csv,noheader,nounits")
_QUERY_SECONDS = 30


def usable_gpus(need: int) -> list[str]:
    """The names of those that have `need` bytes free or report no figure; failing that, of the emptiest."""
    free = _free_memory()
    roomy = [name for name, size in free.items() if size is None or size >= need]
    return roomy or sorted(free, key=lambda name: -(free[name] or 0))[:1]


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
