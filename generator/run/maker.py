"""From a frame's number to the bytes of its files."""

from __future__ import annotations

from dataclasses import replace

from ...dataset.encoding import VIEWS, SampleEncoder, encode_jpegs, rounded_as_stored
from ...dataset.folder import frame_path
from ...dataset.images import decode_image
from ...stereo.matcher import Matcher, load_matcher
from ...stereo.representations import sample_representation
from ...system.tuning import keep_freed_memory
from ..blender.process import BlenderProcess
from ..engines import Engine, open_engine
from ..pipeline import add_disparity, render_sample
from ..sampling import dataset_disparity_range, sample_scene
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
        """Load what the settings need."""
        job, settings = self._job, self._job.settings
        keep_freed_memory()
        max_disparity = dataset_disparity_range(settings.preset, settings.camera)
        if settings.matches:
            self._matcher = load_matcher(settings.matcher, job.weights, job.device)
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
        preset, seed, camera = settings.preset, settings.seed, settings.camera
        scene = sample_scene(preset, seed, index, camera, self._blender)
        sample = render_sample(scene, preset, seed, index, self._engine, camera)
        jpegs = None
        if self._matcher and not settings.png:  # It must see what a reader of the files will get.
            jpegs = encode_jpegs({kind: getattr(sample, kind) for kind in VIEWS})
            sample = replace(sample, left=decode_image(jpegs["left"]), right=decode_image(jpegs["right"]))
        sample = add_disparity(sample, self._matcher, scene)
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
