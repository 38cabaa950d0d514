"""Many kills, a disk that fills, shards, and a Ray cluster: each against the files of one unbroken run."""

import contextlib
import importlib.util
import os
import random
import re
import shlex
import shutil
import signal
import socket
import sys
from pathlib import Path

import pytest

from primitivepose.stereo.checkpoints import SHIPPED
from support import disruptions
from support.cluster import LoopbackCluster, kill_tree, private_environment
from support.run import (
    CHECKOUT,
    SMALL_OPTIONS,
    contents,
    living,
    matcher_processes,
    own_files,
    primitivepose,
    started,
    wait_for_frames,
    wait_until,
)

FRAMES = 200
OPTIONS = ["--n", FRAMES, *SMALL_OPTIONS]
needs_ray = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="the ray extra is not installed")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    out = tmp_path_factory.mktemp("set")
    disruptions.finish(out, OPTIONS)
    return contents(out)


@pytest.fixture(scope="module")
def cluster():
    with LoopbackCluster() as cluster:
        yield cluster


def test_every_frame_is_whole_after_each_sigkill_and_a_rerun_completes_the_set(tmp_path, reference):
    faults, _ = disruptions.kill_often(tmp_path, OPTIONS, reference, 6, random.Random(0))
    disruptions.finish(tmp_path, OPTIONS)
    assert (faults, disruptions.differences(tmp_path, reference)) == ({}, {})


def test_a_disk_that_another_program_fills_leaves_whole_frames(tmp_path, reference):
    with disruptions.small_disk(tmp_path, 20_000_000) as mounted:
        if not mounted:
            pytest.skip("mounting a small disk needs root")
        message, faults, differences = disruptions.fill_the_disk(tmp_path, OPTIONS, reference)
    assert "run the same command to resume" in message
    assert (faults, differences) == ({}, {})


def test_four_tasks_of_the_manuals_slurm_job_make_the_frames_of_one_process(tmp_path, reference):
    job = re.search(r"#!/bin/sh\n.*?(?=```)", (CHECKOUT / "docs/cluster.md").read_text(), re.DOTALL)[0]
    job = job.replace("/16", "/4").replace("--n 350000", shlex.join(map(str, OPTIONS)))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with contextlib.ExitStack() as stack:
        tasks = [
            stack.enter_context(
                started(["sh", "-c", job], cwd=tmp_path, env=environment | {"SLURM_ARRAY_TASK_ID": task})
            )
            for task in "0123"
        ]
        assert list(map(disruptions.frames_made, tasks)) == [FRAMES // 4] * 4
    assert not disruptions.differences(tmp_path / "data/primitives", reference)


def test_the_comparison_notices_each_kind_of_harm(tmp_path):
    reference = {"000/000000.json": b"a", "000/000000_left.jpg": b"b", "000/000001.json": b"c"}
    (tmp_path / "000").mkdir()
    (tmp_path / "000/000000.json").write_bytes(b"x")
    (tmp_path / "000/.000001.json.partial").touch()
    assert disruptions.differences(tmp_path, reference) == {
        "different": 1,
        "torn": 1,
        "lost": 2,
        "surplus": 1,
    }


@needs_ray
def test_a_ray_node_that_dies_midway_costs_no_frame(tmp_path, reference, cluster):
    written, log = disruptions.kill_a_node(tmp_path, OPTIONS, cluster, after=10)
    assert "workers 2 on 2 nodes" in log
    assert (written, disruptions.differences(tmp_path, reference)) == (FRAMES, {})


@needs_ray
def test_a_ray_run_outlives_its_workers_takes_in_new_nodes_and_stops_in_good_order(tmp_path, cluster):
    options = ["--n", 1_000_000, *SMALL_OPTIONS, "--ray", cluster.address]
    with disruptions.generating(tmp_path, options, env=cluster.environment) as run:

        def hear(words):
            assert any(words in line for line in run.stderr)

        wait_for_frames(run, tmp_path, 1)
        disruptions.wait_for_work(cluster.head).kill()
        hear("a worker was ended by signal 9")
        node = cluster.add_node()
        hear("has joined; workers 2 on 2 nodes")
        disruptions.wait_for_work(node)
        kill_tree(node)
        hear("has gone; the others make its frames")
        worker = disruptions.wait_for_work(cluster.head)
        run.terminate()
        hear("stopped by SIGTERM")
        assert run.wait() == 128 + signal.SIGTERM
    wait_until(lambda: not living([worker]))
    assert primitivepose("verify", tmp_path).returncode == 0


@needs_ray
def test_ray_restarts_a_lost_actor_and_no_frame_is_lost(tmp_path, reference, cluster):
    with disruptions.generating(
        tmp_path, [*OPTIONS, "--ray", cluster.address], env=cluster.environment
    ) as run:
        wait_for_frames(run, tmp_path, 5)
        disruptions.wait_for_work(cluster.head).parent().kill()
        assert disruptions.frames_made(run) == FRAMES
    assert not disruptions.differences(tmp_path, reference)


@needs_ray
def test_ray_nodes_get_the_weights_and_render_with_blender_as_one_process_does(tmp_path, cluster):
    shutil.copy(SHIPPED, tmp_path / "my weights.safetensors")
    options = [
        "generate",
        "--n",
        2,
        "--size",
        "448x256",
        "--workers",
        1,
        "--weights",
        "my weights.safetensors",
    ]
    for out, more in (("here", []), ("there", ["--ray", cluster.address])):
        environment = cluster.environment if more else None
        result = primitivepose(*options, "--out", out, *more, cwd=tmp_path, env=environment)
        assert result.returncode == 0, result.stderr
    assert not disruptions.differences(tmp_path / "there", contents(tmp_path / "here"))


@needs_ray
def test_the_workers_of_a_ray_nodes_gpu_share_one_matcher_process(tmp_path, cluster):
    node = cluster.add_node(gpus=1)
    options = ["--n", 1_000_000, "--size", "112x64", "--engine", "raycast", "--ray", cluster.address]

    def matchers():
        return matcher_processes("HOME", cluster.environment["HOME"])

    def connections():
        return [len(found.net_connections("unix")) for found in matchers()]

    try:
        with disruptions.generating(tmp_path, [*options, "--workers", 2], env=cluster.environment) as run:
            wait_until(lambda: connections() == [3])  # The listening socket and two workers.
            wait_for_frames(run, tmp_path, 1)
            run.terminate()
            run.wait()
        wait_until(lambda: not matchers())
    finally:
        kill_tree(node)


@needs_ray
def test_meshes_and_photographs_travel_to_ray_nodes(tmp_path, cluster):
    own_files(tmp_path)
    options = [
        "generate",
        "--n",
        4,
        *SMALL_OPTIONS,
        "--views",
        2,
        "--textures",
        "photos",
        "--meshes",
        "parts",
    ]
    for out, more in (("here", []), ("there", ["--ray", cluster.address])):
        environment = cluster.environment if more else None
        result = primitivepose(
            *options, "--mesh-size", 0.1, "--out", out, *more, cwd=tmp_path, env=environment
        )
        assert result.returncode == 0, result.stderr
    assert contents(tmp_path / "there") == contents(tmp_path / "here")


@needs_ray
def test_a_node_that_cannot_start_a_worker_is_named(tmp_path, cluster):
    options = ["--n", 1, "--out", tmp_path, "--ray", "auto", "--matcher", "none"]
    result = primitivepose("generate", *options, "--blender", "/no/blender", env=cluster.environment)
    assert result.stderr.splitlines()[-1].startswith(f"error: node {socket.gethostname()} (")
    assert "/no/blender is not a program" in result.stderr
    assert not contents(tmp_path)


@needs_ray
@pytest.mark.parametrize("address", ["local", "ray://127.0.0.1:10001", "127.0.0.1:99999", "closed"])
def test_a_wrong_ray_address_is_refused_in_one_line(tmp_path, address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        words = "no Ray cluster answers" if address == "closed" else "give auto, or the HOST:PORT"
        address = address.replace("closed", f"127.0.0.1:{closed.getsockname()[1]}")
        options = ["--n", 1, "--out", tmp_path / "set", "--ray", address]
        result = primitivepose("generate", *options, env=private_environment(tmp_path))
    (line,) = result.stderr.splitlines()
    assert words in line
    assert not (tmp_path / "set").exists()
