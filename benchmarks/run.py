"""The generator, measured from outside: its steady rate, its memory, and resuming a large set.

python benchmarks/run.py rate                                  # the default pipeline
python benchmarks/run.py rate --matcher none --engine raycast  # other options go to `generate`
python benchmarks/run.py memory --frames 2000
python benchmarks/run.py resume --frames 350000
"""

import argparse
import contextlib
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import COMMAND, family_cpu, family_megabytes

from primitivepose.dataset.folder import frame_path


@contextlib.contextmanager
def running(out, n, options):
    command = [*COMMAND, "generate", "--quiet", "--out", str(out)]
    with subprocess.Popen([*command, "--n", str(n), *options], stdout=subprocess.DEVNULL) as run:
        try:
            yield run
        finally:
            run.terminate()


def wait_for(run, path):
    while not path.exists():
        if run.poll() is not None and not path.exists():
            sys.exit(f"the run ended with status {run.returncode}")
        time.sleep(0.02)


def frame_sizes(out):
    sizes = {path.stem: 0 for path in out.glob("*/*.json")}
    for path in out.glob("*/[0-9]*"):
        sizes[path.stem.partition("_")[0]] += path.stat().st_size
    return np.array(list(sizes.values()))


def rate(out, arguments, options):
    def snapshot():
        cpu = family_cpu(run.pid)
        return np.array([time.monotonic(), cpu, sum(1 for _ in out.glob("*/*.json"))])

    start = time.monotonic()
    with running(out, 10_000_000, options) as run:
        wait_for(run, frame_path(out, 0))
        print(f"first frame after {time.monotonic() - start:.1f} s")
        wait_for(run, frame_path(out, arguments.warm_up))
        before = snapshot()
        time.sleep(arguments.seconds)
        seconds, cpu, frames = snapshot() - before
    sizes = frame_sizes(out) / 1000
    print(f"steady state: {frames / seconds:.2f} pairs/s ({frames:.0f} frames in {seconds:.1f} s)")
    print(f"processor time: {cpu / max(frames, 1) * 1000:.0f} ms a frame, {cpu / seconds:.2f} cores busy")
    print(f"size of a frame: mean {sizes.mean():.0f} kB, largest {sizes.max():.0f} kB")


def memory(out, arguments, options):
    frames, done, samples = arguments.frames or 2000, 0, []
    with running(out, frames, options) as run:
        while run.poll() is None:
            while frame_path(out, done).exists():
                done += 1
            samples.append((done, family_megabytes(run.pid) / 1000))
            time.sleep(0.1)
    if run.returncode:
        sys.exit(f"the run ended with status {run.returncode}")
    counts, resident = np.array(samples).T
    print("resident memory, summed over all processes (shared libraries count once for each):")
    edges = np.linspace(0, frames, 11).astype(int)
    for low, high in itertools.pairwise(edges):
        part = resident[(counts >= low) & (counts < high)]
        if part.size:
            print(
                f"  frames {low:5d} to {high:5d}: median {np.median(part):.2f} GB, peak {part.max():.2f} GB"
            )
    print(f"peak: {resident.max():.2f} GB; largest frame: {frame_sizes(out).max() / 1000:.0f} kB")


def resume(out, arguments, options):
    """The set is filled with links to a few real frames: resuming reads names, never contents."""
    frames, real = arguments.frames or 350_000, 12
    with running(out, real, options) as run:
        if run.wait():
            sys.exit(f"the run ended with status {run.returncode}")
    files = [[(str(path), path.name[6:]) for path in out.glob(f"000/{at:06d}*")] for at in range(real)]
    for index in range(real, frames):
        path = frame_path(out, index)
        path.parent.mkdir(exist_ok=True)
        for source, ending in files[index % real]:
            os.link(source, f"{path.parent}/{path.stem}{ending}")
    os.sync()
    start = time.monotonic()
    with running(out, frames + 1000, options) as run:
        wait_for(run, frame_path(out, frames))
        print(f"resuming {frames:,} frames: first new frame after {time.monotonic() - start:.1f} s")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("figure", choices=("rate", "memory", "resume"), nargs="?", default="rate")
    parser.add_argument("--frames", type=int, help="for memory (2,000) and resume (350,000)")
    parser.add_argument("--seconds", type=float, default=30, help="how long the rate is measured")
    parser.add_argument("--warm-up", type=int, default=20, help="frames that the rate leaves out")
    parser.add_argument("--scratch", type=Path, default=Path("build"), help="a folder on the disk to test")
    arguments, options = parser.parse_known_args()
    arguments.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
        {"rate": rate, "memory": memory, "resume": resume}[arguments.figure](Path(folder), arguments, options)


if __name__ == "__main__":
    main()
