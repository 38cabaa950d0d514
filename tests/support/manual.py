"""Follows a job page of the manual as a user would, with the installation of the Python that runs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from primitivepose.generator.blender.process import BlenderProcess
from support.addon import BLENDERS, TESTS, private_blender

DOCS = TESTS.parent / "docs"


def blocks(page):
    """The language and the text of each shell or Python example."""
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def in_blender(step, folder, *arguments):
    """Do an annotator's step of `support.manual_inside` in Debian's Blender."""
    with (
        pytest.MonkeyPatch.context() as patch,
        BlenderProcess(BLENDERS["debian"], threads=1, stall=120) as blender,
    ):
        for name, value in private_blender(folder / "blender").items():
            patch.setenv(name, value)
        blender.call("site:addsitedir", str(TESTS))
        return blender.call(f"support.manual_inside:{step}", folder, *arguments)


def follow(page, folder, smaller=None, annotate=None):
    """Run a page's examples in order in `folder`, and return the names that its Python made.

    `smaller` replaces words in its commands, and `annotate` is called where the page turns to Blender.
    PRIMITIVEPOSE_TEST_FULL=1 runs the commands at their full size.
    """
    examples, names = blocks(DOCS / page), {}
    for words, replacement in (smaller or {}).items():
        assert any(words in text for _, text in examples), words
        if not os.environ.get("PRIMITIVEPOSE_TEST_FULL"):
            examples = [(language, text.replace(words, replacement)) for language, text in examples]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        for language, text in examples:
            if language == "python":
                exec(text, names)
                continue
            if "export-poses" in text:
                annotate()
            done = subprocess.run(["sh", "-e", "-c", text], capture_output=True, text=True)
            assert done.returncode == 0, text + done.stderr
    return names
