"""Short descriptions of a run's data and first weights, by which it knows them when it resumes."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path

from ..geometry.errors import UserError

_PROBED = 100


def fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


def origin_of(start_from: Path | None) -> str:
    return "random weights" if start_from is None else f"weights {fingerprint(start_from.read_bytes())}"


def spread_over(paths: Sequence[Path]) -> Sequence[Path]:
    """At most a hundred frames, from all over a set."""
    return paths[:: -(-len(paths) // _PROBED)]


def describe_set(folder: Path, paths: Sequence[Path]) -> str:
    """The same wherever the folder of these frame files is moved to."""
    if not paths:
        raise UserError(f"there are no frames in {folder}; make some with `primitivepose generate`")
    mark = fingerprint(b"".join(path.read_bytes() for path in spread_over(paths)))
    return f"{folder.resolve().name} ({len(paths)} frames, {mark})"
