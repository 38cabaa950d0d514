from dataclasses import replace

import numpy as np
import pytest

from primitivepose.generator.labels import label_scene
from primitivepose.generator.preset import load_preset
from primitivepose.generator.raycast.render import render_views
from primitivepose.generator.sampling import sample_scene
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.symmetry import canonical
from primitivepose.geometry.transforms import axis_rotation, orbit
from primitivepose.geometry.visibility import measure_visibility, trace_instances
from support.raycast import random_objects, scene_of, solid

HEAD_ON = {"camera": Camera(100, 100, 100.0, 100.0, 49.5, 49.5, 0.1), "pose": orbit((0, 0, 0), 1, 0, 0)}


@pytest.mark.parametrize("seed", range(6))
def test_labels_agree_with_the_numpy_caster(seed):
    scene = scene_of(random_objects(seed, 16))
    sample, camera = label_scene(scene), scene.camera
    objects = [body.obj.transformed(scene.world_to_camera) for body in scene.bodies]
    depth, instances = trace_instances(camera, objects)
    assert (sample.instances != instances).sum() <= 2
    assert (~np.isclose(np.nan_to_num(sample.depth, nan=np.inf), depth, rtol=1e-4)).sum() <= 2
    measured = [measure_visibility(camera, obj, instances) for obj in objects if obj.id]
    for ours, theirs in zip(sample.frame.objects, [obj for obj in measured if obj.bbox], strict=True):
        assert (ours.id, ours.bbox) == (theirs.id, theirs.bbox)
        assert (ours.occlusion, ours.truncation) == pytest.approx(
            (theirs.occlusion, theirs.truncation), abs=0.002
        )


def test_hidden_objects_stay_and_those_outside_the_image_are_left_out():
    objects = [
        solid(1, "cuboid", (0.2, 1e-4, 0.2), (0, 0, 0)),
        solid(2, "cuboid", (0.4, 1e-4, 0.2), (0.2, 1, 0)),
        solid(3, "sphere", (0.1, 0.1, 0.1), (0, 2, 0)),
        solid(4, "cuboid", (0.2, 1e-4, 0.2), (-0.5, 0, 0)),
        solid(5, "sphere", (0.1, 0.1, 0.1), (3, 0, 0)),
        solid(6, "sphere", (0.1, 0.1, 0.1), (0, -2, 0)),
        solid(0, "cuboid", (0.1, 0.1, 0.1), (0, 0, 0.3)),
    ]
    sample = label_scene(scene_of(objects, **HEAD_ON))
    measures = {obj.id: (obj.occlusion, obj.truncation) for obj in sample.frame.objects}
    assert measures == {1: (0, 0), 2: (0.5, 0), 3: (1, 0), 4: (0, 0.5)}
    assert sample.frame.objects[0].bbox == (40, 40, 59, 59)
    assert np.unique(sample.instances).tolist() == [0, 1, 2, 4]
    assert np.isnan(sample.depth[0, 0]) and sample.depth[20, 50] == pytest.approx(0.95)


def test_two_namings_of_one_box_get_one_label():
    box = solid(1, "cuboid", (0.1, 0.2, 0.3), (0, 0, 0), rotation=axis_rotation(2, 0.3))
    renamed = replace(box, rotation=box.rotation @ axis_rotation(0, np.pi / 2), size=box.size[[0, 2, 1]])
    (one,), (other,) = (label_scene(scene_of([obj], **HEAD_ON)).frame.objects for obj in (box, renamed))
    np.testing.assert_allclose(one.rotation, other.rotation, atol=1e-9)
    np.testing.assert_array_equal(one.size, other.size)


@pytest.mark.parametrize("preset", ["tabletop", "paper", "household"])
def test_each_box_holds_its_objects_pixels_and_depth_is_that_of_the_render(preset):
    for index in range(3):
        scene = sample_scene(load_preset(preset), 0, index)
        sample = label_scene(scene)
        np.testing.assert_allclose(sample.depth, render_views(scene).depth, rtol=1e-5)
        assert set(np.unique(sample.instances)) <= {0, *(obj.id for obj in sample.frame.objects)}
        for obj in sample.frame.objects:
            y, x = np.nonzero(sample.instances == obj.id)
            points = scene.camera.rays(np.stack([x, y], axis=1)) * sample.depth[y, x, None]
            assert (np.abs((points - obj.translation) @ obj.rotation) < obj.size / 2 + 1e-5).all()
            np.testing.assert_allclose(
                canonical(obj, scene.world_to_camera).rotation, obj.rotation, atol=1e-9
            )
