"""How workers are spread over GPUs and Ray nodes. A script stands in for `nvidia-smi`."""

import importlib.metadata
import os
from collections import Counter
from dataclasses import replace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitivepose.generator.recipe import make_recipe
from primitivepose.generator.run.settings import Job, make_settings
from primitivepose.generator.run.workers import resources
from primitivepose.generator.run.workers.pool import Messages
from primitivepose.generator.run.workers.process import LocalBackend

JOB = Job(make_settings(make_recipe("tabletop", 0)))
ROWS = ["0, GPU-aaa, 80000", "1, GPU-bbb, 80000", "2, GPU-ccc, 3300", "3, GPU-ddd, 100", "4, GPU-eee, [N/A]"]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """64 cores, ample memory, and the GPUs of `ROWS`."""
    script = tmp_path / "nvidia-smi"
    script.write_text("#!/bin/sh\n" + "".join(f"echo '{row}'\n" for row in ROWS))
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(resources, "usable_cores", lambda: 64)
    monkeypatch.setattr(resources, "usable_memory", lambda: 1 << 40)
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "2.13.0")


def spread(job=JOB, workers=None):
    return Counter(job.gpu for job in resources.plan_workers(job, workers, 1000))


def matchers(job):
    return {job.shared_matcher for job in resources.plan_workers(job, None, 1000)}


def test_every_core_works_and_each_gpu_that_is_not_full_has_one_matcher(server):
    assert spread() == {"GPU-aaa": 16, "GPU-bbb": 16, "GPU-ccc": 16, "GPU-eee": 16}
    assert spread(workers=3) == {"GPU-aaa": 1, "GPU-bbb": 1, "GPU-ccc": 1}
    jobs = resources.plan_workers(JOB, None, 1000)
    assert len({(job.gpu, job.shared_matcher) for job in jobs}) == len(matchers(JOB) - {None}) == 4
    assert not matchers(JOB) & matchers(JOB)


@pytest.mark.parametrize(
    ("visible", "expected"),
    [
        ("1,2", {"1": 32, "2": 32}),
        ("GPU-c", {"GPU-c": 64}),
        ("3", {"3": 64}),
        ("MIG-x", {"MIG-x": 64}),
        ("2,9,0", {"2": 64}),
        ("", {None: 64}),
        ("-1", {None: 64}),
    ],
)
def test_only_the_visible_gpus_are_used(server, monkeypatch, visible, expected):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert spread() == expected


def test_a_named_device_is_kept(server):
    assert spread(replace(JOB, device="cuda:2")) == {None: 64}
    assert len(matchers(replace(JOB, device="cuda:2")) - {None}) == 1
    assert matchers(replace(JOB, device="cpu")) == {None}
    assert spread(replace(JOB, device="cpu")) == {None: 64}


def test_no_matcher_is_shared_where_torch_cannot_use_the_gpus(server, monkeypatch):
    monkeypatch.setattr(importlib.metadata, "version", lambda name: "2.13.0+cpu")
    assert spread() == {None: 64}
    assert matchers(JOB) == {None}


def test_a_worker_sees_only_its_own_gpu():
    backend = LocalBackend([replace(JOB, gpu="GPU-bbb")])
    worker = backend.start(0, Messages())
    try:
        assert psutil.Process(worker.process.pid).environ()["CUDA_VISIBLE_DEVICES"] == "GPU-bbb"
    finally:
        backend.end([worker])


@given(st.integers(1, 256), st.integers(0, 8), st.integers(1, 2000), st.none() | st.integers(1, 300))
def test_the_workers_of_a_ray_node_fit_on_it(cpus, gpus, gigabytes, workers):
    backend = pytest.importorskip("primitivepose.generator.run.workers.ray_backend")
    plan = backend.plan_node(JOB, {"CPU": cpus, "GPU": gpus, "memory": gigabytes << 30}, workers)
    assert plan.workers * plan.cpus <= cpus + 1e-9
    assert plan.workers * plan.memory <= gigabytes << 30
    assert bool(plan.gpus) == bool(gpus)
    if gpus:
        assert int(1 / plan.gpus + 1e-9) * gpus >= plan.workers
    if workers is None and gigabytes > 2 * cpus:
        assert plan.workers == cpus
