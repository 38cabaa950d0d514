"""Small scenes that hold every case the ray caster has."""

import numpy as np
from scipy.spatial.transform import Rotation

from primitivepose.generator.scene import Body, Light, Material, Scene
from primitivepose.generator.surfaces.textures import pick_texture
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.shapes import SHAPE_SYMMETRY, PosedObject, Primitive
from primitivepose.geometry.transforms import orbit

CAMERA = Camera(150, 101, 130.0, 140.0, 61.3, 58.2, baseline=0.06, doffs=4.5)


def solid(number, shape, size, translation, **more):
    return PosedObject(
        id=number,
        name=shape,
        shape=shape,
        symmetry=SHAPE_SYMMETRY.get(shape, "none"),
        size=np.array(size, float),
        translation=np.array(translation, float),
        **more,
    )


def scene_of(objects, camera=CAMERA, pose=None, kind="noise", tile=0.8, gloss=0.0, lights=None):
    rng = np.random.default_rng(1)
    bodies = tuple(
        Body(
            obj,
            tuple(Material(pick_texture(rng, kind), tile, (0.3, 0.6), gloss) for _ in obj.primitives()),
        )
        for obj in objects
    )
    lights = lights or (Light(np.array([0.48, -0.36, 0.8]), (0.7, 0.6, 0.5)),)
    pose = orbit((0, 0, 0.1), 0.9, 0.4, 0.5, 0.05) if pose is None else pose
    return Scene(camera, pose, bodies, lights, (0.3, 0.35, 0.4), (0.2, 0.4, 0.6), 64)


def random_objects(seed, count=9):
    """Stretched and turned primitives, tapered and bored ones, a huge floor and a wall beside the camera."""
    rng = np.random.default_rng(seed)
    objects = [
        solid(0, "cuboid", (200, 200, 0.1), (0, 0, -0.05)),
        solid(0, "cuboid", (0.1, 6, 0.3), (-0.6, 0, 0.15)),
    ]
    for number in range(1, count + 1):
        shape = ("cuboid", "cylinder", "sphere", "composite")[number % 4]
        size, parts = rng.uniform(0.02, 0.25, 3), ()
        if shape == "composite":
            half, shift = size * (1, 1, 0.5), size * (0, 0, 0.25)
            parts = (
                Primitive(shape="cylinder", size=half, translation=-shift, bore=rng.uniform(0.3, 0.9)),
                Primitive(shape="cylinder", size=half, translation=shift, taper=rng.uniform(), bore=0.5),
            )
        rotation = Rotation.random(random_state=rng).as_matrix()
        place = rng.uniform((-0.5, -0.4, 0.05), (0.5, 0.4, 0.25))
        objects.append(solid(number, shape, size, place, rotation=rotation, parts=parts))
    return objects


def tiny_scene():
    """Few enough rays for Numba's CUDA simulator, which starts a thread for each."""
    lights = (
        Light(np.array([0.48, -0.36, 0.8]), (0.5, 0.4, 0.3)),
        Light(np.array([-0.6, 0.0, 0.8]), (0.1, 0.2, 0.1)),
        Light(np.array([0.0, 0.8, 0.6]), (0.2, 0.1, 0.2)),
    )
    tube = Primitive(shape="cylinder", size=np.full(3, 0.3), taper=0.7, bore=0.6)
    objects = [
        solid(0, "cuboid", (2, 1.2, 0.1), (0, 0, -0.05)),
        solid(1, "sphere", (0.3, 0.25, 0.3), (-0.2, 0, 0.15)),
        solid(2, "composite", (0.3, 0.3, 0.3), (0.2, 0, 0.15), parts=(tube,)),
    ]
    return scene_of(objects, Camera(15, 8, 14.0, 14.0, 7.2, 3.6, 0.06, 0.5), gloss=0.5, lights=lights)
