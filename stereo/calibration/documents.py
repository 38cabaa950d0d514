"""The text of a calibration file as nested dictionaries and lists of strings."""

from __future__ import annotations

import re
from typing import Any
from xml.etree import ElementTree

import yaml

from ...dataset.files import with_plain_spaces
from ...geometry.errors import UserError

Document = dict[str, Any]

_MAX_ALIASES = 24
_SECTION = re.compile(r"^ *\[ *([A-Za-z][^\],\n]{0,80}?) *\] *(?:[#;].*)?$", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^ *([A-Za-z]\w*) *=(.*)$", re.MULTILINE)


def parse_document(text: str) -> Document:
    """YAML (OpenCV's dialect too), JSON, OpenCV's XML, `key=value` lines or ROS's ost.txt.

    Keys are in lower case. Text that is none of these gives an empty dictionary.
    """
    text = with_plain_spaces(text)
    try:
        if text.lstrip().startswith("<"):
            document = _xml(ElementTree.fromstring(text.strip())) if "<opencv_storage" in text else {}
        elif _SECTION.search(text) and re.search("^ *camera matrix *$", text, re.MULTILINE):
            document = _ost(text)
        elif _ASSIGNMENT.search(text):
            document = _ini(text)
        else:
            document = _yaml(text)
    except ElementTree.ParseError as error:
        raise UserError(f"it is not valid XML: {error}") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UserError(
            f"it is not valid YAML or JSON{where}: {getattr(error, 'problem', 'not text')}"
        ) from None
    except RecursionError:
        raise UserError("it is nested too deeply to be a calibration") from None
    return document if isinstance(document, dict) else {}


def _put(table: Document, key: str, value: Any) -> None:
    """Add an entry; a second value for a key is a fault, as nothing says which is meant."""
    if table.setdefault(key.strip().lower(), value) != value:
        raise UserError(f"`{key:.40}` is given twice, with different values; remove the wrong one")


class _TextLoader(yaml.BaseLoader):
    """Ignores tags and leaves numbers as text, since YAML 1.1 misreads many that tools write."""

    aliases = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.aliases += self.check_event(yaml.AliasEvent)
        if self.aliases > _MAX_ALIASES:
            raise UserError(f"it has over {_MAX_ALIASES} YAML aliases; write the values out")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        table: Document = {}
        for key, value in node.value:
            name = key.value if isinstance(key.value, str) else ""
            # OpenCV users write both `t` and `T`, so only an exact repeat is a conflict.
            if name.strip().lower() not in table or sum(other.value == name for other, _ in node.value) > 1:
                _put(table, name, self.construct_object(value, deep=True))
        return table


def _yaml(text: str) -> Any:
    text = re.sub(r"^ *(%YAML.*|//.*)$", "", text, flags=re.MULTILINE)
    text = re.sub(r"^( *[A-Za-z][\w.]*:)(?=\S)", r"\1 ", text, flags=re.MULTILINE)
    text = re.sub(r"(?<=[\[ ,])([A-Za-z]\w*:)(?=[-\d\[])", r"\1 ", text)
    # `rostopic echo` repeats its message, and OpenCV appends further documents to a file.
    merged: Document = {}
    for document in yaml.load_all(text, _TextLoader):
        if isinstance(document, dict):
            merged = document | merged
            if "header" in document:
                break
    return merged


def _xml(element: ElementTree.Element) -> Any:
    if len(element) == 0:
        return (element.text or "").strip().strip('"')
    return {child.tag.lower(): _xml(child) for child in element}


def _sections(text: str) -> list[tuple[str, str]]:
    parts = ["", *_SECTION.split(text)]
    return list(zip(parts[0::2], parts[1::2], strict=True))


def _ini(text: str) -> Document:
    document: Document = {}
    for name, body in _sections(text):
        table = document.setdefault(f"[{name.lower()}]", {}) if name else document
        for key, value in _ASSIGNMENT.findall(body):
            comment = "#" if "[" in value else "[#;]"
            _put(table, key, re.split(comment, value)[0].strip().strip("\"'"))
    return document


def _ost(text: str) -> Document:
    """A list of `cameras`, each with the labelled numbers of its section and of the [image] before it."""
    cameras, size = [], {}
    for name, body in _sections(text)[1:]:
        parts = re.split("^ *([a-z][a-z ]*[a-z]) *$", re.sub("[#;].*", "", body), flags=re.MULTILINE)
        entries = dict(zip(parts[1::2], parts[2::2], strict=True))
        if name == "image":
            size = entries
        elif "camera matrix" in entries:
            cameras.append(size | entries | {"camera_name": name})
    return {"cameras": cameras}
