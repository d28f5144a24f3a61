"""Kills resolverd before each step of a report's life in turn, every run starting from the same files."""

import itertools
import json
import shutil
import signal
from collections.abc import Callable, Iterator
from pathlib import Path

from soak.actors import Filing
from soak.audit import audit
from soak.injection import KillPoint
from soak.invariants import BrokenError, Invariant, require
from soak.world import World

_TILL = "price + count\n\n\n\n\nEUR\n"
_CHECK = """grep -qF '*' till.txt || { echo "AssertionError 'total'"; exit 1; }"""
_FIX = "sed -i 's/+/*/' till.txt; mkdir -p deep/er; echo new > deep/er/new.txt; rm README.md; ln -s till.txt alias"
_LANDED = " D README.md\n M till.txt\n?? alias\n?? deep/er/new.txt\n"
_STATUS = "git --no-optional-locks status --porcelain -uall -- ':!.cursor'"
_GIT_STATE = "git rev-parse HEAD; cksum < .git/index; git stash list"


def claiming(world: World) -> None:
    """One report is resolved, over an older one of its name in the archive, and another fails."""
    repo = world.repo()
    filing = world.file(repo)
    older = world.draft(repo, name=filing.name).fields | {"resolution_status": "resolved"}
    (filing.folder / "resolved").mkdir()
    (filing.folder / "resolved" / filing.name).write_text(json.dumps(older))
    world.file(repo, "hopeless")

    def check(_killed: bool) -> None:
        audit(world)
        kept = [json.loads(file.read_bytes()) for file in filing.folder.glob("resolved/*.json")]
        require(older in kept and len(kept) == 2, Invariant.LOST, f"the archive holds {len(kept)} reports, not the two")

    _kill_at_each_step(world, check, short_stride=25)


def overwriting(world: World) -> None:
    """A newer report takes the name at the last moment before a rename, and the kill comes just after."""
    repo = world.repo()
    older = world.file(repo)
    newer = world.draft(repo, name=older.name)
    source, target = world.root / "newer", older.folder / "pending" / older.name
    source.write_text(json.dumps(newer.fields | {"resolution_status": "pending"}))

    def check(killed: bool) -> None:
        world.filings = [newer if killed else older]
        audit(world)

    _kill_at_each_step(world, check, script=f"cp {source} {target}", short_stride=3, waiting=False)


def landing(world: World) -> None:
    repo, _ = repo_with_a_bug(world)
    before = world.sh(_GIT_STATE, repo)

    def check(_killed: bool) -> None:
        audit(world)
        require((repo / "till.txt").read_text().endswith("# unsaved\n"), Invariant.EDIT, "till.txt lost a line")
        require(world.sh(_GIT_STATE, repo) == before, Invariant.EDIT, "HEAD, the index or the stash changed")
        require(is_landed(world, repo), Invariant.WHOLE, world.sh(_STATUS, repo))

    _kill_at_each_step(world, check, short_stride=130)


def saving(world: World) -> None:
    """The user saves the fixed file at the last moment before a rename, and the kill comes just after."""
    repo, filing = repo_with_a_bug(world)
    world.filings = [Filing(filing.folder, filing.name, filing.fields, ("resolved", "failed"))]

    def check(killed: bool) -> None:
        audit(world)
        require(not killed or "# saved" in (repo / "till.txt").read_text(), Invariant.EDIT, "till.txt lost a save")

    _kill_at_each_step(world, check, script=f"echo '# saved' >> {repo}/till.txt", short_stride=14)


def repo_with_a_bug(world: World) -> tuple[Path, Filing]:
    """A repo with uncommitted work and a failing check, and a hook that changes, adds, links and deletes a file."""
    repo = world.repo({"till.txt": _TILL})
    world.sh("echo '# unsaved' >> till.txt; touch -d '1 minute ago' till.txt", repo)
    world.configure(checks={"test": _CHECK}, fix_feature_bug={"command": _FIX})
    return repo, world.file(repo, "AssertionError", about="total")


def is_landed(world: World, repo: Path) -> bool:
    return world.sh(_STATUS, repo) == _LANDED and "*" in (repo / "till.txt").read_text()


def is_untouched(world: World, repo: Path) -> bool:
    return world.sh(_STATUS, repo) == " M till.txt\n" and (repo / "till.txt").read_text() == f"{_TILL}# unsaved\n"


def _kill_at_each_step(
    world: World, check: Callable[[bool], None], *, script: str = "", short_stride: int = 1, waiting: bool = True
) -> None:
    start = shutil.copytree(world.disk, world.root / "start", symlinks=True)
    for step in _steps(world, short_stride):
        shutil.rmtree(world.disk)
        shutil.copytree(start, world.disk, symlinks=True)
        try:
            killed = world.start("once", kill_point=KillPoint(step, script)).wait() == -signal.SIGKILL
            # The folder stays as the kill left it until the next run, so this is what any reporter would find.
            for filing in world.filings if waiting else ():
                filing.status()
            check(killed)
        except BrokenError as error:
            error.add_note(f"after a kill at step {step}; --step {step} starts there")
            raise
        if not killed:
            break
        world.counts["kills"] += 1
    require(world.counts["kills"], Invariant.FAULT, "no run was killed")


def _steps(world: World, short_stride: int) -> Iterator[int]:
    stride = short_stride if world.short else 1
    return itertools.count(world.first_step or world.random.randint(1, stride), stride)
