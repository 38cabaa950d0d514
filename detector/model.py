"""What training and inference need from a detector, whichever network it is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from numpy.random import Generator
from torch import Tensor, nn

from ..dataset.sample import Sample
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..learning.devices import fastest_dtype
from ..learning.optimiser import Optimiser
from .hints import Prompt

Example = dict[str, Array]
"""One frame ready for training. Its arrays have the same shapes and types whatever the frame."""

Batch = dict[str, Tensor]
"""Examples stacked on the model's device."""

ExampleMaker = Callable[[Sample, Generator], Example]


class Model(nn.Module, ABC):
    """`settings` are the constructor's keyword arguments, which a weights file stores with `preset`."""

    preset: ClassVar[str]
    threshold: ClassVar[float]
    settings: dict[str, Any]
    float32_only = False

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def place(self, device: torch.device) -> None:
        """Move to a device, with the kernels channels-last like the images."""
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def mixed_precision(self) -> torch.autocast:
        """The context in which convolutions run: bfloat16 where the hardware has it."""
        half = not self.float32_only and fastest_dtype(self.device) == torch.bfloat16
        return torch.autocast(self.device.type, torch.bfloat16, enabled=half, cache_enabled=False)

    @abstractmethod
    def detect(
        self, depth: Array, camera: Camera, threshold: float | None = None, up: Array | None = None
    ) -> Sample:
        """Boxes in the camera frame, best first, with `instances` and `support` if the model finds them.

        `depth` (height, width) is z in metres with NaN for no value, and `up` (3,) is in the camera frame.
        """

    def locate(self, depth: Array, camera: Camera, prompt: Prompt, up: Array | None = None) -> Sample:
        """As `detect`, for the one object that the prompt points at."""
        raise UserError(f"the {self.preset} model takes no prompts; use the default one")

    @abstractmethod
    def example_maker(self) -> ExampleMaker:
        """A function that can be pickled, since it runs in the loader's processes."""

    @abstractmethod
    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The terms of the loss; those whose names begin with `_` are only logged.

        On a GPU this is recorded once as a CUDA graph. So its shapes are fixed, it reads no value back,
        and every constant tensor is a buffer. Random numbers come from torch's own generator.
        """

    @abstractmethod
    def optimiser(self) -> Optimiser: ...

    @abstractmethod
    def rate(self, progress: float) -> float:
        """The learning rate when this fraction (0 to 1) of the run is done."""
