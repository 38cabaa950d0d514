import math
import pickle
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from primitivepose.generator.preset import load_preset
from primitivepose.generator.raycast.render import render_pair
from primitivepose.generator.sampling import dataset_disparity_range, frame_rng, sample_scene
from primitivepose.geometry.camera import ZED2, ZED2_WIDE, Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import invert
from support.scenes import (
    assert_in_range,
    assert_pixels_lie_in_their_boxes,
    contacts,
    deepest_overlap,
    extended,
    fingerprint,
    is_supported,
    labelled,
    signed_distance,
)

NAMES = ["tabletop", "paper", "household"]
CAMERAS = {
    "wide": ZED2_WIDE,
    "tiny": ZED2.resized(56, 32),
    "full size": Camera(1920, 1080, 1060, 1060, 975.2, 531.7, 0.12),
    "portrait": Camera(512, 896, 400, 400, 255.5, 447.5, 0.06),
    "off centre": Camera(640, 480, 500, 560, 120, 390, 0.05),
    "long lens": Camera(1280, 960, 4000, 4000, 640, 480, 0.05),
    "very wide": Camera(848, 800, 200, 200, 424, 400, 0.064),
    "positive doffs": Camera(741, 497, 995, 995, 311, 254, 0.193, doffs=45),
    "negative doffs": replace(ZED2, doffs=-40),
}


@cache
def scenes(name, count=200):
    preset = load_preset(name)
    return [sample_scene(preset, 0, index) for index in range(count)]


def test_a_scene_is_the_same_in_a_fresh_process_and_differs_with_seed_and_index():
    code = (
        "import pickle, sys; from primitivepose.generator import preset, sampling;"
        "sys.stdout.buffer.write(pickle.dumps(sampling.sample_scene(preset.load_preset('household'), 0, 7)))"
    )
    fresh = fingerprint(pickle.loads(subprocess.check_output([sys.executable, "-c", code])))
    assert fresh == fingerprint(scenes("household")[7]) != fingerprint(scenes("household")[8])
    assert fresh != fingerprint(sample_scene(load_preset("household"), 1, 7))


def test_no_two_frames_or_purposes_share_their_random_numbers():
    numbers = (0, 1, 2**32, 2**70)
    firsts = {frame_rng(seed, i, purpose).random() for seed in numbers for i in numbers for purpose in "ab"}
    assert len(firsts) == 32
    with pytest.raises(UserError, match="negative"):
        frame_rng(-1, 0, "a")


@pytest.mark.parametrize("name", NAMES)
def test_counts_sizes_ids_and_materials_follow_the_preset(name):
    objects = load_preset(name).objects
    counts, sizes, kinds = set(), [], set()
    for scene in scenes(name):
        posed = labelled(scene)
        assert [obj.id for obj in posed] == list(range(1, len(posed) + 1))
        assert all(len(body.materials) == len(body.obj.primitives()) for body in scene.bodies)
        counts.add(len(posed))
        sizes += [obj.size.max() for obj in posed]
        kinds |= {obj.name for obj in posed}
    assert (min(counts), max(counts)) == objects.count
    assert objects.size[0] <= min(sizes) < 1.2 * objects.size[0]
    assert 0.9 * objects.size[1] < max(sizes) <= objects.size[1]
    assert kinds == objects.kinds.keys()


@pytest.mark.parametrize("name", ["tabletop", "paper"])
def test_the_default_rig_is_a_zed2_with_a_range_of_192(name):
    assert {(scene.camera, scene.max_disparity) for scene in scenes(name)} == {(ZED2, 192)}
    assert dataset_disparity_range(load_preset(name)) == 192


def test_the_range_follows_the_rig_except_in_the_paper_preset():
    assert dataset_disparity_range(load_preset("tabletop"), CAMERAS["full size"]) == 402
    assert dataset_disparity_range(load_preset("paper"), CAMERAS["full size"]) == 192


def test_household_rigs_vary_widely_and_keep_disparity_under_a_third_of_the_width():
    cameras = [scene.camera for scene in scenes("household")]
    angles = [math.degrees(2 * math.atan(camera.width / 2 / camera.fx)) for camera in cameras]
    distances = [np.linalg.norm(scene.world_to_camera[:3, 3]) for scene in scenes("household")]
    assert 30 <= min(angles) < 35 and 105 < max(angles) <= 110
    assert 0.3 <= min(distances) < 0.35 and 2.3 < max(distances) < 2.51
    assert len({camera.baseline for camera in cameras}) == 7
    limit = dataset_disparity_range(load_preset("household"))
    assert max(scene.max_disparity for scene in scenes("household")) == limit < 896 / 3


@pytest.mark.parametrize("name", NAMES)
def test_both_eyes_see_only_what_is_in_range_and_most_objects(name):
    seen = [assert_in_range(scene, closed=name != "paper") for scene in scenes(name)[:25]]
    assert np.mean(seen) > 0.75


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
@pytest.mark.parametrize("name", ["tabletop", "household"])
def test_a_users_camera_gets_scenes_that_suit_it(name, camera):
    preset = load_preset(name)
    made = [sample_scene(preset, 3, index, camera) for index in range(4)]
    limit = dataset_disparity_range(preset, camera)
    assert {(scene.camera, scene.max_disparity) for scene in made} == {(camera, limit)}
    assert np.mean([assert_in_range(scene) for scene in made]) > 0.6


@pytest.mark.parametrize(
    ("camera", "message"),
    [
        (replace(ZED2, baseline=120), "check the baseline"),
        (replace(ZED2, baseline=None), "no baseline"),
        (replace(ZED2, fx=2.1, fy=2.1), "focal length"),
        (replace(ZED2, fx=50000, fy=50000, baseline=0.001), "too narrow"),
        (replace(ZED2, cy=5000), "principal point"),
        (replace(ZED2, doffs=150), "doffs"),
        (replace(ZED2, doffs=-500), "doffs"),
    ],
)
def test_a_camera_that_cannot_work_is_refused_before_any_frame(camera, message):
    with pytest.raises(UserError, match=message):
        dataset_disparity_range(load_preset("tabletop"), camera)


def test_objects_that_cannot_fit_in_view_are_refused_and_a_hundred_small_ones_are_placed():
    with pytest.raises(UserError, match="do not fit in view"):
        dataset_disparity_range(extended("paper", objects={"count": 50, "size": 0.3}, view={"elevation": 80}))
    many = extended("tabletop", objects={"count": 100, "size": [0.02, 0.06]})
    assert len(labelled(sample_scene(many, 0, 0))) == 100
    assert labelled(sample_scene(extended("tabletop", objects={"count": 0}), 0, 0)) == []


@pytest.mark.parametrize("name", NAMES)
def test_neither_eye_is_inside_anything_and_no_structure_shades_the_target(name):
    for scene in scenes(name)[:60]:
        pose = invert(scene.world_to_camera)
        eyes = pose[:3, 3] + np.outer((0, scene.camera.baseline), pose[:3, 0])
        beam = np.array([0, 0, 0.02]) + np.outer(np.arange(0, 6, 0.005), scene.lights[0].direction)
        for body in scene.bodies:
            for part in body.obj.primitives():
                assert signed_distance(part, eyes).min() > 0.01
                assert body.obj.id or signed_distance(part, beam).min() > 0


@pytest.mark.parametrize("name", NAMES)
def test_objects_never_overlap_and_each_is_held_up_by_its_contacts(name):
    for scene in scenes(name)[:8]:
        assert deepest_overlap(scene) < 1e-6
        assert [obj.name for obj in labelled(scene) if not is_supported(scene, obj)] == []


def test_the_checks_notice_an_object_that_hovers_tilts_or_sinks():
    scene = sample_scene(extended("tabletop", objects={"count": 1, "kinds": "cuboid"}), 0, 0)
    (body, *rest), tilt = scene.bodies, np.array([[1, 0, 0], [0, 0.96, -0.28], [0, 0.28, 0.96]])

    def altered(rotation, lift):
        obj = replace(body.obj, rotation=rotation @ body.obj.rotation)
        obj = obj.moved(np.eye(3), np.array([0, 0, lift - obj.corners()[:, 2].min()]))
        return replace(scene, bodies=(replace(body, obj=obj), *rest)), obj

    assert not is_supported(*altered(np.eye(3), 0.002))
    assert not is_supported(*altered(tilt, 0.0))
    assert deepest_overlap(altered(np.eye(3), -0.002)[0]) == pytest.approx(0.002)


def test_household_objects_touch_stack_and_lean():
    ways = Counter()
    for scene in scenes("household")[8:20]:
        for obj in labelled(scene):
            touched = contacts(scene, obj, 5e-4)[2]
            tilted = obj.shape == "cuboid" and np.abs(obj.rotation[2]).max() < 0.99
            ways["stacked" if 0 not in touched else "leaning" if tilted else len(touched) > 1] += 1
    assert ways["stacked"] >= 4 and ways["leaning"] >= 2 and ways[True] >= 20


@pytest.mark.parametrize("way", ["heaped", "propped"])
def test_heaped_and_propped_objects_touch_others_and_overlap_none(way):
    solid = ["cuboid", "tin", "bent", "figure"]
    preset, raised = extended("desk", objects={"count": 6, "arrangement": way, "kinds": solid}), 0
    for scene in (sample_scene(preset, 0, index) for index in range(3)):
        assert deepest_overlap(scene) < 1e-6
        for obj in labelled(scene):
            touched = contacts(scene, obj, 2e-3)[2]
            assert touched
            raised += 0 not in touched if way == "heaped" else len(touched) > 1
    assert raised >= 3


def test_tabletop_cylinders_stand_and_lie():
    objects = [obj for scene in scenes("tabletop") for obj in labelled(scene) if obj.shape == "cylinder"]
    assert {round(abs(obj.rotation[2, 2]), 9) for obj in objects} == {0, 1}


def test_every_pixel_of_a_household_object_lies_in_its_label():
    for scene in scenes("household")[:5]:
        assert_pixels_lie_in_their_boxes(scene)


def test_images_are_neither_dark_nor_clipped():
    small = [replace(scene, camera=scene.camera.resized(112, 64)) for scene in scenes("household")[:40]]
    images = np.array([render_pair(scene)[0] for scene in small])
    assert 80 < images.mean() < 140
    assert (images.max(axis=-1) == 255).mean() < 0.02
