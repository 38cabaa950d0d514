"""Speed and accuracy of the IoU against SciPy, and time and memory of `primitivepose evaluate`."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from measuring import COMMAND, measure, timed
from sets import write_scored

from primitivepose.geometry.iou import box_iou, pack
from support.boxes import box_pairs, scipy_iou

cpu_timed = partial(timed, clock=time.process_time)


def iou(pairs):
    a, b = box_pairs(pairs)
    reference, slow = cpu_timed(lambda: np.array([scipy_iou(*pair) for pair in zip(a, b, strict=True)]))
    many = np.tile(pack(a[:10]), (1000, 1))
    print(f"loading the compiled kernel: {cpu_timed(box_iou, many, many)[1]:.2f} s")
    print(f"SciPy: {slow / pairs * 1e6:.0f} us a pair")
    for name, boxes in (("arrays", (pack(a), pack(b))), ("Box objects", (a, b))):
        values, fast = cpu_timed(box_iou, *boxes)
        error = np.abs(values - reference).max()
        print(
            f"{name}: {fast / pairs * 1e6:.2f} us a pair, {slow / fast:.0f} times as fast, within {error:.1e}"
        )


def command(counts):
    for count in (2, *counts):
        with tempfile.TemporaryDirectory() as scratch:
            write_scored(Path(scratch), count)
            usage = measure([*COMMAND, "evaluate", "truth", "found", "--json", "figures.json"], cwd=scratch)
            print(f"{count:,} frames of 12 objects: {usage}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=10_000, help="0 skips the IoU")
    parser.add_argument("--frames", type=int, nargs="*", default=[1000, 10_000])
    options = parser.parse_args()
    if options.frames:
        command(options.frames)
    if options.pairs:
        iou(options.pairs)
