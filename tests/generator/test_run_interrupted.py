"""Runs that are stopped, starved or robbed of their workers."""

import contextlib
import os
import pty
import re
import resource
import signal
import subprocess
import threading

import psutil
import pytest

from primitivepose.dataset.verify import verify_folder
from primitivepose.generator.run.generate import generate
from primitivepose.generator.run.workers import process
from primitivepose.geometry.errors import UserError
from support.run import (
    SMALL,
    contents,
    descendants,
    frame_files,
    generating,
    living,
    wait_for_frames,
    wait_until,
)

FRAMES = 24
ENDLESS = 1_000_000


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return contents(generate(FRAMES, tmp_path_factory.mktemp("set"), **SMALL).out / "000")


def first_frames(out):
    return {name: data for name, data in contents(out / "000").items() if int(name[:6]) < FRAMES}


def test_stopped_in_every_way_and_resumed_it_equals_an_unbroken_run(tmp_path, unbroken):
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        with generating(
            tmp_path, ENDLESS, "--workers", 1 + (number == signal.SIGKILL), process_group=0
        ) as run:
            wait_for_frames(run, tmp_path, len(frame_files(tmp_path)) + 2)
            processes = descendants(run)
            (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
            log = run.communicate()[1]
        if number == signal.SIGKILL:
            wait_until(lambda processes=processes: not living(processes))
        else:
            assert (run.returncode, living(processes)) == (128 + number, [])
            assert f"stopped at {len(frame_files(tmp_path))}/1,000,000" in log
        assert "Traceback" not in log
        assert not verify_folder(tmp_path).problems
    generate(FRAMES, tmp_path, **SMALL)
    assert first_frames(tmp_path) == unbroken


def test_shards_share_a_folder_and_overlapping_runs_are_refused(tmp_path, unbroken):
    with generating(tmp_path, ENDLESS, "--shard", "0/2") as run:
        wait_for_frames(run, tmp_path, FRAMES // 2 + 4)
        run.send_signal(signal.SIGSTOP)
        libraries = " ".join(area.path for area in psutil.Process(run.pid).memory_maps())
        assert not re.search("libtorch|llvmlite", libraries)
        for shard in ("0/1", "0/2", "2/4", "1/3"):
            with pytest.raises(UserError, match=r"another run \(shard 0/2\)"):
                generate(FRAMES, tmp_path, shard=shard, **SMALL)
        assert generate(FRAMES, tmp_path, shard="1/2", **SMALL).made == FRAMES // 2
        run.send_signal(signal.SIGCONT)
        run.terminate()
        run.wait()
    assert first_frames(tmp_path) == unbroken


@pytest.mark.parametrize(("number", "words"), [(signal.SIGKILL, "signal 9"), (signal.SIGSTOP, "hung")])
def test_a_dead_or_hung_worker_is_replaced(tmp_path, unbroken, monkeypatch, capsys, number, words):
    before = set(psutil.Process().children())

    def strike():
        wait_until(lambda: frame_files(tmp_path))
        (worker,) = set(psutil.Process().children()) - before
        monkeypatch.setattr(process, "STALL_SECONDS", 0.5)
        before_change = len(frame_files(tmp_path))
        wait_until(lambda: len(frame_files(tmp_path)) > before_change + 2)
        worker.send_signal(number)
        wait_until(lambda: not living([worker]))
        monkeypatch.setattr(process, "STALL_SECONDS", 60.0)

    striker = threading.Thread(target=strike)
    striker.start()
    generate(FRAMES, tmp_path, **SMALL)
    striker.join()
    assert words in capsys.readouterr().err
    assert contents(tmp_path / "000") == unbroken


def test_workers_that_keep_dying_end_the_run_with_an_error(tmp_path):
    with generating(tmp_path, ENDLESS) as run:
        while run.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for worker in descendants(run):
                    if worker.cmdline()[-1:] == ["primitivepose.generator.run.workers.worker"]:
                        worker.kill()
        assert run.returncode == 1
        assert "error: a worker was ended by signal 9" in run.communicate()[1]


def test_it_stops_before_the_disk_is_full_and_resumes_on_a_larger_one(tmp_path, unbroken):
    def mount(*options):
        command = ["mount", "-t", "tmpfs", "-o", ",".join(options), "tmpfs", tmp_path]
        return subprocess.run(command, capture_output=True).returncode == 0

    if not mount("size=300k"):
        pytest.skip("mounting a small disk needs root")
    try:
        with pytest.raises(UserError, match="almost full"):
            generate(FRAMES, tmp_path, **SMALL)
        verdict = verify_folder(tmp_path)
        assert (verdict.problems, verdict.frames > 0, verdict.missing > 0) == ([], True, True)
        assert psutil.disk_usage(str(tmp_path)).free > 0
        assert mount("remount", "size=10m")
        generate(FRAMES, tmp_path, **SMALL)
        assert contents(tmp_path / "000") == unbroken
    finally:
        subprocess.run(["umount", tmp_path], check=True)


def test_a_write_that_fails_stops_the_run_with_whole_frames_only(tmp_path, unbroken):
    with generating(tmp_path, ENDLESS) as run:
        wait_for_frames(run, tmp_path, 2)
        resource.prlimit(run.pid, resource.RLIMIT_FSIZE, (2000, 2000))
        log = run.communicate()[1]
    assert run.returncode == 1
    assert "error: cannot write to" in log
    assert len(contents(tmp_path / "000")) == 7 * len(frame_files(tmp_path))
    generate(FRAMES, tmp_path, **SMALL)
    assert first_frames(tmp_path) == unbroken


def test_a_terminal_gets_a_bar_in_place_of_dated_lines(tmp_path):
    ours, theirs = pty.openpty()
    environment = {"PATH": os.environ["PATH"], "TERM": "xterm", "LANG": "C.UTF-8"}
    with generating(tmp_path / "[red]", 2, stderr=theirs, env=environment) as run:
        os.close(theirs)
        screen = b""
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as terminal:
            while text := terminal.read(4096):
                screen += text
        assert run.wait() == 0
    assert all(
        words in screen.decode() for words in ("━", "[red]: 2 frames to make", "2/2 frames", "--keep (")
    )
