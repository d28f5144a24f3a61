"""Scenarios: code fixes in the sandbox, and on a disk that ignores case."""

import json

from service_test import user
from service_test.guest import Guest, expect
from service_test.user import CASELESS

_BROKEN = "def total(price, count):\n    return price + count"
_TEST = """\
import unittest

import till


class Till(unittest.TestCase):
    def test_total(self):
        self.assertEqual(till.total(3, 4), 12)
"""
_UNITTEST = "-m unittest discover --start-directory tests --top-level-directory ."
_TESTS = {"tests/__init__.py": "", "tests/test_till.py": _TEST, ".gitignore": "*.pyc\n.venv/"}
_TRUE_SPELLING, _OTHER_SPELLING = f"{CASELESS}/Projects/Shop", f"{CASELESS}/projects/shop"


def sandbox(guest: Guest) -> None:
    user.make_repo(guest, "~/app", {"till.py": _BROKEN, **_TESTS})
    # Unconfined, the hook would find the secret and mend nothing.
    hook = f"test ! -e /home/dev/secret && {_mend('till.py')}"
    _configure(guest, "~/app", hook, sandbox="required")
    guest.sh("touch ~/secret; resolverd service install")
    user.report(guest, "AssertionError: 7 != 12", category="test")
    _expect_proven(guest, "~/app")
    guest.sh("grep -F 'price * count' ~/app/till.py")


def case_pause(guest: Guest) -> None:
    user.make_repo(guest, _TRUE_SPELLING, {"till.py": _BROKEN, **_TESTS})
    _configure(guest, _OTHER_SPELLING, f"touch /home/dev/ran; {_mend('till.py')}")
    guest.sh(f"resolverd pause {_TRUE_SPELLING}")
    user.report(guest, "AssertionError: 7 != 12", _TRUE_SPELLING, category="test")
    guest.sh("resolverd once")
    expect(not guest.sh("find ~ -maxdepth 1 -name ran"), "no hook to run in a paused repo")
    guest.sh(f"resolverd resume {_TRUE_SPELLING}; resolverd once")
    _expect_proven(guest, _TRUE_SPELLING)


def case_fix(guest: Guest) -> None:
    """The project is installed as editable, so its checks import the live code unless the path is relocated."""
    user.make_repo(guest, _TRUE_SPELLING, {"src/till.py": _BROKEN, **_TESTS})
    guest.sh(
        f"""
        cd {_TRUE_SPELLING}; python3 -m venv --without-pip .venv
        echo $PWD/src > $(echo .venv/lib/*/site-packages)/shop.pth
        """
    )
    _configure(guest, _OTHER_SPELLING, _mend("src/till.py"), python=".venv/bin/python")
    guest.sh("resolverd service install")
    user.report(guest, "AssertionError: 7 != 12", _TRUE_SPELLING, category="test")
    _expect_proven(guest, _TRUE_SPELLING)


def case_rename(guest: Guest) -> None:
    """Python imports by the exact name even here. The workspace is on that disk too, as it is on a Mac."""
    user.make_repo(guest, _TRUE_SPELLING, {"Till.py": _BROKEN.replace("+", "*"), **_TESTS})
    _configure(guest, _TRUE_SPELLING, "mv Till.py moving && mv moving till.py", state_dir=f"{CASELESS}/state")
    guest.sh("resolverd service install")
    user.report(guest, "ModuleNotFoundError: No module named till", _TRUE_SPELLING, category="test")
    _expect_proven(guest, _TRUE_SPELLING)
    names = guest.sh(f"cd {_TRUE_SPELLING}; ls *.py")
    expect(names == "till.py", f"the file to have its new name, not {names}")
    guest.sh(f"cd {_TRUE_SPELLING}; python3 {_UNITTEST}")


def _mend(file: str) -> str:
    return f"sed -i 's/price + count/price * count/' {file}"


def _configure(guest: Guest, repo: str, hook: str, python: str = "python3", **settings: object) -> None:
    checks = {"test": f"{python} {_UNITTEST}"}
    user.configure(guest, repos=[repo], checks=checks, fix_feature_bug={"command": hook}, **settings)


def _expect_proven(guest: Guest, repo: str) -> None:
    outcome = user.await_resolved(guest, repo)["resolver"]
    expect(outcome["proof"] == "reproduced", f"the fault to be seen before and gone after:\n{json.dumps(outcome)}")
