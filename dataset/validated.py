"""Hand-written YAML files, checked against a pydantic model, with one-line errors that name the line."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from ..geometry.errors import UserError
from .files import read_text, with_plain_spaces

MAX_CHARACTERS = 1 << 20

_Model = TypeVar("_Model", bound=BaseModel)


class _Loader(yaml.BaseLoader, yaml.constructor.SafeConstructor):
    """Leaves every scalar as text for the model to convert, so that 010 is ten and `no` can be a name."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = set()
        for key, value in node.value:
            if not isinstance(key.value, str):
                continue
            problem = f"`{key.value}` is given twice" if key.value in keys else None
            if value.value == "" and not key.value.isidentifier():  # as in {side: 40,5}
                problem = f"`{key.value}` has no value; write `key: value`, and numbers with a decimal point"
            if problem:
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            keys.add(key.value)
        self.flatten_mapping(node)
        mapping = yaml.BaseLoader.construct_mapping(self, node, deep)
        return {key: value for key, value in mapping.items() if value != ""}


_Loader.yaml_constructors = {}
_Loader.add_implicit_resolver("tag:yaml.org,2002:merge", re.compile("^<<$"), ["<"])


def read_validated(path: Path | str, model: type[_Model]) -> _Model:
    """A YAML (or JSON) file as a model. A key with no value counts as absent."""
    text = read_text(Path(path))
    if len(text) > MAX_CHARACTERS:
        raise UserError(f"{path} is over {MAX_CHARACTERS >> 20} MB; check that it is the right file")
    try:
        loader = _Loader(with_plain_spaces(text))
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise UserError(
                f"{path} must hold lines of `key: value`, with the keys {', '.join(model.model_fields)}"
            )
        return model.model_validate(loader.construct_document(root))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise UserError(f"{path} is not valid YAML; check that it is the right file") from None
    except ValidationError as error:
        assert root is not None
        # A misspelt key also leaves the right one missing; the misspelling is the cause.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        raise UserError(f"{path}{_describe(root, problem)}") from None


def _describe(node: yaml.Node, problem: Any) -> str:
    for step in problem["loc"]:
        if isinstance(node, yaml.MappingNode):
            node = next((value for key, value in node.value if key.value == step), node)
        elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
            node = node.value[step]
    key = next((step for step in reversed(problem["loc"]) if isinstance(step, str)), None)
    message = problem["msg"].removeprefix("Value error, ")
    if key is None:
        return f": {message}"
    if problem["type"] == "extra_forbidden":
        message = f"the key `{key}` is unknown; correct or remove it"
    elif problem["type"] == "missing":
        message = f"`{key}` is missing" if problem["loc"][-1] == key else f"`{key}` has too few values"
    elif not isinstance(problem["input"], dict):
        value = repr(problem["input"])[:60] if isinstance(problem["input"], str) else "wrong"
        message = f"`{key}` is {value}: {message[0].lower()}{message[1:]}"
    return f", line {node.start_mark.line + 1}: {message}"
