"""Filling in the templates. Whatever a user named stays text."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import jinja2

from ..dataset.draw import PREDICTED_COLOUR, TRUTH_COLOUR
from ..system.wording import counted

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["count"] = counted
_TEMPLATES.globals |= {"truth_colour": f"rgb{TRUTH_COLOUR}", "predicted_colour": f"rgb{PREDICTED_COLOUR}"}


def render_page(template: str, **values: Any) -> bytes:
    """UTF-8, with a question mark for each byte of a file name that is not text."""
    return _TEMPLATES.get_template(template).render(values).encode(errors="replace")
