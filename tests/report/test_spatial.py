"""Frames as GLB, .blend and Rerun files."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from primitivepose._viewing import save_3d
from primitivepose.dataset.storage import save_sample
from primitivepose.generator.blender.process import BlenderProcess
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import invert
from primitivepose.report.listing import list_frames
from primitivepose.report.spatial import overview
from primitivepose.system.extras import has_extra
from support.run import primitivepose
from support.walks import BOX, CAN, OBJECTS, looking, view

POSES = [looking(azimuth) for azimuth in (0, 40, 80)]
TO_Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("walk")
    for at, pose in enumerate(POSES):
        sample = view(pose)
        objects = tuple(obj.transformed(pose) for obj in OBJECTS)
        frame = replace(sample.frame, objects=objects, scene="walk", stamp=at / 30)
        save_sample(folder / f"{at}.json", replace(sample, frame=frame), ["left", "depth"])
    return folder


def test_a_glb_has_the_cloud_each_box_once_and_the_cameras_in_one_world(walk, tmp_path):
    assert primitivepose("view", walk, "--out", tmp_path / "a.glb").stdout == f"{tmp_path / 'a.glb'}\n"
    parts = trimesh.load(tmp_path / "a.glb").geometry
    assert set(parts) == {"cloud", "cameras", "path", "001 cuboid", "002 cylinder", "003 sphere"}
    cloud, corners, path = (parts[name].vertices @ TO_Z_UP for name in ("cloud", "001 cuboid", "path"))
    assert np.median(np.abs(cloud[:, 2])) < 0.001 and cloud[:, 2].max() == pytest.approx(
        CAN.size[2], abs=0.002
    )
    brightness = parts["cloud"].colors[:, :3].mean(axis=1)
    assert brightness[cloud[:, 2] > 0.02].mean() > 3 * brightness[cloud[:, 2] < 0.001].mean()
    for drawn, true in ((corners, BOX.corners()), (path, [invert(pose)[:3, 3] for pose in POSES])):
        assert np.linalg.norm(drawn[:, None] - true, axis=2).min(axis=0).max() < 1e-5


def test_a_large_cloud_is_thinned_evenly(walk, monkeypatch):
    monkeypatch.setattr(overview, "MAX_POINTS", 5000)
    cloud = overview.gather(sorted(walk.glob("*.json"))).cloud
    assert 2500 < len(cloud.points) <= 5000 and set(cloud.cameras) == {0, 1, 2}


def test_a_folder_of_several_scenes_needs_a_choice_and_a_frame_needs_no_pose(tmp_path):
    sample = view(POSES[0])
    for name, scene in enumerate("aab"):
        save_sample(tmp_path / f"{name}.json", replace(sample, frame=replace(sample.frame, scene=scene)), [])
    with pytest.raises(UserError, match="holds one scene"):
        save_3d(tmp_path, tmp_path / "a.glb")
    assert overview.choose_scene(list_frames(tmp_path), 1) == [tmp_path / "0.json", tmp_path / "1.json"]
    save_sample(tmp_path / "c.json", view(POSES[0], posed=False), ["depth"])
    cloud = trimesh.load(save_3d(tmp_path / "c.json", tmp_path / "c.glb")).geometry["cloud"].vertices
    assert (cloud[:, 2] < 0).all()  # ahead of a glTF camera


@pytest.mark.parametrize("blender", [None, shutil.which("blender")], ids=["bpy", "program"])
def test_a_blend_opens_on_the_first_camera_with_the_cloud_and_the_boxes(walk, tmp_path, blender):
    path = save_3d(walk, tmp_path / "a.blend", blender=blender)
    look = f"""(bpy := __import__("bpy")).ops.wm.open_mainfile(filepath={str(path)!r}) and (
        sorted(bpy.data.objects.keys()), list(bpy.context.scene.camera.location),
        list(bpy.data.objects["001 cuboid"].scale), len(bpy.data.meshes["cloud"].color_attributes[0].data))"""
    with BlenderProcess(blender) as process:
        names, place, half, colours = process.call("builtins:eval", f"({look})", {})
    assert {"0", "1", "2", "cloud", "001 cuboid", "002 cylinder", "003 sphere"} <= set(names)
    assert place == pytest.approx(invert(POSES[0])[:3, 3], abs=1e-5) and half == pytest.approx(BOX.size / 2)
    assert colours > 3 * 200_000


@pytest.mark.skipif(not has_extra("rerun"), reason="needs the rerun extra")
def test_a_rerun_file_is_written_with_no_socket_and_no_trace_in_the_users_home(walk, tmp_path):
    home, log = tmp_path / "home", tmp_path / "calls.txt"
    home.mkdir()
    watch = (
        [shutil.which("strace"), "-f", "-e", "trace=connect,sendto", "-o", log]
        if shutil.which("strace")
        else []
    )
    script = f"""import sys, primitivepose._viewing as viewing
viewing.save_3d({str(walk)!r}, "a.rrd")
assert "rerun" not in sys.modules"""
    subprocess.run([*watch, sys.executable, "-c", script], cwd=tmp_path, env={"HOME": str(home)}, check=True)
    data = (tmp_path / "a.rrd").read_bytes()
    assert data.startswith(b"RRF") and len(data) > 500_000
    assert not list(home.iterdir()) and not (watch and "AF_INET" in log.read_text())
