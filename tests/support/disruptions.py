"""Harm that a run must survive, for the tests and for `benchmarks/survival.py`.

Each disruption takes `options` for `generate` and the `reference`, the contents of an unbroken run with them.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter

import psutil

from .cluster import kill_tree
from .run import COMMAND, PATIENCE, contents, frame_files, primitivepose, started, wait_for_frames


def generating(out, options, **popen):
    return started([*COMMAND, "generate", "--out", out, *options], **popen)


def finish(out, options):
    result = primitivepose("generate", "--out", out, *options)
    assert result.returncode == 0, result.stderr
    return result


def faults(out, reference):
    """Counts files that differ from the reference's, those a frame that is present lacks, and the rest."""
    found = contents(out)
    frames = {name[:-5] for name in found if name.endswith(".json")}
    return +Counter(
        different=sum(found[name] != reference[name] for name in found.keys() & reference.keys()),
        torn=sum(name.partition("_")[0] in frames for name in reference.keys() - found.keys()),
    )


def differences(out, reference):
    """As `faults`, for a set that should be complete."""
    names = contents(out).keys()
    return faults(out, reference) + Counter(
        lost=len(reference.keys() - names), surplus=len(names - reference.keys())
    )


def kill_often(out, options, reference, kills, rng):
    """SIGKILL one run after another. Returns the faults seen after each, and where the kills fell."""
    frames = sum(name.endswith(".json") for name in reference) - 1
    seen, moments, start_up = Counter(), Counter(), 0.5
    while (kill := moments.total()) < kills:
        before, began = len(frame_files(out)), time.monotonic()
        with generating(out, options) as run:
            if kill % 4 == 0:
                time.sleep(rng.uniform(0, start_up))
            else:
                wait_for_frames(run, out, min(before + 1, frames))
                start_up = time.monotonic() - began
                wait_for_frames(run, out, min(before + rng.randint(1, frames // kills // 2 + 1), frames))
                time.sleep(rng.uniform(0, 0.02))
                if kill % 2:  # Left to chance, few kills would fall among the writes.
                    _wait_for_a_write(out)
            if rng.random() < 0.5:
                with contextlib.suppress(psutil.NoSuchProcess):
                    kill_tree(psutil.Process(run.pid))
            run.kill()
        if run.returncode != -signal.SIGKILL:  # The set was complete first: that kill does not count.
            assert run.returncode == 0
            seen += differences(out, reference)
            shutil.rmtree(out)
            continue
        seen += faults(out, reference)
        begun = {re.search("[0-9]{6}", path.name)[0] for path in out.glob("[0-9]*/*")}
        unfinished = len(begun) > len(frame_files(out))
        moments["starting" if kill % 4 == 0 else "writing" if unfinished else "between writes"] += 1
    return seen, moments


def _wait_for_a_write(out):
    deadline = time.monotonic() + 0.5
    while time.monotonic() < deadline and not any(name[0] == "." for name in os.listdir(out / "000")):  # noqa: PTH208
        time.sleep(0.0002)


@contextlib.contextmanager
def small_disk(folder, size):
    """Whether a disk of `size` bytes could be mounted on `folder`, which needs root."""
    command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    mounted = subprocess.run(command, capture_output=True).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", folder], check=True)


def fill_the_disk(disk, options, reference):
    """Another program takes every free byte midway, and later gives them back.

    Returns the run's last line, the faults at that time, and the differences after a rerun.
    """
    out, hog = disk / "set", disk / "hog"
    with generating(out, options) as run, hog.open("wb", buffering=0) as file:
        wait_for_frames(run, out, 3)
        while run.poll() is None:
            try:
                file.write(bytes(1 << 20))
            except OSError:
                time.sleep(0.001)
        log = run.communicate()[1]
    assert run.returncode == 1, log
    seen = faults(out, reference)
    hog.unlink()
    finish(out, options)
    return log.splitlines()[-1], seen, differences(out, reference)


def run_shards(out, options, count):
    """All at once. Returns how many frames they say that they made."""
    with contextlib.ExitStack() as stack:
        shards = [[*options, "--shard", f"{index}/{count}"] for index in range(count)]
        runs = [stack.enter_context(generating(out, shard)) for shard in shards]
        return sum(map(frames_made, runs))


def kill_a_node(out, options, cluster, after):
    """Add a node, and kill it once `after` frames are there. Returns the frames written, and the log."""
    node = cluster.add_node()
    with generating(out, [*options, "--ray", cluster.address], env=cluster.environment) as run:
        wait_for_frames(run, out, after)
        wait_for_work(node)
        kill_tree(node)
        by_then = len(frame_files(out))
        result, log = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, log
    assert len(result.splitlines()) == 1, result
    written = int(re.findall(r"([0-9,]+)/[0-9,]+ frames", log)[-1].replace(",", ""))
    assert by_then < written, "the set was complete before the kill; make it larger"
    return written, log


def wait_for_work(node):
    """Until the worker on a node has sent frames to its actor. Returns that worker."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        for process in node.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                is_worker = process.cmdline()[-1:] == ["primitivepose.generator.run.workers.worker"]
                if is_worker and process.io_counters().write_chars > 50_000:
                    return process
        time.sleep(0.05)
    raise AssertionError("the node never worked")


def frames_made(run):
    result, log = run.communicate(timeout=PATIENCE)
    assert run.returncode == 0, log
    return int(re.search(r"([0-9,]+) new", result)[1].replace(",", ""))
