"""The process that matches on one GPU for all the workers that share it, in batches.

It is given a listening socket, and a `Job` on its standard input. It tells each worker its process id and
then a `Greeting`, and answers each request with a `Match`. It ends when its last worker has gone, and at any
error: the workers then fail, and their replacements start a new one.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import socket
import sys
import threading
from concurrent.futures import Future
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ....stereo.match import Match
from ....stereo.matcher import Matcher, load_matcher
from ...layout.view import rig_camera
from ...sampling import dataset_disparity_range
from ..settings import Job
from .shared_matcher import Greeting, is_own_user

_BATCH, _BATCH_PIXELS = 4, 2_000_000


class _MatchRequest(NamedTuple):
    left: Array
    right: Array
    max_disparity: int
    answer: Future[Match]


class _MatcherServer:
    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._greeting: Future[Greeting] = Future()
        self._requests: SimpleQueue[_MatchRequest] = SimpleQueue()
        self._workers: set[Connection] = set()

    def run(self, job: Job) -> None:
        threading.Thread(target=self._accept, daemon=True).start()
        try:
            matcher = _open_matcher(job)
        except UserError as error:
            self._greeting.set_result(error)
        else:
            self._greeting.set_result(None if matcher is None else matcher.fingerprint)
            if matcher is not None:
                self._match_forever(matcher)
        threading.Event().wait()  # Later workers get the same greeting.

    def _match_forever(self, matcher: Matcher) -> None:
        waiting: list[_MatchRequest] = []
        while True:
            while not waiting or not self._requests.empty():
                waiting.append(self._requests.get())
            waiting = _match_first(matcher, waiting)

    def _accept(self) -> None:
        while True:
            with self._listener.accept()[0] as peer:
                if is_own_user(peer):
                    worker = Connection(peer.detach())
                    self._workers.add(worker)
                    threading.Thread(target=self._serve, args=(worker,), daemon=True).start()

    def _serve(self, worker: Connection) -> None:
        """Always reading, so that a worker's end is noticed even while the GPU hangs."""
        answer: Future[Any] = self._greeting
        with contextlib.suppress(EOFError, OSError):
            worker.send(os.getpid())
            while True:
                threading.Thread(target=_reply, args=(worker, answer), daemon=True).start()
                left, right, max_disparity = worker.recv()
                answer = Future()
                self._requests.put(_MatchRequest(left, right, max_disparity, answer))
        self._workers.remove(worker)
        if not self._workers:
            os._exit(0)


def _reply(worker: Connection, answer: Future[Any]) -> None:
    with contextlib.suppress(OSError):
        worker.send(answer.result())


def _open_matcher(job: Job) -> Matcher | None:
    """None if the CPU takes the GPU's place. A batch of the run's size shows whether the memory suffices."""
    from ....learning.devices import DeviceError, choose_device, describe_fault, fall_back

    device = choose_device(job.device)
    if device.type == "cpu" and job.device is None:
        return None
    recipe = job.settings.recipe
    camera = recipe.camera or rig_camera(recipe.preset.camera, None, None)
    blank = np.zeros((camera.height, camera.width, 3), np.uint8)
    trial = _MatchRequest(blank, blank, dataset_disparity_range(recipe.preset, recipe.camera), Future())
    try:
        matcher = load_matcher(job.settings.matcher, job.weights, str(device))
        _match_first(matcher, [trial])
    except (RuntimeError, DeviceError) as error:
        fall_back(job.device, describe_fault(error))
        return None
    return matcher


def _match_first(matcher: Matcher, waiting: list[_MatchRequest]) -> list[_MatchRequest]:
    """Answer the first request, with others that fit in its batch, and return the rest."""
    from ....stereo.compact.matcher import CompactMatcher, full_range

    first = waiting[0]
    if not isinstance(matcher, CompactMatcher):
        first.answer.set_result(matcher(first.left, first.right, first.max_disparity))
        return waiting[1:]
    shape, reach = first.left.shape, full_range(first.max_disparity)
    size = max(min(_BATCH, _BATCH_PIXELS // (shape[0] * shape[1])), 1)
    batch = [r for r in waiting if r.left.shape == shape and full_range(r.max_disparity) == reach][:size]
    # Kernels are chosen by the batch's size. So it is always full, or the files would depend on timing.
    pairs = [(request.left, request.right) for request in batch + [first] * (size - len(batch))]
    for request, match in zip(batch, matcher.match_batch(pairs, reach), strict=False):
        request.answer.set_result(match)
    return [request for request in waiting if not request.answer.done()]


def main() -> None:
    job = pickle.load(sys.stdin.buffer)
    if os.fork():  # It must outlast the worker that started it, whose children are killed with it.
        os._exit(0)
    try:
        _MatcherServer(socket.socket(fileno=int(sys.argv[1]))).run(job)
    except Exception as error:
        print(
            "The GPU's matcher stopped:", type(error).__name__, *str(error).splitlines()[:1], file=sys.stderr
        )
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
