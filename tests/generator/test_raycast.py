import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from primitivepose.generator.raycast import compiler
from primitivepose.generator.raycast.render import render_pair, render_views
from primitivepose.generator.scene import Body, Light, Material
from primitivepose.generator.surfaces.textures import BANK_SIZE, pick_texture, texture
from primitivepose.geometry import intersect
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import invert, orbit, rigid, transform_points
from primitivepose.geometry.visibility import trace_instances
from support.raycast import CAMERA, random_objects, scene_of, solid, tiny_scene

PRINTED = pick_texture(np.random.default_rng(0), "printed")


def unlit(scene):
    """The scene showing its bare textures."""
    return replace(scene, ambient=(1, 1, 1), lights=(replace(scene.lights[0], colour=(0, 0, 0)),))


def naive_depth(scene, right=False):
    camera, pose = scene.camera, scene.world_to_camera
    if right:
        camera, pose = camera.right_eye(), rigid(np.eye(3), (-camera.baseline, 0, 0)) @ pose
    depth, _ = trace_instances(camera, [body.obj.transformed(pose) for body in scene.bodies])
    return np.where(np.isinf(depth), np.nan, depth)


def naive_hit(primitive, origins, directions):
    to_unit = primitive.rotation / (primitive.size / 2)
    ray = (*((origins - primitive.translation) @ to_unit).T, *(directions @ to_unit).T)
    if primitive.shape == "cylinder":
        return intersect.hit_cylinder(*ray, primitive.taper, primitive.bore)
    return getattr(intersect, f"hit_{primitive.shape}")(*ray)


def naive_light(scene):
    """The first light's cosine at each pixel, 0 in shadow; normals come from neighbouring rays' hits."""
    camera, to_world = scene.camera, invert(scene.world_to_camera)
    primitives = [part for body in scene.bodies for part in body.obj.primitives()]
    pixels = np.mgrid[: camera.height, : camera.width][::-1].reshape(2, -1).T
    eye, sun = to_world[:3, 3], scene.lights[0].direction

    def points(offset):
        rays = transform_points(to_world, camera.rays(pixels + offset)) - eye
        return eye + rays * np.min([naive_hit(part, eye, rays) for part in primitives], axis=0)[:, None]

    with np.errstate(all="ignore"):
        point = points((0, 0))
        normal = np.cross(points((0, 1e-4)) - point, points((1e-4, 0)) - point)
        normal /= np.linalg.norm(normal, axis=1, keepdims=True)
        free = np.isinf([naive_hit(part, point + 1e-5 * normal, sun) for part in primitives]).all(axis=0)
    return (np.maximum(normal @ sun, 0) * free).reshape(camera.height, camera.width)


@pytest.mark.parametrize(("seed", "count"), [(0, 9), (1, 9), (2, 30), (3, 300)])
def test_both_eyes_depth_is_that_of_the_numpy_caster(seed, count):
    scene = scene_of(random_objects(seed, count), pose=orbit((0, 0, 0.1), 0.9, seed, 0.15 + 0.2 * seed, 0.1))
    views = render_views(scene, right_depth=True)
    for depth, right in (views.depth, False), (views.right_depth, True):
        assert np.isclose(depth, naive_depth(scene, right), rtol=1e-4, equal_nan=True).mean() > 0.9995


@pytest.mark.parametrize(("seed", "count"), [(0, 12), (1, 12), (2, 210)])
def test_shading_and_shadows_follow_the_scenes_formula(seed, count):
    scene = scene_of(random_objects(seed, count))
    albedo, light = render_pair(unlit(scene))[0], naive_light(scene)
    expected = albedo * (scene.ambient + light[..., None] * scene.lights[0].colour)
    met = np.isfinite(light)
    assert 0.03 < (light[met] == 0).mean() < 0.9
    assert (np.abs(render_pair(scene)[0] - expected).max(axis=2)[met] < 1.5).mean() > 0.997


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("doffs", [0.0, 9.25])
def test_the_right_image_warped_by_true_disparity_lines_up_best_at_zero_shift(doffs, antialias):
    camera = Camera(320, 200, 280.0, 280.0, 131.0, 112.5, baseline=0.08, doffs=doffs)
    left, right, depth, right_depth = render_views(scene_of(random_objects(4), camera), antialias, True)
    y, x = np.mgrid[:200, :320].astype(np.float32)
    x -= camera.depth_to_disparity(depth)
    seen = np.abs(cv2.remap(right_depth, x, y, cv2.INTER_LINEAR) / depth - 1) < 0.002
    errors = {
        (dx, dy): cv2.absdiff(cv2.remap(right, x + dx, y + dy, cv2.INTER_CUBIC), left)[seen].mean()
        for dx in (-1, -0.1, 0, 0.1, 1)
        for dy in (-0.1, 0, 0.1)
    }
    assert seen.mean() > 0.7
    assert min(errors, key=errors.get) == (0, 0)
    assert errors[0, 0] < min(1.5, errors[1, 0] / 3)


@pytest.mark.parametrize("side", [256, 64])
def test_a_face_shows_its_texture_upright_at_its_size_in_metres_and_averaged_from_afar(side):
    box = solid(1, "cuboid", (0.5, 0.2, 0.5), (0, 0.1, 0))
    camera = Camera(side, side, 2.0 * side, 2.0 * side, side / 2 - 0.5, side / 2 - 0.5, 0.1)
    scene = unlit(scene_of([box], camera, orbit((0, 0, 0), 1, 0, 0)))
    left, _ = render_pair(replace(scene, bodies=(Body(box, (Material(PRINTED, 0.5, (0.5, 0.5)),)),)))
    assert (
        cv2.absdiff(left, cv2.resize(texture(PRINTED), (side, side), interpolation=cv2.INTER_AREA)).max() <= 1
    )


def test_a_cylinders_texture_is_wrapped_round_its_wall():
    radius, image = 0.2, cv2.GaussianBlur(texture(PRINTED), (0, 0), 0.5)
    can = solid(1, "cylinder", (2 * radius, 2 * radius, 1), (0, 0, 0))
    camera, pose = Camera(200, 100, 600.0, 600.0, 99.5, 49.5, 0.1), orbit((0, 0, 0), 1, 1.2, 0)
    scene = replace(unlit(scene_of([], camera, pose)), bodies=(Body(can, (Material(PRINTED, 0.6),)),))
    left, _, depth, _ = render_views(scene)
    rays = camera.rays(np.mgrid[:100, :200][::-1].transpose(1, 2, 0))
    x, y, z = transform_points(invert(pose), rays * depth[..., None]).astype(np.float32).transpose(2, 0, 1)
    u, v = np.arctan2(y, x) * radius / 0.6 * 256 - 0.5, -z / 0.6 * 256 - 0.5
    assert cv2.absdiff(left, cv2.remap(image, u, v, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP)).mean() < 2


@pytest.mark.parametrize("eye", [0, 1])
def test_a_highlight_lies_where_each_eye_sees_the_light_mirrored(eye):
    camera, light = replace(CAMERA, baseline=0.2), Light(np.array([0.0, 0.6, 0.8]), (0.4, 0.4, 0.4))
    pose = orbit((0, 0, 0), 1, 0, 0.9)
    floor = [solid(0, "cuboid", (9, 9, 0.1), (0, 0, -0.05))]
    matt, glossy = (
        render_pair(scene_of(floor, camera, pose, gloss=g, lights=(light,)))[eye] for g in (0, 0.5)
    )
    shine = (glossy.astype(float) - matt).max(axis=2)
    mirrored = (camera, camera.right_eye())[eye].project(pose[:3, :3] @ (light.direction * (1, 1, -1)))
    assert shine.max() == pytest.approx(0.5 * 0.4 * 255, abs=1)
    assert np.argwhere(shine > 45).mean(axis=0)[::-1] == pytest.approx(mirrored, abs=0.5)


def test_antialiasing_changes_only_outlines_and_brings_them_nearer_a_finer_render():
    scene = unlit(scene_of(random_objects(5), kind="plain"))
    fine, _ = render_pair(replace(scene, camera=CAMERA.resized(6 * CAMERA.width, 6 * CAMERA.height)))
    truth = cv2.resize(fine, (CAMERA.width, CAMERA.height), interpolation=cv2.INTER_AREA)
    rough, smooth = render_views(scene), render_views(scene, antialias=True)
    assert 0.01 < (rough.left != smooth.left).any(axis=2).mean() < 0.2
    assert cv2.norm(smooth.left, truth) < 0.5 * cv2.norm(rough.left, truth)
    np.testing.assert_array_equal(rough.depth, smooth.depth)


def test_a_crop_by_a_far_principal_point_is_that_part_of_the_whole_image():
    whole = Camera(1200, 700, 900.0, 900.0, 599.5, 349.5, 0.06)
    crop = replace(whole, width=97, height=61, cx=whole.cx - 1003, cy=whole.cy - 555)
    scene = scene_of(random_objects(6, 40), whole)
    for big, small in zip(render_pair(scene), render_pair(replace(scene, camera=crop)), strict=True):
        assert (cv2.absdiff(big[555:616, 1003:1100], small) <= 1).mean() > 0.999


def test_faces_in_one_plane_do_not_speckle():
    floor, inlay = (
        solid(0, "cuboid", (9, 9, 0.1), (0, 0, -0.05)),
        solid(0, "cylinder", (1, 1, 0.6), (0, 0, -0.3)),
    )
    np.testing.assert_array_equal(render_pair(scene_of([floor, inlay])), render_pair(scene_of([floor])))


def test_an_empty_scene_is_all_sky_with_no_depth():
    left, right, depth, right_depth = render_views(scene_of([]), antialias=True)
    assert (left == (51, 102, 153)).all() and (right == left).all()
    assert np.isnan(depth).all() and right_depth is None


def test_a_camera_inside_a_box_sees_its_walls():
    scene = scene_of([solid(0, "cuboid", (3, 3, 3), (0, 0, 0))])
    np.testing.assert_allclose(render_views(scene).depth, naive_depth(scene), rtol=1e-5)


def test_threads_render_the_same_images():
    scenes = [scene_of(random_objects(seed), kind="leaves") for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(render_pair, scenes)), [render_pair(s) for s in scenes])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"camera": replace(CAMERA, baseline=None)}, "no baseline"),
        ({"bodies": (Body(random_objects(0)[0], (Material(BANK_SIZE, 1),)),)}, "no texture"),
    ],
)
def test_a_faulty_scene_is_refused_by_name(change, message):
    with pytest.raises(UserError, match=message):
        render_pair(replace(scene_of([]), **change))


@pytest.mark.parametrize(("device", "message"), [("gpu", "use cpu, cuda"), ("cuda:999", "(?i)cuda")])
def test_a_device_that_is_not_there_is_refused(device, message):
    with pytest.raises(UserError, match=message):
        render_pair(scene_of([]), device=device)


def test_replacing_the_intersections_changes_the_key_of_the_kernel_cache(tmp_path, monkeypatch):
    before, copy = compiler.cache_key(), Path(shutil.copy2(intersect.__file__, tmp_path))
    monkeypatch.setattr(intersect, "__file__", str(copy))
    assert compiler.cache_key() == before
    copy.touch()
    assert compiler.cache_key() != before


def test_the_cuda_kernel_in_the_simulator_renders_what_the_cpu_does(tmp_path):
    script = (
        "import sys, numpy; from support.raycast import tiny_scene\n"
        "from primitivepose.generator.raycast.render import render_views\n"
        "numpy.savez(sys.argv[1], *render_views(tiny_scene(), True, True, 'cuda'))"
    )
    variables = os.environ | {"NUMBA_ENABLE_CUDASIM": "1", "PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "-c", script, tmp_path / "views.npz"], env=variables, check=True)
    simulated, compiled = (
        list(np.load(tmp_path / "views.npz").values()),
        render_views(tiny_scene(), True, True),
    )
    assert 0 < np.isnan(compiled.depth).mean() < 0.6
    np.testing.assert_allclose(simulated[:2], compiled[:2], atol=1)
    np.testing.assert_allclose(simulated[2:], compiled[2:], rtol=1e-4)
