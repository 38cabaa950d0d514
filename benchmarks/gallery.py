"""How long `view` takes on a large set with predictions, and its gallery to open in each browser.

The set is a few generated frames under many numbers. Its images and its predictions are hard links.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import COMMAND, measure
from sets import multiply

from primitivepose.dataset.folder import MANIFEST, find_frames, frame_path
from primitivepose.dataset.frame import Frame, read_frame, write_frame
from primitivepose.generator.run.generate import generate
from support.pages import BROWSERS

MODELS = 12


def time_view(label: str, *arguments: object) -> None:
    print(f"{label}: {measure([*COMMAND, 'view', *arguments])}", flush=True)


def write_predictions(truth: Path, folder: Path, count: int) -> None:
    """The true boxes, moved by about a centimetre, and one in ten by far more."""
    rng = np.random.default_rng(0)
    for index, frame in enumerate(map(read_frame, find_frames(truth))):
        shifts = (rng.normal(0, rng.choice((0.007, 0.2), p=(0.9, 0.1)), 3) for _ in frame.objects)
        objects = tuple(
            replace(obj, translation=obj.translation + shift, parts=(), extra={}, score=rng.random())
            for obj, shift in zip(frame.objects, shifts, strict=True)
        )
        write_frame(frame_path(folder, index), Frame(frame.camera, objects))
    for index in range(MODELS, count):
        frame_path(folder, index).parent.mkdir(exist_ok=True)
        os.link(frame_path(folder, index % MODELS), frame_path(folder, index))


def time_opening(page: Path, frames: int) -> None:
    last = frame_path("", frames - 1).with_suffix("").as_posix()
    states = {
        "the worst frames": "",
        "the last frame": f"#frame={last}",
        "a range of IoUs": "#iou=0..0.25",
        "one name, by IoU": "#object=cuboid&sort=iou",
        "frames from all over the set": f"#find={'9' * max(len(str(frames)) - 2, 1)}",
    }
    for name, start in BROWSERS.items():
        with start() as browser:
            for label, state in states.items():
                browser.open(page, state)
                seconds = browser.get("performance.now()") / 1000
                assert browser.each("#frames img") and not browser.errors()
                print(f"{name}, opening on {label}: {seconds:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=20_000, help="350000 needs 4 GB of disk")
    parser.add_argument("--keep", type=Path, help="make the set in this folder, or use the one that is there")
    parser.add_argument("--open-only", action="store_true", help="only open the gallery that --keep holds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = options.keep or Path(scratch)
        small, large, found, page = (home / name for name in ("small", "large", "found", "paired.html"))
        if not (large / MANIFEST).exists():
            generate(MODELS, small, engine="raycast", matcher="sgbm", quiet=True)
            multiply(small, large, options.frames)
            write_predictions(small, found, options.frames)
        if not options.open_only:
            time_view("sheet and gallery, 1 frame", frame_path(small, 0), "--out", scratch)
            time_view(f"sheet and gallery, {options.frames:,} frames", large, "--out", scratch)
            time_view("the same again", large, "--out", scratch)
            time_view("gallery with predictions", large, "--predicted", found, "--out", page)
        parts = sum(file.stat().st_size for file in home.glob("paired_files/*"))
        print(f"its page: {page.stat().st_size / 1e3:.0f} kB; its folder: {parts / 1e6:.0f} MB")
        time_opening(page, options.frames)


if __name__ == "__main__":
    main()
