"""Choosing and checking the hardware that a network runs on."""

from __future__ import annotations

import functools
import logging

import torch
from torch import Tensor
from torch.nn import functional

from ..geometry.errors import UserError

logger = logging.getLogger(__name__)

_TOLERANCE = 0.05
"""Of the check's relative error. Rounding to bfloat16 makes under 0.01."""


class DeviceError(UserError):
    """A device that the user named does not work."""


def choose_device(name: str | None) -> torch.device:
    """`cpu`, `cuda` or `cuda:N`; with no name, CUDA if there is one and it works."""
    if name is None:
        return _default_device()
    gpus = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    usable = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name not in usable:
        raise UserError(f"torch has no device {name!r} here; use {' or '.join(usable)}")
    device = torch.device(name)
    if name != "cpu" and (fault := device_fault(device)):
        fall_back(name, fault)
    return device


@functools.cache
def _default_device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    gpu = torch.device("cuda")
    fault = device_fault(gpu)
    return fall_back(None, fault) if fault else gpu


def fall_back(name: str | None, fault: str) -> torch.device:
    """The CPU in place of a GPU that has `fault`, with a note; an error if the user gave its `name`."""
    if name is not None:
        raise DeviceError(f'the device {name} {fault}; use another, or `device="cpu"`')
    logger.warning("The GPU %s, so the CPU is used.", fault)
    return torch.device("cpu")


@functools.cache
def device_fault(device: torch.device) -> str | None:
    """What goes wrong in a tiny computation on the device, if anything, as in "runs out of memory".

    Torch calls CUDA available even on GPUs that it has no kernels for.
    """
    try:
        answer = _tiny_network(device, fastest_dtype(device))
    except Exception as error:  # Drivers and torch raise errors of many types.
        return describe_fault(error)
    expected = _tiny_network(torch.device("cpu"), torch.float32)
    agrees = (answer - expected).norm() < _TOLERANCE * expected.norm()
    return None if agrees else "gives other results than the CPU"


def describe_fault(error: Exception) -> str:
    """What a device did that raised `error`, in one line."""
    first_line = str(error).strip().partition("\n")[0].rstrip(". ")
    if "out of memory" in first_line:
        return "runs out of memory"
    return f"fails ({first_line or type(error).__name__})"


def _tiny_network(device: torch.device, dtype: torch.dtype) -> Tensor:
    """One call each of cuDNN, torch's own kernels and cuBLAS."""
    generator = torch.Generator().manual_seed(0)
    image, kernel, matrix = (
        torch.randn(shape, generator=generator, device="cpu").to(device, dtype)
        for shape in ((1, 8, 16, 16), (8, 8, 3, 3), (16, 16))
    )
    return (functional.conv2d(image, kernel, padding=1).relu() @ matrix).float().cpu()


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, and float32 elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    elif torch.backends.cpu.get_cpu_capability() != "AVX512":  # `ATEN_CPU_CAPABILITY` can lower it.
        native = False
    elif hasattr(torch.cpu, "get_capabilities"):
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    else:
        native = torch.cpu._is_avx512_bf16_supported()  # Torch 2.9 has no public call.
    return torch.bfloat16 if native else torch.float32
