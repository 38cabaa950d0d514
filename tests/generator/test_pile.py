import os

import numpy as np
import pytest

from primitivepose.generator.blender.process import BlenderProcess
from primitivepose.generator.layout.convex import to_solids
from primitivepose.generator.layout.parts import block
from primitivepose.generator.layout.placement.pile import rests_in
from primitivepose.generator.preset import Preset, load_preset
from primitivepose.generator.sampling import sample_scene
from primitivepose.geometry.errors import UserError
from support.scenes import (
    assert_in_range,
    assert_pixels_lie_in_their_boxes,
    deepest_overlap,
    fingerprint,
    is_supported,
    labelled,
)

BLENDERS = [None, "blender", *filter(None, os.environ.get("PRIMITIVEPOSE_TEST_BPY", "").split(":"))]
SMALL = Preset.model_validate({"extends": "pile", "objects": {"count": 10}, "pile": {"models": 5}})
CENSUS = "[len(getattr(__import__('bpy').data, n)) for n in 'objects meshes scenes collections'.split()]"


@pytest.fixture(scope="module", params=BLENDERS)
def blender(request):
    with BlenderProcess(request.param, threads=1) as process:
        yield process


def test_a_pile_does_not_depend_on_earlier_ones_and_leaves_nothing_behind(blender):
    before = blender.call("builtins:eval", CENSUS)
    first = [fingerprint(sample_scene(SMALL, 0, index, blender=blender)) for index in (0, 1, 2)]
    assert blender.call("builtins:eval", CENSUS) == before
    blender.close()
    again = [fingerprint(sample_scene(SMALL, 0, index, blender=blender)) for index in (2, 1, 0)]
    assert first == again[::-1] and first[0] != first[1]


def test_parts_lie_in_the_bin_in_any_pose_and_none_hovers_or_has_sunk(blender):
    assert_is_a_pile(sample_scene(load_preset("pile"), 0, 4, blender=blender))


def test_without_physics_a_pile_needs_no_blender_and_is_the_same_with_one(blender):
    preset = Preset.model_validate({"extends": "pile", "pile": {"physics": False}})
    scene = sample_scene(preset, 0, 4)
    assert_is_a_pile(scene)
    assert fingerprint(scene) == fingerprint(sample_scene(preset, 0, 4, blender=blender))


def assert_is_a_pile(scene):
    objects = labelled(scene)
    walls = np.concatenate([body.obj.corners() for body in scene.bodies if body.obj.name == "bin"])
    assert all((np.abs(obj.translation[:2]) < walls.max(axis=0)[:2]).all() for obj in objects)
    assert sum(np.abs(obj.rotation[2]).max() < 0.95 for obj in objects) > len(objects) / 4
    assert deepest_overlap(scene) < 1e-3
    assert [obj.id for obj in objects if not is_supported(scene, obj, 1.5e-3)] == []
    assert assert_in_range(scene) > 0.5
    assert_pixels_lie_in_their_boxes(scene)


@pytest.mark.parametrize(("gap", "rests"), [(0.0, True), (-0.0012, False), (0.0025, False)])
def test_a_pile_with_a_sunken_or_hovering_part_is_rejected(gap, rests):
    floor, lower, upper = (to_solids([block((0, 0.1), (0, 0.1), (z, z + 0.1))]) for z in (0, 0.1, 0.2 + gap))
    assert rests_in([lower, upper], floor) == rests


def test_a_pile_asks_for_blender():
    with pytest.raises(UserError, match="BlenderProcess"):
        sample_scene(SMALL, 0, 0)
