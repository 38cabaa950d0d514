"""Loading, saving, importing and exporting. Each case runs inside Blender, on its own copy of the files."""

import json
import shutil
from dataclasses import replace

import bpy
import numpy as np

from primitivepose.dataset.folder import find_frames
from primitivepose.dataset.frame import read_frame, write_frame
from primitivepose.geometry.transforms import CV_TO_BLENDER, invert, orbit
from support.addon_inside import (
    POSE,
    addon,
    begin,
    calibrate,
    draw,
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
    solid,
)
from support.addon_user import MODULE


def assert_same_labels(found, truth):
    assert found.camera == truth.camera and (found.world_to_camera is None) == (truth.world_to_camera is None)
    for a, b in zip(found.objects, truth.objects, strict=True):
        assert (a.id, a.name, a.shape, a.symmetry) == (b.id, b.name, b.shape, b.symmetry)
        assert max(np.linalg.norm(a.translation - b.translation), *abs(a.size - b.size)) < 1e-5
        assert np.degrees(np.linalg.norm(a.rotation - b.rotation)) < 0.001
        assert abs(a.occlusion - b.occlusion) < 0.01 and abs(a.truncation - b.truncation) < 0.01
        assert all(same_box(p, q, 1e-5) and p.bore == q.bore for p, q in zip(a.parts, b.parts, strict=True))


def generated_frames_survive_import_saving_moving_the_folder_and_export(folder):
    work = folder / "work"
    shutil.copytree(folder / "frames", work / "frames")
    load(work / "frames")
    for _ in project().photos:  # looking at a frame must not make its objects settle elsewhere
        assert posed()
        ops.step(by=1)
    bpy.ops.wm.save_mainfile(filepath=str(work / "scene.blend"))
    work = work.rename(folder / "moved ü")
    bpy.ops.wm.open_mainfile(filepath=str(work / "scene.blend"))
    frames = export(work / "out")
    for path in find_frames(work / "frames"):
        name = path.relative_to(work / "frames").as_posix()[:-5]
        found, truth = frames.pop(name), read_frame(path)
        assert_same_labels(found, truth)
        assert found.depth_scale == truth.depth_scale and found.extra["seed"] == truth.extra["seed"]
        for kind, file in truth.files.items():
            assert ((work / "out" / name).parent / found.files[kind]).samefile(path.parent / file)
    assert not frames and not list(work.glob("*.blend1"))


def occlusion_by_structure_lasts_until_the_object_is_moved(folder):
    load(folder / "frames", "wall.json")
    truth = read_frame(folder / "frames" / "wall.json").objects[0]
    first, second = (obj for obj, _ in photo().arrangement.read())
    second.location.y += 0.02
    assert (
        truth.occlusion > 0.2
        and abs(export(folder / "out")["wall"].objects[0].occlusion - truth.occlusion) < 0.01
    )
    first.location.y += 0.1
    assert export(folder / "out")["wall"].objects[0].occlusion == 0


def a_detectors_frames_are_a_draft_for_calibrated_photos_and_spare_annotated_ones(folder):
    begin(folder)
    draw(solid())
    draft = replace(solid(at=(0.1, 0.1), floor=0.01), id=7, score=0.8).transformed(POSE)
    for name, frame in export(folder / "out").items():
        write_frame(
            folder / "found" / f"{name}.json",
            replace(frame, objects=(draft,), world_to_camera=None, extra={}),
        )
    load(folder / "found")
    assert len(project().photos) == 3 and photo().viewpoint.table
    ops.next_object()
    fields().resting = fields().done = True
    frames = export(folder / "out")
    assert [(t.id, t.score) for name in sorted(frames) for t in frames[name].objects] == [
        (1, None),
        (7, 0.8),
        (7, None),
    ]
    assert same_box(frames["img2 ü 写真"].objects[0], solid(at=(0.1, 0.1)).transformed(POSE))


def a_frame_without_a_table_or_an_image_keeps_its_poses_when_calibrated(folder):
    truth = replace(read_frame(folder / "frames" / "wall.json"), world_to_camera=None, files={})
    write_frame(folder / "bare" / "a.json", truth)
    load(folder / "bare")
    assert_same_labels(export(folder / "out")["a"], truth)
    calibrate()
    found = export(folder / "out")["a"]
    assert found.world_to_camera is not None and not found.files
    assert_same_labels(replace(found, world_to_camera=None), truth)


def views_of_the_same_objects_share_an_arrangement(folder):
    frame = replace(read_frame(folder / "frames" / "wall.json"), files={})
    for index, pose in enumerate((POSE, orbit((0, 0, 0), 1, 2, 0.6))):
        objects = tuple(t.transformed(pose @ invert(frame.world_to_camera)) for t in frame.objects)
        write_frame(folder / "views" / f"{index}.json", replace(frame, objects=objects, world_to_camera=pose))
    load(folder / "views")
    first, second = project().photos
    assert first.arrangement == second.arrangement and len(posed()) == 2


def turned_and_deep_photos_are_read_as_viewers_show_them(folder):
    load(folder / "formats")
    upright = np.load(folder / "upright.npy")
    assert len(project().photos) == 12
    for each in project().photos:
        assert each.viewpoint.size == (240, 320), each.name
        pixels = addon("annotate.blend.images").read_pixels(each.image)
        assert np.abs(pixels[..., :3].astype(int) - upright).mean() < 2, each.name
    calibrate()
    assert len(export(folder / "out")) == 12
    overlay = bpy.data.images.load(str(folder / "out" / "exif6.overlay.jpg"))
    assert (
        np.abs(addon("annotate.blend.images").read_pixels(overlay)[..., :3].astype(int) - upright).mean() < 3
    )


def names_never_collide_and_nothing_of_others_is_written_over(folder):
    for name in ("img1.jpg", "IMG1.bmp", "dataset.png", "img1.overlay.png"):
        shutil.copy(folder / "photos" / "img1.png", folder / "photos" / name)
    begin(folder)
    names = list(export(folder / "out"))
    assert len({name.casefold() for name in names}) == 7 == len(list((folder / "out").rglob("*.overlay.jpg")))
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    load(folder / "frames", "wall.json")
    truth = (folder / "frames" / "wall.json").read_bytes()
    ops.export(directory=str(folder / "frames"))
    assert (folder / "frames" / "wall.json").read_bytes() == truth


def exporting_only_done_photos_removes_the_unfinished_frames_of_an_earlier_export(folder):
    begin(folder)
    fields().gt_yml = True
    draw(solid())
    ops.step(done=True)
    draw(solid())
    assert len(export(folder / "out")) == 3
    fields().only_done = True
    assert list(export(folder / "out")) == ["img1"]
    names = sorted(path.name for path in (folder / "out").glob("[!.]*"))
    assert names == ["img1.json", "img1.overlay.jpg", "img1_gt.yml"]
    fields().done = True
    ops.step(by=-1)
    fields().done = False
    assert sorted(export(folder / "out")) == ["img1", "img2 ü 写真"]  # a finished frame may be a colleague's


def a_folder_of_photos_and_one_exported_frame_loads_every_photo_in_order(folder):
    begin(folder)
    ops.step(by=1)
    draw(solid())
    fields().done = fields().only_done = True
    export(folder / "photos")
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    load(folder / "photos")
    assert [(p.name, p.done) for p in project().photos] == [
        ("img1", False),
        ("img2 ü 写真", True),
        ("img10", False),
    ]


def a_damaged_photo_or_frame_does_not_stop_the_rest(folder):
    (folder / "photos" / "broken.png").write_bytes(b"not an image")
    (folder / "photos" / "._img1.png").write_bytes(b"left by macOS")
    load(folder / "photos")
    assert len(project().photos) == 3
    with refused("in the project already"):
        load(folder / "photos", "img1.png")
    (folder / "bad.json").write_text("{}")
    with refused("not a frame file"):
        load(folder, "bad.json")


def an_fspy_export_calibrates_the_photos_in_its_unit(folder):
    view = CV_TO_BLENDER @ POSE
    view[:3, 3] *= 100
    parameters = {"imageWidth": 640, "imageHeight": 480, "principalPoint": {"x": 0, "y": 0}}
    parameters |= {"relativeFocalLength": 600 / 320, "viewTransform": {"rows": view.tolist()}}
    (folder / "fspy.json").write_text(json.dumps(parameters))
    load(folder / "photos")
    ops.import_fspy(filepath=str(folder / "fspy.json"), unit="cm")
    frame = export(folder / "out")["img10"]
    assert frame.camera.fx == 300 and np.allclose(frame.world_to_camera, POSE)

    state, image = (
        json.dumps({"cameraParameters": parameters | {"imageWidth": 320, "imageHeight": 240}}),
        folder / "photos" / "img1.png",
    )
    header = np.array([1, len(state), image.stat().st_size], "<u4").tobytes()
    (folder / "table.fspy").write_bytes(b"fspy" + header + state.encode() + image.read_bytes())
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    ops.import_fspy(filepath=str(folder / "table.fspy"), unit="cm")
    reopen(folder / "scene.blend")
    frame = export(folder / "packed")["table"]
    assert (folder / "packed" / frame.files["left"]).read_bytes() == image.read_bytes()


def objects_of_an_fspy_project_with_no_scale_are_exported_only_once_it_has_one(folder):
    view = CV_TO_BLENDER @ POSE
    view[:3, 3] *= 7
    parameters = {"imageWidth": 320, "imageHeight": 240, "principalPoint": {"x": 0, "y": 0}}
    parameters |= {"relativeFocalLength": 300 / 160, "viewTransform": {"rows": view.tolist()}}
    state = {"globalSettings": {}, "calibrationSettingsBase": {"referenceDistanceAxis": None}}
    (folder / "fspy.json").write_text(json.dumps(state | {"cameraParameters": parameters}))
    load(folder / "photos")
    ops.import_fspy(filepath=str(folder / "fspy.json"))
    draw(solid())
    with refused("no scale"):
        addon("annotate.blend.exporting").photo_frame(photo())
    ops.import_fspy(filepath=str(folder / "fspy.json"), height=invert(POSE)[2, 3])
    (frame,) = (frame for frame in export(folder / "out").values() if frame.objects)
    assert np.allclose(frame.world_to_camera, POSE, atol=1e-6)
    assert same_box(frame.objects[0], solid().transformed(POSE))


def a_scene_of_the_authors_tool_is_adopted_and_its_gt_yml_comes_back(folder):
    scene = bpy.context.scene
    scene.unit_settings.scale_length = 0.01
    scene.render.resolution_x, scene.render.resolution_y = 1280, 960
    camera = scene.camera
    camera.location, camera.rotation_euler, camera.data.lens = (0, -100, 80), (np.radians(55), 0, 0), 18
    camera.data.shift_x = 0.05
    for name in ("img10.png", "img1.png"):
        camera.data.background_images.new().image = bpy.data.images.load(str(folder / "photos" / name))
    pool, inner = bpy.data.collections.new("POSE_OBJECTS"), bpy.data.collections.new("round")
    scene.collection.children.link(pool)
    pool.children.link(inner)
    for add, collection in (("cube", pool), ("cylinder", inner), ("uv_sphere", inner), ("cone", pool)):
        getattr(bpy.ops.mesh, f"primitive_{add}_add")(location=(-30 * len(pool.all_objects) + 20, 10, 15))
        obj = bpy.context.object
        obj.scale, obj.hide_render = (5, 5, 5), add == "cone"
        obj.users_collection[0].objects.unlink(obj)
        collection.objects.link(obj)
    ops.adopt()
    fields().gt_yml = True
    frames = export(folder / "out")
    frame = frames["img1"]
    assert not frames["img10"].objects and len(project().known_objects.objects) == 4 == len(pool.all_objects)
    assert [t.shape for t in frame.objects] == ["cuboid", "cylinder", "sphere"]
    assert np.allclose((frame.camera.fx, frame.camera.cx), (160, 143.5))
    assert np.allclose(
        [*frame.objects[0].translation, *frame.objects[0].size],
        (0.2, -0.0985, 1.2739, 0.1, 0.1, 0.1),
        atol=1e-4,
    )
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    load(folder / "out", "img1_gt.yml")
    assert all(map(same_box, export(folder / "again")["img1"].objects, frame.objects)) and len(posed()) == 3


def a_file_of_the_first_format_opens_and_a_later_format_is_refused(folder):
    bpy.ops.wm.open_mainfile(filepath=str(folder / "format1.blend"))
    assert (
        project().photos[0].viewpoint.handles.first_side == 0.4 and len(project().known_objects.read()) == 1
    )
    frames = export(folder / "out")
    assert same_box(frames["img1"].objects[0], solid().transformed(POSE))
    assert frames["img1"].extra["annotation"] == {"done": True}
    assert [len(t.parts) for t in frames["mug"].objects] == [2]
    project().record["format"] += 1
    with refused("later PrimitivePose"):
        load(folder / "side")


def the_addon_unregisters_without_a_trace(folder):
    def traces():
        handlers = [
            h
            for name in dir(bpy.app.handlers)
            if isinstance(hs := getattr(bpy.app.handlers, name), list)
            for h in hs
        ]
        keys = bpy.context.window_manager.keyconfigs.addon
        names = [*dir(bpy.types), *dir(bpy.types.Scene), *bpy.types.Scene.bl_rna.properties.keys()]
        names += [handler.__module__ for handler in handlers] + [f"primitivepose.{name}" for name in dir(ops)]
        names += [item.idname for keymap in (keys.keymaps if keys else ()) for item in keymap.keymap_items]
        return sorted(name for name in names if "primitivepose" in name.lower())

    begin(folder)
    installed = traces()
    bpy.ops.preferences.addon_disable(module=MODULE)
    left = traces()
    bpy.ops.preferences.addon_enable(module=MODULE)
    assert installed and not left and traces() == installed, left
