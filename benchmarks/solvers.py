"""Accuracy and speed of the calibration solvers, of box drawing, and of annotation by markers."""

import argparse
import contextlib
import math
import tempfile
import time
from pathlib import Path

import measuring  # noqa: F401 - for `support`
import numpy as np

from primitivepose.annotate.markers.layout import Layout
from primitivepose.annotate.markers.photos import annotate_photos
from primitivepose.annotate.rectangle import solve_rectangle
from primitivepose.annotate.vanishing import KnownLength, solve_vanishing
from primitivepose.dataset.draw import draw_objects
from primitivepose.dataset.frame import Frame
from primitivepose.geometry.errors import UserError
from support.markers import CAMERA, RIGHT_AND_UP, marked_scene, render_views
from support.solvers import SIZE, axis_lines, focal_trial, random_view


def milliseconds(work, *arguments):
    start = time.perf_counter()
    with contextlib.suppress(UserError):
        work(*arguments)
    return 1000 * (time.perf_counter() - start)


def focal_lengths(count, seed):
    ours, theirs, hits = focal_trial(count, seed)
    print(
        f"{count} views of a square, seed {seed}: median focal error {np.median(ours):.2%}, "
        f"fSpy's method {np.median(theirs):.2%} (ratio {np.median(ours) / np.median(theirs):.2f}); "
        f"interval holds the truth in {hits.mean():.1%}; {np.isinf(ours).sum()} refused"
    )


def solve_times(count):
    rng, times = np.random.default_rng(0), {}
    for _ in range(count):
        camera, pose, corners = random_view(rng)
        corners = corners + rng.normal(size=(4, 2))
        three = {k: v + rng.normal(size=v.shape) for k, v in axis_lines(camera, pose, "xyz").items()}
        two, length = {axis: three[axis] for axis in "xy"}, KnownLength(corners[0], corners[1], 0.65)
        for name, *call in (
            ("rectangle", solve_rectangle, corners, (0.65, 0.65), SIZE),
            ("rectangle, known intrinsics", solve_rectangle, corners, (0.65, 0.65), camera),
            ("two axes", solve_vanishing, two, length, SIZE),
            ("three axes", solve_vanishing, three, length, SIZE),
        ):
            times.setdefault(name, []).append(milliseconds(*call))
    for name, values in times.items():
        print(f"{name}: median {np.median(values):.1f} ms, 99 % under {np.percentile(values, 99):.1f} ms")


def drawing():
    scene = marked_scene(0, objects=7)
    layout, pose = Layout.model_validate(scene.layout), scene.world_to_camera[0]
    objects = tuple(
        layout.posed(at).transformed(pose @ place) for at, place in enumerate(scene.object_to_world)
    )
    image = np.zeros((*SIZE[::-1], 3), np.uint8)
    times = [milliseconds(draw_objects, image, Frame(CAMERA, objects)) for _ in range(20)]
    print(f"drawing seven boxes at 1920 x 1080: {np.median(times):.1f} ms")


def markers(scenes, faces):
    errors, placed, seconds = [], 0, 0.0
    for seed in range(scenes):
        scene = marked_scene(seed, faces=faces)
        with tempfile.TemporaryDirectory() as folder:
            photos = render_views(scene, Path(folder))
            start = time.perf_counter()
            found = annotate_photos(Layout.model_validate(scene.layout), photos, Path(folder, "out"), CAMERA)
            seconds += (time.perf_counter() - start) / len(photos) / scenes
        errors += [scene.errors(at, frame) for at in range(len(photos)) if (frame := found.frame(at))]
        placed += len(found.objects)
    median, worst = np.median(np.concatenate(errors), axis=0), np.concatenate(errors).max(axis=0)
    print(
        f"{len(faces)} marker(s) a box: {placed} of {5 * scenes} objects, {len(errors)} of {6 * scenes} "
        f"views; median {median[0]:.2f} mm, {median[1]:.2f} deg; worst {worst[0]:.2f} mm, {worst[1]:.2f} "
        f"deg; {seconds:.2f} s a view"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--views", type=int, default=1000, help="random views of a square for each seed")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--scenes", type=int, default=3, help="marker scenes of six views, rendered by bpy")
    options = parser.parse_args()
    for seed in range(options.seeds):
        focal_lengths(options.views, seed)
    solve_times(math.ceil(options.views / 3))
    drawing()
    for faces in [tuple(RIGHT_AND_UP), ("top",)] if options.scenes else []:
        markers(options.scenes, faces)
