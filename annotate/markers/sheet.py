"""A layout's markers as a PDF to print at true scale, each with a line to cut along and its place."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...dataset.outputs import OutputGuard
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from .layout import Layout, Marker, ObjectMarker

PAPERS = {"a4": (210.0, 297.0), "letter": (215.9, 279.4), "a3": (297.0, 420.0)}
"""Width and height in millimetres, the unit of everything in this module."""

_MARGIN, _FOOT, _CAPTION, _GAP, _MIN_WIDTH = 10.0, 12.0, 8.0, 4.0, 40.0
_POINTS = 72 / 25.4


def write_sheet(path: Path | str, layout: Layout, paper: str = "a4") -> int:
    """Write the PDF, and return how many pages it has. Every marker's top is towards the top of the page."""
    if paper.lower() not in PAPERS:
        raise UserError(f"the paper {paper!r} is unknown; use one of {', '.join(PAPERS)}")
    if Path(path).suffix.lower() != ".pdf":
        raise UserError(f"cannot write the sheet to {path}; end its name in .pdf")
    width, height = PAPERS[paper.lower()]
    pages: list[list[str]] = []
    x, top, row = width, 0.0, 0.0
    for owner, marker in sorted(layout.labelled_markers(), key=lambda entry: -entry[1].side):
        cells, side = layout.cells(marker.id), marker.side * layout.metres * 1000
        outer = side * (1 + 2 / len(cells))  # the detector needs a white border one cell wide
        if outer > width - 2 * _MARGIN:
            raise UserError(
                f"marker {marker.id}, {side:g} mm wide, does not fit on {paper}; use larger paper"
            )
        if x + max(outer, _MIN_WIDTH) > width - _MARGIN:
            x, top, row = _MARGIN, top - row, outer + _CAPTION + _GAP
        if top - row < _MARGIN + _FOOT:
            pages.append(_ruler())
            top = height - _MARGIN
        pages[-1] += _marker(cells, side, x, top)
        # A faint id at the foot of the border tells a cut-out marker's top from its bottom.
        cell = side / len(cells)
        pages[-1].append(
            f"q 0.6 g {_text(str(marker.id), x + cell, top - outer + 0.08 * cell, 0.45 * cell)} Q"
        )
        pages[-1].append(_text(f"{marker.id}: {owner[:26]}", x, top - outer - 3.5))
        pages[-1].append(_text(f"{side:g} mm{_position(marker)}", x, top - outer - 7))
        x += max(outer, _MIN_WIDTH) + _GAP
    OutputGuard("markers").write(Path(path), _pdf(pages, width, height))
    return len(pages)


def _marker(cells: Array, side: float, left: float, top: float) -> list[str]:
    cell = side / len(cells)
    outer = side + 2 * cell
    # One path for all the black cells, so that no seams show between them.
    squares = [
        f"{left + (column + 1) * cell:.4f} {top - (row + 2) * cell:.4f} {cell:.4f} {cell:.4f} re"
        for row, column in np.argwhere(~cells).tolist()
    ]
    return [*squares, "f", f"q 0.75 G {left:.4f} {top - outer:.4f} {outer:.4f} {outer:.4f} re S Q"]


def _position(marker: Marker) -> str:
    if not isinstance(marker, ObjectMarker):
        return ""
    _, up, out = (
        "".join(
            f"{'-+'[value > 0]}{axis}" for axis, value in zip("xyz", row, strict=True) if abs(value) > 1e-6
        )
        for row in marker.axes().tolist()
    )
    return f", face {out}, top to {up}"


def _ruler() -> list[str]:
    ticks = [f"{_MARGIN + at} {_MARGIN} m {_MARGIN + at} {_MARGIN + 3} l" for at in range(0, 151, 10)]
    advice = "Print at 100 % (actual size), on matt paper. This ruler must measure 150 mm."
    return [
        *ticks,
        f"{_MARGIN} {_MARGIN} m {_MARGIN + 150} {_MARGIN} l S",
        _text(advice, _MARGIN, _MARGIN + 5),
    ]


def _text(words: str, x: float, y: float, size: float = 2.6) -> str:
    return f"BT /F1 {size:.2f} Tf {x:.2f} {y:.2f} Td <{words.encode('cp1252', 'replace').hex()}> Tj ET"


def _pdf(pages: list[list[str]], width: float, height: float) -> bytes:
    kids = " ".join(f"{4 + 2 * page} 0 R" for page in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /ViewerPreferences << /PrintScaling /None >> >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} /Resources << /Font << /F1 3 0 R >> >>"
        f" /MediaBox [0 0 {width * _POINTS:.3f} {height * _POINTS:.3f}] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for commands in pages:
        stream = "\n".join([f"{_POINTS:.8f} 0 0 {_POINTS:.8f} 0 0 cm 0.1 w", *commands])
        objects.append(f"<< /Type /Page /Parent 2 0 R /Contents {len(objects) + 2} 0 R >>")
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    body, index = "%PDF-1.6\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, start=1):
        index += f"{len(body):010d} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + index + trailer).encode("ascii")
