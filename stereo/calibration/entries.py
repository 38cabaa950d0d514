"""A calibration file's entries, with a record of which were read, so that none is passed over in silence."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ...geometry.arrays import Array
from ...geometry.checks import finite_array
from ...geometry.errors import UserError
from .documents import Document

Size = tuple[int, int]

_ABSENT = ("null", "~", "None")
_SIZE_KEYS = [(f"{word}width", f"{word}height") for word in ("", "image_", "image", "img_", "im_", "frame_")]
_SIZE_KEYS += [("w", "h"), ("cols", "rows"), ("width_px", "height_px")]
_SIZE_KEYS += [("res_x", "res_y"), ("resolution_x", "resolution_y"), ("xres", "yres")]
_SIZE_KEY = re.compile("(camera|image|img|im|frame)?_?(size|resolution)")

_HARMLESS = re.compile(
    "name|comment|note|descri|date|time|stamp|serial|version|firmware|fps|freq|exposure|gain|temperature|"
    "(?<!te)rms|err|reproj|std_?dev|flags|board|pattern|square|marker|points|fov|pose|world|extrinsic|"
    "objects|files|header|sensor_?[whs]|pixel_?(size|pitch)|depth_?(scale|unit|factor|trunc)|"
    "(?<![a-z])(id|min|max|near|far|rate|ret|imu)(?![a-z])"
)
_NEVER_HARMLESS = re.compile("^(?!.*(err|std|comment|note)).*(distortion|radial|tangential|skew|baseline)")
"""Such a word outweighs a harmless one, as in `extrinsics.baseline`."""
_GEOMETRIC = re.compile(
    "dist|coef|radial|tangen|skew|focal|princip|cent(er|re)|intrinsic|baseline|offs|crop|roi|binn|scale|zoom|"
    "shift|flip|mirror|rotat|orient|transl|width|height|size|resol|matrix|lens|fisheye|"
    r"(down|sub)_?sampl|decimat|(?<![a-z])([kps]\d|[fct][xyzuv]|pp[xy]|xi|bf|[bdfkt])(?![a-z])"
)
_REPEATED = re.compile(
    r"focal|width|height|baseline|doffs|(?<![a-z])(f|[fct][xy]|pp[xy]|bf?|[kp][1-6])(?![a-z])"
)
_SWITCH = re.compile("flip|mirror|upside|rotat|crop|fisheye")
_LENS_MODEL = re.compile(
    r"[\w.]*(fisheye|equi(distant)?|kannala\w*|kb[48]|omni|ftheta|fov|eucm|double_sphere|equirectangular|orthographic)"
)


class Entries:
    """The keys of one mapping in a file. Whatever is asked for counts as read."""

    def __init__(self, document: Document, path: Path = Path(), prefix: str = "") -> None:
        self.path, self._prefix = path, prefix
        self.document = {key: value for key, value in document.items() if value not in _ABSENT}
        self._read: set[str] = set()
        self._sections: dict[str, Entries] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.document)

    def __contains__(self, key: object) -> bool:
        return key in self.document

    def name(self, key: str) -> str:
        return self._prefix + key

    def first(self, *keys: str) -> str:
        """The first of these spellings that the file has, or else the usual one."""
        return next((key for key in keys if key in self), keys[0])

    def take(self, key: str) -> Any:
        self._read.add(key)
        return self.document.get(key)

    def text(self, key: str) -> str:
        """In lower case; empty if it is missing."""
        return str(self.take(key) or "").strip().lower()

    def numbers(self, key: str, *counts: int) -> Array:
        """Finite numbers, flat, in one of the allowed `counts`."""
        return parse_numbers(self.take(key), self.name(key), *counts)

    def number(self, key: str, default: float | None = None) -> float:
        if default is not None and self.take(key) is None:
            return default
        return float(self.numbers(key, 1)[0])

    def section(self, key: str) -> Entries:
        if not isinstance(value := self.take(key), dict):
            raise UserError(f"the section `{self.name(key)}` is missing; save or download the file again")
        return self._sections.setdefault(key, Entries(value, self.path, f"{self.name(key)}."))

    def ignore(self, pattern: str) -> None:
        """Count as read the keys that the format has, and that say nothing more about this rig."""
        self._read.update(key for key in self if re.fullmatch(pattern, key))

    def size(self) -> Size | None:
        """(width, height), under any of the usual names."""
        for width, height in _SIZE_KEYS:
            if width in self or height in self:
                return image_size(self.number(width), self.number(height))
        for key in sorted(filter(_SIZE_KEY.fullmatch, self)):
            if is_section(value := self.document.get(key)):
                return self.section(key).size()
            if len(_words(value)) == 2 or re.fullmatch(r"\d+ *[x×] *\d+", str(value)):
                return image_size(
                    *parse_numbers(re.sub("[x×]", " ", " ".join(_words(self.take(key)))), key, 2)
                )
        return None

    def check_all_read(self, known: Array) -> None:
        """Refuse an unread entry that may bear on the geometry, unless it repeats the `known` numbers."""
        for section in self._sections.values():
            section.check_all_read(known)
        for key in sorted(self.document.keys() - self._read):
            name, value = self.name(key), self.document[key]
            if is_section(value):
                self.section(key).check_all_read(known)
            elif meant := difflib.get_close_matches(key, self._read - self.document.keys(), 1, 0.8):
                if _bears_on_geometry(meant[0], value, known) or _bears_on_geometry(name, value, known):
                    raise UserError(f"`{name:.40}` is not known; did you mean `{meant[0]}`?")
            elif _bears_on_geometry(name, value, known):
                raise UserError(
                    f"`{name:.40}` is not part of this format, and may be lens distortion or bear on the "
                    "geometry otherwise; remove it if it does not, or give a ROS, OpenCV or Kalibr file"
                )


def is_section(value: Any) -> bool:
    """Whether it is a mapping, other than a matrix with its `data`."""
    return isinstance(value, dict) and "data" not in value


def is_list(value: Any) -> bool:
    """Whether it holds several values, as a matrix does."""
    return not is_section(value) and len(_words(value)) > 2


def parse_numbers(value: Any, name: str, *counts: int) -> Array:
    """The finite numbers in a list, nested lists, a `data` entry or a string, flat; `counts` are allowed."""
    if value is None:
        raise UserError(f"`{name}` is missing")
    words, spaced = _words(value), _words(value, separators="")
    # Some tools write the decimal mark of the computer's language. "1,059" may be either.
    if len(spaced) in counts and all(
        re.fullmatch(r"(?!-?[1-9],\d{3}$)-?\d+(,\d+)?([eE].*)?", w) for w in spaced
    ):
        words = [word.replace(",", ".") for word in spaced]
    if len(words) not in counts:
        wanted = "a number such as 700.5" if counts == (1,) else f"{' or '.join(map(str, counts))} numbers"
        raise UserError(f"`{name}` is {' '.join(spaced)!r:.60}; it must be {wanted}")
    return finite_array(words, name, len(words))


def image_size(width: float, height: float) -> Size:
    if not all(side > 0 and side.is_integer() for side in (width, height)):
        raise UserError(f"the image size is {width:g} x {height:g}; it must be integers above zero")
    return int(width), int(height)


def _words(value: Any, separators: str = ",") -> list[str]:
    if isinstance(value, dict):
        value = value.get("data", "?")
    if isinstance(value, list):
        return [word for item in value for word in _words(item, separators)]
    text = str(value or "").replace("\N{MINUS SIGN}", "-").removeprefix("array('d',")
    return re.findall(rf"[^\s;\[\](){separators}]+", text)


def _bears_on_geometry(name: str, value: Any, known: Array) -> bool:
    text = " ".join(_words(value)).lower()
    if _LENS_MODEL.fullmatch(text):
        return True
    if _HARMLESS.search(name) and not _NEVER_HARMLESS.search(name):
        return False
    try:
        values = np.array(text.split(), dtype=float)
    except ValueError:
        if text in ("true", "yes", "on", "horizontal", "vertical", "both"):
            return bool(_SWITCH.search(name))
        return text in ("mm", "cm", "in") or bool(_GEOMETRIC.search(name) and re.search(r"[\d?]", text))
    neutral = (0, 1) if len(values) > 1 or re.search("scale|binn|zoom|aspect|sampl|decimat", name) else (0,)
    harmless = [*neutral, *(known if len(values) > 1 or _REPEATED.search(name) else ())]
    unknown = values[~np.isclose(values[:, None], harmless, rtol=5e-4, atol=1e-9).any(axis=1)]
    # A lone integer under a name that says nothing is a count or a serial number.
    return len(unknown) > 0 and bool(
        _GEOMETRIC.search(name) or len(values) > 1 or not unknown[0].is_integer()
    )
