"""How much memory a worker needs, and how many of them this computer can feed."""

from __future__ import annotations

import itertools
import uuid
from dataclasses import replace

from ....geometry.camera import ZED2
from ....system.machine import usable_cores, usable_memory
from ...recipe import Recipe
from ..settings import Job
from .gpus import usable_gpus

_MEGABYTE = 1 << 20
_TRIANGLE_BYTES = 600


def plan_workers(job: Job, workers: int | None, most: int) -> list[Job]:
    """A job for each of `workers`, up to `most`.

    By default there is one for each usable core, as far as the memory goes. The GPUs take them in turn.
    """
    cores = usable_cores()
    workers = workers or min(cores, usable_memory() // worker_memory(job))
    workers = max(min(workers, most), 1)
    job = replace(job, blender_threads=max(cores // workers, 1))
    return list(itertools.islice(itertools.cycle(_jobs_by_gpu(job)), workers))


def _jobs_by_gpu(job: Job) -> list[Job]:
    if not job.wants_gpu:
        return [job]
    gpus = usable_gpus(gpu_memory(job)) if job.device in (None, "cuda") else []
    if not gpus and job.device is None:
        return [job]
    jobs = [replace(job, gpu=gpu) for gpu in gpus] or [job]
    return [each.sharing(uuid.uuid4().hex) for each in jobs]


def worker_memory(job: Job) -> int:
    """A generous guess at the bytes that a worker and its Blender need."""
    settings, scale = job.settings, _scale(job)
    megabytes = 300 + 100 * scale
    if settings.needs_blender:
        megabytes += (1000 if settings.engine == "eevee" else 500) + 100 * scale
    if settings.matches and settings.matcher == "aanet":
        megabytes += 250 + _network_megabytes(job)
    return int(megabytes * _MEGABYTE) + _own_files_memory(settings.recipe)


def _own_files_memory(recipe: Recipe) -> int:
    """The user's photographs, and the meshes with their search trees and their copies in Blender."""
    models = (model for source in recipe.preset.objects.meshes or () for model in source.models)
    triangles = sum(len(part.faces) for model in models for part in model.parts)
    return _TRIANGLE_BYTES * triangles + sum(len(photo.jpeg) for photo in recipe.photos)


def gpu_memory(job: Job) -> int:
    """What a matcher process needs on its GPU: CUDA's context, and a batch in the network."""
    return int((800 + 4 * _network_megabytes(job)) * _MEGABYTE)


def _network_megabytes(job: Job) -> float:
    """A cost volume grows with the width twice over; the published networks are the large ones."""
    return (1000 if job.weights else 200) * _scale(job) ** 1.5


def _scale(job: Job) -> float:
    camera = job.settings.recipe.camera or ZED2
    return max(camera.width * camera.height / (ZED2.width * ZED2.height), 1)
