"""Files on macOS, whose calls are imitated as its manual and its users describe them."""

import ctypes
import errno
import fcntl
import os
import runpy
import sys
from types import SimpleNamespace

import pytest
from support.world import PROJECT

from resolverd.config.state_dir import StateDir
from resolverd.reports.folder.files import open_folder
from resolverd.state.ledger.database import Database
from resolverd.util import syscalls
from resolverd.util.files import write_atomically

RENAME_SWAP, RENAME_EXCL, F_FULLFSYNC = 2, 4, 51


@pytest.fixture
def places(tmp_path):
    (tmp_path / "new").write_text("ours")
    (tmp_path / "old").write_text("theirs")
    folder = os.open(tmp_path, os.O_RDONLY)
    yield (folder, "new"), (folder, "old")
    os.close(folder)


def on_macos(monkeypatch, renameatx_np):
    """Returns the module as macOS would load it, with that function as all of its C library."""
    monkeypatch.setattr(ctypes, "CDLL", lambda *_, **__: SimpleNamespace(renameatx_np=renameatx_np))
    with monkeypatch.context() as loading:
        loading.setattr(sys, "platform", "darwin")
        return SimpleNamespace(**runpy.run_path(syscalls.__file__))


def texts(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


@pytest.mark.skipif(sys.platform != "linux", reason="borrows Linux's call")
def test_macos_swaps_and_refuses_a_taken_name_in_one_step(monkeypatch, tmp_path, places):
    linux, asked = ctypes.CDLL(None, use_errno=True).renameat2, []

    def renameatx_np(*arguments):
        asked.append(arguments[4])
        return linux(*arguments[:4], {RENAME_SWAP: 2, RENAME_EXCL: 1}[arguments[4]])

    macos = on_macos(monkeypatch, renameatx_np)
    assert macos.swap_or_replace(*places)
    with pytest.raises(FileExistsError):
        macos.rename_to_free_name(*places)
    assert texts(tmp_path) == {"new": "theirs", "old": "ours"}
    assert asked == [RENAME_SWAP, RENAME_EXCL]


def refusing(*_):
    ctypes.set_errno(errno.ENOTSUP)
    return -1


def ignoring_the_flag(source_folder, source, target_folder, target, _flag):
    os.rename(source, target, src_dir_fd=source_folder, dst_dir_fd=target_folder)
    return 0


@pytest.mark.parametrize("disk", [refusing, ignoring_the_flag])
def test_a_disk_that_cannot_swap_replaces(monkeypatch, tmp_path, places, disk):
    assert not on_macos(monkeypatch, disk).swap_or_replace(*places)
    assert texts(tmp_path) == {"old": "ours"}


def test_losing_the_race_to_create_a_file_is_no_error(monkeypatch, tmp_path):
    real, lost = os.open, []

    def losing(name, flags, mode=0o777, *, dir_fd=None):
        if dir_fd is not None and flags & os.O_CREAT and not flags & os.O_EXCL and name not in lost:
            lost.append(name)
            os.close(real(name, flags, mode, dir_fd=dir_fd))
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
        return real(name, flags, mode, dir_fd=dir_fd)

    monkeypatch.setattr(os, "open", losing)
    (tmp_path / "reports").mkdir()
    with open_folder(tmp_path / "reports", tmp_path) as folder:
        folder.create("pending/a.json", b"{}")
        folder.lock_checkout().close()
    assert lost == [".gitignore", "checkout.lock"]


@pytest.mark.parametrize(("is_share", "expected"), [(False, [F_FULLFSYNC]), (True, [F_FULLFSYNC, "fsync"])])
def test_a_sync_on_macos_empties_the_drives_cache_where_it_can(monkeypatch, tmp_path, is_share, expected):
    calls = []

    def control(_descriptor, command):
        calls.append(command)
        if is_share:
            raise OSError(errno.ENOTSUP, os.strerror(errno.ENOTSUP))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", F_FULLFSYNC, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    write_atomically(tmp_path / "file", b"kept")
    assert calls == expected


def test_nothing_syncs_on_its_own():
    sources = (PROJECT / "resolverd").rglob("*.py")
    assert [file.name for file in sources if "os.fsync" in file.read_text()] == ["syscalls.py"]


def test_the_ledger_asks_for_full_syncs(tmp_path):
    database = Database(StateDir(tmp_path / "state"))
    database.execute("SELECT 1")
    assert database.read("PRAGMA fullfsync") == [(1,)]
    database.close()
