"""The time to sample a scene, and to label its --views; with --check, overlaps and unsupported objects."""

import argparse
import time

import numpy as np
import psutil
from measuring import family_cpu

from primitivepose.generator.blender.process import BlenderProcess
from primitivepose.generator.labels import label_scene
from primitivepose.generator.preset import PRESETS, Preset, load_preset
from primitivepose.generator.sampling import sample_scene, sample_views
from primitivepose.generator.scene import Scene
from primitivepose.generator.surfaces.textures import BANK_SIZE, texture


def measure(name: str, preset: Preset, count: int, blender: BlenderProcess) -> list[Scene]:
    for index in range(2):
        sample_scene(preset, 1, index, blender=blender)
    child = psutil.Process(blender.pid) if preset.needs_blender else None
    before = child.memory_info().rss if child else 0

    def clocks() -> np.ndarray:
        return np.array([time.perf_counter(), time.process_time() + (family_cpu(child.pid) if child else 0)])

    scenes, times = [], []
    for index in range(count):
        start = clocks()
        scenes.append(sample_scene(preset, 0, index, blender=blender))
        times.append(1000 * (clocks() - start))
    for label, ms in zip(("wall", "CPU"), np.transpose(times), strict=True):
        print(f"{name}, {count} scenes, {label}: mean {ms.mean():.1f} ms, slowest {ms.max():.1f} ms")
    if child:
        print(f"{name}: Blender {blender.version} grew by {(child.memory_info().rss - before) / 1e6:.1f} MB")
    return scenes


def measure_views(name: str, preset: Preset, count: int, views: int, blender: BlenderProcess) -> None:
    label_scene(sample_scene(preset, 1, 0, blender=blender))
    start = time.perf_counter()
    for number in range(count):
        for scene in sample_views(preset, 0, number, views, blender=blender):
            label_scene(scene)
    rate = count * views / (time.perf_counter() - start)
    print(f"{name}, {count} scenes of {views} views, depth and labels: {rate:.1f} frames a second")


def check(name: str, scenes: list[Scene], tolerance: float) -> None:
    from support.scenes import deepest_overlap, is_supported, labelled

    supported = [is_supported(scene, obj, tolerance) for scene in scenes for obj in labelled(scene)]
    overlap = 1000 * max(map(deepest_overlap, scenes))
    print(f"{name}: deepest overlap {overlap:.2f} mm; {sum(supported)} of {len(supported)} objects supported")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", nargs="+", default=PRESETS, help="names or files")
    parser.add_argument("--n", type=int, help="scenes of each preset (500, or 60 of a pile)")
    parser.add_argument("--blender", help="Blender's binary, or a Python with bpy")
    parser.add_argument("--check", action="store_true", help="also check the geometry, which is slow")
    parser.add_argument("--views", type=int, help="also time the depth and labels of so many views a scene")
    options = parser.parse_args()
    for index in range(BANK_SIZE):
        texture(index)
    with BlenderProcess(options.blender, threads=1) as blender:
        for name in options.preset:
            preset = load_preset(name)
            scenes = measure(name, preset, options.n or (60 if preset.needs_blender else 500), blender)
            if options.views:
                measure_views(name, preset, len(scenes), options.views, blender)
            if options.check:
                check(name, scenes, 1.5e-3 if preset.pile or preset.workplace else 5e-4)


if __name__ == "__main__":
    main()
