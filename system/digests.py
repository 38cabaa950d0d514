"""Telling whether the work of an earlier run still holds. Needs only the standard library."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import Any


def digest(*parts: Any) -> str:
    """Of bytes and memory views by their contents, and of anything else by its `repr`."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes | memoryview) else ascii(part).encode()
        hasher.update(b"%d:" % len(data))
        hasher.update(data)
    return hasher.hexdigest()[:20]


def file_stamp(file: Path | str) -> tuple[int, ...]:
    """Changes whenever the file does, without reading it. Empty if there is no such file."""
    try:
        found = os.stat(file)  # noqa: PTH116
    except OSError:
        return ()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns, found.st_ino
