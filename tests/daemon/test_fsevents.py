"""The real daemon and watchdog's real emitter for macOS, over a stand-in for the system's streams."""

import sys

import psutil
import pytest
from support.world import wait_for, words_in

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="imitates macOS on Linux")]

# A stream delivers nothing, but for the news that events were dropped, once there is a file called `dropped`.
STREAMS = """
import os, sys, time

class NativeEvent:
    def __init__(self, path, inode, flags, _id):
        self.path, self.inode, self.must_scan_subdirs = path, inode, bool(flags & 1)

    def __getattr__(self, flag):
        return False

class Stream:
    def __init__(self, paths, latency):
        self.path, self.is_stopped = paths[0], False

    def run(self, callback, started):
        if os.path.exists("refuse"):
            raise SystemError("Cannot start fsevents stream.")
        with open("streams", "a") as file:
            print(self.path, file=file)
        started()
        while not self.is_stopped:
            time.sleep(0.05)
            if os.path.exists("dropped"):
                os.unlink("dropped")
                callback([self.path], [None], [1], [1])

    def stop(self):
        self.is_stopped = True
"""
# Only the watcher is told that this is a Mac.
LAUNCHER = """
import runpy, sys
import resolverd.log, resolverd.reports.folder.read, watchdog.observers
sys.platform = "darwin"
import resolverd.daemon.watcher
sys.platform = "linux"
sys.argv[:4] = ["resolverd"]
runpy.run_module("resolverd", run_name="__main__")
"""


def daemon_on_macos(world, limits="true"):
    (world.root / "_watchdog_fsevents.py").write_text(STREAMS)
    return world.daemon(prefix=["sh", "-ec", f'{limits}; exec "$@"', "sh", sys.executable, "-c", LAUNCHER])


def test_a_refused_stream_leaves_the_repo_to_the_sweep(world, app):
    (world.root / "refuse").touch()
    (app.folder / "pending").mkdir(parents=True)
    world.playbook()
    daemon = daemon_on_macos(world)
    app.file().wait()
    assert len(daemon.events("not-watching")) == 1


@pytest.mark.parametrize(("limits", "has_room"), [("ulimit -Sn 256", True), ("ulimit -n 256", False)])
def test_streams_keep_within_the_descriptors_that_can_be_had(world, limits, has_room):
    for number in range(30):
        (world.root / f"code/{number}/.cursor/error_reports/pending").mkdir(parents=True)
    world.config(repos=[f"{world.root}/code/*"])
    daemon = daemon_on_macos(world, limits)
    streams = len(words_in(world.root / "streams"))
    limit = psutil.Process(daemon.process.pid).rlimit(psutil.RLIMIT_NOFILE)[0]
    assert 0 < streams <= limit / 12
    assert (streams == 30, not daemon.events("not-watching")) == (has_room, has_room)


def test_dropped_events_have_the_folder_read_and_watched_afresh(world, app):
    (app.folder / "pending").mkdir(parents=True)
    daemon_on_macos(world)
    (world.root / "dropped").touch()
    wait_for(lambda: len(words_in(world.root / "streams")) == 2)
