"""Small sets for the tests of other people's formats."""

import json
from dataclasses import replace

import numpy as np

from primitivepose.dataset.frame import Frame
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import save_sample
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.shapes import PosedObject, Primitive
from primitivepose.geometry.symmetry import canonical
from primitivepose.geometry.transforms import axis_rotation, orbit
from primitivepose.geometry.visibility import measure_visibility, trace_instances

CAMERA = Camera(160, 96, 130.0, 131.0, 78.0, 48.5, baseline=0.06, doffs=1.5)


def obj(name, symmetry, size, *parts):
    shape = "composite" if parts else name
    return PosedObject(id=0, name=name, shape=shape, symmetry=symmetry, size=np.array(size), parts=parts)


def part(shape, size, centre, **options):
    return Primitive(shape=shape, size=np.array(size), translation=np.array(centre, float), **options)


BRICK = obj("cuboid", "box", (0.06, 0.15, 0.09))
ROD = obj("cylinder", "revolution", (0.07, 0.07, 0.13))
BALL = obj("sphere", "sphere", (0.09, 0.09, 0.09))
CUP = obj(
    "cup",
    "revolution",
    (0.08, 0.08, 0.12),
    part("cylinder", (0.08, 0.08, 0.02), (0, 0, -0.05)),
    part("cylinder", (0.08, 0.08, 0.1), (0, 0, 0.01), taper=0.7, bore=0.8),
)
TEE = obj(
    "tee",
    "box",
    (0.14, 0.04, 0.1),
    part("cuboid", (0.14, 0.04, 0.03), (0, 0, 0.035)),
    part("cuboid", (0.03, 0.04, 0.07), (0, 0, -0.015)),
)
MODELS = (BRICK, ROD, BALL, CUP, TEE)
TABLE = replace(obj("cuboid", "box", (3, 3, 0.1)), translation=np.array([0, 0, -0.05]))
POST = replace(obj("cuboid", "box", (0.04, 0.01, 0.3)), translation=np.array([0.0, -0.15, 0.15]))


def scene(seed):
    """`world_to_camera`, and in the camera frame every model twice, a table, and a post that hides some."""
    rng = np.random.default_rng(seed)
    pose = orbit((0, 0, 0.05), 0.7, 0.1 * rng.normal(), 0.6, 0.05)
    objects = []
    for number, (model, place) in enumerate(zip(MODELS * 2, rng.permutation(10), strict=True), start=1):
        turn = axis_rotation(2, rng.uniform(0, 7)) @ axis_rotation(0, rng.uniform(0, 7))
        centre = np.array([0.21 * (place % 5 - 2), 0.2 * (place // 5), 0.1])
        objects.append(canonical(replace(model, id=number).moved(turn, centre).transformed(pose), pose))
    return pose, [*objects, TABLE.transformed(pose), POST.transformed(pose)]


def sample(seed):
    pose, posed = scene(seed)
    depth, instances = trace_instances(CAMERA, posed)
    depth[np.isinf(depth)] = np.nan
    objects = tuple(measure_visibility(CAMERA, one, instances) for one in posed if one.id)
    left, right = np.random.default_rng(seed).integers(0, 256, (2, 96, 160, 3), np.uint8)
    return Sample(
        Frame(CAMERA, objects, pose), left, right, CAMERA.depth_to_disparity(depth), depth, instances
    )


def write_set(folder, count=3, kinds=None, **changes):
    """Frames named "000/000000" and so on, with `changes` made to every object."""
    for seed in range(count):
        one = sample(seed)
        frame = replace(one.frame, objects=tuple(replace(each, **changes) for each in one.frame.objects))
        save_sample(folder / "000" / f"{seed:06d}.json", replace(one, frame=frame), kinds)
    return folder


def load(path):
    return json.loads(path.read_text("utf-8"))


def dump(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data), "utf-8")
    return path


def assert_same_solids(camera, first, second):
    """The same depth at every pixel, whatever the order of the objects and the naming of their axes."""
    a, b = (trace_instances(camera, objects)[0].clip(max=9) for objects in (first, second))
    assert sorted(one.name for one in first) == sorted(one.name for one in second)
    assert (np.abs(a - b) > 1e-4).mean() < 3e-4
