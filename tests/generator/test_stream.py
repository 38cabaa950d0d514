import json
import pickle
from functools import partial
from itertools import islice

import cv2
import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from primitivepose.dataset.folder import frame_path
from primitivepose.dataset.frame import camera_to_dict
from primitivepose.dataset.storage import save_sample
from primitivepose.dataset.torch_frames import StoredFrames
from primitivepose.generator import stream
from primitivepose.generator.engines import open_engine
from primitivepose.generator.pipeline import make_sample
from primitivepose.generator.preset import load_preset
from primitivepose.generator.stream import FIRST_INDEX, FrameStream
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.representations import sample_representation
from primitivepose.stereo.rig import load_rig

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")

SMALL = ZED2.resized(112, 64)
small_stream = partial(FrameStream, camera=SMALL, start=0)


def indices(items, count):
    return [item["frame"].extra["index"] for item in islice(items, count)]


def test_a_stream_gives_the_pipelines_frames():
    item = next(iter(small_stream(seed=3, start=5)))
    sample = make_sample(load_preset("tabletop"), 3, 5, open_engine("raycast"), camera=SMALL)
    np.testing.assert_array_equal(item["right"].permute(1, 2, 0), sample.right)
    np.testing.assert_array_equal(item["instances"], sample.instances)
    assert item["objects"].id.tolist() == [obj.id for obj in sample.frame.objects]


def test_a_stream_takes_every_kind_of_camera(tmp_path):
    (tmp_path / "camera.json").write_text(json.dumps(camera_to_dict(SMALL)))
    sources = [
        {"camera": tmp_path / "camera.json"},
        {"camera": load_rig(SMALL)},
        {"camera": "zed2", "size": (112, 64)},
        {"camera": SMALL.matrix, "size": (112, 64), "baseline": SMALL.baseline},
    ]
    for source in sources:
        assert next(FrameStream(kinds=["depth"], **source).samples()).frame.camera == SMALL


def test_by_default_a_stream_starts_beyond_the_frames_of_stored_sets():
    assert indices(FrameStream(camera=SMALL), 2) == [FIRST_INDEX, FIRST_INDEX + 1]


def test_workers_and_later_loops_never_repeat_a_frame():
    frames = small_stream(kinds=["depth"])
    loops = [indices(DataLoader(frames, batch_size=None, num_workers=n), 6) for n in (2, 2, 0, 3, 0, 2)]
    assert loops[0] == list(range(6))
    assert len(set(np.ravel(loops))) == 36


def test_workers_run_after_their_parent_has_used_opencvs_threads():
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    try:
        cv2.GaussianBlur(np.zeros((999, 999, 3), np.uint8), (9, 9), 2)
        assert indices(DataLoader(small_stream(), batch_size=None, num_workers=1, timeout=120), 2) == [0, 1]
        assert cv2.getNumThreads() == 3
    finally:
        cv2.setNumThreads(before)


def test_torchrun_ranks_share_the_frames_out(monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    for rank in range(2):
        monkeypatch.setenv("RANK", str(rank))
        loader = DataLoader(small_stream(kinds=["depth"]), batch_size=None, num_workers=2)
        assert indices(loader, 4) == list(range(rank, 8, 2))
    assert indices(small_stream(shard=(2, 5)), 2) == [2, 7]


def test_a_stream_carries_its_rank_out_of_the_process_group(monkeypatch):
    frames = small_stream()
    with monkeypatch.context() as group:
        for name, value in ("is_initialized", True), ("get_rank", 1), ("get_world_size", 4):
            group.setattr(stream.distributed, name, lambda value=value: value)
        sent = pickle.dumps(frames)
    assert indices(pickle.loads(sent), 2) == [1, 5]


def test_a_spawned_worker_batches_with_the_default_collation_and_is_not_repeated():
    frames = small_stream(matcher="sgbm", representation="scaled-normals")
    batch = next(iter(DataLoader(frames, batch_size=3, num_workers=1, multiprocessing_context="spawn")))
    assert batch["left"].shape == batch["representation"].shape == (3, 3, 64, 112)
    error = (batch["disparity"] - SMALL.fx * SMALL.baseline / batch["depth"]).abs()
    assert error.nanmedian() < 1
    assert (batch["objects"].id > 0).sum(1).tolist() == [len(frame.objects) for frame in batch["frame"]]
    assert indices(frames, 1)[0] >= 3


def test_a_pile_streams_with_a_blender_of_its_own():
    samples = small_stream("pile").samples()
    sample = next(samples)
    samples.close()
    assert len(sample.frame.objects) > 5 and sample.left.shape == (64, 112, 3)


def test_stored_frames_give_the_items_that_were_streamed(tmp_path):
    for index, sample in enumerate(islice(small_stream().samples(), 2)):
        save_sample(frame_path(tmp_path, index), sample, png=True)
    stored = StoredFrames(tmp_path, representation=partial(sample_representation, kind="disparity"))
    streamed = small_stream(representation="disparity")
    ours, theirs = (next(iter(DataLoader(frames, batch_size=2))) for frames in (stored, streamed))
    assert ours.keys() == theirs.keys()
    for key, tolerance in {"left": 0, "right": 0, "instances": 0, "depth": 1e-3, "representation": 1}.items():
        assert ours[key].dtype == theirs[key].dtype
        np.testing.assert_allclose(ours[key].float(), theirs[key].float(), atol=tolerance)
    torch.testing.assert_close(vars(ours["objects"]), vars(theirs["objects"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "gpu"}, "no device"),
        ({"matcher": "raft"}, "no matcher"),
        ({"kinds": ["disparity"]}, "need a matcher"),
        ({"kinds": ["colour"]}, "no kind"),
        ({"representation": "edges"}, "no representation"),
        ({"shard": (2, 2)}, "counted from 0"),
        ({"seed": -1}, "0 or more"),
    ],
)
def test_a_mistake_is_named_before_any_worker_starts(options, message):
    with pytest.raises(UserError, match=message):
        FrameStream(**options)
