"""How long `view` takes on a large set, and its gallery to open in Chromium.

The set is a few generated frames under many numbers: each frame file is its own, and the images are linked.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

from measuring import COMMAND, measure
from sets import multiply

from primitivepose.dataset.folder import MANIFEST, frame_path
from primitivepose.generator.run.generate import generate
from support.pages import chromium


def time_view(label: str, *arguments: object) -> None:
    print(f"{label}: {measure([*COMMAND, 'view', *arguments])}")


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
