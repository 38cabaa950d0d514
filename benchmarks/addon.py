"""Times the add-on's work at 1920 x 1080 with seven objects: a handle drag, loading, stepping and export."""

import argparse
import itertools
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from sets import crowded

from primitivepose.annotate.blend import loading
from primitivepose.annotate.blend.exporting import start_export
from primitivepose.annotate.blend.project import Project
from primitivepose.annotate.blend.tables import open_depth
from primitivepose.annotate.viewpoint import Handles, Viewpoint, ground_grid
from primitivepose.dataset.frame import write_frame
from primitivepose.dataset.images import write_image, write_scaled
from primitivepose.generator.labels import label_scene
from primitivepose.generator.raycast.render import render_pair
from primitivepose.generator.sampling import sample_scene
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.transforms import orbit, transform_points

CAMERA = Camera(1920, 1080, 1073.0, 1073.0, 959.5, 539.5, baseline=0.12)


def time_drags(clock):
    """Milliseconds to solve and lay the grid after each of 200 pointer moves."""
    square = np.array([[0, 0, 0], [0.65, 0, 0], [0.65, 0.65, 0], [0, 0.65, 0]])
    corners = CAMERA.project(transform_points(orbit((0.3, 0.3, 0), 1.2, 0.5, 0.7), square))
    rng, viewpoint = np.random.default_rng(0), Viewpoint.unknown((1920, 1080))
    for method in ("rectangle", "lines"):
        times = []
        for _ in range(200):
            a, b, c, d = (corners + rng.normal(0, 1, (4, 2))).tolist()
            points = {"corners": [a, b, c, d], "x": [a, b, d, c], "y": [a, d, b, c], "length": [a, b]}
            start = clock()
            solved = viewpoint.solved(Handles(method, points, 0.65, 0.65, 0.65))
            ground_grid(solved)
            times.append(1000 * (clock() - start))
            assert solved.table, solved.problem
        print(f"handle drag, {method}: median {np.median(times):.1f} ms, longest {max(times):.1f} ms")


def write_photos(folder, count, depth):
    """Frames of one generated photo, a PNG with a camera's noise, under `count` names.

    With `depth` they have a noisy depth image, and no pose.
    """
    scenes = (sample_scene(crowded(7), 0, index, CAMERA) for index in range(100))
    scene = next(scene for scene in scenes if len(label_scene(scene).frame.objects) == 7)
    sample, image = label_scene(scene), render_pair(scene)[0]
    frame = replace(sample.frame, world_to_camera=None, support=None) if depth else sample.frame
    noise = np.random.default_rng(0).normal(0, 2, image.shape)
    write_image(folder / "photo.png", (image + noise).clip(0, 255).astype(np.uint8))
    sensed = sample.depth + np.random.default_rng(0).normal(0, 0.002, sample.depth.shape)
    scale = write_scaled(folder / "depth.png", sensed, 0.001) if depth else None
    for index in range(count):
        files = {"left": f"{index}.png"} | ({"depth": "depth.png"} if depth else {})
        (folder / f"{index}.png").hardlink_to(folder / "photo.png")
        write_frame(folder / f"{index}.json", replace(frame, files=files, depth_scale=scale))


def save_project(folder, count, clock=time.perf_counter, depth=False):
    """Write `scene.blend`; returns the seconds that loading its photos took."""
    write_photos(folder, count, depth)
    bpy.ops.wm.read_factory_settings(use_empty=True)
    (folder / "photo.png").unlink()
    start = clock()
    loading.load(Project.ensure(), folder)
    loaded = clock() - start
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"))
    return loaded


def time_project(folder, count, exported, clock):
    loaded = save_project(folder, count, clock)
    bpy.ops.wm.open_mainfile(filepath=str(folder / "scene.blend"))
    project = Project.ensure()
    photos, start = project.photos, clock()
    for photo in photos[:10]:
        project.show(photo)
        bpy.context.view_layer.update()
    stepped, start = (clock() - start) / len(photos[:10]), clock()
    results = list(itertools.islice(start_export(project, folder / "out")[1], exported))
    assert not any(results), results
    print(
        f"{count} photos: load {1000 * loaded / count:.1f} ms a frame, step {1000 * stepped:.0f} ms, "
        f"export {(clock() - start) / len(results):.3f} s a photo over {len(results)}"
    )


def time_steps_with_depth(folder, clock):
    """Each step decodes the photo and its depth, and finds the table."""
    save_project(folder, 10, clock, depth=True)
    project, times = Project.ensure(), []
    for photo in project.photos:
        start = clock()
        open_depth(project, photo)
        project.show(photo)
        bpy.context.view_layer.update()
        times.append(clock() - start)
        assert photo.viewpoint.table
    print(f"step with the cloud: median {np.median(times):.3f} s, longest {max(times):.3f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="*", default=[10, 1000], help="sizes of the projects")
    parser.add_argument("--export", type=int, default=50, help="how many photos of each to export")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    clock = time.process_time if options.cpu else time.perf_counter
    print(f"Blender {bpy.app.version_string}")
    time_drags(clock)
    with tempfile.TemporaryDirectory() as folder:
        time_steps_with_depth(Path(folder), clock)
    for count in options.photos:
        with tempfile.TemporaryDirectory() as folder:
            time_project(Path(folder), count, options.export, clock)


if __name__ == "__main__":
    main()
