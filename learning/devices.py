"""Choosing and preparing the hardware that a network runs on."""

from __future__ import annotations

import torch

from ..geometry.errors import UserError


def choose_device(name: str | None) -> torch.device:
    """`cpu`, `cuda` or `cuda:N`; with no name, CUDA if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    gpus = [f"cuda:{i}" for i in range(torch.cuda.device_count())]
    usable = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name not in usable:
        raise UserError(f"torch has no device {name!r} here; use {' or '.join(usable)}")
    return torch.device(name)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, and float32 elsewhere."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
