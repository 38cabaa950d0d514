"""A worker's side of the one process that matches for all the workers of a GPU.

The first worker that finds nobody at the job's address starts that process. So nothing else has to look after
it, on this computer or on a Ray node.
"""

from __future__ import annotations

import contextlib
import errno
import os
import pickle
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from multiprocessing.connection import Connection
from typing import Any

from ....geometry.arrays import Array
from ....geometry.errors import UserError
from ....stereo.match import Match
from ....stereo.matcher import Matcher, load_matcher
from ....system.watchdog import Watchdog
from ..settings import Job
from .pool import ATTEMPTS, TICK_SECONDS
from .process import LIMIT_SECONDS, STALL_SECONDS

Greeting = str | UserError | None
"""The weights' fingerprint; why there can be no matcher; or None if each worker is to match on its CPU."""

_CREDENTIALS = struct.Struct("iII")  # A process, its user and its group.


def open_matcher(job: Job, stack: contextlib.ExitStack, on_wait: Callable[[], None]) -> Matcher:
    """The job's shared matcher if it has one, and else the worker's own.

    `on_wait` is called now and then while the shared one is at work and this process is idle.
    """
    if job.shared_matcher is None:
        return load_matcher(job.settings.matcher, job.weights, job.device)
    for _ in range(ATTEMPTS):
        try:
            matcher = SharedMatcher(stack.enter_context(_connect(job)), on_wait)
            greeting: Greeting = matcher.ask(None)
        except (EOFError, ConnectionError):
            time.sleep(TICK_SECONDS)
            continue
        if isinstance(greeting, UserError):
            raise greeting
        if greeting is None:
            return load_matcher(job.settings.matcher, job.weights, "cpu")
        matcher.fingerprint = greeting
        return matcher
    from ....learning.devices import fall_back

    return load_matcher(job.settings.matcher, job.weights, str(fall_back(job.device, "crashes or hangs")))


class SharedMatcher:
    """Raises `ConnectionError` if the matcher process ends, or hangs; then it is killed."""

    fingerprint: str

    def __init__(self, connection: Connection, on_wait: Callable[[], None]) -> None:
        self._connection, self._on_wait = connection, on_wait
        self._thread = ThreadPoolExecutor(1)  # Even sending blocks if the process hangs.
        self.pid: int = connection.recv()

    def __call__(self, left: Array, right: Array, max_disparity: int) -> Match:
        match: Match = self.ask((left, right, max_disparity))
        return match

    def ask(self, request: object) -> Any:
        """The answer to a request, or with None the greeting."""
        answer = self._thread.submit(self._exchange, request)
        watchdog = Watchdog(self.pid, LIMIT_SECONDS, STALL_SECONDS)
        while not wait([answer], TICK_SECONDS).done:
            self._on_wait()
            if watchdog.hung():
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGKILL)
                raise ConnectionError("the GPU's matcher process hung")
        try:
            return answer.result()
        except (EOFError, OSError):
            raise ConnectionError("the GPU's matcher process ended") from None

    def _exchange(self, request: object) -> Any:
        if request is not None:
            self._connection.send(request)
        return self._connection.recv()


def _connect(job: Job) -> Connection:
    """Linux's abstract sockets leave no file behind, and only one process can bind each."""
    address = f"\0primitivepose-{job.shared_matcher}"
    with socket.socket(socket.AF_UNIX) as listener, socket.socket(socket.AF_UNIX) as peer:
        try:
            listener.bind(address)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            peer.connect(address)
        else:
            listener.listen(socket.SOMAXCONN)
            peer.connect(address)
            number = listener.fileno()
            command = [sys.executable, "-P", "-m", f"{__package__}.matcher_server", str(number)]
            subprocess.run(command, input=pickle.dumps(job), pass_fds=[number], check=False)
        if not is_own_user(peer):
            raise ConnectionRefusedError
        return Connection(peer.detach())


def is_own_user(peer: socket.socket) -> bool:
    """Anyone on the computer can reach an abstract socket, and what comes through it is unpickled."""
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return bool(_CREDENTIALS.unpack(credentials)[1] == os.geteuid())
