"""The processes that `torchrun` started for one run, or the one process without it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from .devices import choose_device


@dataclass(frozen=True)
class ProcessGroup:
    rank: int
    size: int
    device: torch.device

    def all_reduce(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor with its mean over the processes."""
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors])
            distributed.all_reduce(flat)
            for tensor, part in zip(
                tensors, (flat / self.size).split([t.numel() for t in tensors]), strict=True
            ):
                tensor.copy_(part.view(tensor.shape))

    def mean(self, value: float) -> float:
        """The mean of a number over the processes."""
        if self.size == 1:
            return value
        tensor = torch.tensor(value, dtype=torch.float64, device=self.device)
        self.all_reduce([tensor])
        return float(tensor)


@contextmanager
def join_process_group(device: str | None) -> Iterator[ProcessGroup]:
    """Under `torchrun` each process of a machine takes its own GPU."""
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if size > 1 and device in (None, "cuda") and torch.cuda.is_available():
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"  # Named, so that no process alone takes the CPU.
    where = choose_device(device)
    if where.type == "cuda" and where.index is None:
        where = torch.device("cuda", torch.cuda.current_device())
    if size > 1:
        distributed.init_process_group("nccl" if where.type == "cuda" else "gloo")
    try:
        with torch.cuda.device(where if where.type == "cuda" else -1):
            yield ProcessGroup(rank, size, where)
    finally:
        if size > 1:
            distributed.destroy_process_group()
