"""Weights in a safetensors file that names its own format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor, nn

from ..geometry.errors import UserError
from ..system.files import write_atomically


def read_weights(path: Path, formats: Sequence[str], maker: str) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors and the metadata of a file in one of `formats`, which the command `maker` writes."""
    own_file = f"give the .safetensors file that `{maker}` writes"
    if path.is_dir():
        raise UserError(f"{path} is a folder; {own_file}")
    if not path.is_file():
        raise UserError(f"there is no weights file {path}; check the path")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if metadata.get("format") not in formats:
            raise UserError(f"{path} is not in the format {formats[-1]}; give a file from `{maker}`")
        return safetensors.torch.load_file(path), metadata
    except (safetensors.SafetensorError, OSError) as error:
        hint = "copy the file again" if path.suffix.lower() == ".safetensors" else own_file
        raise UserError(f"cannot read the weights in {path} ({error}); {hint}") from None


def fill_network(network: nn.Module, weights: Mapping[str, Tensor], path: Path) -> None:
    """Give the network every one of its weights, from those read from `path`."""
    wanted = {key: value.shape for key, value in network.state_dict().items()}
    if wanted != {key: value.shape for key, value in weights.items()}:
        raise UserError(f"{path} has missing, surplus or misshapen weights; train or copy it again")
    if not all(value.isfinite().all() for value in weights.values()):
        raise UserError(f"{path} holds weights that are not finite; train or copy it again")
    network.load_state_dict(weights)


def write_weights(path: Path, kind: str, weights: Mapping[str, Tensor], **metadata: str) -> None:
    """Write the file in the format `kind`, whole or not at all."""
    plain = {key: value.cpu().contiguous() for key, value in weights.items()}
    write_atomically(path, safetensors.torch.save(plain, {"format": kind, **metadata}))
