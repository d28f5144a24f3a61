"""Finding and ending processes on macOS, which is imitated by what it hides and how it fails."""

import errno
import os
import signal
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import psutil
import pytest
from support.world import is_running, wait_for, words_in

from resolverd.checkup.any_repo import services
from resolverd.recipes.shared.commands import find_process
from resolverd.state.daemons import daemons_elsewhere
from resolverd.util.process import mark_files, tree
from resolverd.util.process.capture import capture
from resolverd.util.process.run import Command, RunLimits, run

DETACH = f'{sys.executable} -c \'import os; os.setsid(); os.execvp("sleep", ["sleep", "60"])\''


@pytest.fixture
def marks(monkeypatch, tmp_path):
    """A Mac on which every program is Apple's own, and so shows no environment. Returns the folder of mark files."""
    (folder := tmp_path / "marks").mkdir()
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(psutil.Process, "environ", lambda _: {})
    monkeypatch.setattr(mark_files, "FOLDER", folder)
    return folder


def run_script(script, cwd, owner=None, **options):
    limits, stop = RunLimits(timeout=30), threading.Event()
    owner = owner or tree.new_owner()
    return run(Command(script), cwd=cwd, env=os.environ, owner=owner, limits=limits, stop=stop, output=len, **options)


def test_each_shell_is_told_to_stop_before_the_child_that_it_waits_for(monkeypatch, tmp_path):
    nested = (
        "trap 'touch tidied-$1; exit' TERM; if [ $1 = 1 ]; then touch ready; sleep 60 & else sh nest $(($1 - 1)) & fi"
    )
    (tmp_path / "nest").write_text(f"{nested}; wait")
    kill = os.kill

    def kill_on_a_busy_machine(pid, number):
        kill(pid, number)
        wait_for(lambda: not number or not is_running(pid))

    monkeypatch.setattr(os, "kill", kill_on_a_busy_machine)
    run_script("sh nest 20 & until [ -e ready ]; do sleep 0.02; done", tmp_path)
    assert len(list(tmp_path.glob("tidied-*"))) == 20


def test_a_slow_search_skips_neither_signal(monkeypatch, tmp_path):
    members, kill, sent, searches = tree._members, os.kill, [], []

    def slow(*arguments):
        searches.append(arguments)
        return members(*arguments)

    monkeypatch.setattr(tree, "_members", slow)
    monkeypatch.setattr(tree, "time", SimpleNamespace(monotonic=lambda: 10 * len(searches), sleep=time.sleep))
    monkeypatch.setattr(os, "kill", lambda pid, number: (sent.append(number), kill(pid, number)))
    run_script("trap '' TERM; sleep 60 & echo $! > pid", tmp_path)
    assert list(filter(None, sent)) == [signal.SIGTERM, signal.SIGKILL]
    wait_for(lambda: not is_running(*words_in(tmp_path / "pid")))


def test_a_system_program_that_leaves_its_session_is_ended(marks, tmp_path):
    has_left = "until ps -o comm= -p $! | grep -q sleep; do sleep 0.02; done"
    assert run_script(f"{DETACH} & echo $! > pid; {has_left}", tmp_path).code == 0
    assert not is_running(*words_in(tmp_path / "pid"))
    assert list(marks.iterdir()) == []


def test_a_successor_ends_the_system_programs_of_its_claim_and_no_others(marks, tmp_path):
    dead, other = tree.new_owner(), tree.new_owner()
    for owner in (dead, other):
        run_script("sleep 60 & echo $! >> pids", tmp_path, owner, leave_running=True)
    tree.end_all_of(dead)
    running = list(map(is_running, words_in(tmp_path / "pids")))
    tree.end_all_of(other)
    assert running == [False, True]
    assert list(marks.iterdir()) == []


@pytest.mark.parametrize("error", [SystemError("returned a result with an exception set"), OSError(0, "Undefined")])
def test_a_process_that_cannot_be_read_stops_nothing(marks, monkeypatch, tmp_path, error):
    def failing(*_):
        raise error

    for name in ("environ", "cmdline", "open_files", "net_connections"):
        monkeypatch.setattr(psutil.Process, name, failing)
    monkeypatch.setattr(psutil, "net_connections", failing)
    assert run_script("true", tmp_path).code == 0
    assert daemons_elsewhere() == []
    assert (services._listeners(), services._describe(os.getpid())) == ({}, f"process {os.getpid()}")
    with subprocess.Popen(["cat"], cwd=tmp_path, stdin=subprocess.PIPE) as child:
        assert wait_for(lambda: find_process([tmp_path.resolve()], lambda name, _: name == "cat")) == child.pid


def test_a_command_that_exits_as_it_is_killed_is_no_error(monkeypatch, tmp_path):
    def too_late(pid, _signal):
        os.kill(pid, signal.SIGKILL)
        raise PermissionError(errno.EPERM, os.strerror(errno.EPERM))

    monkeypatch.setattr(os, "killpg", too_late)
    done = capture(["sleep", "60"], cwd=tmp_path, env=os.environ, stdin=b"", stop=threading.Event(), timeout=0.2)
    assert done.returncode == 124
