"""The Python entry points that `speed.py` times, each in a process of its own.

A function here imports and loads what a user's program would, and returns the call to time. Run as a script
with a function's name and arguments, this prints the seconds to the first result and those of a later call.
"""

import itertools
import json
import statistics
import sys
import time
from pathlib import Path

from measuring import family_cpu

_SECONDS = 0.3  # of later calls, of which there are at least three


def _sample(scene):
    from primitivepose.dataset.storage import load_sample

    return load_sample(Path(scene, "set/000/000000.json"))


def detector(scene, given):
    from primitivepose.detector.detector import Detector

    sample, detect = _sample(scene), Detector()
    images = {kind: getattr(sample, kind) for kind in given.split("+")}
    return lambda: detect(camera=sample.frame.camera, **images)


def segment(scene, then):
    import numpy as np

    import primitivepose as pp

    sample, detect = _sample(scene), pp.Detector()

    def points():
        found = detect.segment(disparity=sample.disparity, camera=sample.frame.camera)
        return [found.points(obj) for obj in found.objects]

    mask = sample.instances == np.bincount(sample.instances.ravel())[1:].argmax() + 1
    pixels = np.argwhere(mask)[:, ::-1]
    prompts = {"mask": mask, "box": [*pixels.min(0), *pixels.max(0)], "pixel": pixels[len(pixels) // 2]}
    return points if then == "points" else lambda: detect.locate(sample, **{then: prompts[then]})


def onnx(scene, file):
    import numpy as np
    import onnxruntime

    sample, session = _sample(scene), onnxruntime.InferenceSession(file)
    lens = np.float32([getattr(sample.frame.camera, key) for key in ("fx", "fy", "cx", "cy")])
    known = {"depth": sample.depth, "intrinsics": lens, "left": sample.left, "right": sample.right}
    return lambda: session.run(None, {given.name: known[given.name] for given in session.get_inputs()})


def tracker(folder, poses):
    from dataclasses import replace

    import primitivepose as pp

    detect, found = pp.Detector(), []
    for sample in map(pp.load_sample, pp.find_frames(folder)):
        one = detect.segment(disparity=sample.disparity, camera=sample.frame.camera)
        pose = sample.frame.world_to_camera if poses == "given" else None
        found.append(replace(one, frame=replace(one.frame, world_to_camera=pose), left=sample.left))
    return lambda: list(map(pp.Tracker().update, found))


def crowd(scene):
    import primitivepose as pp

    samples = [_sample(scene)] * 12
    return lambda: list(map(pp.Tracker().update, samples))


def matcher(scene, name):
    from primitivepose.stereo.matcher import load_matcher

    sample, match = _sample(scene), load_matcher(name)
    return lambda: match(sample.left, sample.right, round(192 / 896 * sample.frame.camera.width))


def pair_check(scene):
    from primitivepose.stereo.pair_check import prepare_pair

    sample = _sample(scene)
    return lambda: prepare_pair(sample.left, sample.right)


def representation(scene):
    from primitivepose.stereo.representations import sample_representation

    sample = _sample(scene)
    return lambda: sample_representation(sample, "scaled-normals")


def stored(scene, step):
    from primitivepose.dataset.draw import draw_objects
    from primitivepose.dataset.frame import read_frame, write_frame
    from primitivepose.dataset.storage import save_sample

    sample = _sample(scene)
    return {
        "read_frame": lambda: read_frame(Path(scene, "set/000/000000.json")),
        "write_frame": lambda: write_frame("frame.json", sample.frame),
        "load_sample": lambda: _sample(scene),
        "save_sample": lambda: save_sample("frame.json", sample),
        "draw_objects": lambda: draw_objects(sample.left, sample.frame),
    }[step]


def find_frames(folder):
    from primitivepose.dataset.folder import find_frames

    return lambda: find_frames(folder)


def open_frames(folder):
    from primitivepose.dataset.exchange.opening import open_frames

    return lambda: sum(len(frame.objects) for frame in open_frames(folder).values())


def scene(objects, step):
    from sets import crowded

    from primitivepose.generator.labels import label_scene
    from primitivepose.generator.raycast.render import render_pair
    from primitivepose.generator.sampling import sample_scene

    preset = crowded(int(objects))
    made = sample_scene(preset, 0, 1)
    return {
        "sample_scene": lambda: sample_scene(preset, 0, 1),
        "label_scene": lambda: label_scene(made),
        "render_pair": lambda: render_pair(made),
    }[step]


def layout(preset, count):
    from primitivepose.generator.preset import load_preset
    from primitivepose.generator.sampling import sample_scene

    loaded = load_preset(preset)
    return lambda: [sample_scene(loaded, 0, index) for index in range(int(count))]


def loader(count, folder=None):
    from torch.utils.data import DataLoader

    from primitivepose.dataset.torch_frames import StoredFrames
    from primitivepose.generator.stream import FrameStream

    frames = StoredFrames(folder) if folder else FrameStream("tabletop")
    batches = iter(DataLoader(frames, 4, num_workers=2))
    return lambda: [len(batch["frame"]) for batch in itertools.islice(batches, int(count) // 4)]


def iou(count, by):
    import numpy as np

    from primitivepose.geometry.iou import box_iou, pack
    from support.boxes import box_pairs, scipy_iou

    first, second = box_pairs(min(int(count), 1000))
    if by == "scipy":
        return lambda: list(map(scipy_iou, first, second))
    a, b = (np.resize(pack(boxes), (int(count), 15)) for boxes in (first, second))
    return lambda: box_iou(a, b)


def scored(folder, step):
    from primitivepose.dataset.frame import read_frame
    from primitivepose.evaluation import evaluate
    from primitivepose.evaluation.instances import match_instances
    from primitivepose.geometry.iou import iou_matrix
    from primitivepose.geometry.poses import merge_boxes

    truth, found = (read_frame(Path(folder, side, "000000.json")) for side in ("truth", "found"))
    return {
        "evaluate": lambda: evaluate(truth, found).mean_iou,
        "match_instances": lambda: match_instances([(truth.objects, found.objects)]).scores(),
        "iou_matrix": lambda: iou_matrix(truth.objects, found.objects),
        "merge_boxes": lambda: merge_boxes(found.objects),
    }[step]


def pose_space(count, step):
    from poses import scatter

    from primitivepose.geometry.poses import PoseIndex, PoseSpace, merge_poses

    space, first, second = PoseSpace.of_cuboid((0.1, 0.2, 0.3)), *(scatter(int(count), 2, 0.3) for _ in "12")
    return {
        "distance": lambda: space.distance(first, second),
        "nearest": lambda: PoseIndex(space, first).nearest(second),
        "merge": lambda: merge_poses(space, first),
    }[step]


def rectangle():
    from primitivepose.annotate.rectangle import solve_rectangle

    return lambda: solve_rectangle([(658, 695), (1374, 679), (1222, 318), (735, 326)], (1, 1), (1920, 1080))


def main(name, *arguments):
    start = time.perf_counter()
    call = globals()[name](*arguments)
    call()
    first, walls, used = time.perf_counter() - start, [], family_cpu()
    while len(walls) < 3 or sum(walls) < _SECONDS:
        start = time.perf_counter()
        call()
        walls.append(time.perf_counter() - start)
    print(json.dumps([first, statistics.median(walls), (family_cpu() - used) / len(walls)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
