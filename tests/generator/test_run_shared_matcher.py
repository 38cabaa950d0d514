"""One matcher process for all the workers of a GPU. The CPU stands in for the GPU."""

import contextlib
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

import primitivepose as pp
from primitivepose.generator.recipe import make_recipe
from primitivepose.generator.run.settings import Job, make_settings
from primitivepose.generator.run.workers import matcher_server, process, resources, shared_matcher
from primitivepose.geometry.errors import UserError
from primitivepose.learning import devices
from primitivepose.stereo.compact.network import CompactAANet
from support.run import contents, matcher_processes, wait_until

SMALL = {"size": (112, 64), "engine": "raycast", "device": "cpu"}
JOB = Job(make_settings(make_recipe("tabletop", 0, size=SMALL["size"]), "raycast"), device="cpu")
FRAMES = 12


def fresh(job):
    return job.sharing(uuid.uuid4().hex)


def servers():
    return matcher_processes("TEST_RUN", str(os.getpid()))


@pytest.fixture(autouse=True)
def sharing(monkeypatch):
    monkeypatch.setenv("TEST_RUN", str(os.getpid()))
    monkeypatch.setattr(resources, "_jobs_by_gpu", lambda job: [fresh(job)])
    yield
    wait_until(lambda: not servers())


def test_the_files_are_the_same_with_more_workers_and_a_killed_matcher(tmp_path, capsys):
    pp.generate(FRAMES, tmp_path / "alone", workers=1, **SMALL)
    killed = []

    def kill_once(done, _):
        if done and not killed:
            killed.extend(servers())
            killed[0].kill()

    pp.generate(FRAMES, tmp_path / "shared", workers=2, on_progress=kill_once, **SMALL)
    assert len(killed) == 1
    assert "matcher process ended; trying again" in capsys.readouterr().err
    assert contents(tmp_path / "shared") == contents(tmp_path / "alone")


def test_each_worker_gets_its_own_answer_and_a_hung_matcher_is_killed(monkeypatch):
    noise = np.random.default_rng(0).integers(0, 256, (400, 160, 3), np.uint8)
    job, waits = fresh(JOB), []
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(5) as threads:
        matchers = list(threads.map(shared_matcher.open_matcher, [job] * 5, [stack] * 5, [lambda: None] * 5))
        (server,) = servers()

        def match(matcher, shift, limit):
            return matcher(noise[:64, :112], noise[:64, shift : shift + 112], limit).disparity

        shifts, limits = [4, 8, 12, 16, 30], [20, 22, 24, 26, 40]
        together = list(threads.map(match, matchers, shifts, limits))
        assert [round(np.median(disparity)) for disparity in together] == shifts
        assert np.array_equal(together, list(map(match, matchers, shifts, limits)))

        waiting = shared_matcher.open_matcher(job, stack, lambda: waits.append(True))
        monkeypatch.setattr(shared_matcher, "STALL_SECONDS", 0.5)
        server.suspend()
        with pytest.raises(ConnectionError, match="hung"):
            waiting(noise, noise, 20)  # More than the socket holds.
        assert waits


def test_a_worker_that_waits_for_its_matcher_is_not_hung_and_hears_why_it_failed(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "STALL_SECONDS", 1.0)
    with pytest.raises(UserError, match=r"^torch has no device 'cuda:99' here"):
        pp.generate(1, tmp_path, workers=1, **SMALL | {"device": "cuda:99"})


def test_a_gpu_too_small_for_a_batch_leaves_the_matching_to_the_workers(monkeypatch, caplog):
    def out_of_memory(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(CompactAANet, "forward", out_of_memory)
    with pytest.raises(UserError, match="runs out of memory"):
        matcher_server._open_matcher(JOB)
    gpu = type("StandIn", (), {"type": "cuda", "__str__": lambda _: "cpu"})
    monkeypatch.setattr(devices, "choose_device", lambda name: gpu())
    assert matcher_server._open_matcher(replace(JOB, device=None)) is None
    assert caplog.messages == ["The GPU runs out of memory, so the CPU is used."]


def test_a_matcher_process_that_keeps_crashing_leaves_the_matching_to_the_workers(monkeypatch, caplog):
    monkeypatch.setattr(shared_matcher.sys, "executable", "false")
    with contextlib.ExitStack() as stack:
        own = shared_matcher.open_matcher(fresh(replace(JOB, device=None)), stack, lambda: None)
        with pytest.raises(UserError, match="crashes"):
            shared_matcher.open_matcher(fresh(JOB), stack, lambda: None)
    assert own.device.type == "cpu"
    assert caplog.messages == ["The GPU crashes or hangs, so the CPU is used."]
