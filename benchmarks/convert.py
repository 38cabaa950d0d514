"""`convert`, measured from outside: frames a second, and the peak memory of all its processes.

python benchmarks/convert.py                        # 400 tabletop frames to BOP
python benchmarks/convert.py --frames 200 4000      # memory, on a small and a large set
python benchmarks/convert.py --preset household --to bop coco webdataset sileane
python benchmarks/convert.py --source data/primitives
"""

import argparse
import contextlib
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import psutil

from primitivepose.dataset.folder import find_frames, frame_path
from primitivepose.dataset.frame import read_frame, write_frame
from primitivepose.dataset.paths import relative_path

COMMAND = [sys.executable, "-m", "primitivepose.cli.main"]
DISTINCT = 20


def repeated(source, folder, count):
    """The frames over and over, with new names for their objects so that each needs a new model."""
    paths = find_frames(source)[:count]
    for index in range(count):
        old, new = paths[index % len(paths)], frame_path(folder, index)
        frame = read_frame(old)
        files = {kind: relative_path(old.parent / name, new.parent) for kind, name in frame.files.items()}
        objects = tuple(replace(thing, name=f"{thing.name} {index}") for thing in frame.objects)
        write_frame(new, replace(frame, files=files, objects=objects))


def measure(source, out, to):
    """Seconds, seconds of processor time, and peak megabytes."""
    start, before, peak = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), 0
    command = [*COMMAND, "convert", source, "--to", to, "--out", out]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as run:
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(one.memory_info().rss for one in [run, *run.children(recursive=True)]))
            time.sleep(0.1)
        if run.returncode:
            sys.exit(run.stderr.read())
    busy = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return time.perf_counter() - start, busy, peak / 1e6


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frames", type=int, nargs="+", default=[400])
    parser.add_argument("--to", nargs="+", default=["bop"])
    parser.add_argument("--preset", default="tabletop")
    parser.add_argument("--source", type=Path, help="frames to use, instead of generating some")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        source, out = options.source or Path(scratch, "source"), Path(scratch, "out")
        if not options.source:
            made = [
                "--n",
                str(DISTINCT),
                "--preset",
                options.preset,
                "--engine",
                "raycast",
                "--matcher",
                "sgbm",
            ]
            subprocess.run(
                [*COMMAND, "generate", "--quiet", "--out", source, *made],
                check=True,
                stdout=subprocess.DEVNULL,
            )
        for count in options.frames:
            repeated(source, Path(scratch, str(count)), count)
            for to in options.to:
                seconds, busy, megabytes = measure(Path(scratch, str(count)), out, to)
                print(
                    f"{to:10} {count:6} frames: {count / seconds:6.1f} frames/s with start-up, "
                    f"{busy / count * 1000:5.1f} ms of processor time a frame, peak {megabytes:.0f} MB"
                )
                shutil.rmtree(out)


if __name__ == "__main__":
    main()
