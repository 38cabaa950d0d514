"""A script that stands between us and Blender: `python guard.py CHANNEL COMMAND...`.

When its standard input closes or has a byte, or its parent has ended, it kills Blender and removes
Blender's temporary files. Blender cannot do that itself when it hangs or has crashed.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import select
import signal
import subprocess
import sys
import tempfile

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.5
_PRIVATE_FOLDERS = (
    "TMPDIR",
    "TMP",
    "TEMP",
    "BLENDER_USER_RESOURCES",
    "BLENDER_USER_CONFIG",
    "BLENDER_USER_SCRIPTS",
    "BLENDER_USER_DATAFILES",
    "BLENDER_USER_EXTENSIONS",
)


def _prepare_child() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":  # in case the guard itself is killed
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def main(channel: int, command: list[str]) -> int:
    """Returns Blender's exit status as a shell gives it."""
    parent = os.getppid()
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        # Ends the wait below by putting an empty file in place of standard input.
        signal.signal(number, lambda *_: os.dup2(os.open(os.devnull, os.O_RDONLY), 0))
    with tempfile.TemporaryDirectory(prefix="primitivepose-blender-") as folder:
        blender = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            pass_fds=[channel],
            env=os.environ | dict.fromkeys(_PRIVATE_FOLDERS, folder),
            start_new_session=True,
            preexec_fn=_prepare_child,
        )
        os.close(channel)
        while os.getppid() == parent and not select.select([0], [], [], _POLL_SECONDS)[0]:
            pass
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(blender.pid, signal.SIGKILL)
        status = blender.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2:]))
