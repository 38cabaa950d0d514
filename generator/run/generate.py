"""The run: check the folder, make the frames that it lacks, and write them."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from ...geometry.errors import UserError
from ...stereo.rig import CameraSource
from ...system.files import check_writable
from ...system.progress import OnProgress
from ...system.progress_bar import Reporter, duration
from ...system.wording import counted
from ..mesh_sources import MeshPaths
from ..preset import Preset
from ..recipe import make_recipe
from .disk import REPLACED, FrameWriter
from .inventory import Inventory, take_inventory
from .locks import folder_lock, shard_lock
from .manifest import Tools, check_folder, keep_copies, record
from .settings import MAX_FRAMES, Job, Shard, make_settings
from .workers.pool import Backend, WorkerPool
from .workers.process import LocalBackend
from .workers.ray_session import ray_session
from .workers.resources import plan_workers

MAX_WORKERS = 1024
_FORECAST_FRAMES = 4


@dataclass(frozen=True)
class Summary:
    """How many frames a run `made`, and how many of its own it `found` already there.

    `replaced` counts the damaged or edited files that it moved to the set's `.replaced` folder.
    """

    out: Path
    made: int
    found: int
    seconds: float
    replaced: int = 0

    def __str__(self) -> str:
        total = counted(self.made + self.found, "frame")
        text = f"{self.out}: {total}, {self.made:,} new in {duration(self.seconds)}"
        if self.replaced:
            text += f"; replaced files ({self.replaced:,}) are kept in {self.out / REPLACED}"
        return text


def generate(
    n: int,
    out: Path | str = "data/primitives",
    *,
    seed: int = 0,
    preset: Preset | str | Path = "tabletop",
    meshes: MeshPaths | None = None,
    mesh_unit: str | None = None,
    mesh_size: float | tuple[float, float] | None = None,
    mesh_symmetry: str | None = None,
    textures: Path | str | None = None,
    camera: CameraSource | None = None,
    size: tuple[int, int] | None = None,
    baseline: float | None = None,
    projector: bool | None = None,
    views: int = 1,
    motion: str = "scattered",
    engine: str | None = None,
    matcher: str = "aanet",
    weights: Path | str | None = None,
    keep: str | Iterable[str] | None = None,
    png: bool = False,
    workers: int | None = None,
    shard: Shard | str = "0/1",
    ray: str | None = None,
    blender: Path | str | None = None,
    device: str | None = None,
    quiet: bool = False,
    on_progress: OnProgress | None = None,
) -> Summary:
    """Render stereo pairs, match them and write a labelled data set. The same call resumes it.

    It may be stopped in any way. The work is done in processes of its own.

    Args:
        n: Frames in the whole set. Those that `out` lacks are made, so a larger number extends a set.
        out: A new or empty folder, or the set to resume.
        seed: Another seed gives other scenes.
        preset: The kind of scene: a preset's name, a YAML file or a `Preset`.
        meshes: STL, OBJ, PLY or GLB files, or folders of them, in place of the preset's kinds of object.
        mesh_unit: Their unit: "m", "cm", "mm" or "in"; by default metres, as glTF always is.
        mesh_size: (least, most) metres for each object's longest side, in place of the meshes' true size.
        mesh_symmetry: Their symmetry: "none", "box", "revolution" or "sphere".
        textures: A folder of photographs that cover the objects and the room.
        camera: A stereo camera in place of the preset's, of any kind that `load_rig` takes.
        size: (width, height) in pixels, to which the camera is scaled.
        baseline: The distance between the eyes in metres, in place of the camera's.
        projector: Whether the pair is grey infrared under a dot projector. By default it is for the cameras
            "d435" and "d415", which stay infrared without it.
        views: Consecutive frames of each arrangement of objects. They share `scene` and the objects' ids.
        motion: The camera's poses in these are "scattered", or follow a smooth "handheld" path.
        engine: "workbench", "eevee", "cycles" or "raycast"; by default the preset's.
        matcher: "aanet", "sgbm" or "none".
        weights: A weights file for "aanet", in place of the shipped one.
        keep: The kinds of image to store, such as ["left", "depth"]; or "default", "all" or "none".
        png: Store the two eyes' images as PNG instead of JPEG.
        workers: Processes on each computer; by default one a core, as far as the memory goes.
        shard: "I/N" makes only part I of N, counted from 0. The parts may run at once, into one `out`.
        ray: The Ray cluster to work on: "auto" or "HOST:PORT".
        blender: Blender's executable; by default the bpy module.
        device: Where "aanet" runs: "cpu", "cuda" or "cuda:N"; by default every GPU.
        quiet: Print no progress and no notes on standard error.
        on_progress: Called now and then with the frames that are on disk and their total.

    Returns:
        A `Summary` with the folder `out`, the frames `made` and `found`, and the `seconds` taken.

    Raises:
        UserError: If the set was made in another way or another run is making the same frames, which
            leaves it unchanged; and when the disk is almost full.
    """
    start, out = time.monotonic(), Path(out).expanduser()
    if not 1 <= n <= MAX_FRAMES:
        raise UserError(f"`n=` is {n}; ask for 1 to {MAX_FRAMES:,} frames")
    if workers is not None and not 1 <= workers <= MAX_WORKERS:
        raise UserError(f"`workers=` is {workers}; use 1 to {MAX_WORKERS}, or leave it out for one a core")
    shard = replace(Shard.parse(shard) if isinstance(shard, str) else shard, views=views)
    recipe = make_recipe(
        preset,
        seed,
        out=out,
        meshes=meshes,
        mesh_unit=mesh_unit,
        mesh_size=mesh_size,
        mesh_symmetry=mesh_symmetry,
        textures=textures,
        camera=camera,
        size=size,
        baseline=baseline,
        projector=projector,
        views=views,
        motion=motion,
    )
    settings = make_settings(recipe, engine, matcher, keep, png, weights)
    job = Job(settings, None if weights is None else Path(weights).expanduser(), blender, device)
    if ray is not None and device not in (None, "cpu", "cuda"):
        raise UserError(f"`device=` is {device!r}, but Ray hands out the GPUs; use cpu or cuda")

    with contextlib.ExitStack() as stack:
        folder = _Folder(out, job, shard, n, stack)
        missing, total = len(folder.inventory), shard.size(n)
        reporter = stack.enter_context(Reporter(total - missing, total, quiet=quiet))
        # With nothing to make, one worker still checks that the weights and Blender are the set's own.
        most = max(missing, 1)
        backend: Backend
        if ray is None:
            backend = LocalBackend(plan_workers(job, workers, most))
        else:
            stack.enter_context(ray_session(ray))
            from .workers.ray_backend import RayBackend

            backend = RayBackend(job, workers, most, reporter.say)
        _announce(reporter, folder, job, backend)
        lost = LostFrames(shard, reporter.say)
        with WorkerPool(backend, folder.check, lost.add, reporter.say) as pool:
            replaced = _write_frames(pool, folder, reporter, on_progress)
        if folder.resumed and not missing:
            with folder_lock(out):
                keep_copies(out, settings)
    lost.check()
    return Summary(out, missing, total - missing, time.monotonic() - start, replaced)


class LostFrames:
    """Frames that cannot be made. One does not end a run of days; three scenes in a row show a fault."""

    def __init__(self, shard: Shard, report: Callable[[str], None]) -> None:
        self._shard, self._report = shard, report
        self._reasons: dict[int, str] = {}
        self._scenes: set[int] = set()

    def add(self, index: int, reason: str) -> None:
        self._reasons[index] = reason
        scene = index // self._shard.views
        self._scenes.add(scene)
        nearby = [scene + step * self._shard.count in self._scenes for step in range(-2, 3)]
        if any(all(nearby[first : first + 3]) for first in range(3)):
            raise UserError(f"three scenes in a row could not be made: {reason}")
        self._report(f"frame {index} is left out: {reason}")

    def check(self) -> None:
        if self._reasons:
            index, reason = min(self._reasons.items())
            raise UserError(
                f"{len(self._reasons):,} of the frames could not be made; frame {index}: {reason}"
            )


class _Folder:
    """This run's hold on its folder. Nothing changes there until the first new frame is in hand.

    So a run that cannot start leaves no settings behind that would refuse the corrected command.
    """

    def __init__(self, out: Path, job: Job, shard: Shard, n: int, stack: contextlib.ExitStack) -> None:
        self.out, self.shard = out, shard
        self.settings, self._n, self._stack = job.settings, n, stack
        self._tools: Tools | None = None
        self.resumed = check_folder(out, job.settings) is not None
        check_writable(out)
        self.inventory = Inventory(shard, [range(n)])
        if self.resumed:
            stack.enter_context(shard_lock(out, shard))
            self.inventory = take_inventory(out, job.settings, shard, n)

    def check(self, tools: Tools) -> None:
        if self._tools is None:
            check_folder(self.out, self.settings, tools)
            self._tools = tools
        elif tools != self._tools:
            raise UserError(
                f"a worker has other weights or another Blender ({tools.blender_version}) than the first "
                f"had ({self._tools.blender_version}); make them the same everywhere, and resume"
            )

    def claim(self) -> None:
        assert self._tools is not None
        if not self.resumed:
            self._stack.enter_context(shard_lock(self.out, self.shard))
        with folder_lock(self.out):
            record(self.out, self.settings, self._tools, self._n)
            keep_copies(self.out, self.settings)
        for path in self.inventory.debris:
            path.unlink(missing_ok=True)


def _announce(reporter: Reporter, folder: _Folder, job: Job, backend: Backend) -> None:
    shard = f" (shard {folder.shard})" if folder.shard.count > 1 else ""
    found = f", {reporter.done:,} already there" if reporter.done else ""
    reporter.say(
        f"{folder.out}{shard}: {counted(len(folder.inventory), 'frame')} to make{found}; "
        f"engine {job.settings.engine}, matcher {job.settings.matcher}, {backend}"
    )
    if folder.inventory.damaged:
        reporter.say(f"damaged frames are made again: {folder.inventory.damaged:,}")


def _write_frames(
    pool: WorkerPool, folder: _Folder, reporter: Reporter, on_progress: OnProgress | None
) -> int:
    """Returns how many files were set aside."""
    found, missing = reporter.done, len(folder.inventory)
    writer = FrameWriter(folder.out)

    def report() -> None:
        reporter.update(found + writer.written, found + missing)
        if on_progress:
            on_progress(found + writer.written, found + missing)

    try:
        with writer:
            for made in pool.make(folder.inventory.scenes()):
                if made is not None:
                    if not writer.measured:
                        folder.claim()
                    writer.write(*made)
                    if writer.measured == min(_FORECAST_FRAMES, missing):
                        for line in writer.forecast(missing, folder.settings.png):
                            reporter.say(line)
                writer.collect()
                report()
            writer.collect(leave=0)
        report()
    finally:
        if writer.measured:
            reporter.done = found + writer.written
            reporter.say(("stopped at " if writer.written < missing else "") + reporter.status())
    return writer.replaced
