"""Making a trained network faster for inference."""

from __future__ import annotations

from itertools import pairwise

from torch import nn


def fold_normalisation(network: nn.Module) -> None:
    """Merge each batch normalisation into the convolution registered before it. This ends training."""
    for parent in list(network.eval().modules()):
        children = list(parent.named_children())
        for (before, layer), (name, norm) in pairwise(children):
            if isinstance(norm, nn.BatchNorm2d) and isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                transposed = isinstance(layer, nn.ConvTranspose2d)
                parent.add_module(before, nn.utils.fuse_conv_bn_eval(layer, norm, transposed))
                parent.add_module(name, nn.Identity())
