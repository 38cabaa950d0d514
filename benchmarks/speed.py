"""Times every command and Python entry point on small and large inputs, and prints Markdown tables.

python benchmarks/speed.py                      # or `make bench`
python benchmarks/speed.py detect "^view"       # the rows whose name and input match a pattern
python benchmarks/speed.py --full               # 10,000 frames where the default has fewer; hours

Every figure is measured at the size stated. The status is 1 if a row failed, which never stops the others.
"""

import argparse
import json
import platform
import re
import sys
import tempfile
import time
from pathlib import Path

import psutil
from measuring import CHECKOUT, COMMAND, measure
from speed_inputs import Inputs
from speed_rows import calls, commands

CALLER = [sys.executable, Path(__file__).with_name("speed_calls.py").resolve()]
RUNS, SECONDS = 3, 1.5  # A short command runs again, until one of these is reached.
STEADY_FRAMES = 40

COMMANDS_HEAD = """
## Commands

Each is a new process, with its start-up included and its input in the page cache. A short one is the median
of up to three runs. Frames are 896 × 512 with about ten objects unless stated. Memory is the peak of the sum
over all its processes. "Just installed" starts with no compiled kernel or shader.

| Command | Input | Wall | CPU | Memory | A second | Target | Peer |
|---|---|--:|--:|--:|--:|---|---|"""
CALLS_HEAD = """
## Python

Cold is from the first import to the first result, the inputs included. Wall is the median of the later calls,
and CPU their mean. The functions behind the commands are timed through the commands.

| Call | Input | Cold | Wall | CPU | Memory | A second | Target | Peer |
|---|---|--:|--:|--:|--:|--:|---|---|"""


class Bench:
    def __init__(self, folder, timeout):
        self._folder, self._timeout, self._inputs = folder, timeout, Inputs(folder)
        self._compiled = set()
        self._made_at = []  # When the last command wrote each generated frame.

    def _run(self, program, words, fresh=False):
        command = [*program, *map(self._inputs, words.split())]
        with tempfile.TemporaryDirectory(dir=self._folder) as home:
            caches = dict.fromkeys(("NUMBA_CACHE_DIR", "MESA_SHADER_CACHE_DIR"), f"{home}/caches")
            usage = measure(command, cwd=home, env=caches if fresh else None, timeout=self._timeout)
            self._made_at = sorted(file.stat().st_mtime for file in Path(home).glob("data/*/*/*.json"))
        return usage

    def _compile_for(self, words):
        """Only a `fresh` row should pay for compiling, so a tiny run of each such command comes first."""
        name = words.split()[0]
        tiny = {
            "generate": "--n 1",
            "evaluate": "@scored-1-12/truth @scored-1-12/found",
            "convert": "@frames-1 --to bop --out out",
        }
        if name in tiny.keys() - self._compiled:
            self._compiled.add(name)
            self._run(COMMAND, f"{name} {tiny[name]}")

    def cells(self, row):
        if row.call:
            usage = self._run(CALLER, row.words)
            cold, wall, cpu = json.loads(usage.output.splitlines()[-1])
            times = cold, wall, cpu
        else:
            self._compile_for(row.words)
            runs = []
            while len(runs) < RUNS and sum(run.wall for run in runs) < SECONDS:
                runs.append(self._run(COMMAND, row.words, row.fresh))
            usage = sorted(runs)[(len(runs) - 1) // 2]
            times = wall, _ = usage.wall, usage.cpu
        rate = figure(row.items / wall) if row.items > 1 else ""
        if len(later := self._made_at[len(self._made_at) // 2 :]) >= STEADY_FRAMES:
            rate += f" (second half: {figure((len(later) - 1) / (later[-1] - later[0]))})"
        gain, peer = None, ""
        if row.peer:
            theirs = row.peer.seconds
            theirs = theirs or json.loads(self._run(CALLER, row.peer.words).output)[1] / row.peer.items
            gain = theirs * row.items / wall
            peer = f"{figure(gain)}× as fast as {row.peer.name} ({duration(theirs)} each)"
        memory = f"{usage.megabytes:,.0f} MB"
        return [*map(duration, times), memory, rate, verdict(row, wall, usage.megabytes, gain), peer]


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{figure(seconds * scale)} {unit}"


def verdict(row, wall, megabytes, gain):
    targets = {}
    if row.under:
        targets[f"under {duration(row.under)}"] = wall < row.under
    if row.rate:
        targets[f"{row.rate:g} a second"] = row.items / wall >= row.rate
    if row.megabytes:
        targets[f"under {row.megabytes:,} MB"] = megabytes < row.megabytes
    if row.times:
        targets[f"{row.times:g}× the peer"] = gain >= row.times
    return "; ".join(f"{text}: {'met' if met else '**missed**'}" for text, met in targets.items())


def machine():
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{psutil.cpu_count()} cores of {named[1] if named else platform.machine()}, Python "
        f"{platform.python_version()}; {psutil.cpu_percent(0.5):.0f} % busy before the start."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("patterns", nargs="*", type=lambda text: re.compile(text, re.IGNORECASE))
    parser.add_argument("--only", choices=["commands", "python"], help="one of the two tables")
    parser.add_argument("--full", action="store_true", help="10,000 frames in every large set")
    parser.add_argument("--list", action="store_true", help="name the rows, and run none")
    parser.add_argument("--timeout", type=float, help="seconds for one row: 300, or no limit with --full")
    parser.add_argument("--keep", type=Path, help="make the inputs in this folder, or use those there")
    options = parser.parse_args()
    tables = {"commands": (COMMANDS_HEAD, commands(options.full)), "python": (CALLS_HEAD, calls())}
    chosen = [
        (head, row)
        for kind, (head, rows) in tables.items()
        for row in rows
        if options.only in (None, kind)
        and any(re.search(pattern, f"{row.name}: {row.size}") for pattern in options.patterns or [""])
    ]
    if not chosen:
        parser.error("no row matches; --list names them")
    if options.list:
        return print(*(f"{row.name}: {row.size}" for _, row in chosen), sep="\n")
    (CHECKOUT / "build").mkdir(exist_ok=True)
    start, failures, shown = time.perf_counter(), 0, None
    print(machine())
    with tempfile.TemporaryDirectory(prefix="speed-", dir=CHECKOUT / "build") as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        bench = Bench(folder, options.timeout or (None if options.full else 300))
        for head, row in chosen:
            if head != shown:
                print(shown := head)
            try:
                cells = bench.cells(row)
            except Exception as error:
                failures += 1
                print(f"{row.name}: {row.size}: {error!s}", file=sys.stderr)
                cause = (str(error) or repr(error)).splitlines()[-1][:150].replace("|", "\\|")
                cells = [*[""] * (4 + row.call), f"**failed**: {cause}", ""]
            print(
                "|",
                " | ".join([row.name, re.sub(r"(\d)x(\d)", r"\1 × \2", row.size), *cells]),
                "|",
                flush=True,
            )
    print(f"\n{len(chosen)} rows in {time.perf_counter() - start:.0f} s; {failures} failed.")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
