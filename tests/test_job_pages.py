"""Follows the manual's job pages as they stand, with fewer frames and training steps."""

import json

import numpy as np
import pytest

import primitivepose as pp
from primitivepose.geometry.iou import iou_matrix
from support.detect import primitivepose, record_session
from support.manual import follow, in_blender


def best_ious(truth, frame):
    return iou_matrix(truth.objects, frame.objects, [obj.symmetry for obj in truth.objects]).max(axis=1)


def test_picking_gives_boxes_and_points_in_the_base_frame(tmp_path):
    names = follow("picking.md", tmp_path)
    found, truth = names["found"], names["sample"].frame
    assert (tmp_path / "found/000/000000.overlay.jpg").exists() and (tmp_path / "boxes.jpg").exists()

    centres = [obj.transformed(names["camera_to_base"]).translation for obj in truth.objects]
    position, _ = found.world_pose(found.objects[0])
    assert np.linalg.norm(centres - position, axis=1).min() < 0.03
    assert pp.box_iou(found.objects[0], names["box"], found.objects[0].symmetry) > 0.5


def test_parts_become_a_set_that_converts_loads_and_fine_tunes_the_detector(tmp_path):
    smaller = {"--n 200": "--n 2", "--n 20 ": "--n 1 ", "--minutes 5 --batch 8": "--steps 1 --batch 2"}
    names = follow("parts.md", tmp_path, smaller)
    objects = [obj for frame in pp.open_frames(tmp_path / "data/parts").values() for obj in frame.objects]
    assert {(obj.name, round(obj.size[2], 3)) for obj in objects} == {("bush", 0.04), ("cone", 0.08)}
    assert len(list(tmp_path.glob("data/parts-bop/models/*.ply"))) == 2
    assert names["batch"]["objects"].id.any() and (tmp_path / "data/parts/gallery.html").exists()
    assert any(frame.objects for frame in pp.open_frames(tmp_path / "found").values())


def test_labelling_a_walk_once_corrects_every_exported_frame(tmp_path):
    smaller = {"--n 60 --views 60": "--n 5 --views 5 --size 448x256"}
    follow("labelling.md", tmp_path, smaller, lambda: in_blender("correct_a_walk", tmp_path))
    tracked, labels = (pp.open_frames(tmp_path / name) for name in ("tracked", "labels"))
    assert list(labels) == list(tracked) and (tmp_path / "labels/gallery.html").exists()
    drafted, kept = ({o.id for frame in side.values() for o in frame.objects} for side in (tracked, labels))
    assert kept and len(drafted - kept) == 1
    for name, frame in labels.items():
        assert best_ious(frame, tracked[name]).min() > 0.95


def test_scoring_puts_a_method_of_ones_own_beside_the_shipped_one(tmp_path):
    follow("scoring.md", tmp_path, {"--n 40": "--n 2"})
    methods = json.loads((tmp_path / "scores.json").read_text())["methods"]
    assert list(methods) == ["shipped", "mine"] and methods["mine"]["recall25"] > 0.3
    assert (tmp_path / "report.html").exists() and (tmp_path / "truth/gallery.html").exists()


def test_raw_photos_are_imported_annotated_detected_and_scored_with_no_file_edited(tmp_path):
    rendered, clicks = record_session(tmp_path)
    follow("whole-loop.md", tmp_path, annotate=lambda: in_blender("draw_on_photos", tmp_path, clicks))

    truth, found = (pp.read_frame(tmp_path / kind / "2_objects.json") for kind in ("truth", "predicted"))
    assert truth.camera == found.camera and truth.camera.fx == pytest.approx(rendered.camera.fx, abs=0.01)
    assert len(truth.objects) == 7 and best_ious(rendered, truth).min() > 0.9
    assert (tmp_path / "predicted" / found.files["left"]).samefile(tmp_path / "truth" / truth.files["left"])

    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["mean_iou"] == pytest.approx(best_ious(truth, found).mean(), abs=0.02)
    assert scores["mean_iou"] > 0.6 and scores["recall25"] == 1
    assert not pp.read_frame(tmp_path / "predicted" / "1_sheet.json").objects

    # Straight from the raw photos, the detector sees the very same images.
    assert primitivepose("detect photos --camera SN1000.conf --out direct", tmp_path).returncode == 0
    direct = pp.read_frame(tmp_path / "direct" / "2_objects.json")
    assert np.allclose([t.corners() for t in direct.objects], [t.corners() for t in found.objects], atol=1e-4)
