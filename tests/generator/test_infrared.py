"""Active stereo: the projector's light, and which frames get it."""

from dataclasses import replace

import numpy as np
import pytest

from primitivepose.generator.engines import open_engine
from primitivepose.generator.pipeline import Pipeline
from primitivepose.generator.preset import Preset
from primitivepose.generator.recipe import make_recipe
from primitivepose.generator.scene import Body, Light, Material, Scene
from primitivepose.generator.sensors.imaging import DOT_PATTERNS
from primitivepose.generator.sensors.infrared import projector_light
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.shapes import PosedObject
from primitivepose.geometry.transforms import rigid
from primitivepose.stereo.matcher import load_matcher

CAMERA = Camera(240, 120, 400.0, 400.0, 119.5, 59.5, baseline=0.1)
CENTRE = np.s_[40:80, 90:150]


def slab(z, width=9.0, rotation=None):
    """Its near face is `z` metres in front of the camera."""
    pose = rigid(np.eye(3) if rotation is None else rotation, (0, 0, z + 0.0005))
    obj = PosedObject(id=0, name="slab", shape="cuboid", symmetry="box", size=np.array([width, 9, 0.001]))
    return Body(obj.transformed(pose), (Material(0, 1.0),))


def light(*bodies, camera=CAMERA):
    lamp = Light(np.array([0.0, 0.0, -1.0]), (1.0, 1.0, 1.0))
    scene = Scene(camera, np.eye(4), bodies, (lamp,), (0.3,) * 3, (0.5,) * 3, 100)
    return projector_light(scene, DOT_PATTERNS["d435"])


@pytest.mark.parametrize("doffs", [0.0, 12.0])
def test_both_eyes_see_each_dot_at_the_surfaces_disparity(doffs):
    left, right = light(slab(1.0), camera=replace(CAMERA, doffs=doffs))
    disparity = int(40 - doffs)
    assert left.max() > 5 * left.mean()
    np.testing.assert_allclose(left[:, disparity:], right[:, :-disparity], atol=0.03 * left.max())


def test_light_falls_off_with_the_square_of_distance_and_the_cosine_of_incidence():
    cos, sin = np.cos(np.pi / 3), np.sin(np.pi / 3)
    slanted = slab(1.0, rotation=np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]]))
    near, far, oblique = (light(body)[0][CENTRE].mean() for body in (slab(1.0), slab(2.0), slanted))
    assert (far / near, oblique / near) == pytest.approx((0.25, 0.5), rel=0.1)


def test_a_rod_throws_a_detached_shadow_where_the_projector_cannot_see():
    # From x = 0.05, the rod at x = -0.005 to 0.005 and z = 0.5 shades x = -0.115 to -0.085 at z = 1.5.
    left, _ = light(slab(1.5), slab(0.5, width=0.01))
    dark = np.flatnonzero(left.max(axis=0) == 0)
    edges = CAMERA.cx + CAMERA.fx * np.array([-0.115, -0.085]) / 1.5
    assert [dark[0], dark[-1]] == pytest.approx(edges, abs=1)
    assert len(dark) == dark[-1] - dark[0] + 1


def frames(preset="tabletop", count=1, matcher=None, **options):
    recipe = make_recipe(preset, 0, **{"size": (212, 120)} | options)
    return list(map(Pipeline(recipe, open_engine("raycast"), matcher), range(count)))


def is_grey(sample):
    return not np.ptp(sample.left, axis=2).any() and not np.ptp(sample.right, axis=2).any()


def test_the_projector_lets_plain_surfaces_be_matched():
    plain = Preset.model_validate({"extends": "tabletop", "looks": {"objects": "plain", "room": "plain"}})
    bad = []
    for projector in (None, False):
        (sample,) = frames(plain, 1, load_matcher("sgbm"), camera="d435", size=None, projector=projector)
        assert is_grey(sample)
        bad.append(
            np.mean(np.abs(sample.disparity - sample.frame.camera.depth_to_disparity(sample.depth)) > 2)
        )
    assert bad[0] < bad[1] / 2


def test_a_fraction_of_a_presets_scenes_is_active_in_all_their_views():
    preset = Preset.model_validate({"extends": "tabletop", "sensor": {"projector": 0.5}})
    grey = np.reshape([is_grey(sample) for sample in frames(preset, 16, views=2, size=(112, 64))], (8, 2))
    assert 0 < grey[:, 0].sum() < 8
    assert (grey[:, 0] == grey[:, 1]).all()


def test_the_argument_and_the_cameras_name_overrule_the_preset():
    active = Preset.model_validate({"extends": "tabletop", "camera": {"name": "d415"}})
    assert is_grey(frames(active)[0])
    assert not is_grey(frames(active, camera="zed-mini")[0])
    assert is_grey(frames(camera=CAMERA, size=None, projector=True)[0])
    assert make_recipe("tabletop", 0, projector=False) == make_recipe("tabletop", 0)
