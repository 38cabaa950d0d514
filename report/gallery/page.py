"""Writing the gallery: one small page, and a folder of parts that it loads as they are needed."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ...dataset.draw import object_colour
from ...dataset.outputs import OutputGuard
from ...geometry.errors import UserError
from ...system.files import writing
from ...system.paths import relative_path
from ...system.processes import run_in_processes
from ...system.progress import OnProgress
from ..listing import Listing, choose, list_frames
from ..pages import render_page
from .chunks import FRAMES_PER_CHUNK, Chunk, write_chunk
from .contents import Contents, of_listing
from .drawing import draw_frame
from .images import KINDS
from .index import Index, make_index
from .store import Store, as_text, files_in

MAX_DRAWN = 10_000
SMALL_SET = 200
"""Up to so many frames, all are drawn by default."""

_DRAWN = 48  # of a larger set
_COLOURS = 144  # after which `object_colour` all but repeats
_CHUNKS_PER_WORKER = 8  # Fewer do not repay starting it.


def write_gallery(
    folder: Path | str | Listing,
    out: Path | str | None = None,
    *,
    predicted: Path | str | None = None,
    draw: int | None = None,
    start: int | None = None,
    cap: bool = False,
    min_score: float | None = None,
    min_visible: float | None = None,
    workers: int = 1,
    on_progress: OnProgress | None = None,
    on_fault: Callable[[str], None] | None = None,
) -> Path:
    """Write a page on which to browse a set of frames, and `NAME_files` beside it.

    Args:
        folder: A folder of frames, or one frame file.
        out: The .html file; by default `gallery.html` in the folder.
        predicted: A folder of frames of the same names. Their boxes are paired with the true ones.
        draw: How many frames also get disparity, depth, normals, points and masks: the worst or, without
            predictions, some from all over the set. By default all of up to 200, and 48 of more.
        start: Draw the frames in a row from this position, from 0. The worst 48 stay drawn too.
        cap, min_score, min_visible: As in `evaluate`.
        workers: How many processes read the frames.
        on_progress: Called with the work done and its total.
        on_fault: Called with the cause of the first frame or image that the page cannot show.

    Returns:
        The page.
    """
    listing = list_frames(folder, predicted, cap=cap or None, min_score=min_score, min_visible=min_visible)
    out = listing.root / "gallery.html" if out is None else Path(out)
    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"cannot write a gallery as {out}; end its name in .html")
    options: dict[str, Any] = {"draw": draw, "start": start, "workers": workers, "on_progress": on_progress}
    fault = write_page(of_listing(listing), out, listing.guard, **options)
    if on_fault and fault:
        on_fault(fault)
    return out


def check_draw(draw: int | None) -> None:
    if draw is not None and not 0 <= draw <= MAX_DRAWN:
        raise UserError(f"`draw=` is {draw}; use 0 to {MAX_DRAWN}")


def write_page(
    contents: Contents,
    out: Path,
    guard: OutputGuard,
    *,
    draw: int | None,
    start: int | None = None,
    linked: Sequence[int] = (),
    siblings: Mapping[str, Path] | None = None,
    workers: int = 1,
    on_progress: OnProgress | None = None,
) -> str | None:
    """As `write_gallery`; returns the first fault.

    The frames at the positions `linked` are drawn too. `siblings` are the pages of all methods, by name.
    """
    check_draw(draw)
    guard.check(out)
    total, siblings = len(contents.names), siblings or {}
    count = (total if total <= SMALL_SET else _DRAWN) if draw is None else draw
    chosen = choose(total, count, start)
    store = Store(_folder_of(out), next(map(_folder_of, siblings.values()), None))
    report = on_progress or (lambda *_: None)
    with writing(out):
        store.folder.mkdir(parents=True, exist_ok=True)
        chunks = _write_chunks(
            store, contents, workers, lambda done: report(min(done, total - len(chosen)), total)
        )
        index = make_index(chunks, predicted=contents.settings is not None)
        if index.worst is not None:
            worst = index.worst[:count].tolist()
            chosen = worst if start is None else chosen + worst[:_DRAWN]
        chosen = sorted({*chosen, *linked})
        drawn: dict[int, dict[str, Any]] = {}
        with ThreadPoolExecutor(workers) as pool:
            for found in pool.map(partial(draw_frame, store), map(contents.entry, chosen)):
                drawn[chosen[len(drawn)]] = found
                report(total - len(chosen) + len(drawn), total)
        remembered = [key for found in drawn.values() for key in found.pop("keys")]
        data = _data(contents, store, index) | {
            "root": relative_path(contents.root.resolve(), out.parent),
            "command": shlex.join(contents.command(out, draw)),
            "chunks": [f"{chunk.key}.js" for chunk in chunks],
            "drawn": drawn,
        }
        made = {kind for found in drawn.values() for kind in found["images"]}
        page = render_page(
            "gallery.html",
            contents=contents,
            index=index,
            kinds=[(kind, text) for kind, text in KINDS.items() if kind in made or kind == "left"],
            siblings={name: path.name for name, path in siblings.items()},
            data=data,
        )
        guard.write(out, page)
        store.keep_only([*files_in(data), *remembered])
    return _first_fault(contents, index.damaged, drawn.values())


def _data(contents: Contents, store: Store, index: Index) -> dict[str, Any]:
    """What the page's scripts know as `DATA`. The long parts go to the store."""
    return {
        "total": len(contents.names),
        "perChunk": FRAMES_PER_CHUNK,
        "store": store.folder.name,
        "predicted": contents.settings is not None,
        "paired": index.worst is not None,
        "kinds": list(KINDS.items()),
        "colours": [object_colour(number) for number in range(_COLOURS)],
        "damaged": index.damaged,
        "names": store.add_script(as_text("\0".join(contents.names))),
        "columns": {key: store.add_script(column.script()) for key, column in index.columns.items()},
        "ranges": {
            one.key: {
                "title": one.quantity.title,
                "unit": one.quantity.suffix,
                "of": one.counted,
                "integer": one.integer,
            }
            for one in index.histograms
        },
    }


def _folder_of(page: Path) -> Path:
    return page.with_name(f"{page.stem}_files")


def _write_chunks(
    store: Store, contents: Contents, workers: int, report: Callable[[int], None]
) -> list[Chunk]:
    positions = range(len(contents.names))
    runs = [positions[first : first + FRAMES_PER_CHUNK] for first in positions[::FRAMES_PER_CHUNK]]
    jobs = (partial(write_chunk, store, list(map(contents.entry, run)), contents.settings) for run in runs)
    chunks = []
    with contextlib.closing(run_in_processes(jobs, min(workers, len(runs) // _CHUNKS_PER_WORKER))) as written:
        for chunk in written:
            chunks.append(chunk)
            report(len(chunks) * FRAMES_PER_CHUNK)
    return chunks


def _first_fault(contents: Contents, damaged: list[int], drawn: Iterable[dict[str, Any]]) -> str | None:
    try:
        for at in damaged[:1]:
            contents.entry(at).truth.read()
    except UserError as error:
        return str(error)
    return next((note for found in drawn for file, note in found["images"].values() if file is None), None)
