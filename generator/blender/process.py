"""A Blender in a child process, which is restarted when it crashes or hangs and never outlives this one."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...geometry.errors import UserError
from ...system.blender import blender_command, blender_environment
from ...system.watchdog import Watchdog
from . import wire

ATTEMPTS = 3
OLDEST = (3, 4)
_HERE = Path(__file__).resolve().parent
_POLL_SECONDS = 0.25
_START_SECONDS = 60
_OUTPUT_BYTES = 4000
_HINTS = {
    "No module named 'numpy'": "install NumPy for it (on Debian and Ubuntu: apt install python3-numpy)",
    "No module named 'bpy'": "give `blender=` a Python that has the bpy module, or Blender's own executable",
    "cannot open shared object file": "install the library that it names, as `make setup` does",
    "": 'try another Blender with `blender=`, or none with `engine="raycast"`',
}


class BlenderError(UserError):
    """Blender crashed or hung on every attempt. `output` is the end of what it last printed."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        self.output = output


class _Lost(Exception):
    """Blender has gone, or has to."""


class BlenderProcess:
    """Runs our functions inside Blender. It starts on first use; close it, or use it in a `with`.

    `executable` is Blender's binary, or a Python that has the bpy module; None means this Python if it has,
    and otherwise `blender` on the PATH.
    `threads` limits Blender and the software rasteriser; None means every core.
    A call counts as hung after `timeout` seconds, or after `stall` seconds in which Blender used no CPU.
    """

    def __init__(
        self,
        executable: Path | str | None = None,
        *,
        threads: int | None = None,
        timeout: float = 300.0,
        stall: float = 15.0,
    ) -> None:
        if os.name != "posix":
            raise UserError('Blender\'s engines need Linux or macOS; use WSL, or `engine="raycast"`')
        self.threads, self.timeout, self.stall = threads, timeout, stall
        self.restarts = 0
        self._command = blender_command(executable, _HERE / "inside" / "serve.py")
        self._child: _Child | None = None
        self._version: tuple[int, ...] = ()
        self._lock = threading.RLock()

    def __enter__(self) -> BlenderProcess:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def version(self) -> str:
        """Such as "4.5.3"."""
        if not self._version:
            self.call("os:getpid")
        return ".".join(map(str, self._version))

    @property
    def pid(self) -> int:
        """Blender's process id."""
        return int(self.call("os:getpid"))

    def call(self, target: str, *arguments: Any, timeout: float | None = None) -> Any:
        """The result of `module:function` on the arguments, run inside Blender.

        Arguments and results are plain Python, NumPy arrays and our NumPy-only dataclasses. After a crash
        the call is made again in a new Blender, so it must not count on what earlier calls left behind.
        A `UserError` there is raised here; any other exception becomes a `RuntimeError`.
        """
        request = wire.encode((target, arguments))
        with self._lock:
            for attempt in range(1, ATTEMPTS + 1):
                try:
                    status, result = self._running().ask(request, timeout or self.timeout, self.stall)
                    break
                except _Lost as lost:
                    error = self._explain(lost)
                    if attempt == ATTEMPTS:
                        raise error from None
                    self.restarts += 1
                except BaseException:  # Ctrl-C, say: the reply would be taken for the next call's
                    self.close()
                    raise
        if status == "refused":
            raise UserError(result)
        if status == "failed":
            raise RuntimeError(f"{target} failed inside Blender:\n{result}")
        return result

    def close(self) -> None:
        """End Blender and remove its temporary files. A later call starts another."""
        child, self._child = self._child, None
        if child is not None:
            child.stop()

    def _running(self) -> _Child:
        if self._child is None or self._child.owner != os.getpid():
            self._child = _Child(self._command, self.threads)
            _, self._version = self._child.ask(
                memoryview(b""), max(self.timeout, _START_SECONDS), _START_SECONDS
            )
            if self._version < OLDEST:
                raise UserError(f"this is Blender {self.version}; use {OLDEST[0]}.{OLDEST[1]} or later")
        return self._child

    def _explain(self, lost: _Lost) -> BlenderError:
        assert self._child is not None
        child, self._child = self._child, None
        status, output = child.stop() or (0, "")
        ending = f"exited with status {status}"
        if status - 128 in signal.valid_signals():
            ending = f"was ended by a signal ({signal.strsignal(status - 128)})"
        last = " | ".join([line.strip() for line in output.splitlines() if line.strip()][-3:])
        hint = next(hint for symptom, hint in _HINTS.items() if symptom in output)
        return BlenderError(
            f"Blender ({self._command[0]}) {str(lost) or ending} on each of {ATTEMPTS} attempts; {hint}."
            f" Its last output: {last or 'none'}",
            output,
        )


class _Child:
    """One Blender process under its guard. `stop()` gives its exit status and last output, once."""

    def __init__(self, command: list[str], threads: int | None) -> None:
        environment = blender_environment(command[0])
        if threads is not None:
            # With no threads of its own, Mesa's software rasteriser works on the caller's.
            environment["LP_NUM_THREADS"] = str(threads if threads > 1 else 0)
            environment["PRIMITIVEPOSE_THREADS"] = str(threads)
        self.owner = os.getpid()
        self.log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.channel, far_end = socket.socketpair()
        self.channel.settimeout(_POLL_SECONDS)
        with far_end:
            number = str(far_end.fileno())
            self.guard = subprocess.Popen(
                [sys.executable, "-I", "-S", str(_HERE / "guard.py"), number, *command, number],
                stdin=subprocess.PIPE,
                stdout=self.log,
                stderr=self.log,
                pass_fds=[far_end.fileno()],
                env=environment,
                start_new_session=True,
            )
        self.stop = weakref.finalize(self, _stop, self.owner, self.guard, self.channel, self.log)

    def ask(self, request: memoryview, timeout: float, stall: float) -> Any:
        """Send a request, if there is one, and wait for a message."""
        watchdog = Watchdog(self.guard.pid, timeout, stall)

        def wait_for(transfer: Callable[[memoryview], int], data: memoryview) -> int:
            while True:
                with contextlib.suppress(TimeoutError):
                    return transfer(data)
                if watchdog.hung():
                    raise _Lost("hung")

        if request:
            self.log.truncate(self.log.seek(0))  # Blender shares the offset
        try:
            while request:
                request = request[wait_for(self.channel.send, request) :]
            return pickle.loads(wire.receive(lambda data: wait_for(self.channel.recv_into, data)))
        except (EOFError, ConnectionError):
            raise _Lost from None


def _stop(owner: int, guard: subprocess.Popen[bytes], channel: socket.socket, log: Any) -> tuple[int, str]:
    with channel, log:
        if os.getpid() != owner:  # a forked copy must leave its parent's Blender alone
            return 0, ""
        guard.communicate(b"\n")  # closing the pipe would not do while a forked copy holds it open
        log.seek(max(log.seek(0, os.SEEK_END) - _OUTPUT_BYTES, 0))
        return guard.returncode, log.read().decode(errors="replace")
