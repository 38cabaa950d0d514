"""Small batched operations that the default detector's stages share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Boxes(NamedTuple):
    """`centre` (batch, n, 3), `rotation` (batch, n, 3, 3) and full `size` (batch, n, 3)."""

    centre: Tensor
    rotation: Tensor
    size: Tensor

    def take(self, index: Tensor) -> Boxes:
        return Boxes(*(take(part, index) for part in self))

    def detach(self) -> Boxes:
        return Boxes(*(part.detach() for part in self))


def take(rows: Tensor, index: Tensor) -> Tensor:
    """Of (batch, n, ...), the rows `index` (batch, k), as (batch, k, ...)."""
    flat = rows.reshape(*rows.shape[:2], -1)
    return flat.gather(1, index[..., None].expand(-1, -1, flat.shape[2])).reshape(
        index.shape + rows.shape[2:]
    )


def chosen(options: Sequence[Tensor], index: Tensor) -> Tensor:
    """For each item of the batch, that of the tensors (batch, ...) which its `index` (batch,) names."""
    return take(torch.stack(list(options), 1), index[:, None])[:, 0]


def product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b` for stacks of tiny matrices, on which a GPU's matrix routines waste nearly all their work."""
    return (a[..., None] * b[..., None, :, :]).sum(-2)


def into(rotation: Tensor, vectors: Tensor) -> Tensor:
    """Vectors (..., 3) along the columns of `rotation` (..., 3, 3)."""
    return (rotation * vectors[..., None]).sum(-2)


def unit(vectors: Tensor, dim: int = -1) -> Tensor:
    return vectors * (vectors.square().sum(dim, keepdim=True) + 1e-20).rsqrt()


def cross(a: Tensor, b: Tensor) -> Tensor:
    return a.roll(-1, -1) * b.roll(1, -1) - a.roll(1, -1) * b.roll(-1, -1)


def gibbs_to_rotation(gibbs: Tensor) -> Tensor:
    """The rotation (..., 3, 3) whose axis times the tangent of half its angle is `gibbs` (..., 3)."""
    eye = torch.eye(3, device=gibbs.device)
    squared = gibbs.square().sum(-1)[..., None, None]
    outer, skew = gibbs[..., :, None] * gibbs[..., None, :], cross(eye, gibbs[..., None, :])
    return ((1 - squared) * eye + 2 * (outer + skew)) / (1 + squared)


def padded(image: Tensor, by: int = 1) -> Tensor:
    """(batch, channels, H, W) with its border repeated."""
    return functional.pad(image, (by,) * 4, mode="replicate")


def gradients(image: Tensor) -> tuple[Tensor, Tensor]:
    """Central differences along x and y."""
    wide = padded(image)
    return (wide[..., 1:-1, 2:] - wide[..., 1:-1, :-2]) / 2, (wide[..., 2:, 1:-1] - wide[..., :-2, 1:-1]) / 2


def enlarged(image: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(image, like.shape[-2:], mode="bilinear")


def dilated(image: Tensor) -> Tensor:
    """The maximum over 3 x 3 pixels. On one channel, a processor's `max_pool2d` is many times slower."""
    wide = padded(image)
    rows = wide[..., :-2].maximum(wide[..., 1:-1]).maximum(wide[..., 2:])
    return rows[..., :-2, :].maximum(rows[..., 1:-1, :]).maximum(rows[..., 2:, :])


def rays_of(image: Tensor, intrinsics: Tensor) -> tuple[Tensor, Tensor]:
    """x (batch, 1, 1, W) and y (batch, 1, H, 1) of the pixels' rays, for fx, fy, cx and cy (batch, 4)."""
    fx, fy, cx, cy = intrinsics[..., None, None, None].unbind(1)
    x = (torch.arange(image.shape[3], device=image.device) - cx) / fx
    return x, (torch.arange(image.shape[2], device=image.device)[:, None] - cy) / fy
