"""What every name of `import primitivepose as pp` promises."""

import ast
import inspect
import re
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from typer.main import get_command

import primitivepose as pp
from primitivepose.cli.flags import as_flags
from primitivepose.cli.main import build_app
from support.install import MODULES, nodes

PYTHON_ONLY = {"--box", "--kinds", "--pixel", "--scale"}
"""Arguments that messages name, of calls that no command makes in that way."""


def calls(name):
    """A function, or a class with its constructor and `__call__`, each with its docstring."""
    value = getattr(pp, name)
    if not inspect.isclass(value):
        return [(value, value.__doc__)]
    own = vars(value)
    if "__init__" not in own:
        return []
    constructor = value, f"{value.__doc__} {own['__init__'].__doc__}"
    return [constructor, *([(own["__call__"], own["__call__"].__doc__)] if "__call__" in own else [])]


@pytest.mark.parametrize("name", pp.__all__)
def test_a_name_documents_its_arguments_and_takes_the_usual_kinds(name):
    assert getattr(pp, name).__doc__
    other = {
        "Detections": pp.Sample,
        "Detector": pp.Detector.segment,
        "Tracker": pp.Detector.segment,
        "compare": pp.evaluate,
        "track_files": pp.detect_files,
    }.get(name)
    for call, text in calls(name):
        if other and f"{other.__name__}`" in text:  # It says whose arguments it has.
            text += other.__doc__
        assert not inspect.isgeneratorfunction(call)
        for argument in inspect.signature(call).parameters.values():
            assert argument.kind != argument.VAR_KEYWORD
            assert argument.name == "self" or re.search(rf"\b{argument.name}\b", text), argument
            if argument.name in ("camera", "rig") and name != "Frame":
                assert "CameraSource" in argument.annotation
            if "progress" in argument.name:
                assert (argument.name, argument.annotation) == ("on_progress", "OnProgress | None")


def test_no_class_name_means_two_things():
    classes = Counter(
        node.name
        for module in MODULES
        for node in nodes(module)
        if isinstance(node, ast.ClassDef) and node.name[0] != "_"
    )
    assert [name for name, count in classes.items() if count > 1] == []


def texts(tree_nodes):
    """The strings in the code, without docstrings."""
    alone = {id(node.value) for node in tree_nodes if isinstance(node, ast.Expr)}
    constants = (node for node in tree_nodes if isinstance(node, ast.Constant) and id(node) not in alone)
    return [node.value for node in constants if isinstance(node.value, str)]


def flags(command):
    own = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return own.union(*map(flags, getattr(command, "commands", {}).values()))


def test_an_argument_that_a_message_names_is_shown_as_a_real_flag():
    shown = {
        as_flags(f"`{argument}`").split()[0]
        for module in MODULES
        for text in texts(nodes(module))
        for argument in re.findall(r"`([a-z][a-z0-9_]*=[^`]*)", text)
    }
    assert len(shown) > 50 and shown - flags(get_command(build_app())) == PYTHON_ONLY


def test_the_librarys_errors_name_no_flag_outside_a_quoted_command():
    faults = [
        (module, text)
        for module in MODULES
        if not module.startswith("primitivepose.cli.")
        for node in nodes(module)
        if isinstance(node, ast.Raise)
        for text in texts(list(ast.walk(node)))
        if re.search(r"(?<![\w-])--[a-z]", re.sub("`[^`]*`?", "", text))
    ]
    assert faults == []


def test_every_kind_of_camera_gives_the_same_camera(tmp_path):
    camera = pp.Camera(64, 48, 60.0, 60.0, 31.5, 23.5, 0.1)
    pp.write_frame(tmp_path / "a.json", pp.Frame(camera))
    view = np.zeros((48, 64, 3), np.uint8)
    numbers = (60, 60, 31.5, 23.5, 0.1)
    for kind in (camera, pp.load_rig(camera), tmp_path / "a.json", vars(camera), numbers, str(numbers)):
        assert pp.load_camera(kind, (64, 48)) == pp.prepare_pair(view, view, kind).camera == camera


def test_importing_and_calling_change_nothing_in_the_process():
    script = """
import gc, logging, os, random, signal, sys
import primitivepose as pp
assert not {"numpy", "torch", "cv2", "numba"} & sys.modules.keys()
import cv2, numpy as np, rich.style, torch  # Rich draws a random number as it is imported.

def state():
    return {
        "environment": dict(os.environ),
        "threads": (torch.get_num_threads(), cv2.getNumThreads()),
        "seeds": (random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().tolist()),
        "modes": (torch.is_grad_enabled(), torch.get_default_dtype(), np.geterr(), gc.isenabled()),
        "signals": [signal.getsignal(number) for number in signal.valid_signals()],
        "logging": (logging.root.level, logging.root.handlers[:], logging.getLogger("primitivepose").level),
    }

before = state()
for name in pp.__all__:
    getattr(pp, name)
view = np.random.default_rng(0).integers(0, 255, (64, 96, 3), np.uint8)
pp.Detector()(view, np.roll(view, -6, 1), (90, 90, 47.5, 31.5, 0.06), check=False)
changed = [key for key, value in state().items() if value != before[key]]
assert not changed, changed
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_only_our_own_processes_retune_the_allocator():
    callers = {module for module, path in MODULES.items() if "keep_freed_memory" in path.read_text("utf-8")}
    assert callers == {
        f"primitivepose.{name}" for name in ("system.tuning", "cli.main", "generator.run.maker")
    }
