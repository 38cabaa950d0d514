"""Makes the manual's pictures that show detections again, from generated frames and the shipped weights.

    python benchmarks/pictures.py [--out docs/images]

The add-on's picture needs Blender and Xvfb, as the tests do.
"""

import argparse
import contextlib
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
from measuring import CHECKOUT, COMMAND
from PIL import Image, ImageDraw, ImageFont

import primitivepose as pp
from primitivepose.blender_addon.bundle import build_addon
from primitivepose.generator.raycast.render import render_pair
from support.addon import run_in_window, seven_objects
from support.manual import DOCS, blocks

PARTS = {"meshes": "parts", "mesh_unit": "mm", "mesh_symmetry": "revolution"}
"""As in docs/parts.md."""


def generated(preset, seed, **options):
    return next(pp.FrameStream(preset, seed=seed, start=0, antialias=True, **options).samples())


def labelled(sample):
    return pp.draw_detections(sample.left, sample.frame, sample.instances)


def detected(sample, **options):
    found = pp.Detector().segment(sample.left, sample.right, sample.frame.camera, **options)
    return pp.draw_detections(sample.left, found.frame, found.instances)


def add_on():
    """A screenshot of the detector's drafts, with the first one selected."""
    scene, truth = seven_objects()
    left, right = render_pair(scene, antialias=True)[:2]
    pp.save_sample("pair/a.json", pp.Sample(pp.Frame(truth.camera), left=left, right=right))
    subprocess.run([*COMMAND, "detect", "pair", "--out", "drafts"], check=True)
    folder = Path.cwd()
    (folder / "out").mkdir()
    steps = [("key", "DOWN_ARROW"), ("key", "F"), ("screenshot", "window.png"), ("key", "RET")]
    job = {"zip": str(build_addon(folder / "addon.zip")), "steps": steps, "last": "a.json"}
    job |= {"frames": str(folder / "drafts"), "out": str(folder / "out")}
    run_in_window(CHECKOUT / "tests/blender_addon/inside/review.py", job, folder)
    return pp.read_image("window.png")


def side_by_side(images, height=400, gap=8):
    """The images at one height, each under its title."""
    font, panels = ImageFont.load_default(26), []
    for title, image in images.items():
        width = round(image.shape[1] * height / image.shape[0])
        panel = Image.new("RGB", (width + gap, height + 40), "white")
        panel.paste(
            Image.fromarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)), (0, 40)
        )
        ImageDraw.Draw(panel).text((2, 4), title, "black", font)
        panels.append(np.asarray(panel))
    return np.hstack(panels)[:, :-gap]


def pictures():
    exec(blocks(DOCS / "parts.md")[0][1], {})  # It writes the meshes.
    tote, parts, window = generated("tote", 11), generated("tote", 11, **PARTS), add_on()
    household = labelled(generated("household", 4))
    in_tote = detected(tote, pose=np.linalg.inv(tote.frame.world_to_camera))
    return {
        "annotate_review": window,
        "detect": detected(generated("desk", 11)),
        "overview": side_by_side(
            {"Generate labelled data": household, "Annotate in Blender": window, "Detect": in_tote}
        ),
        "parts": side_by_side({"Left view": parts.left, "True boxes and masks": labelled(parts)}),
        "picking": side_by_side({"Left view": tote.left, "Detected boxes and masks": in_tote}),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=DOCS / "images")
    out = parser.parse_args().out.absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, image in pictures().items():
            pp.write_image(out / f"{name}.jpg", image, 85)


if __name__ == "__main__":
    main()
