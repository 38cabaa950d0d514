"""How long `view` takes on a large set, and its gallery to open in Chromium.

The set is a few generated frames under many numbers: each frame file is its own, and the pictures are linked.
"""

from __future__ import annotations

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from primitivepose.dataset.folder import MANIFEST, find_frames, frame_path
from primitivepose.dataset.frame import read_frame
from primitivepose.generator.run.generate import generate

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.pages import chromium


def multiply(source: Path, folder: Path, n: int) -> None:
    models = [(path, path.read_text(), read_frame(path).files.values()) for path in find_frames(source)]
    for index in range(n):
        model, text, files = models[index % len(models)]
        path = frame_path(folder, index)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace(f'"{model.stem}_', f'"{path.stem}_'))
        for name in files:
            os.link(model.with_name(name), path.with_name(name.replace(model.stem, path.stem)))
    shutil.copy(source / MANIFEST, folder)


def time_view(label: str, *arguments: object) -> None:
    start, before = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, "-m", "primitivepose.cli.main", "view", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    print(f"{label}: {time.perf_counter() - start:.2f} s ({sum(os.times()[2:4]) - before:.2f} s of CPU)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=20_000, help="350000 needs 3 GB of disk")
    parser.add_argument("--keep", type=Path, help="make the set in this folder, or use the one that is there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home, out = options.keep or Path(scratch), Path(scratch, "out")
        if not (home / "large" / MANIFEST).exists():
            generate(12, home / "small", engine="raycast", matcher="sgbm", quiet=True)
            multiply(home / "small", home / "large", options.frames)
        time_view("sheet and gallery, 1 frame", frame_path(home / "small", 0), "--out", out)
        time_view(f"sheet alone, {options.frames:,} frames", home / "large", "--out", out / "sheet.jpg")
        time_view("sheet and gallery", home / "large", "--out", out)
        time_view("the same again", home / "large", "--out", out)
        print(f"largest process: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024:.0f} MB")
        page, parts = out / "gallery.html", sum(file.stat().st_size for file in out.glob("*_files/*"))
        print(f"page: {page.stat().st_size / 1e3:.0f} kB; its folder: {parts / 1e6:.0f} MB")
        last = options.frames - 1
        states = {"first page": "", "last frame": f"#frame={last}", "a bar's frames": "#bar=0.0"}
        with chromium() as browser:
            for label, state in (states | {"finding a name": f"#find={last:06d}"}).items():
                browser.open(page, state)
                assert browser.each("#frames img") and not browser.errors()
                print(f"opening on {label}: {browser.get('performance.now()') / 1000:.2f} s")


if __name__ == "__main__":
    main()
