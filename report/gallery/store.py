"""The folder beside a gallery's page. A page opened from disk may run scripts, but not read files."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...system.digests import digest
from ...system.files import write_atomically

_OURS = re.compile(r"part-[0-9a-f]{20}\.(js|jpg|npz)")


def key_of(contents: object) -> str:
    """A file's name follows from what it holds, so a browser's cache is never out of date."""
    return f"part-{digest(contents)}"


@dataclass(frozen=True)
class Store:
    folder: Path

    def add_image(self, jpeg: bytes) -> str:
        """Returns the file's key."""
        key = key_of(jpeg)
        write_atomically(self.folder / f"{key}.jpg", jpeg)
        return key

    def add_script(self, value: Any, key: str | None = None) -> str:
        """Write a script that hands a JSON value to the page; returns its key."""
        text = json.dumps(value, separators=(",", ":"))
        key = key or key_of(text)
        write_atomically(self.folder / f"{key}.js", f'receive("{key}",{text})'.encode())
        return key

    def keep_only(self, keys: Collection[str]) -> None:
        """Remove what earlier galleries left, and nothing else."""
        for file in self.folder.iterdir():
            if _OURS.fullmatch(file.name) and file.stem not in keys:
                file.unlink(missing_ok=True)
