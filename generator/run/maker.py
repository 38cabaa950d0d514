"""From a frame's number to the bytes of its files."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace

from ...dataset.folder import frame_path
from ...dataset.formats.encoding import VIEWS, SampleEncoder, encode_jpegs, rounded_as_stored
from ...dataset.images import decode_image
from ...stereo.representations import sample_representation
from ...system.tuning import keep_freed_memory
from ..blender.process import BlenderProcess
from ..engines import open_engine
from ..pipeline import Pipeline
from .manifest import Tools
from .settings import REPRESENTATION_KINDS, Job
from .workers.shared_matcher import open_matcher


class FrameMaker:
    """Holds one worker's engine and matcher, and its Blender, which `stack` closes.

    `on_wait` is called now and then while it waits for a shared matcher.
    """

    def __init__(self, job: Job, stack: contextlib.ExitStack, on_wait: Callable[[], None]) -> None:
        self._settings = settings = job.settings
        keep_freed_memory()
        matcher = open_matcher(job, stack, on_wait) if settings.matches else None
        blender = None
        if settings.needs_blender:
            blender = stack.enter_context(BlenderProcess(job.blender, threads=job.blender_threads))
        engine = open_engine(settings.engine, blender) if settings.renders else None
        self._pipeline = Pipeline(settings.recipe, engine, matcher, blender)
        self.tools = Tools(
            max_disparity=self._pipeline.max_disparity,
            blender_version=blender.version if blender else None,
            weights_sha256=matcher.fingerprint if matcher and settings.matcher != "sgbm" else None,
        )

    def files(self, index: int) -> dict[str, bytes]:
        """The contents of each file by name, the frame file last."""
        settings, sample = self._settings, self._pipeline.render(index)
        jpegs = None
        if settings.matches and not settings.png:  # It must see what a reader of the files will get.
            jpegs = encode_jpegs({kind: getattr(sample, kind) for kind in VIEWS})
            sample = replace(sample, left=decode_image(jpegs["left"]), right=decode_image(jpegs["right"]))
        sample = self._pipeline.match(index, sample)
        encoder = SampleEncoder(frame_path("", index).name, png=settings.png)
        frame = encoder.add_sample(sample, settings.keep, jpegs)
        wanted = [kind for kind in settings.keep if kind in REPRESENTATION_KINDS]
        if wanted:
            disparity = rounded_as_stored(sample.disparity, frame.disparity_scale)
            sample = replace(
                sample, disparity=disparity, depth=rounded_as_stored(sample.depth, frame.depth_scale)
            )
        for kind in wanted:
            encoder.add_image(kind, sample_representation(sample, REPRESENTATION_KINDS[kind]))
        return encoder.finish(frame, checksums=True)
