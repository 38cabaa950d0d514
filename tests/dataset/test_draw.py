import itertools
from dataclasses import replace

import numpy as np
import pytest

from primitivepose.dataset.draw import draw_objects, draw_segments, object_colour, project_segments
from primitivepose.dataset.frame import Frame
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.shapes import BOX_EDGES, PosedObject
from primitivepose.geometry.transforms import axis_rotation

CAMERA = Camera(160, 120, 150.0, 150.0, 79.5, 59.5)


def box(translation, size=(0.4, 0.3, 0.2), id=1):
    pose = {"rotation": axis_rotation(1, 0.5) @ axis_rotation(0, 0.4), "translation": np.array(translation)}
    return PosedObject(id=id, name="box", shape="cuboid", symmetry="box", size=np.array(size), **pose)


def distances(segments, shape):
    """Of every pixel to the nearest segment."""
    pixels = np.indices(shape)[::-1].transpose(1, 2, 0)[:, :, None]
    start, way = segments[:, 0], segments[:, 1] - segments[:, 0]
    fraction = np.clip(((pixels - start) * way).sum(-1) / np.maximum((way**2).sum(-1), 1e-12), 0, 1)
    return np.linalg.norm(pixels - start - fraction[..., None] * way, axis=-1).min(axis=-1)


@pytest.mark.parametrize("thickness", [1, 1.5, 3.2, 9])
def test_lines_match_a_test_of_every_pixel(thickness):
    rng = np.random.default_rng(0)
    for _ in range(20):
        segments = rng.uniform(-15, 75, (4, 2, 2))
        segments[0, 1] = segments[0, 0]
        canvas = np.zeros((40, 60, 3), np.uint8)
        draw_segments(canvas, segments, (255, 0, 0), thickness)
        wanted = 255 * np.clip(thickness / 2 + 0.5 - distances(segments, (40, 60)), 0, 1)
        assert np.abs(canvas[..., 0] - wanted).max() <= 1 and not canvas[..., 1:].any()


def test_clipping_keeps_exactly_what_is_in_front_of_the_camera_and_in_the_image():
    rng, fractions = np.random.default_rng(1), np.linspace(0, 1, 2000)[:, None]
    for segment in rng.uniform(-1, 1, (200, 2, 3)):
        points = segment[0] + fractions * (segment[1] - segment[0])
        pixels = CAMERA.project(points[points[:, 2] > 1e-3])
        pixels = pixels[((pixels > 0) & (pixels < (160, 120))).all(axis=1)]
        clipped = project_segments(CAMERA, segment[None])
        assert (np.abs(clipped - (80, 60)) < (100, 80)).all()
        if len(pixels):
            ((a, b),) = clipped
            detour = (
                np.linalg.norm(pixels - a, axis=1)
                + np.linalg.norm(pixels - b, axis=1)
                - np.linalg.norm(b - a)
            )
            assert detour.max() < 1e-6


def test_a_box_is_drawn_on_its_edges_in_its_colour_on_a_copy():
    image, obj = np.full((120, 160, 3), 90, np.uint8), box((0, 0, 1), id=3)
    drawn = draw_objects(image, Frame(CAMERA, (obj,)), thickness=2)
    away = distances(CAMERA.project(obj.corners()[np.array(BOX_EDGES)]), (120, 160))
    changed = (drawn != 90).any(axis=2)
    assert changed[away < 0.5].all() and not changed[away > 2.5].any() and (image == 90).all()
    solid = (drawn[away < 0.5] == object_colour(3)).all(axis=1).mean()
    assert 0.6 < solid < 0.9  # the three edges at the back are fainter


@pytest.mark.filterwarnings("error")
def test_boxes_behind_or_far_beside_the_camera_leave_no_mark_and_one_around_it_does():
    image = np.zeros((120, 160, 3), np.uint8)
    assert not draw_objects(image, Frame(CAMERA, (box((0, 0, -1)), box((1e9, 0, 1), id=2)))).any()
    assert draw_objects(image, Frame(CAMERA, (box((0, 0, 0), (0.2, 0.2, 1)),))).any()


def test_a_scaled_grey_or_transparent_image_gets_the_same_box():
    frame = Frame(CAMERA, (box((0.1, 0, 1)),))
    small = draw_objects(np.zeros((60, 80), np.uint8), frame)
    np.testing.assert_array_equal(
        small, draw_objects(small * 0, Frame(CAMERA.resized(80, 60), frame.objects))
    )
    with_alpha = draw_objects(np.zeros((60, 80, 4), np.uint8), frame)
    np.testing.assert_array_equal(with_alpha[..., :3], small)
    assert with_alpha[..., 3].max() == 255


def test_the_first_dozen_ids_have_clearly_different_colours():
    colours = np.array([object_colour(id) for id in range(1, 13)])
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(colours, 2)) > 50


def test_a_cylinder_is_drawn_round_and_names_stay_in_the_image():
    image = np.zeros((CAMERA.height, CAMERA.width, 3), np.uint8)
    can = replace(box((0, 0, 1), (0.3, 0.3, 0.1)), shape="cylinder", name="Dose ü 写真")
    plain = draw_objects(image, Frame(CAMERA, (can,)), thickness=2)
    rim, corner = np.rint(CAMERA.project(np.array([[0.106, 0.106, 0.95], [0.15, 0.15, 0.95]]))).astype(int)
    assert plain[rim[1], rim[0]].any() and not plain[corner[1], corner[0]].any()
    at_the_edge = Frame(CAMERA, (replace(can, translation=CAMERA.rays((0, 0))),))
    label = (draw_objects(image, at_the_edge, names=True) != draw_objects(image, at_the_edge)).any(axis=2)
    assert label[:12, :50].mean() > 0.6 and not label[20:].any()
