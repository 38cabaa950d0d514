"""Installs the committed package in a clean environment outside the checkout, and uses it as a user would.

    python benchmarks/install.py python3.11 python3.12 python3.13 --numpy 1.26 2 --source wheel git

Each combination gets an environment of its own, which is deleted afterwards. Needs only the standard library.
With PRIMITIVEPOSE_TEST_FULL=1, `--jobs` runs the pages' commands at their full size.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
JOBS = ("picking", "scoring", "parts", "labelling")  # Those with no extra come first.
VERSIONS = (
    "import cv2, numpy, platform, torch; print('Python', platform.python_version(), "
    "'NumPy', numpy.__version__, 'torch', torch.__version__, 'OpenCV', cv2.__version__)"
)


def run(folder, *command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stdout[-6000:]}{done.stderr[-3000:]}")
    return done.stdout.strip()


def install(folder, python, numpy, source, options):
    """Returns the new environment's Python, and the URL that the package came from."""
    run(folder, python, "-m", "venv", *["--system-site-packages"] * options.system_site_packages, "env")
    python, url = folder / "env/bin/python", CHECKOUT.as_uri().replace("file://", "git+file://localhost")
    if source == "wheel":
        run(folder, python, "-m", "pip", "wheel", "--no-deps", url)
        url = next(folder.glob("*.whl")).as_uri()
    package = f"primitivepose[{','.join(options.extras)}] @ {url}"
    run(folder, python, "-m", "pip", "install", package, f"numpy=={numpy}.*", *options.also)
    return python, url


def use(folder, python, options):
    engine = "workbench" if "blender" in options.extras else "raycast"
    for line in (
        f"generate --n 4 --engine {engine} --workers 1 --out truth",
        "verify truth --complete",
        "stereo truth/000/000000_left.jpg truth/000/000000_right.jpg --out disparity.png",
        "detect truth --out found",
        "evaluate truth found --json scores.json --html scores.html",
        "view truth --predicted found",
        *(f"convert truth --to {form} --out {form}" for form in ("bop", "coco", "webdataset", "sileane")),
        "addon --out addon.zip",
        *["export-onnx --size 640x480 --out detector.onnx"] * ("onnx" in options.extras),
    ):
        run(folder, python.with_name("primitivepose"), *line.split())
    return f"mean IoU {json.loads((folder / 'scores.json').read_text())['mean_iou']:.3f} with {engine}"


def test(folder, python, *arguments):
    """Pytest's last line, for tests of the last commit against the installed package."""
    if not (folder / "clone").exists():
        run(folder, "git", "clone", "--quiet", CHECKOUT, "clone")
        run(folder, python, "-m", "pip", "install", "pytest", "hypothesis")
    return run(folder / "clone", python, "-m", "pytest", "-q", *arguments).splitlines()[-1]


def follow_job(folder, python, url, job):
    """Add the extras that a job page names, and follow the page."""
    extras = re.findall(r"\[`(\w+)` extra\]", (CHECKOUT / f"docs/{job}.md").read_text("utf-8"))
    if extras:
        run(folder, python, "-m", "pip", "install", f"primitivepose[{','.join(extras)}] @ {url}")
    return f"{job} with {extras}: {test(folder, python, 'tests/test_job_pages.py', '-k', f'test_{job}_')}"


def check(folder, python, numpy, source, options):
    """Yields a line for each step that has worked."""
    installed, url = install(folder, python, numpy, source, options)
    yield f"{source}: {run(folder, installed, '-c', VERSIONS)}"
    yield f"  {use(folder, installed, options)}"
    for job in JOBS * options.jobs:
        yield f"  {follow_job(folder, installed, url, job)}"
    if options.tests:
        yield f"  {test(folder, installed, *options.tests)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pythons", nargs="*", default=[sys.executable])
    parser.add_argument("--numpy", nargs="+", default=["2"], help="1.26 or 2; 1.26 ends with Python 3.12")
    parser.add_argument("--source", nargs="+", choices=["wheel", "git"], default=["wheel"])
    parser.add_argument("--extras", nargs="+", default=[], help="with `blender`, Workbench renders")
    parser.add_argument("--also", nargs="+", default=[], help="further requirements, such as torch==2.13.0")
    parser.add_argument("--system-site-packages", action="store_true", help="use that Python's own torch")
    parser.add_argument("--jobs", action="store_true", help="follow the manual's job pages too")
    parser.add_argument("--tests", nargs="+", help="tests to run against the installed package too")
    options = parser.parse_args()
    failed = False
    for python, numpy, source in itertools.product(options.pythons, options.numpy, options.source):
        with tempfile.TemporaryDirectory(prefix="primitivepose ü ") as name:
            try:
                for line in check(Path(name), python, numpy, source, options):
                    print(line, flush=True)
            except RuntimeError as error:
                failed = True
                print(f"FAILED: {python}, NumPy {numpy}, {source}: {error}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
