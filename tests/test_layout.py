"""Which folder may import which, what Blender may import, and what a command may load for its help."""

import ast
import re
import subprocess
import sys

import pytest

from support.install import (
    BLENDERS_OWN,
    FOLDERS,
    MODULES,
    imported_names,
    imports,
    libraries,
    nodes,
    reached,
)

BASE = {"geometry", "system", "dataset"}
MAY_IMPORT = {
    "geometry": set(),
    "system": {"geometry"},
    "learning": {"geometry", "system"},
    "dataset": {"geometry", "system"},
    "stereo": BASE | {"learning"},
    "generator": BASE | {"learning", "stereo"},
    "annotate": BASE,
    "blender_addon": BASE | {"annotate"},
    "detector": BASE | {"learning", "stereo"},
    "tracking": BASE,
    "evaluation": BASE,
    "report": BASE | {"stereo", "evaluation"},
}
"""`api` and `cli` may import all."""
IN_EVERY_BLENDER = BLENDERS_OWN | {"numpy", "primitivepose"} | sys.stdlib_module_names - {"tomllib"}
HEAVY = {"bpy", "cv2", "jinja2", "numba", "numpy", "onnx", "PIL", "ray", "scipy", "torch", "yaml"}


def test_every_kind_of_import_is_seen():
    source = """
import primitivepose.a.x
from primitivepose import b
from .. import c, d
def later():
    from ..e.x import y
    importlib.import_module("primitivepose.f")
"""
    names = imported_names(ast.walk(ast.parse(source)), "primitivepose.geometry")
    assert {name.split(".")[1] for name in names} == set("abcdef")


@pytest.mark.parametrize("folder", sorted(set(FOLDERS) - {"api", "cli"}))
def test_a_folder_imports_only_those_below_it(folder):
    allowed = MAY_IMPORT[folder] | {folder}
    assert not [
        (module, name)
        for module in MODULES
        if module.startswith(f"primitivepose.{folder}.")
        for name in imports(module)
        if name.startswith("primitivepose.") and name.split(".")[1] not in allowed
    ]


def test_system_and_learning_take_only_the_errors_from_geometry():
    below = [
        module for module in MODULES if module.startswith(("primitivepose.system", "primitivepose.learning"))
    ]
    taken = {name.split(".")[2] for module in below for name in imports(module) if ".geometry." in name}
    assert taken == {"errors"}


def test_our_modules_import_each_other_relatively_and_by_name():
    """The add-on holds the same files under another root."""
    ours = {"primitivepose", "support", "tests", "benchmarks", *FOLDERS}
    faults = []
    for module in MODULES:
        for node in nodes(module):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [alias.name for alias in node.names]
                absolute = names if isinstance(node, ast.Import) else [] if node.level else [node.module]
                if "*" in names or ours & {name.split(".")[0] for name in absolute}:
                    faults.append((module, node.lineno))
    assert not faults


def test_what_blender_imports_needs_only_numpy_and_python_3_10():
    called = {  # `BlenderProcess.call` takes "module:function".
        f"primitivepose.{found[1].removeprefix('primitivepose.')}"
        for module in MODULES
        for node in nodes(module)
        if isinstance(node, ast.Constant) and (found := re.fullmatch(r"([\w.]+):\w+", str(node.value)))
    }
    inside = reached(called | {module for module in MODULES if libraries(module) & BLENDERS_OWN})
    inside.remove("primitivepose")  # Blender is given an empty root in place of `api`.
    assert {"primitivepose.dataset.frame", "primitivepose.generator.blender.wire"} < inside
    assert not [(module, name) for module in inside for name in libraries(module) - IN_EVERY_BLENDER]
    for module in inside:
        ast.parse(MODULES[module].read_bytes(), module, feature_version=(3, 10))


def test_no_commands_help_loads_a_heavy_library():
    script = """
import sys
from typer.main import get_command
from primitivepose.cli.main import build_app

def show(command, *words):
    top.main([*words, "--help"], "primitivepose", standalone_mode=False)
    for name, below in getattr(command, "commands", {}).items():
        show(below, *words, name)

show(top := get_command(build_app()))
print(*sys.modules, file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "train stereo" in done.stdout, done.stderr
    assert not HEAVY & set(done.stderr.split())
