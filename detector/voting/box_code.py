"""A box's sides and rotation as numbers that are continuous, and the same however its axes are named.

Votes for one box can therefore be averaged. The sides are the matrix R diag(log size) R^T. The rotation is
the sum of the fourth tensor powers of the axes, which still turns with a box whose sides are equal.
"""

from __future__ import annotations

import itertools
import math

import torch
from torch import Tensor, nn

from .tensors import gibbs_to_rotation, product

SIDES, ROTATION = 6, 15
"""How many numbers describe each."""

BOX, REVOLUTION, SPHERE = range(3)
"""The symmetries, as training examples number them."""

_STEPS = 7
_UPRIGHT_PREFERENCE = 0.08


class BoxCode(nn.Module):
    """Holds the rotations among which decoding chooses: about 6 degrees apart, with z up and x right."""

    quartic: Tensor
    isotropic: Tensor
    rotation_45: Tensor
    rotations: Tensor
    codes: Tensor

    def __init__(self) -> None:
        super().__init__()
        self._keep("quartic", _quartic_basis())
        eye = torch.eye(3)
        pairs = torch.einsum("ij,kl->ijkl", eye, eye).flatten()
        self._keep("isotropic", 0.6 * pairs @ self.quartic)
        self._keep("rotation_45", gibbs_to_rotation(eye[2] * math.tan(math.pi / 8)))
        steps = torch.linspace(-1, 1, 2 * _STEPS + 1) * math.tan(math.pi / 8)
        gibbs = torch.cartesian_prod(steps, steps, steps)
        self._keep("rotations", gibbs_to_rotation(gibbs[gibbs.abs().sum(1) < 1.02]))
        self._keep("codes", self._rotation_code(self.rotations).T)

    def _keep(self, name: str, value: Tensor) -> None:
        self.register_buffer(name, value.contiguous(), persistent=False)

    def _rotation_code(self, rotation: Tensor) -> Tensor:
        squares = (rotation[..., :, None, :] * rotation[..., None, :, :]).flatten(-3, -2)
        return product(squares, squares.mT).flatten(-2) @ self.quartic - self.isotropic

    def encode(self, rotation: Tensor, size: Tensor, symmetry: Tensor) -> tuple[Tensor, Tensor]:
        """Sides (..., `SIDES`), orientation (..., `ROTATION`). A round object's is its mean over spins."""
        matrix = product(rotation * size.log()[..., None, :], rotation.mT)
        sides = torch.cat([matrix.diagonal(0, -2, -1), matrix.roll(-1, -1).diagonal(0, -2, -1)], -1)
        orientation, symmetry = self._rotation_code(rotation), symmetry[..., None]
        spun = (orientation + self._rotation_code(product(rotation, self.rotation_45))) / 2
        return sides, torch.where(symmetry == REVOLUTION, spun, orientation) * (symmetry != SPHERE)

    def decode(self, sides: Tensor, orientation: Tensor) -> tuple[Tensor, Tensor]:
        """Rotation (..., 3, 3) and size (..., 3). Where the spin is free, the box stands upright."""
        fit = orientation @ self.codes + _UPRIGHT_PREFERENCE * self.rotations[:, 2, 2]
        rotation = self.rotations[fit.argmax(-1)]
        products = torch.cat([rotation.square(), 2 * rotation * rotation.roll(-1, -2)], -2)
        return rotation, (products * sides[..., None]).sum(-2).clamp(-8, 2).exp()


def _quartic_basis() -> Tensor:
    """(81, 15): an orthonormal basis of the symmetric tensors of order four."""
    indices = [tuple(sorted(index)) for index in itertools.product(range(3), repeat=4)]
    basis = torch.tensor([[float(index == own) for own in sorted(set(indices))] for index in indices])
    return basis / basis.sum(0).sqrt()
