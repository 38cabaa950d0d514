"""Depth, drafts and videos. Each case runs inside Blender, on its own copy of the test files."""

from dataclasses import replace

import bpy
import numpy as np

from primitivepose.dataset.frame import read_frame, write_frame
from primitivepose.geometry.support import Support
from primitivepose.geometry.transforms import axis_rotation, rigid
from support.addon_inside import (
    addon,
    calibrate,
    drag,
    export,
    fields,
    load,
    ops,
    photo,
    posed,
    project,
    refused,
    reopen,
    same_box,
    using,
)
from support.depth_scenes import OBJECTS, POSE, pixel_of, standing, view, walk_pose

FALSE = standing(4, "cuboid", (0.05,) * 3, (0.05, -0.15))


def write_drafts(folder, objects, name="a", **changes):
    """A detector's frame of the first depth image, with no pose."""
    frame = read_frame(folder / "depth" / "0.json")
    drafts = tuple(replace(obj, score=1 - 0.2 * obj.id).transformed(POSE) for obj in objects)
    files = {kind: f"../depth/{file}" for kind, file in frame.files.items()}
    write_frame(
        folder / "drafts" / f"{name}.json", replace(frame, **{"objects": drafts, "files": files} | changes)
    )


def table_error(pose):
    found, truth = Support.of(photo().viewpoint.world_to_camera), Support.of(pose)
    return max(np.linalg.norm(found.normal - truth.normal), abs(found.distance - truth.distance))


def each_frame_opens_with_its_own_table_from_depth_or_disparity(folder):
    load(folder / "depth")
    for index in range(4):
        assert photo().viewpoint.table and table_error(walk_pose(index) if index else POSE) < 0.002
        ops.step(by=1)
    frames = export(folder / "out")
    assert all(frame.world_to_camera is None and frame.support for frame in frames.values())


def calibrating_one_frame_with_depth_leaves_the_others_alone(folder):
    load(folder / "depth")
    calibrate()
    frames = export(folder / "out")
    assert [frames[name].world_to_camera is not None for name in "0123"] == [True, False, False, False]


def a_frame_whose_depth_is_missing_opens_and_says_so(folder):
    (folder / "depth" / "0_depth.png").unlink()
    load(folder / "depth")
    assert "0_depth.png" in addon("blender_addon.operators.base").Session.notice


def a_robots_world_is_kept_while_three_clicks_correct_the_table(folder):
    base = POSE @ rigid(axis_rotation(0, 0.3), (0.1, 0.2, -0.8))
    wrong = Support.of(POSE @ rigid(axis_rotation(1, 0.1), (0, 0, 0.03)))
    write_drafts(folder, OBJECTS, world_to_camera=base, support=wrong)
    load(folder / "drafts")
    assert table_error(POSE) > 0.05
    with using("fitting", "Levelling") as tool:
        for point in ((0, -0.15, 0), (0.2, 0.15, 0), (-0.1, 0.2, 0)):
            drag(tool, pixel_of(point))
    frame = export(folder / "out")["a"]
    assert table_error(POSE) < 0.002 and np.allclose(frame.world_to_camera, base)
    assert abs(frame.support.distance - Support.of(POSE).distance) < 0.002
    assert all(same_box(a, b.transformed(POSE), 1e-5) for a, b in zip(frame.objects, OBJECTS, strict=True))


def drafts_are_reviewed_with_one_click_and_a_few_keys(folder):
    rough = replace(OBJECTS[0], size=OBJECTS[0].size * 0.8)
    write_drafts(folder, (rough, OBJECTS[2], FALSE))
    load(folder / "drafts")
    reopen(folder / "scene.blend")
    ops.list_new(title="tea", shape="cuboid", size=(0.1, 0.1, 0.1))
    with using("fitting", "Fitting") as tool:
        drag(tool, pixel_of(OBJECTS[1].translation))
        drag(tool, pixel_of(OBJECTS[1].translation))
        drag(tool, pixel_of(FALSE.translation))
        ops.delete()
        ops.next_object()
        ops.refit()
        ops.name_from_list(number=1)
    with refused("no entry 2"):
        ops.name_from_list(number=2)
    box, sphere, can = export(folder / "out")["a"].objects
    assert (box.name, box.score, sphere.score) == ("tea", None, 0.4)
    assert same_box(box, OBJECTS[0].transformed(POSE), 0.005)
    assert (can.id, can.shape) == (5, "cylinder") and np.allclose(can.size, OBJECTS[1].size, atol=0.003)


def a_round_of_shapes_brings_the_box_back(folder):
    write_drafts(folder, OBJECTS[:1])
    load(folder / "drafts")
    ops.next_object()
    shapes = []
    for _ in range(4):
        ops.next_shape()
        shapes += [(obj.id, obj.name, obj.symmetry) for obj in posed()]
    assert shapes == [(1, "cylinder", "revolution")] * 2 + [(1, "sphere", "sphere"), (1, "box", "box")]
    assert same_box(export(folder / "out")["a"].objects[0], OBJECTS[0].transformed(POSE))


def the_keys_skip_objects_outside_the_photo(folder):
    write_drafts(folder, (OBJECTS[0], standing(2, "cuboid", (0.05,) * 3, (3, 0)), OBJECTS[2]))
    load(folder / "drafts")
    ops.next_object()
    ops.delete()
    ops.delete()
    assert [obj.id for obj in posed()] == [2] and not ops.delete.poll()


def the_slider_hides_weak_drafts_but_not_on_finished_photos(folder):
    write_drafts(folder, (*OBJECTS, FALSE))
    write_drafts(folder, (*OBJECTS, FALSE), "b", files={})
    load(folder / "drafts")
    fields().lowest_score = 0.3
    ops.step(done=True)
    for score, counts in ((0.7, [3, 1]), (0, [3, 4])):
        fields().lowest_score = score
        frames = export(folder / "out")
        assert [len(frames[name].objects) for name in "ab"] == counts


def a_side_is_dragged_in_a_side_view(folder):
    write_drafts(folder, OBJECTS[:1])
    load(folder / "drafts")
    ops.next_object()
    with using("adjusting", "Adjusting") as tool:
        tool.screen = addon("blender_addon.viewport.view").PhotoView(np.array([0, 700]), np.array([2, -2]))
        tool.free = np.array([[0, 0], [640, 700]])
        front = addon("blender_addon.viewport.cloud").views_of(photo(), posed()[0], tool.free)[1]
        top = front.handles(posed()[0])[2, 1]
        drag(tool, *tool.screen.to_photo([top, top + np.array([0, 0.02 * front.scale])]))
    taller = standing(1, "cuboid", (0.14, 0.09, 0.08), (-0.15, -0.05), yaw=0.9)
    assert same_box(export(folder / "out")["a"].objects[0], taller.transformed(POSE))


def a_draft_with_no_table_slides_and_rotates_in_the_plane_that_its_boxes_stand_on(folder):
    write_drafts(folder, OBJECTS, files={})
    load(folder / "drafts")
    start = OBJECTS[0].translation
    end = start + np.array([0.036, 0.048, 0])
    with using("adjusting", "Adjusting") as tool:
        drag(tool, pixel_of(start), pixel_of(end))
        fields().resting = True
        for confirm in (False, True):
            tool.pixel = pixel_of(end + np.array([0.1, 0, 0]))
            tool.key("R")
            tool.move(target := pixel_of(end + np.array([0.1, 0.1, 0])))
            drag(tool, target) if confirm else tool.key("ESC")
    truth = replace(OBJECTS[0], translation=end, rotation=axis_rotation(2, 0.9 + np.pi / 4))
    assert same_box(export(folder / "out")["a"].objects[0], truth.transformed(POSE))


def a_video_is_corrected_once_and_every_frame_gets_its_own_occlusion(folder):
    moved = standing(3, "sphere", (0.08,) * 3, (0.15, 0.12))
    truths = {}
    for index in (1, 2, 3):
        frame, pose = read_frame(folder / "depth" / f"{index}.json"), walk_pose(index)
        ball = moved if index == 3 else OBJECTS[2]
        drafts = tuple(replace(obj, score=0.7).transformed(pose) for obj in (OBJECTS[0], ball, FALSE))
        frame = replace(frame, objects=drafts, world_to_camera=pose, scene="walk", stamp=index)
        write_frame(folder / "depth" / f"{index}.json", frame)
        truths[str(index)] = view((OBJECTS[0], ball, replace(OBJECTS[1], id=5)), pose)[0]
    load(folder / "depth")
    ops.step(by=1)
    with using("fitting", "Fitting") as tool:
        drag(tool, pixel_of(FALSE.translation, walk_pose(1)))
        ops.delete()
        drag(tool, pixel_of(OBJECTS[1].translation, walk_pose(1)))
    ops.mark_done(ask=False)
    fields().only_done = True
    frames = export(folder / "out")
    assert frames.keys() == truths.keys()
    for name, truth in truths.items():
        assert (
            np.allclose(frames[name].world_to_camera, truth.world_to_camera) and frames[name].scene == "walk"
        )
        for found, obj in zip(frames[name].objects, truth.objects, strict=True):
            assert found.id == obj.id and np.linalg.norm(found.translation - obj.translation) < 0.003
            assert abs(found.occlusion - obj.occlusion) < 0.03
    assert np.ptp([obj.occlusion for truth in truths.values() for obj in truth.objects]) > 0.06
    ops.mark_done(first=2, last=3, done=False)
    assert [p.done for p in project().photos] == [False, False, False, True]


def detect_says_how_to_install_the_program(folder):
    load(folder / "depth")
    addon("blender_addon.operators.detecting").preferences().program = "absent"
    with refused("pip install"):
        ops.detect()


def detecting_in_the_background(folder, program):
    """Not a case of its own, since it needs the program."""
    detecting = addon("blender_addon.operators.detecting")
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    detecting.preferences().program = program
    load(folder / "depth", "0.json", "1.json")
    ops.detect()
    process = detecting.Detection.run.process
    ops.cancel_detection()
    assert process.poll() is not None and not posed()
    ops.detect()
    detecting.Detection.run.process.wait()
    assert detecting.collect_drafts() is None and not detecting.Detection.problem, detecting.Detection.problem
    for name, frame in export(folder / "out").items():
        for obj in OBJECTS:
            centre = obj.transformed(walk_pose(1) if name == "1" else POSE).translation
            assert min(np.linalg.norm(t.translation - centre) for t in frame.objects if t.score) < 0.02
