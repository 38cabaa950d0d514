"""Filling in the templates. Whatever a user named stays text."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jinja2

from ..system.wording import counted
from .legend import COLOURS

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(
        [Path(__file__).parent / name for name in ("templates", "gallery/templates")]
    ),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["count"] = counted
_TEMPLATES.filters["tail"] = lambda text, most=60: text if len(text) <= most else f"…{text[1 - most :]}"
_TEMPLATES.globals["colours"] = COLOURS


def render_page(template: str, **values: Any) -> bytes:
    """UTF-8, with a question mark for each byte of a file name that is not text."""
    return _TEMPLATES.get_template(template).render(values).encode(errors="replace")
