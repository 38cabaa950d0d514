from functools import cache

import numpy as np
import pytest

from primitivepose.generator.labels import label_scene
from primitivepose.generator.layout.convex import bounds, moved, to_solids
from primitivepose.generator.layout.parts import block, loft
from primitivepose.generator.layout.placement.settling import aligned_boxes, come_to_rest
from primitivepose.generator.preset import CONTAINERS, DISTRACTORS, load_preset
from primitivepose.generator.sampling import dataset_disparity_range, sample_scene
from primitivepose.geometry.camera import ZED2, Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import axis_rotation, invert
from primitivepose.geometry.visibility import trace_instances
from support.scenes import (
    assert_in_range,
    contacts,
    deepest_overlap,
    extended,
    fingerprint,
    is_supported,
    labelled,
    signed_distance,
)

NAMES = ["tote", "shelf", "cell"]
ALONE = {"furniture": 0, "distractors": 0}


@cache
def scenes(name):
    preset = load_preset(name)
    return [sample_scene(preset, 0, index) for index in range(24)]


def structure(scene, name):
    return [body.obj for body in scene.bodies if not body.obj.id and body.obj.name == name]


def released(tilt, centre, others):
    """The outcome, the rotation and the centre of a slab of 20 x 10 x 2 cm that is let go."""
    slab, rotation = to_solids([block((-0.1, 0.1), (-0.05, 0.05), (-0.01, 0.01))]), axis_rotation(1, tilt)
    others = to_solids([block((-1, 1), (-1, 1), (-0.1, 0)), *others])
    rests, centre = come_to_rest(
        slab, (0.2, 0.1, 0.02), rotation, centre, others, aligned_boxes(others), -0.1
    )
    return rests, rotation, centre, bounds(moved(slab, rotation, np.array(centre)))


@pytest.mark.parametrize("tilt", [0.0, 0.3, 1.0])
def test_a_slab_falls_flat_onto_the_floor(tilt):
    rests, rotation, centre, _ = released(tilt, (0.0, 0.0, 0.11), [])
    assert rests and rotation[2, 2] == pytest.approx(1, abs=1e-5)
    assert centre[2] == pytest.approx(0.01, abs=5e-4)


def test_friction_holds_a_steep_slab_against_a_wall_and_lets_a_shallow_one_slip():
    for tilt, holds in ((1.3, True), (0.4, False)):
        half_x, half_z = np.abs(axis_rotation(1, tilt))[[0, 2]] @ (0.1, 0.05, 0.01)
        wall = block((-0.5, -half_x - 0.001), (-1, 1), (0, 1))
        rests, rotation, *_ = released(tilt, (0.0, 0.0, half_z + 0.001), [wall])
        assert rests and (rotation[2, 2] < 0.5) == holds and (rotation[2, 2] > 0.999) != holds


def test_a_slab_tips_off_a_ledge_only_if_its_centre_overhangs():
    ledge = block((-1, 0), (-1, 1), (0, 0.03))
    assert released(0.0, (-0.01, 0.0, 0.041), [ledge])[3][0][2] == pytest.approx(0.03, abs=5e-4)
    assert released(0.0, (0.01, 0.0, 0.041), [ledge])[3][0][2] == pytest.approx(0, abs=5e-4)


def test_lofted_walls_pass_through_their_rings_and_leave_the_inside_empty():
    square = np.array([(1, 1, 0), (-1, 1, 0), (-1, -1, 0), (1, -1, 0)], float)
    rings = np.array([square, 1.3 * square + (0, 0, 1)])
    plates = loft(rings, 0.01)[0]
    for scale, on_wall in ((1, True), (0.99, False)):
        points = rings.reshape(-1, 3) * (scale, scale, 1)
        distance = np.min([signed_distance(plate, points) for plate in plates], axis=0)
        assert np.abs(distance).max() < 1e-9 if on_wall else distance.min() > 0.005


@pytest.mark.parametrize("name", NAMES)
def test_objects_never_overlap_and_each_is_held_up_by_its_contacts(name):
    for scene in scenes(name)[:3]:
        assert deepest_overlap(scene) < 5e-4
        assert [obj.name for obj in labelled(scene) if not is_supported(scene, obj, 1.5e-3)] == []


@pytest.mark.parametrize("name", NAMES)
def test_scenes_repeat_follow_the_preset_and_stay_in_range(name):
    preset = load_preset(name)
    assert fingerprint(sample_scene(preset, 0, 5)) == fingerprint(scenes(name)[5])
    for scene in scenes(name):
        objects = labelled(scene)
        assert [obj.id for obj in objects] == list(range(1, len(objects) + 1))
        assert len(objects) <= preset.objects.count[1]
        assert all(obj.size.max() <= preset.objects.size[1] + 1e-9 for obj in objects)
    assert np.mean([assert_in_range(scene) for scene in scenes(name)[:8] if labelled(scene)]) > 0.5


def test_one_seed_gives_each_kind_of_scene_its_own_textures():
    def backdrops(name):
        return [
            next(body for body in scene.bodies if not body.obj.id).materials[0].texture
            for scene in scenes(name)
        ]

    tote, shelf, cell = (np.array(backdrops(name)) for name in NAMES)
    assert max((tote == shelf).mean(), (tote == cell).mean(), (shelf == cell).mean()) < 0.2


@pytest.mark.parametrize("kind", ["tote", "crate", "carton"])
def test_a_tote_has_its_stated_size_and_its_floor_at_zero(kind):
    stated = {
        "kinds": kind,
        "length": 0.6,
        "width": 0.4,
        "height": 0.2,
        "slope": 0,
        "neighbours": 0,
        "empty": 1,
    }
    preset = extended("tote", tote=stated, room=ALONE, view={"elevation": 90, "distance": 1.5})
    for index in range(3):
        scene = sample_scene(preset, 0, index)
        parts = [part for obj in structure(scene, kind) for part in obj.primitives()]

        def gap(*point, parts=parts):
            return min(signed_distance(part, np.array([point]))[0] for part in parts)

        assert labelled(scene) == []
        assert gap(0.3, 0, 0.199) == pytest.approx(0, abs=1e-6) == gap(0, 0.2, 0.199)
        assert gap(0, 0, -0.001) < 0 < gap(0, 0, 0.005)


@pytest.mark.parametrize("kind", CONTAINERS)
def test_objects_lie_in_every_kind_of_container(kind):
    tote = {"kinds": kind, "length": 0.5, "width": 0.35, "neighbours": 0, "empty": 0}
    scene = sample_scene(extended("tote", tote=tote, room=ALONE, objects={"count": 6}), 0, 0)
    assert len(labelled(scene)) == 6 and structure(scene, kind)
    assert all((np.abs(obj.translation[:2]) < (0.25, 0.175)).all() for obj in labelled(scene))


def test_about_one_tote_in_eight_is_empty():
    preset = extended(
        "tote", tote={"kinds": "carton", "neighbours": 0}, room=ALONE, objects={"count": 1, "kinds": "cuboid"}
    )
    assert 12 <= sum(not labelled(sample_scene(preset, 0, index)) for index in range(200)) <= 40


def test_a_shelf_has_a_roof_and_sides_and_keeps_its_objects_between_them():
    shelf = {"width": 0.4, "height": 0.25, "depth": 0.3, "columns": 1, "rows": 1, "empty": 0}
    for index in range(3):
        scene = sample_scene(extended("shelf", shelf=shelf, room=ALONE), 0, index)
        low, high = bounds(to_solids(part for obj in labelled(scene) for part in obj.primitives()))
        assert min(low[0] + 0.204, low[2] + 5e-4, 0.204 - high[0], 0.2505 - high[2]) > 0
        assert any(obj.corners()[:, 2].min() == pytest.approx(0.25) for obj in structure(scene, "shelf"))


def test_packed_objects_stand_in_tight_rows():
    objects = {"count": 8, "kinds": "can", "size": 0.08, "arrangement": "packed"}
    preset = extended(
        "cell", objects=objects, room=ALONE, cell={"supports": "table", "area": 0.6, "empty": 0}
    )
    made = [sample_scene(preset, 0, index) for index in range(3)]
    close = [len(contacts(scene, obj, 0.01, 5)[2]) > 1 for scene in made for obj in labelled(scene)]
    assert np.mean(close) > 0.6


def test_objects_lie_inside_bowls():
    objects = {"count": 4, "kinds": ["bowl", "sphere"], "arrangement": "inside"}
    preset = extended(
        "cell", objects=objects, room=ALONE, cell={"supports": "table", "area": 0.6, "empty": 0}
    )
    for index in range(3):
        bowl, first, *_ = labelled(sample_scene(preset, 0, index))
        x, y, z = (first.translation - bowl.translation) @ bowl.rotation
        assert bowl.name == "bowl" and np.hypot(x, y) < bowl.size[0] / 2
        assert z - first.size.max() / 2 < bowl.size[2] / 2


def test_a_level_camera_on_its_side_sees_a_stool_from_30_cm():
    view, objects = {"elevation": 0, "distance": 0.3, "roll": 90}, {"count": 3, "size": 0.08}
    preset = extended("cell", view=view, objects=objects, cell={"supports": "stool", "empty": 0})
    assert assert_in_range(sample_scene(preset, 0, 0)) > 0


def test_a_cell_grows_for_large_objects():
    objects = {"count": 2, "kinds": "bottle", "size": 0.6}
    assert len(labelled(sample_scene(extended("cell", objects=objects, cell={"empty": 0}), 0, 0))) == 2


@pytest.mark.parametrize("support", ["stool", "steps", "cushion", "floor"])
def test_objects_rest_on_every_support(support):
    objects = {"count": [3, 5], "kinds": ["pack", "can"]}
    scene = sample_scene(extended("cell", cell={"supports": support, "empty": 0}, objects=objects), 0, 0)
    assert structure(scene, support) and not structure(scene, "table")
    assert all(is_supported(scene, obj, 1.5e-3) for obj in labelled(scene))


@pytest.mark.parametrize("name", ["cell", "tabletop"])
@pytest.mark.parametrize("kind", DISTRACTORS)
def test_distractors_show_without_a_label_and_touch_no_object(name, kind):
    room, objects = {"distractors": 3, "distractor_kinds": kind}, {"count": 3, "kinds": "cuboid"}
    preset, shown = extended(name, room=room, objects=objects, view={"elevation": 25}), 0
    for scene in (sample_scene(preset, 0, index) for index in range(4)):
        parts = [obj.transformed(scene.world_to_camera) for obj in structure(scene, kind)]
        shown += np.isfinite(trace_instances(scene.camera.resized(28, 16), parts)[0]).any()
        assert deepest_overlap(scene) < 5e-4
    assert shown


def test_the_camera_of_a_cell_takes_any_roll_and_elevation_from_20_cm():
    preset = extended("cell", room=ALONE, objects={"count": 1, "kinds": "cuboid", "size": 0.05})
    poses = np.array([invert(sample_scene(preset, 0, index).world_to_camera) for index in range(150)])
    elevation = np.degrees(np.arcsin(-poses[:, 2, 2]))
    roll = np.degrees(np.arctan2(-poses[:, 2, 0], -poses[:, 2, 1]))
    assert elevation.min() < 5 and elevation.max() > 85
    assert np.histogram(roll, 4, (-180, 180))[0].min() > 5 and 0.5 < (np.abs(roll) < 8.1).mean() < 0.75
    assert np.linalg.norm(poses[:, :3, 3], axis=1).min() < 0.27


@pytest.mark.parametrize("name", NAMES)
def test_a_users_camera_gets_scenes_that_suit_it(name):
    preset = extended(name, objects={"count": 3}, **{name: {"empty": 0}})
    for camera in (
        ZED2,
        Camera(512, 896, 400, 400, 255.5, 447.5, 0.06),
        Camera(640, 480, 500, 560, 120, 390, 0.05),
    ):
        scene = sample_scene(preset, 0, 0, camera)
        assert scene.camera == camera and label_scene(scene).instances.any()
        assert_in_range(scene)


def test_what_cannot_be_met_is_refused_before_any_frame():
    small = {"length": 0.15, "width": 0.15, "height": 0.05, "neighbours": 0, "empty": 0.95}
    with pytest.raises(UserError, match="9 objects do not fit in the tote"):
        dataset_disparity_range(
            extended("tote", tote=small, objects={"count": 9, "size": 0.2, "kinds": "sphere"})
        )
    with pytest.raises(UserError, match="check the baseline"):
        dataset_disparity_range(
            extended("shelf", objects={"count": 1}), Camera(896, 512, 500, 500, 448, 256, 120)
        )
