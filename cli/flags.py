"""The library's messages name Python arguments; a command shows them as its flags."""

from __future__ import annotations

import logging
import re

_ARGUMENT = re.compile(r"`([a-z][a-z0-9_]*)=([^`]*)`")
_SPECIAL = {
    "rectified=False": "--raw",
    "scale=0.001": "--depth-scale 0.001",
    "scale=1": "--depth-scale 1",
    "scale=0.0625": "--disparity-scale 0.0625",
}


def as_flags(message: str) -> str:
    """`depth_scale=` becomes --depth-scale, `matcher="sgbm"` --matcher sgbm, and `check=False` --no-check."""
    return _ARGUMENT.sub(_flag, message)


def _flag(argument: re.Match[str]) -> str:
    name, value = argument[1].replace("_", "-"), argument[2].strip("\"'")
    if special := _SPECIAL.get(argument[0].strip("`")):
        return special
    if value == "False":
        return f"--no-{name}"
    return f"--{name}" if value in ("", "True") else f"--{name} {value}"


class FlagFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return as_flags(super().format(record))
