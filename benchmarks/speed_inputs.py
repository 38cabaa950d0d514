"""The inputs of `speed.py`. A row names one as @maker-argument-..., and it is made when first needed."""

import json
import os
import re
import shutil
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import numpy as np
import sets
from measuring import COMMAND, measure

from primitivepose.dataset.folder import find_frames, frame_path
from primitivepose.dataset.frame import Frame, read_frame, write_frame
from primitivepose.dataset.images import write_image
from primitivepose.dataset.storage import load_sample, save_sample
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.transforms import invert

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

    def onnx(self, folder, given):
        options = {"depth": "--size 896x512 --masks", "pair": "--camera zed2"}[given]
        self._run("export-onnx", *options.split(), "--out", folder / "detector.onnx")

    def meshes(self, folder, count, triangles):
        from support.meshes import knot

        for index in range(count):
            knot(triangles, index).export(folder / f"knot{index}.ply")

    def meshed(self, folder, count):
        """Frames of users' meshes."""
        options = "--meshes", self._made("meshes-3-5000"), "--engine", "raycast", "--matcher", "none"
        self._run("generate", "--n", count, *options, "--out", folder)

    def walk(self, folder, count):
        """A hand-held camera's frames. More than `_DISTINCT` go back and forth."""
        if count == _DISTINCT:
            options = "--views", count, "--motion", "handheld", "--engine", "raycast"
            return self._run("generate", "--n", count, *options, "--out", folder)
        paths = find_frames(self._made(f"walk-{_DISTINCT}"))
        return _repeat(paths + paths[-2:0:-1], folder, count)

    def bag(self, folder, count, kind=None):
        """That walk as a ROS 2 bag of colour, depth and /tf, or a ROS 1 bag of the kind "bz2" or "rvl"."""
        from support.bags import OPTICAL, Messages, compressed_depth

        ros, topic = Messages(ros1=kind is not None), "/camera/aligned_depth_to_color"
        samples = [load_sample(path) for path in find_frames(self._made(f"walk-{_DISTINCT}"))[:count]]

        def millimetres(sample):
            return np.nan_to_num(sample.depth * 1000).round().astype(np.uint16)

        def entries():
            if kind == "rvl":  # One image for all frames, since the tests' encoder is slow.
                kept = np.random.default_rng(0).random(samples[0].depth.shape) < 0.5
                rvl = compressed_depth(millimetres(samples[0]) * kept, rvl=True)
            for index, sample in zip(range(count), cycle(samples + samples[-2:0:-1]), strict=False):
                time, info = index / 30, replace(sample.frame.camera, baseline=None)
                yield "/tf", ros.tf("base", OPTICAL, invert(sample.frame.world_to_camera), time)
                yield "/camera/color/camera_info", ros.info(info, time)
                yield "/camera/color/image_raw", ros.image(sample.left, "rgb8", time)
                yield f"{topic}/camera_info", ros.info(info, time)
                if kind == "rvl":
                    message = ros.compressed(rvl, "16UC1; compressedDepth rvl", time)
                    yield f"{topic}/image_raw/compressedDepth", message
                else:
                    yield f"{topic}/image_raw", ros.image(millimetres(sample), "16UC1", time)

        name, compression = "bag" if kind is None else "a.bag", "BZ2" if kind == "bz2" else None
        ros.write(folder / name, entries(), compression=compression)

    def masked(self, folder, count):
        """Detections with masks, for `frames` of that count."""
        paths = find_frames(self._made(f"detected-{_DISTINCT}"))
        _repeat(paths, folder, count)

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


def _repeat(paths, folder, count):
    """So many frame files at 30 a second, which list the images of these in turn."""
    for index, path in zip(range(count), cycle(paths), strict=False):
        frame, copy = read_frame(path), frame_path(folder, index)
        files = {kind: os.path.relpath(path.parent / name, copy.parent) for kind, name in frame.files.items()}
        write_frame(copy, replace(frame, files=files, stamp=index / 30))
