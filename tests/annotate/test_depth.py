from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from primitivepose.annotate.depth.cloud import Cloud
from primitivepose.annotate.depth.fitting import fit_at, refit
from primitivepose.annotate.depth.segmenting import flooded
from primitivepose.annotate.depth.side_views import side_views
from primitivepose.annotate.depth.table import find_table, same_plane, table_through, up_from_boxes
from primitivepose.annotate.objects.placing import reshaped, tip_over
from primitivepose.annotate.objects.resting import lowest
from primitivepose.annotate.objects.videos import find_stays
from primitivepose.dataset.frame import Frame
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.iou import box_iou
from primitivepose.geometry.transforms import axis_rotation, orbit, transform_points
from support.depth_scenes import CAMERA, OBJECTS, POSE, pixel_of, standing, view


def cloud_of(objects=OBJECTS, pose=POSE):
    return Cloud(CAMERA, view(objects, pose)[1])


def iou(truth, found):
    return float(box_iou(truth, found, truth.symmetry))


def test_flooding_gives_scipys_connected_components():
    rng = np.random.default_rng(0)
    for _ in range(20):
        mask, seeds = rng.random((30, 41)) < 0.6, rng.random((30, 41)) < 0.003
        labels = ndimage.label(mask)[0]
        assert (flooded(mask, seeds) == mask & np.isin(labels, labels[seeds])).all()


@pytest.mark.parametrize("seed", range(6))
def test_the_table_is_found_before_a_wall_and_each_object_by_one_click(seed):
    rng = np.random.default_rng(seed)
    pose = orbit(
        (0, 0, 0), rng.uniform(0.6, 0.8), rng.uniform(-0.4, 0.4), rng.uniform(0.5, 1), rng.normal(0, 0.1)
    )
    cloud = cloud_of((*OBJECTS, standing(0, "cuboid", (3, 0.1, 1), (0, 0.3))), pose)
    assert same_plane(find_table(cloud), pose)
    assert up_from_boxes(view(pose=pose)[0].objects) @ pose[:3, 2] > 0.999
    for obj in OBJECTS:
        found = fit_at(cloud, pose, pixel_of(obj.translation, pose))
        assert found.shape == obj.shape and iou(obj, found) > 0.85 and abs(lowest(found)) < 1e-9


def test_one_pixel_holes_do_no_harm_and_no_depth_gives_no_table():
    depth = view()[1]
    depth[::3] = depth[:, ::4] = np.nan
    assert iou(OBJECTS[0], fit_at(Cloud(CAMERA, depth), POSE, pixel_of(OBJECTS[0].translation))) > 0.8
    empty = Cloud(CAMERA, depth * np.nan)
    assert find_table(empty) is None
    with pytest.raises(UserError, match="no depth"):
        fit_at(empty, POSE, np.array([100, 100]))


def test_a_click_on_the_bare_table_is_refused():
    with pytest.raises(UserError, match="nothing stands"):
        fit_at(cloud_of(), POSE, pixel_of((0.05, -0.15, 0)))


@pytest.mark.parametrize(("base", "labelled"), [((0.2, 0.16, 0.05), True), ((0.5, 0.4, 0.05), False)])
def test_an_object_rests_on_another_or_on_a_step(base, labelled):
    below, top = (
        standing(1, "cuboid", base, (0, 0)),
        standing(2, "cuboid", (0.08, 0.06, 0.07), (0, 0), 0.05, 1),
    )
    found = fit_at(cloud_of((below, top)), POSE, pixel_of(top.translation), [below] if labelled else [])
    assert iou(top, found) > 0.85 and lowest(found) == pytest.approx(0.05, abs=0.001)


def test_a_rough_box_is_refitted_and_leaves_a_touching_neighbour_out():
    box, neighbour = (standing(1, "cuboid", (0.1, 0.08, 0.06), (x, 0)) for x in (0, 0.101))
    rough = replace(box, size=box.size * 0.8, rotation=axis_rotation(2, 0.3) @ axis_rotation(0, 0.2))
    assert iou(box, refit(cloud_of((box, neighbour)), POSE, rough, [neighbour])) > 0.85 > iou(box, rough)
    tipped = tip_over(box)
    tipped = replace(tipped, size=np.abs(tipped.rotation.T) @ box.size)
    assert np.allclose(refit(cloud_of((box,)), POSE, tipped).rotation, tipped.rotation, atol=0.05)
    with pytest.raises(UserError, match="no points"):
        refit(cloud_of(), POSE, standing(1, "cuboid", (0.05,) * 3, (0.05, -0.15)))


def test_three_clicks_give_a_plane_unless_they_are_in_line():
    cloud = cloud_of((standing(0, "cuboid", (0.4, 0.3, 0.1), (0, 0)),))
    clicks = transform_points(POSE, np.array([[-0.1, -0.1, 0.102], [0.1, -0.1, 0.099], [0, 0.1, 0.1]]))
    plane = table_through(cloud, clicks)
    assert plane[:3, 2] @ POSE[:3, 2] > 0.99999 and abs((clicks[2] - plane[:3, 3]) @ plane[:3, 2]) < 3e-4
    with pytest.raises(UserError, match="in line"):
        table_through(cloud, np.array([clicks[0], clicks[1], clicks[:2].mean(axis=0)]))


@pytest.mark.parametrize("index", range(3))
def test_a_drag_in_a_side_view_moves_a_side_slides_or_rotates(index):
    box = OBJECTS[0]
    side_view = side_views(box, POSE, np.array([[0, 0], [200, 0], [400, 0]]), 200)[index]
    middle = side_view.low + 100
    for (axis, sign), at in side_view.handles(box).items():
        outwards = (at - middle) / np.linalg.norm(at - middle)
        pulled = side_view.dragged(at, at + outwards * 0.02 * side_view.scale, 7)
        assert np.allclose(pulled.size, box.size + 0.02 * np.eye(3)[axis])
        assert np.allclose(pulled.translation, box.translation + 0.01 * sign * box.rotation[:, axis])
    assert np.allclose(side_view.project(side_view.dragged(middle, middle + 9, 7).translation), middle + 9)
    rotated = side_view.dragged(*(middle + 95 * np.eye(2)), 7)
    assert np.allclose(rotated.rotation @ box.rotation.T @ side_view.axes[0], side_view.axes[1])


@pytest.mark.parametrize("kind", ["box", "cylinder", "lying", "sphere"])
def test_another_shape_stands_where_the_box_stood(kind):
    found = reshaped(OBJECTS[0], kind)
    assert abs(lowest(found)) < 1e-9 and np.allclose(found.translation[:2], OBJECTS[0].translation[:2])
    assert np.linalg.det(found.rotation) > 0 and (kind == "box" or found.size[0] == found.size[1])


def test_an_object_stays_through_frames_that_look_elsewhere_but_not_once_it_is_gone():
    away, moved = orbit((5, 5, 0), 0.7, 0, 0.7), standing(2, "cylinder", (0.07, 0.07, 0.12), (0, 0))
    listed = [((), away), (OBJECTS, POSE), ((), away), ((OBJECTS[0], moved), POSE)]
    frames = [
        Frame(CAMERA, tuple(obj.transformed(pose) for obj in objects), pose) for objects, pose in listed
    ]
    stays = [(stay.obj.id, stay.first, stay.last) for stay in find_stays(frames)]
    assert stays == [(1, 0, 3), (2, 0, 2), (2, 3, 3), (3, 0, 2)]
