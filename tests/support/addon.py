"""Scenes, photos and Blenders for the tests of the add-on."""

import json
import os
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from primitivepose.dataset.frame import Frame, write_frame
from primitivepose.dataset.images import write_image
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import save_sample
from primitivepose.generator.labels import label_scene
from primitivepose.generator.preset import load_preset
from primitivepose.generator.raycast.render import render_pair
from primitivepose.generator.sampling import sample_scene
from primitivepose.generator.scene import Body, Material
from primitivepose.generator.surfaces.textures import pick_texture
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.shapes import PosedObject, Primitive
from primitivepose.geometry.transforms import axis_rotation, invert, orbit, transform_points
from support import depth_scenes
from support.addon_clicks import click_points

TESTS = Path(__file__).resolve().parents[1]
FURTHER = [python for python in os.environ.get("PRIMITIVEPOSE_TEST_BPY", "").split(":") if python]
BLENDERS = {"debian": shutil.which("blender") or "blender", "bpy": None} | {
    f"further{number}": python for number, python in enumerate(FURTHER, start=1)
}
SHEET = (0.42, 0.297)  # A3


def private_blender(folder):
    """Variables that keep Blender's preferences and add-ons in a folder."""
    variables = {
        f"BLENDER_USER_{kind}": folder / kind for kind in ("RESOURCES", "CONFIG", "SCRIPTS", "EXTENSIONS")
    }
    for path in variables.values():
        path.mkdir(parents=True, exist_ok=True)
    return {name: str(path) for name, path in variables.items()}


def structure(size, centre, rotation=None):
    """A plain cuboid that gets no label."""
    obj = PosedObject(
        id=0,
        name="structure",
        shape="cuboid",
        symmetry="box",
        size=np.array(size),
        translation=np.array(centre),
        rotation=np.eye(3) if rotation is None else rotation,
    )
    return Body(obj, (Material(pick_texture(np.random.default_rng(1), "plain"), 1.0),))


def seven_objects():
    """The first generated tabletop scene that shows seven objects, of all three shapes, plainly."""
    preset = load_preset("tabletop")
    preset = preset.model_copy(
        update={
            "objects": preset.objects.model_copy(update={"count": (7, 7), "size": (0.06, 0.16)}),
            "view": preset.view.model_copy(update={"elevation": (42, 50), "distance": (0.7, 0.85)}),
            "looks": preset.looks.model_copy(update={"room": {"wood": 1.0}}),
        }
    )
    for index in range(500):
        scene = sample_scene(preset, 0, index)
        if len({body.obj.shape for body in scene.bodies if body.obj.id}) == 3:
            frame = label_scene(scene).frame
            if (
                sum(t.occlusion < 0.02 and t.truncation == 0 and t.size.min() > 0.03 for t in frame.objects)
                == 7
            ):
                return scene, frame
    raise AssertionError("no scene shows seven objects plainly")


def photo_shoot(folder):
    """Write a photo of a sheet and one of seven objects. Returns the true frame, and the clicks."""
    scene, truth = seven_objects()
    camera_to_world = invert(scene.world_to_camera)
    eye, ahead, right = camera_to_world[:3, 3], camera_to_world[:3, 2], camera_to_world[:3, 0]
    turn = axis_rotation(2, np.arctan2(right[1], right[0]) + 0.35)
    sheet = structure((*SHEET, 2e-4), eye - ahead * eye[2] / ahead[2], turn)
    room = tuple(body for body in scene.bodies if not body.obj.id)
    folder.mkdir(parents=True)
    write_image(folder / "1_sheet.png", render_pair(replace(scene, bodies=(*room, sheet)), antialias=True)[0])
    write_image(folder / "2_objects.png", render_pair(scene, antialias=True)[0])

    def pixels(points):
        return scene.camera.project(transform_points(scene.world_to_camera, np.array(points))).tolist()

    clicks = [click_points(obj.transformed(camera_to_world), eye) for obj in truth.objects]
    objects = sorted((kind, pixels(points)) for kind, points in clicks)
    return truth, {"sides": SHEET, "corners": pixels(sheet.obj.corners()[[1, 5, 7, 3]]), "objects": objects}


def run_in_window(script, job, folder, size=(1100, 720)):
    """Run a scenario under Xvfb, in Debian's Blender or PRIMITIVEPOSE_TEST_WINDOW; returns its output."""
    (folder / "job.json").write_text(json.dumps(job))
    width, height = map(str, size)
    screen = f"-screen 0 {width}x{height}x24 -fbdir {folder}"
    command = ["xvfb-run", "-a", "-f", str(folder / "Xauthority"), "-s", screen]
    command += [os.environ.get("PRIMITIVEPOSE_TEST_WINDOW") or BLENDERS["debian"], "--factory-startup"]
    command += ["--enable-event-simulate", "-noaudio", "-p", "0", "0", width, height]
    command += [
        "--python-use-system-env",
        "--python-exit-code",
        "1",
        "-P",
        str(script),
        "--",
        str(folder / "job.json"),
    ]
    variables = {
        **os.environ,
        **private_blender(folder / "blender"),
        "PYTHONPATH": str(TESTS),
        "TMPDIR": str(folder),
        "BLENDER_MOUNTS": f"{TESTS}:{folder}",  # for the Blender of requirements/install-blender43.sh
    }
    with subprocess.Popen(
        command,
        env=variables,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            output = process.communicate(timeout=1500)[0]
        except BaseException:
            os.killpg(process.pid, signal.SIGTERM)
            raise
    assert process.returncode == 0 and "Traceback" not in output, output[-4000:]
    return output


def box_iou(a, b):
    """By a grid of 40^3 points in the first box."""
    ticks = (np.arange(40) + 0.5) / 40 - 0.5
    points = (np.stack(np.meshgrid(ticks, ticks, ticks), -1).reshape(-1, 3) * a.size) @ a.rotation.T
    inside = (np.abs((points + a.translation - b.translation) @ b.rotation) <= b.size / 2).all(axis=1)
    shared = inside.mean() * a.size.prod()
    return shared / (a.size.prod() + b.size.prod() - shared)


def write_photos(folder):
    """One small image in many forms."""
    y, x = np.mgrid[:320, :240]
    upright = np.stack([x, y * 0.75, 200 - x * y / 400], axis=-1).astype(np.uint8)
    np.save(folder / "upright.npy", upright)
    for name in ("img1.png", "img2 ü 写真.jpg", "img10.png"):
        write_image(folder / "photos" / name, upright.swapaxes(0, 1))
        write_image(folder / "side" / name, upright)
    (folder / "formats").mkdir()
    turns = [
        None,
        "FLIP_LEFT_RIGHT",
        "ROTATE_180",
        "FLIP_TOP_BOTTOM",
        "TRANSPOSE",
        "ROTATE_90",
        "TRANSVERSE",
        "ROTATE_270",
    ]
    image = Image.fromarray(upright)
    for orientation, turn in enumerate(turns, start=1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        stored = image.transpose(Image.Transpose[turn]) if turn else image
        stored.save(folder / "formats" / f"exif{orientation}.JPG", exif=exif, quality=95)
    for name in ("tiff.tif", "bitmap.bmp"):
        image.save(folder / "formats" / name)
    image.convert("RGBA").save(folder / "formats" / "alpha.png")
    cv2.imwrite(str(folder / "formats" / "deep.png"), upright[..., ::-1].astype(np.uint16) * 257)


def write_depth_frames(folder):
    """Four views of three objects, with no pose and no objects. The last has disparity in place of depth."""
    for index in range(4):
        frame, depth = depth_scenes.view(pose=depth_scenes.walk_pose(index) if index else depth_scenes.POSE)
        left = np.repeat(np.nan_to_num(depth * 900 % 128 + 64).astype(np.uint8)[..., None], 3, axis=2)
        maps = {"depth": depth} if index < 3 else {"disparity": frame.camera.depth_to_disparity(depth)}
        save_sample(folder / f"{index}.json", Sample(Frame(frame.camera), left=left, **maps))


def write_test_files(folder):
    """The photos, and generated frames."""
    write_photos(folder)
    write_depth_frames(folder / "depth")
    camera = ZED2.resized(448, 256)
    presets = ("tabletop", "household", "household")
    scenes = {f"000/{i}": sample_scene(load_preset(name), 3, i, camera) for i, name in enumerate(presets)}
    boxes = [structure((0.1, 0.1, 0.1), (x, 0, 0.05)) for x in (0, 0.3)]
    boxes = [replace(box, obj=replace(box.obj, id=id)) for id, box in enumerate(boxes, start=1)]
    bodies = (*boxes, structure((0.2, 0.01, 0.1), (0, -0.1, 0.05)))
    scenes["wall"] = replace(scenes["000/0"], bodies=bodies, world_to_camera=orbit((0, 0, 0), 1, 0, 0.6))
    for name, scene in scenes.items():
        sample = label_scene(scene)
        frame = replace(sample.frame, extra={"seed": 3})
        save_sample(
            folder / "frames" / f"{name}.json", replace(sample, frame=frame, left=render_pair(scene)[0])
        )
    parts = (
        Primitive(
            shape="cylinder", size=np.array([0.08, 0.08, 0.1]), translation=np.array([-0.01, 0, 0]), bore=0.9
        ),
        Primitive(shape="cuboid", size=np.array([0.02, 0.01, 0.06]), translation=np.array([0.04, 0, 0])),
    )
    mug = replace(
        boxes[0].obj, shape="composite", symmetry="none", parts=parts, size=np.array([0.1, 0.08, 0.1])
    )
    pose = scenes["wall"].world_to_camera
    write_frame(folder / "mug.json", Frame(camera, (mug.transformed(pose),), pose))
