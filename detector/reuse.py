"""Knowing a detection that would come out the same, so that a run goes on where an earlier one stopped."""

from __future__ import annotations

import importlib.metadata
from contextlib import suppress
from functools import cached_property

import numpy as np

from ..dataset.frame import frame_to_json
from ..geometry.arrays import Array
from ..stereo.recordings.observation import Observation
from ..system.digests import digest
from .detector import Detector
from .hints import Hints


def input_digest(observation: Observation) -> str:
    """Of the pixels that the networks get, and of all else in an observation that reaches the files."""
    pair, frame, background = observation.pair, observation.frame, b""
    arrays = [pair.left, pair.right] if pair else [observation.depth, observation.left]
    if pair is None and "left" in observation.files:
        with suppress(OSError):
            background = observation.files["left"].read_bytes()
    return digest(
        frame_to_json(frame), background, *(_contents(array) for array in arrays if array is not None)
    )


class Origins:
    """Names all that a detection depends on: its input, the weights, the settings and the version."""

    def __init__(self, detector: Detector, hints: Hints) -> None:
        self._detector, self._hints = detector, hints

    def of(self, observation: Observation, inputs: str) -> str | None:
        """`inputs` is the observation's `input_digest`. None for a subclass, whose code may have changed."""
        if type(self._detector) is not Detector:
            return None
        matcher = self._detector.matcher.fingerprint if observation.pair else None
        return digest(self._settings, matcher, inputs)

    @cached_property
    def _settings(self) -> str:
        detector, model = self._detector, self._detector.model
        settings = model.preset, model.settings, model.threshold, model.device
        weights = (_contents(tensor.float().numpy(force=True)) for tensor in model.state_dict().values())
        hints = (
            _contents(np.asarray(hint)) if hint is not None else None for hint in vars(self._hints).values()
        )
        return digest(
            importlib.metadata.version("primitivepose"),
            settings,
            detector.threshold,
            detector.nearest,
            *hints,
            *weights,
        )


def _contents(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).data.cast("B")
