"""Times the pose distance, its queries, merging and Brégier's protocol."""

import argparse
import resource
import time
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from primitivepose.evaluation.instances import match_instances
from primitivepose.geometry.poses import PoseIndex, PoseSpace, adds_error, as_poses, merge_boxes, merge_poses
from primitivepose.geometry.shapes import SHAPE_SYMMETRY, PosedObject, Primitive

RNG = np.random.default_rng(0)


def scatter(count, angle, shift):
    rotations = Rotation.from_rotvec(RNG.normal(0, angle, (count, 3))).as_matrix()
    return as_poses(rotations, RNG.normal(0, shift, (count, 3)))


def report(label, call, repeats=1):
    call()
    start = time.process_time()
    for _ in range(repeats):
        call()
    print(f"{label:58}{(time.process_time() - start) / repeats * 1e3:10.3f} ms")


def scene(composites):
    """Twelve objects of different sizes, and fifteen noisy boxes of which three are duplicates."""
    truth = []
    for i, (pose, size) in enumerate(zip(scatter(12, 2, 0.2), RNG.uniform(0.03, 0.2, (12, 3)), strict=True)):
        shape, parts = ("cuboid", "cylinder", "sphere")[i % 3], ()
        size[: i % 3 + 1] = size[0]
        if i < composites:
            parts = tuple(
                Primitive(shape=shape, size=size * (k, k, 0.4), translation=size * (0, 0, z))
                for k, z in ((1, -0.3), (0.8, 0), (0.4, 0.3))
            )
        kind = {"shape": "composite" if parts else shape, "symmetry": SHAPE_SYMMETRY[shape], "parts": parts}
        place = {"size": size, "rotation": pose[:3, :3], "translation": pose[:3, 3]}
        truth.append(PosedObject(id=i + 1, name=shape, occlusion=RNG.random() ** 2, **kind, **place))
    boxes = []
    for obj, nudge in zip(truth + truth[:3], scatter(15, 0.08, 0.005), strict=True):
        place = {"rotation": obj.rotation @ nudge[:3, :3], "translation": obj.translation + nudge[:3, 3]}
        size = obj.size * RNG.normal(1, 0.05)
        boxes.append(replace(obj, shape=obj.name, parts=(), size=size, score=RNG.random(), **place))
    return truth, boxes


def time_space(name, space):
    first, second = scatter(100_000, 2, 0.3), scatter(100_000, 2, 0.3)
    report(f"{name}: one distance", lambda: space.distance(first[0], second[0]), 1000)
    report(f"{name}: 100,000 distances", lambda: space.distance(first, second))
    report(f"{name}: index 10,000 poses", lambda: PoseIndex(space, first[:10_000]))
    index = PoseIndex(space, first[:10_000])
    report(f"{name}: the nearest of them to 1,000 poses", lambda: index.nearest(second[:1000]))
    votes = np.concatenate([first[RNG.integers(12, size=9000)] @ scatter(9000, 0.05, 0.005), second[:1000]])
    report(f"{name}: merge 9,000 votes and 1,000 outliers", lambda: merge_poses(space, votes))


def time_protocol(frames, composites):
    """Scenes are drawn from a pool, so that making them is not timed. Nothing is cached between objects."""
    pool = [scene(composites) for _ in range(300)]
    match_instances(pool[:1])
    start = time.process_time()
    ap = match_instances(pool[i % len(pool)] for i in range(frames)).scores().ap
    label = f"protocol: {frames:,} frames, {composites} of 12 composite, AP {ap:.2f}"
    print(f"{label:58}{(time.process_time() - start) * 1e3:10.3f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=10_000, help="frames of 12 objects for the protocol")
    frames = parser.parse_args().frames
    cuboid = PoseSpace.of_cuboid((0.1, 0.2, 0.3))
    time_space("cuboid", cuboid)
    time_space("cube", PoseSpace.of_cuboid((0.2, 0.2, 0.2)))
    time_space("cylinder", PoseSpace.of_cylinder(0.05, 0.2))
    points, nudges = RNG.normal(0, 0.05, (5000, 3)), scatter(10, 0.05, 0.005)
    report("ADD-S: 10 poses of 5,000 points", lambda: adds_error(points, np.eye(4), nudges))
    boxes = scene(0)[1]
    report("merge 15 boxes", lambda: merge_boxes(boxes), 100)
    report("merge 1,500 boxes", lambda: merge_boxes(boxes * 100))
    time_protocol(frames // 10, 0)
    time_protocol(frames, 0)
    time_protocol(frames, 6)
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
