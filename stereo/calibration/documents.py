"""The text of a calibration file as nested dictionaries and lists of strings."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from ...dataset.files import with_plain_spaces
from ...geometry.errors import UserError

Document = dict[str, Any]

NUMBERS = "the numbers"
"""The only key of a text that is nothing but numbers."""

_MAX_ALIASES, _MAX_DEPTH = 24, 30
_SECTION = re.compile(r"^ *\[ *([A-Za-z][^\],\n]{0,80}?) *\] *(?:[#;].*)?$", re.MULTILINE)
_ASSIGNMENT = re.compile(r"^ *([A-Za-z]\w*) *=(.*)$", re.MULTILINE)
_OST_KEYS = {
    "width": "image_width",
    "height": "image_height",
    "camera matrix": "camera_matrix",
    "distortion": "distortion_coefficients",
    "rectification": "rectification_matrix",
    "projection": "projection_matrix",
}


def parse_documents(text: str) -> list[Document]:
    """YAML (OpenCV's dialect too), JSON, OpenCV's XML, `key=value` lines, bare numbers, or ROS's text forms.

    Keys are in lower case. Only ROS's forms give several documents, and unknown text gives none.
    """
    text = with_plain_spaces(text)
    try:
        return [document for document in _parse(text) if isinstance(document, dict) and document]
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


def as_document(value: Any, depth: int = 0) -> Any:
    """Mappings, lists, arrays and numbers from Python, in the form that `parse_documents` gives."""
    if depth > _MAX_DEPTH:
        raise UserError("it is nested too deeply to be a calibration")
    if isinstance(value, Mapping):
        return _mapping((str(key), as_document(item, depth + 1)) for key, item in value.items())
    if isinstance(value, list | tuple | np.ndarray):
        return [as_document(item, depth + 1) for item in value]
    return str(value)


def _parse(text: str) -> list[Any]:
    bare = re.sub("#.*", "", text)
    if re.fullmatch(r"[-+.\deE\s,;\[\]()\N{MINUS SIGN}]+", bare) and re.search(r"\d", bare):
        return [{NUMBERS: bare}]
    if text.lstrip().startswith("<"):
        return [_xml(ElementTree.fromstring(text.strip()))] if "<opencv_storage" in text else []
    with contextlib.suppress(json.JSONDecodeError):  # YAML is a hundred times slower, but takes comments.
        data = json.loads(
            text, object_pairs_hook=_mapping, parse_int=str, parse_float=str, parse_constant=str
        )
        return [as_document(data)]
    if re.search("^header:", text, re.MULTILINE) and re.search("^[kKpP]:", text, re.MULTILINE):
        return _echoed(text)
    if _SECTION.search(text) and re.search("^ *camera matrix *$", text, re.MULTILINE):
        return _ost(text)
    return [_ini(text) if _ASSIGNMENT.search(text) else _yaml(text)]


def _mapping(pairs: Iterable[tuple[str, Any]]) -> Document:
    """A second value for a key is a fault, as nothing says which is meant; `T` and `t` are two keys."""
    spelt: Document = {}
    for key, value in pairs:
        if spelt.setdefault(key.strip(), value) != value:
            raise UserError(f"`{key:.40}` is given twice, with different values; remove the wrong one")
    document: Document = {}
    for key, value in spelt.items():
        if document.setdefault(key.lower(), value) != value:
            document[f"{key.lower()} (second)"] = value
    return document


class _TextLoader(yaml.BaseLoader):
    """Ignores tags and leaves numbers as text, since YAML 1.1 misreads many that tools write."""

    aliases = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.aliases += self.check_event(yaml.AliasEvent)
        if self.aliases > _MAX_ALIASES:
            raise UserError(f"it has over {_MAX_ALIASES} YAML aliases; write the values out")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        return _mapping(
            (str(key.value), self.construct_object(value, deep=True)) for key, value in node.value
        )


def _yaml(text: str) -> Document:
    text = re.sub(r"^ *(%YAML.*|//.*)$", "", text, flags=re.MULTILINE)
    text = re.sub(r"^( *[A-Za-z][\w.]*:)(?=\S)", r"\1 ", text, flags=re.MULTILINE)
    text = re.sub(r"(?<=[\[ ,])([A-Za-z]\w*:)(?=[-\d\[])", r"\1 ", text)
    text = re.sub(r"^(R_rect|Tr_\w+) (?=[-\d])", r"\1: ", text, flags=re.MULTILINE)  # KITTI's tracking set.
    # OpenCV appends further documents to a file.
    documents = (document for document in yaml.load_all(text, _TextLoader) if isinstance(document, dict))
    return _mapping(pair for document in documents for pair in document.items())


def _echoed(text: str) -> list[Document]:
    """The distinct messages that `ros2 topic echo` or `rostopic echo` printed, without their notices."""
    *complete, rest = re.split(r"--- *$", text, flags=re.MULTILINE)
    messages: dict[str, None] = {}
    for parts in (complete, [rest]):  # The last is cut short when the command is interrupted.
        for part in parts:
            if start := re.search(r"^(?!WARN|ERROR|INFO)\w+:(\s|$)", part, re.MULTILINE):
                message = re.sub(
                    r"^ +(seq|n?secs?|nanosec): .*\n", "", part[start.start() :], flags=re.MULTILINE
                )
                messages[message.strip()] = None
        if messages:
            break
    if len(messages) > 2:
        raise UserError(f"it holds {len(messages)} different messages; keep one for each camera")
    return [_yaml(message) for message in messages]


def _xml(element: ElementTree.Element) -> Any:
    if len(element) == 0:
        return (element.text or "").strip().strip('"')
    if all(child.tag == "_" for child in element):
        return [_xml(child) for child in element]
    return _mapping((child.tag, _xml(child)) for child in element)


def _sections(text: str) -> list[tuple[str, str]]:
    parts = ["", *_SECTION.split(text)]
    return list(zip(parts[0::2], parts[1::2], strict=True))


def _ini(text: str) -> Document:
    sections: dict[str, list[tuple[str, Any]]] = {}
    for name, body in _sections(text):
        pairs = sections.setdefault(name.lower(), [])
        for key, value in _ASSIGNMENT.findall(body):
            comment = "#" if "[" in value else "[#;]"
            pairs.append((key, re.split(comment, value)[0].strip().strip("\"'")))
    return _mapping([*sections.pop(""), *((name, _mapping(pairs)) for name, pairs in sections.items())])


def _ost(text: str) -> list[Document]:
    """Each camera of ROS's ost.txt with the [image] before it, under the keys of ROS's YAML file."""
    cameras, size = [], {}
    for name, body in _sections(text)[1:]:
        parts = re.split("^ *([a-z][a-z ]*[a-z]) *$", re.sub("[#;].*", "", body), flags=re.MULTILINE)
        entries = _mapping(zip((_OST_KEYS.get(key, key) for key in parts[1::2]), parts[2::2], strict=True))
        if name == "image":
            size = entries
        elif name != "externals":
            cameras.append(size | entries | {"camera_name": name})
    return cameras
