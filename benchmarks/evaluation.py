"""Speed and accuracy of the IoU against SciPy, and time and memory of `primitivepose evaluate`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from primitivepose.geometry.iou import box_iou, pack

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.boxes import box_pairs, scipy_iou, table_sets, write_set

DISTINCT_FRAMES = 1000


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def iou(pairs):
    a, b = box_pairs(pairs)
    reference, slow = timed(lambda: np.array([scipy_iou(*pair) for pair in zip(a, b, strict=True)]))
    many = np.tile(pack(a[:10]), (1000, 1))
    print(f"loading the compiled kernel: {timed(box_iou, many, many)[1]:.2f} s")
    print(f"SciPy: {slow / pairs * 1e6:.0f} us a pair")
    for name, boxes in (("arrays", (pack(a), pack(b))), ("Box objects", (a, b))):
        values, fast = timed(box_iou, *boxes)
        error = np.abs(values - reference).max()
        print(
            f"{name}: {fast / pairs * 1e6:.2f} us a pair, {slow / fast:.0f} times as fast, within {error:.1e}"
        )


def command(counts):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for name, frames in zip(
            ("truth", "found"), table_sets(min(max(counts), DISTINCT_FRAMES)), strict=True
        ):
            texts = [file.read_bytes() for file in sorted(write_set(root / name, frames).iterdir())]
            for count in (2, *counts):
                (root / f"{name}{count}").mkdir(exist_ok=True)
                for at in range(count):
                    (root / f"{name}{count}" / f"{at:06d}.json").write_bytes(texts[at % len(texts)])
        for count in (2, *counts):
            words = ["evaluate", f"truth{count}", f"found{count}", "--json", "figures.json"]
            start = time.perf_counter()
            child = subprocess.Popen(
                [sys.executable, "-m", "primitivepose.cli.main", *words],
                cwd=root,
                stdout=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                sys.exit("the command failed")
            print(
                f"{count:,} frames of 12 objects: {time.perf_counter() - start:.1f} s "
                f"({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=10_000, help="0 skips the IoU")
    parser.add_argument("--frames", type=int, nargs="*", default=[1000, 10_000])
    options = parser.parse_args()
    if options.frames:
        command(options.frames)
    if options.pairs:
        iou(options.pairs)
