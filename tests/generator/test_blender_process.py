import gc
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from primitivepose.generator.blender.process import ATTEMPTS, BlenderError, BlenderProcess
from primitivepose.geometry.errors import UserError
from support.engines import BLENDERS, still_life

PARENT = """
import os, sys, time
from primitivepose.generator.blender.process import BlenderProcess
blender = BlenderProcess(sys.argv[1] or None)
pid = blender.pid
fork = os.fork()
if fork:
    print(pid, fork, flush=True)
time.sleep(600)
"""


def run_inside(blender, code):
    blender.call("builtins:exec", code, {})


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The folder where child processes put their temporary files."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("executable", BLENDERS.values(), ids=BLENDERS)
def test_values_and_errors_come_back_and_nothing_else_does(executable, temporary, capfd):
    arrays = [
        np.arange(24.0).reshape(2, 3, 4).T[::2],
        np.zeros((0, 3), "u2"),
        np.array(True),
        np.ones(1 << 20),
    ]
    with BlenderProcess(executable) as blender:
        assert blender.version.startswith(("3.", "4.", "5."))
        for sent, back in zip(arrays, blender.call("copy:copy", arrays), strict=True):
            np.testing.assert_array_equal(back, sent, strict=True)
            assert back.flags.writeable
        plain = [np.float32(0.5), np.int64(3), np.bool_(True), Path("größe")]
        assert blender.call("copy:copy", plain) == plain
        assert blender.call("copy:copy", still_life()).bodies[3].obj.parts[0].bore == 0.6
        with pytest.raises(UserError, match=r"^the camera's fx is -1"):
            blender.call("geometry.camera:Camera", 8, 8, -1, 1, 0, 0)
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            run_inside(blender, "print('chatter'); 1 / 0")
        process = psutil.Process(blender.pid)
        assert blender.restarts == 0
    assert has_ended(process)
    assert not list(temporary.iterdir())
    assert capfd.readouterr() == ("", "")


def test_a_blender_that_always_crashes_is_given_up_with_its_last_words(temporary):
    blender = BlenderProcess("blender")
    with pytest.raises(BlenderError, match=r"^Blender .*Aborted.*3 attempts.*last output: .*goodbye.*$"):
        run_inside(blender, "import os; print('goodbye', flush=True); os.abort()")
    assert blender.restarts == ATTEMPTS - 1
    assert not list(temporary.iterdir())


def test_a_blender_that_stands_still_is_replaced():
    with BlenderProcess(stall=1) as blender:
        stopped = psutil.Process(blender.pid)
        stopped.suspend()
        assert blender.call("numpy:sum", np.ones(1 << 20)) == 1 << 20  # more than the socket holds
        assert has_ended(stopped)
        assert blender.restarts >= 1


def test_a_blender_that_spins_is_given_up():
    with BlenderProcess() as blender, pytest.raises(BlenderError, match="hung"):
        blender.call("builtins:exec", "while True: pass", {}, timeout=0.2)


def test_an_interrupted_call_does_not_answer_the_next():
    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with BlenderProcess() as blender:
        interrupt = f"import os, time; os.kill({psutil.Process().pid}, {signal.SIGUSR1.value}); time.sleep(1)"
        with pytest.raises(KeyboardInterrupt):
            run_inside(blender, interrupt)
        signal.signal(signal.SIGUSR1, previous)
        assert blender.call("builtins:abs", -2) == 2


@pytest.mark.parametrize("executable", ["", "blender"])
def test_a_hung_blender_and_its_files_go_when_its_parent_is_killed_though_a_fork_lives(executable, temporary):
    with subprocess.Popen([sys.executable, "-c", PARENT, executable], stdout=subprocess.PIPE) as parent:
        blender, fork = (psutil.Process(int(pid)) for pid in parent.stdout.readline().split())
        try:
            guard = blender.parent()
            blender.suspend()
            assert list(temporary.iterdir())
            parent.kill()
            wait_until(lambda: has_ended(blender) and has_ended(guard))
        finally:
            parent.kill()
            fork.kill()
    assert not list(temporary.iterdir())


def test_a_terminated_guard_and_a_forgotten_process_take_blender_with_them(temporary):
    blender = BlenderProcess()
    first = psutil.Process(blender.pid)
    first.parent().terminate()
    wait_until(lambda: has_ended(first))
    second = psutil.Process(blender.pid)
    del blender
    gc.collect()
    assert has_ended(second)
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("executable", [None, "blender"])
def test_the_users_scripts_and_working_folder_are_ignored(executable, tmp_path, monkeypatch):
    script = f"open({str(tmp_path / 'ran')!r}, 'w').close()\ndef register(): pass\n"
    for name in ("scripts/startup/mine.py", "numpy.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(script)
    monkeypatch.setenv("BLENDER_USER_SCRIPTS", str(tmp_path / "scripts"))
    monkeypatch.chdir(tmp_path)
    with BlenderProcess(executable) as blender:
        assert blender.call("numpy:add", 1, 2) == 3
    assert not (tmp_path / "ran").exists()


def test_what_is_not_a_blender_is_refused_in_one_line(tmp_path):
    with pytest.raises(UserError, match="is not a program"):
        BlenderProcess(tmp_path / "blender")
    with pytest.raises(BlenderError, match=r"^Blender \(.*false\) exited with status 1 .*$"):
        BlenderProcess("false").call("os:getpid")
