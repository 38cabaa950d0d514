"""Quarter turns of a camera about its axis, each as `rot90` turns its image.

The networks see every image at the turn that brings up nearest to its top, so their result is the same
however the camera is mounted.
"""

from __future__ import annotations

import torch
from torch import Tensor


def upright_turns(up: Tensor) -> Tensor:
    """The quarter turns, 0 to 3, after which the vectors `up` (..., 3) point most nearly to the top."""
    return torch.stack([up[..., 1], -up[..., 0], -up[..., 1], up[..., 0]], -1).argmin(-1)


def turn_vectors(vectors: Tensor, turns: int, dim: int = -1) -> Tensor:
    """From the camera's frame to the turned camera's, with x, y and z along `dim`."""
    x, y, z = vectors.unbind(dim)
    for _ in range(turns % 4):
        x, y = y, -x
    return torch.stack([x, y, z], dim)


def turn_image(image: Tensor, intrinsics: Tensor, turns: int) -> tuple[Tensor, Tensor]:
    """An image (batch, channels, H, W) and its fx, fy, cx and cy (batch, 4)."""
    for _ in range(turns):
        fx, fy, cx, cy = intrinsics.unbind(1)
        image, intrinsics = image.mT.flip(2), torch.stack([fy, fx, cy, image.shape[3] - 1 - cx], 1)
    return image, intrinsics
