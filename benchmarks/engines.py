"""The render engines: `speed`, `memory`, `labels` against their own images, and the `matcher` on each."""

import argparse
import time
from dataclasses import replace

import numpy as np
import psutil
from measuring import family_cpu

from primitivepose.generator.blender.process import BlenderProcess
from primitivepose.generator.engines import ENGINES, open_engine
from primitivepose.generator.mesh_sources import load_meshes
from primitivepose.generator.pipeline import make_sample
from primitivepose.generator.preset import load_preset
from primitivepose.generator.sampling import sample_scene
from primitivepose.stereo.matcher import load_matcher
from support import engines as measures


def scenes(options, blender):
    preset = load_meshes(load_preset(options.preset))
    for index in range(options.n):
        scene = sample_scene(preset, options.seed, index, blender=blender)
        yield replace(scene, camera=scaled(scene.camera, options.scale))


def scaled(camera, scale):
    return camera.resized(round(camera.width * scale), round(camera.height * scale))


def speed(name, blender, options):
    """Each scene is rendered twice and timed the second time, when Blender has its textures."""
    engine, batch = open_engine(name, blender), list(scenes(options, blender))
    process = psutil.Process(None if name == "raycast" else blender.pid)

    def clocks():
        return np.array([time.perf_counter(), family_cpu()])

    for _ in range(2):
        start = clocks()
        for scene in batch:
            engine.render(scene)
    wall, cpu = (clocks() - start) / len(batch) * 1000
    return f"{wall:.0f} ms a pair, {cpu:.0f} ms of CPU, {process.memory_info().rss >> 20} MB"


def memory(name, blender, options):
    engine = open_engine(name, blender)
    process, sizes = psutil.Process(None if name == "raycast" else blender.pid), []
    for count, scene in enumerate(scenes(options, blender), 1):
        engine.render(scene)
        if count % max(options.n // 10, 1) == 0:
            sizes.append(process.memory_info().rss >> 20)
    return f"MB after each tenth of {options.n} pairs: {sizes}"


def labels(name, blender, options):
    """Every other scene has off-centre principal points that differ, and unequal focal lengths."""
    if name == "raycast":
        return "draws with the labels' own ray caster"
    engine, ious, offsets, occlusions, warps = measures.open_measured(name, blender), [], [], [], []
    for index, scene in enumerate(scenes(options, blender)):
        if index % 2:
            rig = scene.camera
            rig = replace(rig, cx=rig.cx + 41.3, cy=rig.cy - 27.6, fy=rig.fy * 1.04, doffs=13.4)
            scene = replace(scene, camera=rig)
        warps.append(measures.warp_errors(scene, *engine.render(scene), measures.SHIFTS))
        occlusions += np.diff(measures.occlusions(engine, scene)).ravel().tolist()
        iou, offset = measures.silhouettes(engine, scene)
        ious += iou.tolist()
        offsets.append(offset)
    zero, *others = np.mean(warps, axis=0)
    return (
        f"IoU of {len(ious)} silhouettes: least {min(ious):.4f}, mean {np.mean(ious):.4f},"
        f" {np.sum(np.less(ious, 0.97))} under 0.97; largest offset {np.abs(offsets).max():.3f} px;"
        f" occlusion within {np.abs(occlusions).max():.4f}; warp error {zero:.2f} at zero shift and"
        f" {min(others):.2f} at the next best,"
        f" best at zero in {np.sum(np.argmin(warps, 1) == 0)} of {len(warps)}"
    )


def matcher(name, blender, options):
    """Frames as `generate` makes them, with sensor effects; bad-2 counts pixels over 2 px off."""
    engine, preset, lines = open_engine(name, blender), load_preset(options.preset), []
    for matcher_name in options.matchers:
        match = load_matcher(matcher_name, options.weights if matcher_name == "aanet" else None)
        everywhere, on_objects = [], []
        for index in range(options.n):
            sample = make_sample(preset, options.seed, index, engine, match, blender=blender)
            truth = sample.frame.camera.depth_to_disparity(sample.depth)
            bad = ~(np.abs(sample.disparity - truth) <= 2)
            everywhere.append(bad[np.isfinite(truth)])
            on_objects.append(bad[sample.instances > 0])
        shares = [100 * np.concatenate(part).mean() for part in (everywhere, on_objects)]
        lines.append(f"{matcher_name} bad-2 {shares[0]:.1f} % on all pixels, {shares[1]:.1f} % on objects")
    return "; ".join(lines)


MEASURES = {"speed": (speed, 20), "memory": (memory, 300), "labels": (labels, 8), "matcher": (matcher, 10)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", nargs="?", default="speed", choices=MEASURES)
    parser.add_argument("--engines", nargs="+", default=["workbench", "raycast"], choices=ENGINES)
    parser.add_argument("--blender", help="Blender's binary or a Python with bpy; by default this Python")
    parser.add_argument("--threads", type=int, default=1, help="of Blender")
    parser.add_argument("--preset", default="tabletop")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--n", type=int, help="scenes")
    parser.add_argument("--scale", type=float, default=1.0, help="of the image; not for `matcher`")
    parser.add_argument("--matchers", nargs="+", default=["aanet", "sgbm"])
    parser.add_argument("--weights")
    options = parser.parse_args()
    measure, count = MEASURES[options.measure]
    options.n = options.n or count
    for name in options.engines:
        with BlenderProcess(options.blender, threads=options.threads) as blender:
            title = name if name == "raycast" else f"{name} in Blender {blender.version}"
            print(f"{title}: {measure(name, blender, options)}", flush=True)


if __name__ == "__main__":
    main()
