"""Reading text files. Needs only the standard library."""

from __future__ import annotations

import io
import json
import os
import re
from pathlib import Path
from typing import Any

from ..geometry.errors import UserError, describe_os_error

MAX_TEXT_BYTES = 32 << 20


def read_text(path: Path | str, limit: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 text file, with or without a byte order mark, with any line ends, of up to `limit` bytes."""
    try:
        with io.FileIO(path) as file:  # A text file's buffers cost more than reading a frame does.
            if os.fstat(file.fileno()).st_size > limit:
                raise UserError(f"{path} is over {limit >> 20} MB; check that it is the right file")
            text = file.readall().decode("utf-8-sig")
        return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; check the file, or save it as UTF-8") from None
    except OSError as error:
        raise UserError(f"cannot read {describe_os_error(error, path)}") from None


def with_plain_spaces(text: str) -> str:
    """Typed or pasted text with spaces for its tabs and no-break spaces, which YAML does not take.

    A tab is as wide as the smallest indentation of the other lines, so that the two can be mixed.
    """
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    indents = re.findall(r"^ +(?=[^\s#])", text, re.MULTILINE)
    return text.expandtabs(min(*map(len, indents), 8) if indents else 2)


def read_json(path: Path | str, limit: int = MAX_TEXT_BYTES) -> Any:
    text = read_text(path, limit)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not valid JSON: {_json_problem(error)}") from None
    except (ValueError, RecursionError):
        raise UserError(f"{path} is not valid JSON: it has a huge number or is nested too deeply") from None


def _json_problem(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip("\0 \t\n")
    if not before and not after:
        return "it is empty; restore or delete it"
    if not after or error.msg.startswith("Unterminated"):
        return "it is cut short; copy or save it again"
    if after.startswith(("//", "/*", "#")):
        return f"line {error.lineno} has a comment; remove it"
    if re.match(r",\s*[]}]", before[-1:] + after) or "trailing comma" in error.msg:
        line = error.lineno if after[0] == "," else before.count("\n") + 1
        return f"line {line} has a comma after the last item; remove it"
    return f"line {error.lineno}, at {after.splitlines()[0][:20]!r}: {error.msg.removesuffix(' at').lower()}"
