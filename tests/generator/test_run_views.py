"""Several views of each scene, in a run and on the stream."""

from itertools import islice

import numpy as np
import pytest
from torch.utils.data import DataLoader

from primitivepose.dataset.frame import read_frame
from primitivepose.generator.run.generate import generate
from primitivepose.generator.run.workers.pool import Worker, WorkerPool
from primitivepose.generator.stream import FrameStream
from primitivepose.geometry.transforms import invert
from support.run import SMALL, contents, frame_files

OPTIONS = SMALL | {"matcher": "none", "views": 3, "motion": "handheld"}


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return generate(8, tmp_path_factory.mktemp("set"), **OPTIONS).out


def test_consecutive_frames_show_the_same_objects_from_other_poses(walk):
    frames = [read_frame(path) for path in frame_files(walk)]
    assert [frame.scene for frame in frames] == [0, 0, 0, 1, 1, 1, 2, 2]
    assert [frame.stamp for frame in frames[3:6]] == pytest.approx([0, 1 / 30, 2 / 30], abs=1e-6)
    first, last = (
        {obj.id: obj.transformed(invert(frame.world_to_camera)).translation for obj in frame.objects}
        for frame in (frames[3], frames[5])
    )
    shared = sorted(first.keys() & last.keys())
    assert shared
    np.testing.assert_allclose([first[i] for i in shared], [last[i] for i in shared], atol=1e-5)
    assert not np.allclose(frames[3].world_to_camera, frames[5].world_to_camera)


def test_a_shard_makes_whole_scenes_and_the_set_is_the_same(tmp_path, walk):
    generate(5, tmp_path, shard="1/2", **OPTIONS)
    assert [int(path.stem) for path in frame_files(tmp_path)] == [3, 4]
    generate(8, tmp_path, **OPTIONS | {"workers": 2})
    assert contents(tmp_path) == contents(walk)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_the_streams_workers_take_whole_scenes(walk):
    stream = FrameStream(size=SMALL["size"], views=3, motion="handheld", start=0, kinds=["depth"])
    frames = [item["frame"] for item in islice(DataLoader(stream, batch_size=None, num_workers=2), 6)]
    assert [frame.extra["index"] for frame in frames] == [0, 3, 1, 4, 2, 5]
    stored = read_frame(frame_files(walk)[5])
    np.testing.assert_allclose(frames[5].world_to_camera, stored.world_to_camera, atol=1e-6)


class Echo(Worker):
    """Answers a frame with its own slot, and is lost on the frames in `fatal`, once each."""

    def __init__(self, slot, messages, fatal):
        super().__init__(slot)
        self.messages, self.fatal = messages, fatal
        messages.put((self, "ready", None))

    def give(self, index):
        self.messages.put((self, "gone" if index in self.fatal else "made", self.slot))
        self.fatal.discard(index)


class Echoes:
    def __init__(self, *fatal):
        self.fatal = set(fatal)

    def slots(self):
        return range(3)

    def start(self, slot, messages):
        return Echo(slot, messages, self.fatal)

    def end(self, workers):
        pass


def made_by(backend, scenes):
    with WorkerPool(backend, lambda tools: None, print, print) as pool:
        return sorted(filter(None, pool.make([list(scene) for scene in scenes])))


def test_a_scene_stays_with_one_worker_unless_others_would_idle():
    slots = [slot for _, slot in made_by(Echoes(), [range(start, start + 4) for start in range(0, 24, 4)])]
    assert [len(set(slots[start : start + 4])) for start in range(0, 24, 4)] == [1] * 6
    assert {slot for _, slot in made_by(Echoes(), [range(12)])} == {0, 1, 2}


def test_the_rest_of_a_lost_workers_scene_is_made_once():
    made = made_by(Echoes(1, 2, 7, 15), [range(5), range(5, 10), range(10, 20)])
    assert [index for index, _ in made] == list(range(20))
