"""Calibrating and placing objects. Each case runs inside Blender, on its own copy of the test files."""

import json

import bpy
import numpy as np

from primitivepose.geometry.transforms import axis_rotation, orbit
from support.addon_inside import (
    POSE,
    RECTANGLE,
    addon,
    begin,
    calibrate,
    drag,
    draw,
    export,
    fields,
    load,
    ops,
    photo,
    pixels,
    posed,
    project,
    refused,
    reopen,
    same_box,
    solid,
    using,
)

MOVED = orbit((0.2, 0.15, 0), 1.0, -0.7, 0.7)


def one_calibration_serves_a_folder_and_drawn_objects_come_out_right(folder):
    begin(folder)
    ops.step(by=1)
    box = solid(rotation=axis_rotation(2, 0.5))
    draw(box)
    draw(solid("cylinder", (0.06, 0.06, 0.1), (0.4, 0.05)))
    draw(solid("sphere", (0.07,) * 3, (0.0, 0.25)))
    frames = export(folder / "out")
    assert sorted(frames) == ["img1", "img10", "img2 ü 写真"]
    frame = frames["img2 ü 写真"]
    assert abs(frame.camera.fx - 300) < 0.01 and np.allclose(frame.world_to_camera, POSE, atol=1e-5)
    assert same_box(frame.objects[0], box.transformed(POSE))
    assert [(t.id, t.shape, t.symmetry) for t in frame.objects] == [
        (1, "cuboid", "box"),
        (2, "cylinder", "revolution"),
        (3, "sphere", "sphere"),
    ]
    assert (folder / "out" / frame.files["left"]).samefile(folder / "photos" / "img2 ü 写真.jpg")


def lines_and_a_length_calibrate_and_bad_handles_block_the_export(folder):
    load(folder / "photos", "img1.png")
    fields().method, fields().length = "lines", 0.4
    a, b, c, d = pixels(RECTANGLE)
    with using("calibrating", "Calibrating") as tool:
        for start, end in ((a, b), (d, c), (a, d), (b, c), (a, b)):
            drag(tool, start, end)
    assert np.allclose(photo().viewpoint.world_to_camera, POSE, atol=1e-4)
    fields().method, fields().first_side, fields().second_side = "rectangle", 0.4, 0.3
    with using("calibrating", "Calibrating") as tool:
        for corner in (a, c, b, d):
            drag(tool, corner)
        tool.key("RET")
        assert tool.viewpoint.problem and addon("blender_addon.operators.base").Session.active is tool
    assert not export(folder / "out")
    with refused("calibrate this photo first"):
        draw(solid())


def known_intrinsics_are_kept_and_only_the_pose_is_solved(folder):
    load(folder / "photos")
    camera = {"width": 320, "height": 240, "fx": 300.5, "fy": 299.5, "cx": 159.5, "cy": 119.5}
    (folder / "camera.json").write_text(json.dumps(camera | {"width": 640}))
    with refused("640 x 240"):
        ops.load_intrinsics(filepath=str(folder / "camera.json"))
    (folder / "camera.json").write_text(json.dumps(camera))
    ops.load_intrinsics(filepath=str(folder / "camera.json"))
    calibrate()
    frame = export(folder / "out")["img1"]
    assert (frame.camera.fx, frame.camera.fy) == (300.5, 299.5)
    assert np.allclose(frame.world_to_camera, POSE, atol=0.01)
    ops.clear_intrinsics()
    assert abs(photo().viewpoint.camera.fx - 300) < 0.01


def a_moved_camera_gets_its_own_calibration_which_can_serve_any_range(folder):
    begin(folder)
    ops.step(by=1)
    ops.split_calibration()
    assert [p.viewpoint.table for p in project().photos] == [True, False, False]
    calibrate(MOVED)
    ops.step(by=-1)
    ops.share_calibration(first=3, last=3)
    poses = [p.viewpoint.world_to_camera for p in project().photos]
    assert np.allclose(poses, [POSE, MOVED, POSE], atol=1e-5)


def drawn_objects_stay_on_their_pixels_when_the_rectangle_is_corrected(folder):
    begin(folder)
    draw(solid())
    before = export(folder / "out")["img1"].objects[0]
    fields().first_side, fields().second_side = 0.44, 0.33
    after = export(folder / "out")["img1"].objects[0]
    assert np.allclose(after.corners(), 1.1 * before.corners(), atol=2e-4)


def escape_cancels_a_calibration_and_finished_photos_keep_theirs(folder):
    begin(folder)
    for _ in range(2):
        draw(solid())
        ops.step(done=True)
    before = export(folder / "out")
    for key in ("ESC", "RET"):
        with using("calibrating", "Calibrating") as tool:
            for corner in pixels(RECTANGLE[:2]):
                drag(tool, corner, corner + np.array([6, 4]))
            tool.key(key)
        frames = export(folder / "out")
        assert np.allclose(frames["img10"].world_to_camera, POSE, atol=1e-5) == (key == "ESC")
        for name in ("img1", "img2 ü 写真"):
            assert same_box(frames[name].objects[0], before[name].objects[0], 1e-9)
            assert frames[name].camera == before[name].camera and frames[name].extra["annotation"]["done"]
    ops.share_calibration(first=2, last=3)
    assert [p.done for p in project().photos] == [True, False, False]


def objects_rest_on_each_other_and_can_be_freed(folder):
    begin(folder)
    base = draw(solid(size=(0.2, 0.16, 0.04)))
    top = draw(solid(size=(0.06, 0.05, 0.05), floor=0.04))
    assert same_box(posed()[1], solid(size=(0.06, 0.05, 0.05), floor=0.04))
    base.location.x += 0.3
    assert abs(posed()[1].translation[2] - 0.025) < 1e-4
    fields().resting = False
    top.location.z, top.rotation_euler.x = 0.2, 0.3
    assert abs(posed()[1].translation[2] - 0.2) < 1e-6 and not any(top.lock_rotation)
    fields().resting = True
    assert abs(posed()[1].translation[2] - 0.025) < 1e-4 and posed()[1].rotation[2, 2] > 1 - 1e-9


def adjusting_moves_one_side_and_slides_an_object_under_the_pointer(folder):
    begin(folder)
    draw(solid())
    with using("adjusting", "Adjusting") as tool:
        drag(tool, *pixels([(0.26, 0.15, 0.025), (0.3, 0.15, 0.025)]))
        assert same_box(posed()[0], solid(size=(0.16, 0.08, 0.05), at=(0.22, 0.15)))
        drag(tool, *pixels([(0.17, 0.13, 0.025), (0.07, 0.18, 0.025)]))
    assert same_box(posed()[0], solid(size=(0.16, 0.08, 0.05), at=(0.12, 0.2)))


def an_object_of_known_size_is_dropped_with_one_drag_also_in_centimetres(folder):
    bpy.context.scene.unit_settings.scale_length = 0.01
    begin(folder)
    ops.list_new(title="Teedose ü", shape="cuboid", size=(14, 7, 6))
    reopen(folder / "scene.blend")
    with using("placing", "Dropping", 1) as tool:
        drag(tool, *pixels([(0.1, 0.1, 0.03), (0.2, 0.2, 0.03)]))
    assert np.allclose(bpy.context.object.dimensions, (14, 7, 6)) and np.allclose(fields().size, (14, 7, 6))
    bpy.context.scene.unit_settings.scale_length = 1
    (obj,) = export(folder / "out")["img1"].objects
    truth = solid(size=(0.14, 0.07, 0.06), at=(0.1, 0.1), rotation=axis_rotation(2, np.pi / 4))
    assert obj.name == "Teedose ü" and np.allclose(
        obj.corners(), truth.transformed(POSE).corners(), atol=1e-5
    )


def a_typed_size_keeps_a_cylinder_round_and_on_the_table(folder):
    begin(folder)
    draw(solid("cylinder", (0.06, 0.06, 0.1)))
    fields().size[1] = 0.08
    fields().size[2] = 0.2
    fields().title = "can"
    (obj,) = posed()
    assert (
        np.allclose([*obj.size, obj.translation[2]], (0.08, 0.08, 0.2, 0.1), atol=1e-6) and obj.name == "can"
    )


def copied_objects_are_independent_and_duplicates_get_new_ids(folder):
    begin(folder)
    draw(solid())
    ops.step(done=True)
    ops.copy_previous()
    with refused("here already"):
        ops.copy_previous()
    (copy,) = photo().arrangement.objects
    copy.location.x += 0.2
    copy.select_set(True)
    bpy.ops.object.duplicate()
    frames = export(folder / "out")
    assert [(t.id, t.name) for t in frames["img2 ü 写真"].objects] == [(1, "box"), (2, "box")]
    assert same_box(frames["img1"].objects[0], solid().transformed(POSE))
    fields().only_done = True
    assert list(export(folder / "done")) == ["img1"]


def any_mesh_is_an_object_with_its_modifiers_and_parent_even_on_a_photo_not_shown(folder):
    begin(folder)
    draw(solid(size=(0.03, 0.03, 0.002)))
    bpy.ops.object.empty_add(location=(0.2, 0.15, 0.01))
    parent = bpy.context.object
    bpy.ops.mesh.primitive_torus_add(major_radius=0.08, minor_radius=0.01, location=(0, 0, 0))
    bpy.context.object.parent = parent
    bpy.context.object.modifiers.new("stack", "ARRAY").relative_offset_displace = (0, 0, 1)
    ops.step(by=1)
    reopen(folder / "scene.blend")
    plate, ring = export(folder / "out")["img1"].objects
    assert (ring.shape, ring.symmetry) == ("mesh", "none")
    assert same_box(ring, solid(size=(0.18, 0.18, 0.04)).transformed(POSE))
    assert plate.occlusion < 0.1  # it is seen through the hole


def operators_work_in_edit_mode_and_an_edited_box_becomes_a_mesh(folder):
    import bmesh

    begin(folder)
    box = draw(solid())
    bpy.ops.object.mode_set(mode="EDIT")
    max(bmesh.from_edit_mesh(box.data).verts, key=lambda vertex: sum(vertex.co)).co.z += 1
    (obj,) = export(folder / "out")["img1"].objects
    assert obj.shape == "mesh" and abs(obj.size[2] - 0.1) < 1e-4
    bpy.ops.object.mode_set(mode="EDIT")
    ops.step(by=1)
    assert bpy.context.mode == "OBJECT" and not posed()


def an_unlabelled_object_hides_others_without_being_exported(folder):
    begin(folder)
    draw(solid())
    draw(solid(size=(0.2, 0.02, 0.12), at=(0.22, 0.05)))
    hidden = export(folder / "out")["img1"].objects[0].occlusion
    fields().labelled = False
    assert hidden > 0.1 and [t.occlusion for t in export(folder / "out")["img1"].objects] == [hidden]


def cameras_of_different_sizes_share_an_arrangement_and_can_be_looked_through(folder):
    from bpy_extras.object_utils import world_to_camera_view
    from mathutils import Vector

    begin(folder)
    draw(solid())
    ops.add_camera(directory=str(folder / "side"))
    ops.type_intrinsics(fx=310, fy=290, cx=110, cy=170)
    bpy.context.view_layer.update()
    viewpoint, scene = photo().viewpoint, bpy.context.scene
    x, y, _ = world_to_camera_view(scene, scene.camera, Vector(viewpoint.eye + viewpoint.rays((30, 50))))
    assert np.allclose((x * 240 - 0.5, (1 - y) * 320 - 0.5), (30, 50), atol=0.01)
    ops.clear_intrinsics()
    calibrate(MOVED)
    frames = export(folder / "out")
    assert (frames["side/img1"].camera.width, frames["img1"].camera.width) == (240, 320)
    assert same_box(frames["side/img1"].objects[0], solid().transformed(MOVED))
    assert same_box(frames["img1"].objects[0], solid().transformed(POSE))
    assert [p.name for p in project().photos][:3] == ["img1", "side/img1", "img2 ü 写真"]


def a_photo_joins_the_previous_arrangement_and_can_be_removed_again(folder):
    begin(folder)
    draw(solid())
    ops.step(by=1)
    ops.join()
    calibrate(MOVED)
    assert same_box(export(folder / "out")["img2 ü 写真"].objects[0], solid().transformed(MOVED))
    ops.remove()
    ops.step(by=-1)
    assert [p.name for p in project().photos] == ["img1", "img10"] and len(posed()) == 1
    ops.remove()
    ops.remove()
    load(folder / "side")
    assert len(project().photos) == 3


def undo_takes_back_an_object_and_a_calibration(folder):
    load(folder / "photos")
    bpy.ops.ed.undo_push()
    calibrate()
    bpy.ops.ed.undo_push()
    draw(solid())
    bpy.ops.ed.undo()
    assert not posed() and photo().viewpoint.table
    bpy.ops.ed.undo()
    assert not photo().viewpoint.table
    bpy.ops.ed.redo()
    bpy.ops.ed.redo()
    assert same_box(posed()[0], solid())
