"""Knowing a detection that would come out the same, so that a run goes on where an earlier one stopped."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from ..geometry.arrays import Array
from ..stereo.pair_check import Pair
from ..stereo.recordings.sources import Observation
from ..system.digests import code_digest, digest
from .detector import Detector
from .results import ORIGIN, own_files, read_detection, stored_paths


def input_digest(seen: Observation, overlay: bool) -> str:
    """Of the pixels that the networks get, and of all else in an observation that reaches the files."""
    measured, background = seen.measured, b""
    arrays = [measured.left, measured.right] if isinstance(measured, Pair) else [measured]
    if overlay and "left" in seen.files and not isinstance(measured, Pair):
        with suppress(OSError):
            background = seen.files["left"].read_bytes()
    arrays += [image for image in seen.made.values() if not any(image is one for one in arrays)]
    frame = seen.frame
    known = frame.camera, frame.depth_scale, frame.disparity_scale, list(seen.made), overlay
    return digest(known, background, *map(_contents, arrays))


class Origins:
    """Names all that a detection depends on: its input, the weights, the settings and this code."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def of(self, path: Path, seen: Observation, inputs: str) -> str | None:
        """`inputs` is the observation's `input_digest`. None for a subclass, whose code may have changed."""
        if type(self._detector) is not Detector:
            return None
        matcher = self._detector.matcher.fingerprint if isinstance(seen.measured, Pair) else None
        return digest(self._settings, matcher, inputs, stored_paths(path, seen))

    @cached_property
    def _settings(self) -> str:
        detector, model = self._detector, self._detector.model
        return digest(
            code_digest("dataset", "detector", "geometry", "stereo"),
            (
                model.preset,
                model.settings,
                model.threshold,
                model.device,
                detector.threshold,
                detector.nearest,
            ),
            *(_contents(weights.float().numpy(force=True)) for weights in model.state_dict().values()),
        )


def boxes_already_found(path: Path, seen: Observation, origin: str | None, overlay: bool) -> int | None:
    """How many boxes the detection at `path` has, if it is of this `origin` and its images are there."""
    data = read_detection(path) if origin else None
    if data is None or data.get(ORIGIN) != origin:
        return None
    return len(data["objects"]) if all(map(Path.is_file, own_files(path, seen, overlay))) else None


def _contents(array: Array) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).data.cast("B")
