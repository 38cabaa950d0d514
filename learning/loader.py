"""Making each training step's data ahead of time, in worker processes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

from ..geometry.errors import UserError


def load_steps(make: Callable[[int], Any], first: int, workers: int, pin: bool = False) -> Iterator[Any]:
    """`make(first)`, `make(first + 1)` and so on, from `workers` processes, or from this one if that is 0.

    `make` can be pickled, and depends on the step alone. Arrays in the dicts and lists that it gives become
    tensors, which `pin` puts in pinned memory.
    """
    loader = DataLoader(
        _StepData(make),
        batch_size=None,
        sampler=itertools.count(first),
        num_workers=workers,
        pin_memory=pin,
        worker_init_fn=_one_thread,
        generator=torch.Generator(),  # Or it would draw from the calling program's.
    )
    for data in loader:
        if isinstance(data, UserError):
            raise data
        yield data


@dataclass(frozen=True)
class _StepData(Dataset[Any]):
    """A user's mistake comes back as a value, to keep its plain message."""

    make: Callable[[int], Any]

    def __getitem__(self, step: int) -> Any:
        try:
            return self.make(step)
        except UserError as error:
            return error


def _one_thread(_: int) -> None:
    cv2.setNumThreads(0)  # With 1, OpenCV would wait for the pool's threads, which do not survive a fork.
