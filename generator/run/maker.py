"""From a frame's number to the bytes of its files."""

from __future__ import annotations

import sys
from dataclasses import replace

import cv2

from ...dataset.encoding import SampleEncoder, rounded_as_stored
from ...dataset.folder import frame_path
from ...stereo.matcher import Matcher, load_matcher
from ...stereo.representations import sample_representation
from ...system.tuning import keep_freed_memory
from ..blender.process import BlenderProcess
from ..engines import Engine, open_engine
from ..pipeline import make_sample
from ..sampling import dataset_disparity_range
from .manifest import Tools
from .settings import REPRESENTATION_KINDS, Job


class FrameMaker:
    """Holds one worker's Blender, engine and matcher."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._blender: BlenderProcess | None = None
        self._engine: Engine | None = None
        self._matcher: Matcher | None = None

    def __enter__(self) -> FrameMaker:
        return self

    def __exit__(self, *_: object) -> None:
        if self._blender is not None:
            self._blender.close()

    def start(self) -> Tools:
        """Load what the settings need, each on one thread: sums then add up in the same order everywhere."""
        job, settings = self._job, self._job.settings
        cv2.setNumThreads(1)
        keep_freed_memory()
        max_disparity = dataset_disparity_range(settings.preset, settings.camera)
        if settings.matches:
            self._matcher = load_matcher(settings.matcher, job.weights, job.device)
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(1)
        if settings.needs_blender:
            self._blender = BlenderProcess(job.blender, threads=job.blender_threads)
        if settings.renders:
            self._engine = open_engine(settings.engine, self._blender)
        return Tools(
            max_disparity=max_disparity,
            blender_version=self._blender.version if self._blender else None,
            weights_sha256=self._matcher.fingerprint
            if self._matcher and settings.matcher != "sgbm"
            else None,
        )

    def files(self, index: int) -> dict[str, bytes]:
        """The contents of each file by name, the frame file last."""
        settings = self._job.settings
        encoder = SampleEncoder(frame_path("", index).name, png=settings.png)
        sample = make_sample(
            settings.preset,
            settings.seed,
            index,
            self._engine,
            self._matcher,
            camera=settings.camera,
            blender=self._blender,
            as_stored=encoder.as_stored if self._matcher else None,
        )
        frame = encoder.add_sample(sample, settings.keep)
        wanted = [kind for kind in settings.keep if kind in REPRESENTATION_KINDS]
        if wanted:
            disparity = rounded_as_stored(sample.disparity, frame.disparity_scale)
            sample = replace(
                sample, disparity=disparity, depth=rounded_as_stored(sample.depth, frame.depth_scale)
            )
        for kind in wanted:
            encoder.add_image(kind, sample_representation(sample, REPRESENTATION_KINDS[kind]))
        return encoder.finish(frame, checksums=True)
