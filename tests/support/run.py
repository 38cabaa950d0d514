"""Running the generator as a user does, on small frames."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from primitivepose.dataset.frame import Frame
from primitivepose.dataset.images import write_image
from primitivepose.dataset.sample import Sample
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.shapes import PosedObject
from primitivepose.geometry.visibility import measure_visibility, trace_instances

CHECKOUT = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "primitivepose.cli.main"]
SMALL = {"size": (112, 64), "engine": "raycast", "matcher": "sgbm", "workers": 1}
SMALL_OPTIONS = ["--size", "112x64", "--engine", "raycast", "--matcher", "sgbm", "--workers", "1"]
PATIENCE = 300


def primitivepose(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


@contextlib.contextmanager
def started(command, **options):
    """A process that is gone afterwards, whatever the test did."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(list(map(str, command)), **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def generating(out, n, *options, **popen):
    return started([*COMMAND, "generate", "--out", out, "--n", n, *SMALL_OPTIONS, *options], **popen)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def wait_for_frames(run, out, count):
    wait_until(lambda: len(frame_files(out)) >= count or run.poll() is not None)
    assert len(frame_files(out)) >= count, run.communicate()[1]


def frame_files(out):
    return sorted(out.glob("*/[0-9]*.json"))


def contents(out):
    """Every file's bytes by relative path, hidden ones too."""
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def stamps(out):
    """Changes whenever a visible file is written, even with the same bytes."""
    return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in out.rglob("[!.]*")}


def manifest(out):
    return json.loads((out / "dataset.json").read_text())


def descendants(run):
    return psutil.Process(run.pid).children(recursive=True)


def living(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [process] if process.is_running() and process.status() != psutil.STATUS_ZOMBIE else []
    return found


def matcher_processes(variable, value):
    """The shared matchers that were started with this in their environment. They are nobody's children."""
    found = []
    for process in psutil.process_iter(["cmdline"]):
        if any(word.endswith(".matcher_server") for word in process.info["cmdline"] or ()):
            with contextlib.suppress(psutil.Error):
                found += [process] if process.environ().get(variable) == value else []
    return living(found)


def own_files(folder):
    """Meshes in millimetres, `parts/` and `disc.ply`, and two reddish photographs in `photos/`."""
    import trimesh

    (folder / "parts").mkdir()
    trimesh.creation.box((80, 50, 30)).export(folder / "parts/block.stl")
    trimesh.creation.cylinder(45, 20, sections=16).export(folder / "disc.ply")
    rng = np.random.default_rng(0)
    for name, shape in ("a.png", (30, 40, 3)), ("more/b.jpg", (400, 300, 3)):
        write_image(
            folder / "photos" / name, rng.integers((150, 0, 0), (255, 60, 60), shape).astype(np.uint8)
        )
    return folder


def two_cubes(width=96, height=64, doffs=0.0):
    """A sample with every image, in which the second cube is partly hidden by the first."""
    camera = Camera(width, height, width, width, (width - 1) / 2, (height - 1) / 2, 0.1, doffs)
    cubes = [
        PosedObject(id=id, name="cube", shape="cuboid", symmetry="box", size=np.full(3, 0.3), translation=at)
        for id, at in ((1, np.array([-0.05, 0, 1.0])), (2, np.array([0.2, 0, 1.5])))
    ]
    depth, instances = trace_instances(camera, cubes)
    depth[np.isinf(depth)] = np.nan
    view = np.repeat(np.linspace(60, 200, width).astype(np.uint8)[None, :, None], height, 0).repeat(3, 2)
    return Sample(
        Frame(camera, tuple(measure_visibility(camera, cube, instances) for cube in cubes)),
        left=view,
        right=view[:, ::-1].copy(),
        disparity=camera.depth_to_disparity(np.nan_to_num(depth, nan=5.0)),
        depth=depth,
        instances=instances,
        confidence=np.tile(np.linspace(0, 1, width, dtype=np.float32), (height, 1)),
    )
