"""Writing the gallery: one small page, and a folder of parts that it loads as they are needed."""

from __future__ import annotations

import base64
import contextlib
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from ...dataset.draw import object_colour
from ...dataset.frame import read_frame
from ...dataset.images import encode_image
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...system.files import writing
from ...system.paths import relative_path
from ...system.processes import run_in_processes
from ...system.progress import OnProgress
from ..listing import Listing, list_frames
from ..pages import render_page
from ..panels import fitted, scaled
from .chunks import FRAMES_PER_CHUNK, Entry, write_chunk
from .histograms import make_histograms
from .images import KINDS, frame_images
from .store import Store

MAX_DRAWN = 10_000
_WIDTH = 960
_COLOURS = 144  # after which `object_colour` all but repeats
_CHUNKS_PER_WORKER = 8  # Fewer do not repay starting it.

_Drawn = dict[str, tuple[str | None, str]]


def write_gallery(
    folder: Path | str | Listing,
    out: Path | str | None = None,
    *,
    predicted: Path | str | None = None,
    draw: int = 24,
    start: int | None = None,
    workers: int = 1,
    on_progress: OnProgress | None = None,
    on_fault: Callable[[str], None] | None = None,
) -> Path:
    """Write and return the page `out`, or else `gallery.html` in the folder, with `NAME_files` beside it.

    It has every frame's views and boxes, and those in the folder `predicted`. `draw` frames, spread evenly
    or in a row from `start`, also get disparity, its error, depth and normals. Several `workers` are
    processes. `on_fault` is given the cause of the first frame or image that the page cannot show.
    """
    if not 0 <= draw <= MAX_DRAWN:
        raise UserError(f"`draw=` is {draw}; use 0 to {MAX_DRAWN}")
    listing = list_frames(folder, predicted)
    out = listing.root / "gallery.html" if out is None else Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"cannot write a gallery as {out}; end its name in .html")
    listing.guard.check(out)
    chosen, store = listing.choose(draw, start), Store(out.with_name(f"{out.stem}_files"))
    names = [listing.name(path) for path in listing.paths]
    report, total = on_progress or (lambda *_: None), len(names)
    with writing(out):
        store.folder.mkdir(parents=True, exist_ok=True)
        chunks = []
        with contextlib.closing(_write_chunks(store, listing, names, workers)) as written:
            for chunk in written:
                chunks.append(chunk)
                report(min(len(chunks) * FRAMES_PER_CHUNK, total - len(chosen)), total)
        drawn = {}
        with ThreadPoolExecutor(workers) as pool:
            images = pool.map(partial(_draw, store), [listing.paths[at] for at in chosen])
            for position, found in zip(chosen, images, strict=True):
                drawn[position] = found
                report(total - len(chosen) + len(drawn), total)
        measures = {kind: np.concatenate([part[kind] for _, part in chunks]) for kind in chunks[0][1]}
        histograms = make_histograms(measures)
        masks = [base64.b64encode(one.masks.astype("<u4").tobytes()).decode() for one in histograms]
        parts = {
            "chunks": [key for key, _ in chunks],
            "masks": [store.add_script(text) for text in masks],
            "names": [store.add_script(names)],
        }
        made = {kind for found in drawn.values() for kind in found}
        damaged = np.flatnonzero(measures["count"] < 0).tolist()
        page = render_page(
            "gallery.html",
            title=listing.root.resolve().name,
            objects=len(measures["size"]),
            histograms=histograms,
            kinds=[(kind, text) for kind, text in KINDS.items() if kind in made or kind == "left"],
            data={
                "total": total,
                "perChunk": FRAMES_PER_CHUNK,
                "root": relative_path(listing.root.resolve(), out.parent),
                "store": store.folder.name,
                "predicted": listing.predicted and listing.predicted.resolve().name,
                "kinds": list(KINDS.items()),
                "colours": [object_colour(number) for number in range(_COLOURS)],
                "drawn": drawn,
                "damaged": damaged,
                **parts,
            },
        )
        listing.guard.write(out, page)
        used = {key for found in drawn.values() for key, _ in found.values() if key}
        store.keep_only(used.union(*parts.values()))
    if on_fault and (fault := _first_fault([listing.paths[at] for at in damaged[:1]], drawn.values())):
        on_fault(fault)
    return out


def _first_fault(damaged: list[Path], drawn: Iterable[_Drawn]) -> str | None:
    try:
        for path in damaged:
            read_frame(path)
    except UserError as error:
        return str(error)
    return next((note for found in drawn for key, note in found.values() if key is None), None)


def _write_chunks(
    store: Store, listing: Listing, names: list[str], workers: int
) -> Generator[tuple[str, dict[str, Array]], None, None]:
    def entries(first: int) -> list[Entry]:
        run = slice(first, first + FRAMES_PER_CHUNK)
        return [
            Entry(name, str(path), None if (file := listing.prediction(path)) is None else str(file))
            for name, path in zip(names[run], listing.paths[run], strict=True)
        ]

    firsts = range(0, len(names), FRAMES_PER_CHUNK)
    jobs = (partial(write_chunk, store, entries(first)) for first in firsts)
    return run_in_processes(jobs, min(workers, len(firsts) // _CHUNKS_PER_WORKER))


def _draw(store: Store, path: Path) -> _Drawn:
    """The key and the note of each image. A damaged frame file has none; its chunk tells the fault."""
    found: _Drawn = {}
    with contextlib.suppress(UserError):
        frame = read_frame(path)
        size = fitted(frame.camera, min(frame.camera.width, _WIDTH))
        for kind, image, note in frame_images(path, frame):
            found[kind] = None, note
            if image is not None:
                found[kind] = store.add_image(encode_image(scaled(image, size), ".jpg", 88)), note
    return found
