"""The folder beside a gallery's page. A page opened from disk may run scripts, but not read files."""

from __future__ import annotations

import base64
import contextlib
import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...system.digests import digest
from ...system.files import write_atomically

_OURS = re.compile(r"(part-[0-9a-f]{20})\.(?:js|jpg|npz|txt)")


def key_of(contents: object) -> str:
    """A file's name follows from what it holds, so a browser's cache is never out of date."""
    return f"part-{digest(contents)}"


def as_text(name: str) -> str:
    """A file's name, with an escape for each byte that is not UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def files_in(value: Any) -> set[str]:
    """The names of the store's files that a JSON value mentions."""
    return {found[0] for found in _OURS.finditer(json.dumps(value))}


@dataclass(frozen=True)
class Store:
    """What the store of another gallery, the `lender`, has drawn is linked or copied and not drawn again."""

    folder: Path
    lender: Path | None = None

    def add_image(self, jpeg: bytes) -> str:
        """Returns the file's name."""
        name = f"{key_of(jpeg)}.jpg"
        write_atomically(self.folder / name, jpeg)
        return name

    def add_script(self, value: Any, key: str | None = None) -> str:
        """Write a script that hands a JSON value to the page, bytes as Base64; returns the file's name."""
        text = json.dumps(value, separators=(",", ":"), default=lambda data: base64.b64encode(data).decode())
        name = f"{key or key_of(text)}.js"
        write_atomically(self.folder / name, f'receive("{name}",{text})'.encode())
        return name

    def remember(self, key: str, make: Callable[[], Any]) -> Any:
        """The JSON value that `make` gave for this key before, if the files that it names are still there."""
        record = f"{key}.txt"
        for folder in filter(None, (self.folder, self.lender)):
            with contextlib.suppress(OSError, ValueError):
                value = json.loads((folder / record).read_bytes())
                for name in (*files_in(value), record):
                    if not (self.folder / name).exists():
                        self._borrow(folder / name)
                return value
        value = make()
        write_atomically(self.folder / record, json.dumps(value).encode())
        return value

    def _borrow(self, file: Path) -> None:
        try:
            (self.folder / file.name).hardlink_to(file)
        except OSError:
            write_atomically(self.folder / file.name, file.read_bytes())

    def keep_only(self, names: Collection[str]) -> None:
        """Remove what earlier galleries left, and nothing else. `names` are keys or the names of files."""
        keys = {name.partition(".")[0] for name in names}
        for file in self.folder.iterdir():
            if _OURS.fullmatch(file.name) and file.stem not in keys:
                file.unlink(missing_ok=True)
