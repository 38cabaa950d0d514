"""Capital letters as line segments, for labels on images. Needs only NumPy, so it also runs in Blender."""

from __future__ import annotations

import itertools
import unicodedata

import numpy as np

from ..arrays import Array

HEIGHT, ADVANCE = 6, 5.5
"""Of a letter, and from one to the next, in the units of `text_segments`."""

# Each letter is one or more strokes. A stroke is a run of points, and a point two digits: x, and y downwards.
_LETTERS = {
    "A": "062046 1434", "B": "0333424130000636454433", "C": "4130100105163645", "D": "00304145360600",
    "E": "40000646 0333", "F": "400006 0333", "G": "41301001051636454323", "H": "0006 4046 0343",
    "I": "1030 2026 1636", "J": "4045361605", "K": "0006 400346", "L": "000646",
    "M": "0600234046", "N": "06004640", "O": "103041453616050110", "P": "06003041423303",
    "Q": "103041453616050110 2446", "R": "06003041423303 2346", "S": "413010010213334445361605",
    "T": "0040 2026", "U": "000516364540", "V": "002640", "W": "0016233640",
    "X": "0046 4006", "Y": "002340 2326", "Z": "00400646",
    "0": "103041453616050110 3115", "1": "112026 1636", "2": "01103041420646",
    "3": "01103041423323 334445361605",
    "4": "36300444", "5": "400002324345361605", "6": "30100105163645443303", "7": "004016",
    "8": "13020110304142331304051636454433", "9": "16364541301001021343",
    "-": "1333", "_": "0646", ".": "2526", "/": "1630", "(": "30212536", ")": "10212516", " ": "",
}  # fmt: skip


def text_segments(text: str) -> Array:
    """Segments (n, 2, 2) from the text's top left. Accents are dropped, and other scripts left out."""
    letters = [letter for letter in unicodedata.normalize("NFKD", text).upper() if letter in _LETTERS]
    segments: list[tuple[tuple[float, int], ...]] = []
    for index, letter in enumerate(letters):
        for stroke in _LETTERS[letter].split():
            points = [
                (int(x) + index * ADVANCE, int(y)) for x, y in zip(stroke[::2], stroke[1::2], strict=True)
            ]
            segments += itertools.pairwise(points)
    return np.array(segments, dtype=float).reshape(-1, 2, 2)
