"""Weights files: the compact network's own, and the choice between it and the published networks."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from ..geometry.errors import UserError
from ..learning.weights import fill_network, read_weights, write_weights
from .compact.matcher import CompactMatcher
from .compact.network import CompactAANet
from .match import is_published

if TYPE_CHECKING:
    from .published.matcher import PublishedMatcher

FORMAT = "primitivepose-compact-aanet/1"
SHIPPED = Path(__file__).parent / "weights" / "compact.safetensors"


def load_network_matcher(path: Path | None, device: str | None) -> CompactMatcher | PublishedMatcher:
    """The compact network for a .safetensors file or none, and the authors' for any other."""
    path = path or SHIPPED
    if not path.is_file():
        raise UserError(f"there is no weights file {path}; check the path")
    if is_published(path):
        from .published.matcher import load_published

        return load_published(path, device)
    network = load_compact(path)
    return CompactMatcher(network, device, hashlib.sha256(path.read_bytes()).hexdigest())


def load_compact(path: Path) -> CompactAANet:
    """The network with every one of its weights from the file."""
    weights, _ = read_weights(path, [FORMAT], "primitivepose train stereo")
    with torch.random.fork_rng(devices=[]):
        network = CompactAANet()
    fill_network(network, weights, path)
    return network


def save_compact(path: Path, network: CompactAANet, recipe: dict[str, Any]) -> None:
    """Write the weights, with the settings and the budget that made them."""
    write_weights(path, FORMAT, network.state_dict(), recipe=json.dumps(recipe))
