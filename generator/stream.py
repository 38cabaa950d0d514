"""Endless frames from the `raycast` engine, for training without a disk."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import distributed
from torch.utils.data import IterableDataset, get_worker_info

from ..dataset.sample import Sample
from ..dataset.storage import checked_kinds
from ..dataset.torch_frames import Item, no_opencv_threads_in_worker, sample_to_item
from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..stereo.matcher import load_matcher
from ..stereo.representations import check_representation, sample_representation
from ..stereo.rig import CameraSource
from .blender.process import BlenderProcess
from .mesh_sources import MeshPaths
from .pipeline import Pipeline
from .preset import Preset
from .raycast.render import cuda_number, render_pair
from .recipe import make_recipe
from .sampling import dataset_disparity_range
from .scene import Scene

FIRST_INDEX = 10**9
"""Beyond any stored set, so that a stream never trains on frames that were generated for testing."""

MAX_WORKERS = 256
_MATCHED = {"disparity", "confidence"}


@dataclass(frozen=True)
class _Renderer:
    antialias: bool
    device: str

    def render(self, scene: Scene) -> tuple[Array, Array]:
        return render_pair(scene, self.antialias, self.device)


class FrameStream(IterableDataset[Item]):
    """Endless frames of a preset and seed, rendered on demand, as a torch `IterableDataset`.

    Items are those of `StoredFrames`. DataLoader workers and distributed ranks divide the frames among
    them, and a second loop over the stream goes on with new ones.

    Args:
        preset: The kind of scene: a preset's name, a YAML file or a `Preset`.
        seed: Another seed gives other scenes.
        meshes: STL, OBJ, PLY or GLB files, or folders of them, in place of the preset's kinds of object.
        mesh_unit: Their unit: "m", "cm", "mm" or "in"; by default metres, as glTF always is.
        mesh_size: (least, most) metres for each object's longest side, in place of the meshes' true size.
        mesh_symmetry: Their symmetry: "none", "box", "revolution" or "sphere".
        textures: A folder of photographs that cover the objects and the room.
        camera: A stereo camera in place of the preset's, of any kind that `load_rig` takes.
        size: (width, height) in pixels, to which the camera is scaled.
        baseline: The distance between the eyes in metres, in place of the camera's.
        projector: Whether the pair is grey infrared under a dot projector. By default it is for the cameras
            "d435" and "d415", which stay infrared without it.
        views: Frames of each arrangement of objects, which one worker yields one after the other.
        motion: The camera's poses in these are "scattered", or follow a smooth "handheld" path.
        matcher: "aanet" or "sgbm" adds `disparity`, float32 (height, width) in pixels.
        weights: A weights file for "aanet", in place of the shipped one.
        kinds: The images wanted, such as ["left", "depth"]; by default all.
        representation: "disparity", "normals" or "scaled-normals" adds `representation`, uint8
            (3, height, width), from the matcher's disparity or else from true depth.
        antialias: Cast four rays for each pixel on an outline.
        device: Where to render and match. The tensors are on the CPU.
        start: The first frame's index, rounded up to a scene's first; by default beyond any stored set.
        shard: (rank, ranks), in place of what torch.distributed or torchrun says.
    """

    def __init__(
        self,
        preset: Preset | Path | str = "tabletop",
        seed: int = 0,
        *,
        meshes: MeshPaths | None = None,
        mesh_unit: str | None = None,
        mesh_size: float | tuple[float, float] | None = None,
        mesh_symmetry: str | None = None,
        textures: Path | str | None = None,
        camera: CameraSource | None = None,
        size: tuple[int, int] | None = None,
        baseline: float | None = None,
        projector: bool | None = None,
        views: int = 1,
        motion: str = "scattered",
        matcher: str | None = None,
        weights: Path | str | None = None,
        kinds: Collection[str] | None = None,
        representation: str | None = None,
        antialias: bool = False,
        device: torch.device | str = "cpu",
        start: int | None = None,
        shard: tuple[int, int] | None = None,
    ) -> None:
        self._recipe = make_recipe(
            preset,
            seed,
            meshes=meshes,
            mesh_unit=mesh_unit,
            mesh_size=mesh_size,
            mesh_symmetry=mesh_symmetry,
            textures=textures,
            camera=camera,
            size=size,
            baseline=baseline,
            projector=projector,
            views=views,
            motion=motion,
        )
        self._start, self._shard = FIRST_INDEX * views if start is None else start, shard
        self._matcher, self._weights = None if matcher == "none" else matcher, weights
        self._kinds = None if kinds is None else checked_kinds(kinds)
        self._representation, self._renderer = representation, _Renderer(antialias, str(device))
        self._check()
        # Entry [n - 1, w] is where worker w of n goes on. Shared, so that it outlives the workers.
        self._progress = torch.zeros((MAX_WORKERS, MAX_WORKERS), dtype=torch.int64).share_memory_()

    def _check(self) -> None:
        """Fail here, and not later inside a worker."""
        if cuda_number(self._renderer.device) is not None and self._recipe.preset.objects.meshes:
            raise UserError('the CUDA ray caster draws only primitives; stream meshes with `device="cpu"`')
        dataset_disparity_range(self._recipe.preset, self._recipe.camera)
        if self._start < 0:
            raise UserError("`start=` must be 0 or more")
        if self._shard is not None and not 0 <= self._shard[0] < self._shard[1]:
            raise UserError(f"`shard=` is {self._shard}; give (rank, ranks) with the rank counted from 0")
        if self._representation is not None:
            check_representation(self._representation)
        if self._matcher is not None:
            load_matcher(self._matcher, self._weights, "cpu")
        elif self._weights is not None or _MATCHED.intersection(self._kinds or ()):
            raise UserError('weights, disparity and confidence need a matcher; add `matcher="aanet"`')

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is outside the process group, so it must be told its rank.
        return self.__dict__ | {"_shard": self._shard or _group_shard()}

    def __iter__(self) -> Iterator[Item]:
        representation = None
        if self._representation is not None:
            representation = functools.partial(sample_representation, kind=self._representation)
        return (sample_to_item(sample, self._kinds, representation) for sample in self.samples())

    def samples(self) -> Iterator[Sample]:
        """The same stream in NumPy arrays."""
        no_opencv_threads_in_worker()
        matcher = None
        if self._matcher is not None:
            matcher = load_matcher(self._matcher, self._weights, self._renderer.device)
        rendered = matcher is not None or self._kinds is None or bool({"left", "right"} & {*self._kinds})
        engine = self._renderer if rendered else None
        needs_blender, views = self._recipe.preset.needs_blender, self._recipe.views
        with BlenderProcess(threads=1) if needs_blender else contextlib.nullcontext() as blender:
            pipeline = Pipeline(self._recipe, engine, matcher, blender)
            for number in self._scene_numbers():
                yield from map(pipeline, range(number * views, (number + 1) * views))

    def _scene_numbers(self) -> Iterator[int]:
        info = get_worker_info()
        worker, workers = (0, 1) if info is None else (info.id, info.num_workers)
        if workers > MAX_WORKERS:
            raise UserError(f"num_workers is {workers}; use at most {MAX_WORKERS}")
        launched = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
        rank, ranks = self._shard or _group_shard() or launched
        start = -(-self._start // self._recipe.views)
        progress = self._progress.numpy()
        own = progress[workers - 1]
        # Loops with another number of workers dealt the frames differently: go on past all of theirs.
        others = max(progress[: workers - 1].max(initial=0), progress[workers:].max(initial=0))
        first = int(max(own[worker], others))
        for position in itertools.count(first + (worker - first) % workers, workers):
            own[worker] = max(own[worker], position + 1)
            yield start + position * ranks + rank


def _group_shard() -> tuple[int, int] | None:
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None
