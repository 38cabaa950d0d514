import copy

import pytest
import torch

from primitivepose.learning import muon

SHAPES = [(8, 24), (24, 8), (8, 24), (16, 16), (1, 5)]


def run(optimiser, matrices, steps):
    optimiser.param_groups[0]["lr"] = 0.02
    for step in steps:
        generator = torch.Generator().manual_seed(step)
        for number, matrix in enumerate(matrices):
            matrix.grad = torch.randn(matrix.shape, generator=generator) * 10.0**-number
        optimiser.step()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_goes_on_from_the_state_of_torchs_muon_as_that_does(dtype, monkeypatch):
    monkeypatch.setattr(muon, "fastest_dtype", lambda _: dtype)
    theirs = [torch.ones(shape) for shape in SHAPES]
    reference = torch.optim.Muon(theirs, weight_decay=0.03, momentum=0.93)
    run(reference, theirs, range(3))
    start, ours = [matrix.clone() for matrix in theirs], [matrix.clone() for matrix in theirs]
    optimiser = muon.Muon(ours, weight_decay=0.03, momentum=0.93)
    optimiser.load_state_dict(copy.deepcopy(reference.state_dict()))

    run(reference, theirs, range(3, 8))
    run(optimiser, ours, range(3, 8))

    for before, expected, found in zip(start, theirs, ours, strict=True):
        # The reference rounds to bfloat16.
        assert (found - expected).norm() < 0.05 * (expected - before).norm()


def test_a_zero_gradient_only_decays_and_none_changes_nothing():
    decaying, idle = torch.ones(3, 4), torch.ones(3, 4)
    optimiser = muon.Muon([decaying, idle], weight_decay=0.5, momentum=0.9)
    optimiser.param_groups[0]["lr"] = 0.5
    decaying.grad = torch.zeros(3, 4)
    optimiser.step()
    assert (decaying == 0.75).all()
    assert (idle == 1).all()
