"""A model that trains in a millisecond, and small sets of frames, for the tests of the detector's trainer."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from primitivepose.dataset.frame import Frame
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import save_sample
from primitivepose.detector.model import Model
from primitivepose.detector.training.feed import Source
from primitivepose.generator.pipeline import make_sample
from primitivepose.generator.preset import load_preset
from primitivepose.geometry.camera import ZED2
from primitivepose.learning.optimiser import MuonOptimiser


def numbered(number):
    return Sample(Frame(ZED2, extra={"number": number}))


def as_example(sample, rng):
    return {"x": np.array([sample.frame.extra["number"], *rng.normal(size=3)], np.float32)}


def any_number(rng):
    return numbered(rng.random())


NUMBERS = [Source("numbers", any_number)]


class TinyModel(Model):
    """It has what makes resuming hard: running statistics, momentum, a schedule and noise of its own."""

    preset, threshold = "tiny", 0.5

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.settings, self.progress = {}, []
        self.layers = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.1), nn.Linear(8, 1))

    def detect(self, depth, camera, threshold=None):
        return []

    def example_maker(self):
        return as_example

    def losses(self, batch):
        error = self.layers(batch["x"])[:, 0] - batch["x"].sum(1)
        return {"error": error.abs().mean(), "_noted": error.new_tensor(100.0)}

    def optimiser(self):
        return MuonOptimiser(self)

    def rate(self, progress):
        self.progress.append(progress)
        return 0.05 * (1 - progress)


def write_set(folder, count=2, seed=0, **changes):
    """Labelled frames with true depth, a disparity and instances; `changes` replace a sample's fields."""
    folder.mkdir(parents=True)
    for index in range(count):
        sample = make_sample(load_preset("tabletop"), seed, index, None, camera=ZED2.resized(448, 256))
        sample = replace(sample, disparity=sample.frame.camera.depth_to_disparity(sample.depth))
        save_sample(folder / f"{index}.json", replace(sample, **changes))
    return folder


def saved_state(out):
    return torch.load(out / "state.pt", weights_only=True)


def assert_same_run(first, second):
    """Bit for bit, in full precision and with the optimiser's moments."""
    a, b = saved_state(first), saved_state(second)
    assert a["step"] == b["step"]
    torch.testing.assert_close(a["network"], b["network"], rtol=0, atol=0)
    torch.testing.assert_close(*([part["state"] for part in x["optimisers"]] for x in (a, b)), rtol=0, atol=0)
