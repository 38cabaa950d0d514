"""The inputs of `speed.py`. A row names one as @maker-argument-..., and it is made when first needed."""

import json
import os
import re
import shutil
from pathlib import Path

import sets
from measuring import COMMAND, measure

from primitivepose.dataset.folder import frame_path
from primitivepose.dataset.frame import Frame, write_frame
from primitivepose.dataset.images import write_image
from primitivepose.dataset.storage import save_sample
from primitivepose.geometry.camera import ZED2

_DISTINCT = 24
_TIMEOUT = 600


class Inputs:
    """Each public method fills the folder that it is given."""

    def __init__(self, root):
        self._root, self._faults = Path(root), {}

    def __call__(self, word):
        """The word, with the path of its input in place of an @name."""
        return re.sub(r"@([\w-]+)", lambda found: str(self._made(found[1])), word)

    def _made(self, name):
        folder, (maker, *arguments) = self._root / name, name.split("-")
        if name in self._faults:
            raise self._faults[name]
        if not folder.exists():
            folder.mkdir(parents=True)
            try:
                getattr(self, maker)(folder, *(int(a) if a.isdecimal() else a for a in arguments))
            except BaseException as error:
                shutil.rmtree(folder)
                self._faults[name] = error
                raise
        return folder

    def _run(self, *words):
        measure([*COMMAND, *words], timeout=_TIMEOUT)

    def generated(self, folder):
        self._run("generate", "--n", _DISTINCT, "--engine", "raycast", "--out", folder)

    def frames(self, folder, count):
        sets.multiply(self._made("generated"), folder, count, new_names=count <= 1000)

    def finished(self, folder, count):
        """A set of the default engine, to resume."""
        self._run("generate", "--n", 2, "--out", folder / "first")
        sets.multiply(folder / "first", folder / "set", count)

    def scene(self, folder, size, objects):
        """One frame with all its images, and its views and camera as a user has them."""
        from primitivepose.generator.engines import open_engine
        from primitivepose.generator.pipeline import make_sample
        from primitivepose.stereo.matcher import load_matcher

        camera = ZED2.resized(*map(int, size.split("x")))
        engine = open_engine("raycast", None)
        sample = make_sample(sets.crowded(objects), 0, 1, engine, load_matcher(), camera=camera)
        save_sample(frame_path(folder / "set", 0), sample)
        write_image(folder / "left.png", sample.left)
        write_image(folder / "right.png", sample.right)
        write_frame(folder / "camera.json", Frame(camera))

    def scenes(self, folder, size, objects, count):
        sets.multiply(self._made(f"scene-{size}-{objects}") / "set", folder, count, new_names=True)

    def photos(self, folder, size, count):
        for view in ("left", "right"):
            (folder / view).mkdir()
            for index in range(count):
                os.link(self._made(f"scene-{size}-12") / f"{view}.png", folder / view / f"{index}.png")

    def preset(self, folder, objects):
        chosen = sets.crowded(objects).objects
        settings = {"extends": "tabletop", "objects": {"count": chosen.count, "size": chosen.size}}
        (folder / "preset.yaml").write_text(json.dumps(settings))

    def scored(self, folder, count, objects):
        sets.write_scored(folder, count, objects)

    def detected(self, folder, count):
        self._run("detect", self._made(f"frames-{count}"), "--out", folder)

    def viewed(self, folder, count):
        self._run("view", self._made(f"frames-{count}"), "--out", folder)

    def bop(self, folder, count):
        self._run("convert", self._made(f"frames-{count}"), "--to", "bop", "--out", folder)

    def onnx(self, folder):
        self._run("export-onnx", "--size", "896x512", "--out", folder / "detector.onnx")

    def project(self, folder, count):
        """Annotated photos of 1920 x 1080 with seven objects, as a .blend."""
        script = "import addon, pathlib, sys; addon.save_project(pathlib.Path(sys.argv[1]), int(sys.argv[2]))"
        measure([COMMAND[0], "-c", script, folder, count], cwd=Path(__file__).parent, timeout=_TIMEOUT)

    def marked(self, folder):
        from support.markers import CAMERA, marked_scene, render_views

        scene = marked_scene(0)
        (folder / "photos").mkdir()
        render_views(scene, folder / "photos")
        (folder / "layout.yaml").write_text(json.dumps(scene.layout))
        write_frame(folder / "camera.json", Frame(CAMERA))
