"""How good the add-on's labels are, and how many clicks and keys they take.

clicks FOLDER: one click on each object of labelled frames with depth.
drafts: a generated stereo frame's drafts, with one missing and one false, corrected in a real window.
walk TRUTH TRACKED: a tracked walk, corrected once in a real window.
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from measuring import CHECKOUT, COMMAND

import primitivepose as pp
from primitivepose.annotate.depth.cloud import Cloud
from primitivepose.annotate.depth.fitting import fit_at
from primitivepose.annotate.depth.table import find_table
from primitivepose.annotate.objects.placing import primitive_object
from primitivepose.blender_addon.bundle import build_addon
from primitivepose.generator.raycast.render import render_pair
from primitivepose.geometry.iou import iou_matrix
from primitivepose.geometry.raycast import Window, cast_object
from primitivepose.geometry.support import Support
from support.addon import run_in_window, seven_objects


def middle(mask):
    """The pixel that lies deepest in a mask."""
    distances = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3)
    return np.array(np.unravel_index(distances.argmax(), mask.shape)[::-1], dtype=float)


def clicks(folder):
    """An object shows well if nothing stands in front of 70 % of its box. The click is in its middle."""
    rows = []
    for path in pp.find_frames(folder):
        sample = pp.load_sample(path)
        camera, objects = sample.frame.camera, sample.frame.objects
        depth = sample.depth if sample.disparity is None else camera.disparity_to_depth(sample.disparity)
        cloud = Cloud(camera, depth)
        table, points = find_table(cloud), cloud.points()
        for obj in objects:
            front = cast_object(camera, obj, Window(0, 0, camera.width, camera.height))
            hidden = np.sum(np.isfinite(front) & (depth < front - 0.01)) / max(np.isfinite(front).sum(), 1)
            own = obj.contains(points) & (np.abs(Support.of(table).heights(points)) > 0.01)
            for smaller in (other for other in objects if other.size.prod() < obj.size.prod()):
                own &= ~smaller.contains(points)
            pixel, start = middle(own), time.perf_counter()
            try:
                found = fit_at(cloud, table, pixel).transformed(table)
            except pp.UserError:
                found = None
            seconds = time.perf_counter() - start
            rows.append((float(pp.box_iou(obj, found, obj.symmetry)) if found else 0, seconds, hidden < 0.3))
    ious, seconds, plain = np.array(rows).T
    print(f"mean IoU {ious[plain > 0].mean():.3f} on the {plain.sum():.0f} objects that show well")
    print(f"mean IoU {ious.mean():.3f} on all {len(rows)}")
    print(f"a click takes {np.median(seconds):.3f} s, at most {seconds.max():.3f} s")


def correct(frames, steps, truth, folder):
    """Play the steps in a window, and score the frames before and after."""
    (folder / "out").mkdir()
    last = pp.find_frames(frames)[-1].relative_to(frames)
    job = {"zip": str(build_addon(folder / "addon.zip")), "steps": steps, "last": str(last)}
    job |= {"frames": str(frames), "out": str(folder / "out")}
    output = run_in_window(CHECKOUT / "tests/blender_addon/inside/review.py", job, folder, (900, 620))
    print(next(line for line in output.splitlines() if line.startswith("actions")))
    for name, labels in (("drafts", frames), ("export", folder / "out")):
        scores = folder / f"{name}.scores"
        subprocess.run(
            [*COMMAND, "evaluate", truth, labels, "--json", scores], check=True, capture_output=True
        )
        print(f"mean IoU of the {name}: {json.loads(scores.read_text())['mean_iou']:.3f}")


def drafts(folder):
    scene, truth = seven_objects()
    left, right = render_pair(scene, antialias=True)[:2]
    pp.write_frame(folder / "truth" / "a.json", truth)
    pp.save_sample(folder / "pair" / "a.json", pp.Sample(pp.Frame(truth.camera), left=left, right=right))
    subprocess.run([*COMMAND, "detect", folder / "pair", "--out", folder / "drafts"], check=True)
    frame = pp.read_frame(folder / "drafts" / "a.json")
    missing, *kept = iou_matrix(truth.objects, frame.objects).argmax(axis=1)
    false = primitive_object("cuboid", (0.06,) * 3, truth.camera.rays((100, 420)) * 0.5)
    objects = (*(frame.objects[index] for index in kept), replace(false, id=99, score=0.5))
    pp.write_frame(folder / "drafts" / "a.json", replace(frame, objects=objects))
    at_missing = truth.camera.project(frame.objects[missing].translation).tolist()
    steps = [("key", "F"), ("click", (100, 420)), ("key", "X"), ("click", at_missing), ("key", "RET")]
    correct(folder / "drafts", steps, folder / "truth", folder)


def walk(truth, tracked, folder):
    """In the first frame, delete each box that fits no object, and click each plain object without one."""
    first = pp.find_frames(tracked)[0]
    frame, sample = pp.read_frame(first), pp.load_sample(truth / first.relative_to(tracked))
    ious = iou_matrix(sample.frame.objects, frame.objects, [obj.symmetry for obj in sample.frame.objects])
    steps = [("key", "F")]
    for obj, best in zip(frame.objects, ious.max(axis=0), strict=True):
        if best < 0.5 and obj.occlusion < 0.5 and obj.truncation < 0.5:
            steps += [("click", frame.camera.project(obj.translation).tolist()), ("key", "X")]
    for obj, best in zip(sample.frame.objects, ious.max(axis=1), strict=True):
        if best < 0.5 and obj.occlusion < 0.5 and obj.truncation < 0.5:
            steps.append(("click", middle(sample.instances == obj.id).tolist()))
    correct(tracked, [*steps, ("key", "RET", "shift")], truth, folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["clicks", "drafts", "walk"])
    parser.add_argument("folders", nargs="*", type=lambda name: Path(name).absolute())
    options = parser.parse_args()
    if options.measure == "clicks":
        clicks(*options.folders)
        return
    with tempfile.TemporaryDirectory() as folder:
        {"drafts": drafts, "walk": walk}[options.measure](*options.folders, Path(folder))


if __name__ == "__main__":
    main()
