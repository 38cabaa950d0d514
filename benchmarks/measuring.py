"""What the benchmarks share: the command, the clocks, and the memory of a family of processes.

Run as a script, it runs the command that follows and prints its `Usage` as JSON.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import NamedTuple

import psutil

CHECKOUT = Path(__file__).resolve().parents[1]
COMMAND = [sys.executable, "-m", "primitivepose.cli.main"]

# The tests' scenes and reference implementations serve the benchmarks too, as `support`.
sys.path.append(str(CHECKOUT / "tests"))


class Usage(NamedTuple):
    """Seconds, seconds of CPU, and the peak of the summed resident memory of a command's processes."""

    wall: float
    cpu: float
    megabytes: float
    output: str = ""

    def __str__(self):
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU), {self.megabytes:,.0f} MB"


def timed(work, *arguments, clock=time.perf_counter):
    """The result of a call, and the seconds that it took."""
    start = clock()
    return work(*arguments), clock() - start


def over_family(pid, quantity):
    """The sum of a quantity over a process and every process below it."""
    total = 0
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                total += quantity(process)
    return total


def family_cpu(pid=None):
    """Seconds, with those of the children that have ended."""
    return over_family(pid, lambda process: sum(process.cpu_times()[:4]))


def family_megabytes(pid=None):
    """Shared libraries count once for each process."""
    return over_family(pid, lambda process: process.memory_info().rss) / 1e6


def measure(command, *, cwd=None, env=None, timeout=None):
    """The `Usage` of a command; a `RuntimeError` if it fails. `env` is added to the environment.

    A child's peak memory starts from its parent's, so a small Python in between does the measuring.
    """
    with subprocess.Popen(
        [sys.executable, __file__, *map(str, command)],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as run:
        try:
            output, errors = run.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise RuntimeError(f"it took over {timeout:g} s") from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
    if run.returncode:
        raise RuntimeError(errors.strip()[-2000:] or "it ended with no message")
    output, _, figures = output.rstrip().rpartition("\n")
    return Usage(*json.loads(figures), output.strip())


def _watch(command):
    start, sizes = time.perf_counter(), [0]
    child = subprocess.Popen(command)

    def sample():
        while True:
            time.sleep(0.2)
            sizes.append(family_megabytes(child.pid))

    threading.Thread(target=sample, daemon=True).start()
    _, status, usage = os.wait4(child.pid, 0)
    wall, peak = time.perf_counter() - start, max(*sizes, usage.ru_maxrss * 1024 / 1e6)
    print(f"\n{json.dumps([wall, usage.ru_utime + usage.ru_stime, peak])}")
    return status != 0


if __name__ == "__main__":
    sys.exit(_watch(sys.argv[1:]))
