"""What the first release stored is read whole and written back the same, and what cannot be read is left alone."""

import contextlib
import json
import os
import shutil
import sqlite3
from dataclasses import asdict, astuple
from pathlib import Path

import pytest
from support.shop import BROKEN, MENDED, make_shop, source
from support.world import contents

from resolverd.config.repo_lists import RepoList
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError
from resolverd.fixes.landing import journal
from resolverd.fixes.landing.edits import Content, Edit
from resolverd.fixes.landing.records import FixStore
from resolverd.fixes.remote.cloud_runs import CloudRuns
from resolverd.fixes.remote.pulls import Pulls
from resolverd.reports import outcome
from resolverd.reports.fix_stage import Fixing, InCloud, Merged, NotStarted, Publishing, ReadyToLand, Revising
from resolverd.reports.folder.claim_file import ClaimFile, peek
from resolverd.reports.folder.files import open_folder
from resolverd.reports.notes import Notes
from resolverd.reports.report import dump_report, parse_report
from resolverd.resolver.duplicates import awaits_restart
from resolverd.state.daemons import live_daemons
from resolverd.state.ledger.budget import Allowance
from resolverd.state.ledger.ledger import Ledger
from resolverd.state.rate_limit import RateLimit
from resolverd.util import locks
from resolverd.util.times import parse_time

SAMPLES = Path(__file__).parent / "data/release-ace0dd3"
KEY = "0123456789abcdef"
AGENT, PULL, API_URL = "bc-06845560-404b-4b43-9156-f2f49e9052da", "c9d93b2d4bc0de56", "http://127.0.0.1:37121"
EDITS = [
    Edit("README.md", Content(0o100644, b"Hello.\n"), None),
    Edit("alias.py", None, Content(0o120000, b"till.py")),
    Edit("deep/er/new.sh", None, Content(0o100755, b"new\n")),
    Edit("till.py", Content(0o100644, BROKEN.encode()), Content(0o100644, MENDED.encode())),
]


def samples(folder):
    return pytest.mark.parametrize("sample", sorted((SAMPLES / folder).iterdir()), ids=lambda file: file.stem)


def loaded(file):
    return json.loads(file.read_bytes())


def as_newer(sample):
    return sample.read_bytes().replace(b'"format": 1', b'"format": 2', 1)


@pytest.fixture
def state(tmp_path):
    """A state_dir that holds the samples."""
    path = tmp_path / "state"
    shutil.copytree(SAMPLES / "remote", path / "remote")
    shutil.copytree(SAMPLES / "fix", path / "changes" / KEY)
    for name in ("trusted.json", "paused.json", "ledger.sqlite3"):
        shutil.copy(SAMPLES / name, path)
    return StateDir(path)


@pytest.fixture
def empty(tmp_path):
    return StateDir(tmp_path / "empty")


@samples("reports")
def test_a_reports_outcome(sample):
    report, stored = parse_report(sample.read_bytes(), sample.name, sample), loaded(sample)
    block = stored["resolver"]
    assert report.status == stored["resolution_status"]
    assert outcome.notes_are_ours(report)
    read = outcome.Outcome(
        notes=Notes(None, verbatim=report.notes),
        reason=outcome.Reason(report.reason) if report.reason else None,
        playbook=block["playbook"],
        proof=outcome.Proof(block["proof"]) if "proof" in block else None,
        setup_hash=block.get("bases", [None])[-1],
        paused=outcome.tried_before(report) or None,
    )
    finished_at = parse_time(stored.get("resolved_at") or stored["failed_at"])
    fields = outcome.finished(report, read, finished_at)
    # Finishing a report a second time records when it first failed.
    assert fields["resolver"].pop("untried_since", None) in (None, stored.get("failed_at"))
    assert dump_report(fields) == sample.read_bytes()


def install_claim(app, sample):
    """Returns the open report folder, the report's digest and the claim file."""
    head = json.loads(sample.read_text().partition("\n")[0])
    digest = parse_report(head["report"].encode(), Path(head["path"]).name, sample).digest
    app.write({f".git/resolverd/claim-{digest}": sample.read_bytes()})
    app.folder.mkdir(parents=True)
    return open_folder(app.folder, app.path), digest, app.claims()[0]


def test_a_claim_on_a_report_that_the_release_repaired_differently(app):
    head, _, progress = (SAMPLES / "claims/launched.jsonl").read_text().partition("\n")
    head = json.loads(head) | {"report": r'{"error_message": "C:\new\app.py",}'}
    digest = parse_report(rb'{"error_message": "C:\new\\app.py"}', Path(head["path"]).name, "").digest
    app.write({f".git/resolverd/claim-{digest}": f"{json.dumps(head)}\n{progress}"})
    app.folder.mkdir(parents=True)
    with open_folder(app.folder, app.path) as folder:
        assert peek(folder, digest).record.report.digest == digest


@samples("claims")
def test_a_claim(app, sample):
    head, *_, progress = map(json.loads, sample.read_text().splitlines())
    # A null stage and none are the same, and only none is written now.
    progress["handle"] = {key: value for key, value in progress["handle"].items() if value is not None}
    folder, digest, file = install_claim(app, sample)
    with folder:
        record = peek(folder, digest).record
        with ClaimFile.take(folder, digest) as claim:
            claim.save(claim.record.progress)
    assert record.path == head["path"]
    assert record.report.fields == json.loads(head["report"])
    assert record.markdown == head["twin"]
    assert list(record.access) == head["access"]
    assert json.loads(json.dumps(record.progress.to_json())) == progress
    assert json.loads(file.read_bytes().removeprefix(sample.read_bytes())) == progress


@pytest.mark.parametrize(
    ("name", "kind"),
    {
        "empty": NotStarted,
        "seen-failing": NotStarted,
        "launched": Fixing,
        "stage-null": Fixing,
        "request": Revising,
        "request-launched": Revising,
        "cloud": InCloud,
        "landing": ReadyToLand,
        "cloud-landing": ReadyToLand,
        "request-landing": ReadyToLand,
        "proposed": Publishing,
        "request-proposed": Publishing,
        "merged": Merged,
        "merged-heir": Merged,
    }.items(),
)
def test_a_claims_stage(app, name, kind):
    folder, digest, _ = install_claim(app, SAMPLES / f"claims/{name}.jsonl")
    with folder:
        assert type(peek(folder, digest).record.progress.stage) is kind


@pytest.mark.parametrize(
    ("old", "new"),
    [('"path"', '"pith"'), ('{"format"', '{"format'), ('"since"', '"hence"'), ('"landing"', '"flying"')],
)
def test_a_damaged_claim_is_an_error_that_names_its_file(app, old, new):
    folder, digest, file = install_claim(app, SAMPLES / "claims/landing.jsonl")
    file.write_text(damaged := file.read_text().replace(old, new))
    with folder, pytest.raises(ResolverdError, match=f"{file.name}: damaged"):
        ClaimFile.take(folder, digest)
    assert file.read_text() == damaged


def test_a_claim_that_a_crash_cut_short_is_read_up_to_the_cut(app):
    folder, digest, file = install_claim(app, SAMPLES / "claims/landing.jsonl")
    whole = file.read_bytes()
    with folder:
        file.write_bytes(whole[: whole.index(b'"landing"')])
        assert type(peek(folder, digest).record.progress.stage) is Fixing
        for length in (9, whole.index(b"\n") + 9):
            file.write_bytes(whole[:length])
            assert peek(folder, digest).record is None


def test_a_fix_that_awaited_a_restart_still_does_after_the_ledger_is_migrated(state):
    with contextlib.closing(sqlite3.connect(state.ledger_file)) as database, database:
        database.execute("UPDATE reports SET notes = 'Restart the MCP server till, then retry' WHERE error_id = 'e1'")
    with contextlib.closing(Ledger(state)) as ledger:
        assert [each.error_id for each in ledger.history.select("1") if awaits_restart(each)] == ["e1"]


def test_a_landings_journal(world):
    repo = make_shop(world)
    repo.sh("chmod 644 README.md till.py")
    file, sample = repo.path / ".git/resolverd/landing.json", SAMPLES / "landing-journal.json"
    with journal.applying(repo.path, EDITS) as head:
        assert loaded(file) == loaded(sample) | {"head": head}
    shutil.copy(sample, file)
    journal.roll_back(repo.path)
    assert repo.sh("git status --porcelain") == ""
    assert not file.exists()


def test_the_ledger(state):
    with contextlib.closing(sqlite3.connect(state.ledger_file)) as database:
        reports = database.execute("SELECT * FROM reports")
        columns = [column[0] for column in reports.description]
        reports = [dict(zip(columns, row, strict=True)) for row in reports]
        attempts, runs, outbox, indexed, [(fixer, _, until, why)] = (
            database.execute(f"SELECT * FROM {table}").fetchall()
            for table in ("attempts", "runs", "outbox", "indexed", "pauses")
        )
    with contextlib.closing(Ledger(state)) as ledger:
        for row in reports:
            entry = ledger.history.of(row["key"])._asdict() | {"id": row["id"], "name": row["name"]}
            assert {name: entry[name] for name in columns} == row
            assert [astuple(each)[:5] for each in ledger.attempts.of(row["key"])] == [
                each[4:] for each in attempts if each[1] == row["key"]
            ]
        assert ledger.budget.runs() == [(key, kind, usd) for _, kind, key, _, usd in runs]
        assert (
            ledger.budget.obstacle(Allowance(kind="agent", identity=fixer, runs=99, usd=None), until - 1).cause == why
        )
        assert ledger.history.indexed_at() == {repo.decode(): at for repo, at in indexed}
        assert [each.entry.error_id for each in ledger.answers.find("The pump is stuck", limit=5)] == ["e1"]
        for number, target, _, message, *_ in outbox[-2:]:  # The two that are unsent.
            taken = ledger.outbox.take([target], until, 60)
            assert (taken.number, taken.message) == (number, json.loads(message))


def test_a_fix_and_its_landed_edits(state, empty):
    stored, copy = FixStore(state, KEY), FixStore(empty, KEY)
    unknown = {"tests_before": {}, "proving_tests": {}, "doubts": (), "branch": None, "head": None}
    released = loaded(SAMPLES / "fix/fix.json")["fix"]
    failing = {command: each | {"is_from_runner": False} for command, each in released["still_failing"].items()}
    assert asdict(stored.fix()) == released | unknown | {"still_failing": failing}
    assert stored.landing() == EDITS
    copy.save_fix(stored.fix())
    copy.save_landing(stored.landing())
    for name in ("fix.json", "landing.json"):
        assert loaded(empty.path / "changes" / KEY / name) == loaded(SAMPLES / "fix" / name)


@pytest.mark.parametrize(
    ("files", "is_merged"),
    [
        ({"till.py": MENDED}, True),
        ({"till.py": BROKEN}, False),
        ({"till.py": BROKEN + MENDED}, False),
        ({"till.py": MENDED.replace("*", "-")}, False),
        ({"till.py": MENDED, "README.md": "Hello.\n"}, False),
    ],
    ids=["merged", "not-merged", "old-line-left", "new-line-missing", "deleted-file-left"],
)
def test_the_lines_that_a_merge_would_change(state, tmp_path, files, is_merged):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert FixStore(state, KEY).is_merged(tmp_path) == is_merged


@pytest.mark.parametrize(
    ("store_in", "name"),
    [
        (lambda state: CloudRuns(state).requests, AGENT),
        (lambda state: CloudRuns(state).statuses, AGENT),
        (lambda state: Pulls(state).store, PULL),
    ],
    ids=["cloud-request", "cloud-status", "pull-request"],
)
def test_a_remote_record(state, empty, store_in, name):
    store, copy = store_in(state), store_in(empty)
    assert store.names() == [name]
    copy.put(name, store.get(name))
    assert loaded(copy.path(name)) == loaded(store.path(name))


def test_a_reviewers_request(state):
    request = Pulls(state).store.get(PULL).next_request
    assert (request.id, request.user, request.text) == ("inline-2", "ann", "make it USD")


def test_a_rate_limit(state):
    (stored,) = map(loaded, SAMPLES.glob("remote/*.pace.json"))
    limit, now = RateLimit(state, API_URL), stored["held_until"] - 0.1
    assert limit.free_at(now, 1) == stored["next_turn"]
    assert limit.free_at(now, 1, is_urgent=True) == stored["held_until"]


@pytest.mark.parametrize("name", ["trusted", "paused"])
def test_a_list_of_repos(state, empty, name):
    sample, stored, copy = SAMPLES / f"{name}.json", RepoList(state, name), RepoList(empty, name)
    assert sorted(map(str, stored.repos)) == loaded(sample)["repos"]
    copy.change(add=stored.repos)
    assert loaded(copy.file) == loaded(sample)


def test_a_daemons_file(empty):
    with open(shutil.copy(SAMPLES / "daemon.json", empty.folder("daemons"))) as held:
        locks.acquire(held.fileno())
        assert list(map(asdict, live_daemons(empty))) == [
            loaded(SAMPLES / "daemon.json") | {"outline": {}, "problems": ()}
        ]


each_record = pytest.mark.parametrize(
    ("pattern", "use"),
    [
        ("changes/*/fix.json", lambda state: FixStore(state, KEY).fix()),
        ("changes/*/landing.json", lambda state: FixStore(state, KEY).landing()),
        ("changes/*/review.json", lambda state: FixStore(state, KEY).is_merged(state.path)),
        ("remote/*.errand.json", lambda state: CloudRuns(state).is_pending(AGENT)),
        ("remote/*.sighting.json", lambda state: CloudRuns(state).is_pending(AGENT)),
        ("remote/*.pull.json", lambda state: Pulls(state).forget_if_dropped(PULL)),
        ("trusted.json", lambda state: RepoList(state, "trusted")),
        ("paused.json", lambda state: RepoList(state, "paused")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)


@each_record
def test_a_newer_record_is_refused(state, pattern, use):
    (file,) = state.path.glob(pattern)
    file.write_bytes(newer := as_newer(file))
    with pytest.raises(ResolverdError, match=f"{file.name}: .*upgrade"):
        use(state)
    assert file.read_bytes() == newer


@each_record
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: b"\xff\0" * 9,
        lambda data: b"[]",
        lambda data: data.replace(b'"format"', b'"formal"'),
        lambda data: json.dumps({key: [[]] for key in json.loads(data)} | {"format": 1}).encode(),
    ],
    ids=["empty", "cut-short", "binary", "no-object", "no-format", "wrong-types"],
)
def test_a_damaged_record_is_an_error_that_names_its_file(state, pattern, use, damage):
    (file,) = state.path.glob(pattern)
    file.write_bytes(damaged := damage(file.read_bytes()))
    with pytest.raises(ResolverdError) as raised:
        use(state)
    assert str(raised.value).startswith(f"{file}: ")
    assert file.read_bytes() == damaged


@pytest.mark.parametrize(("old", "new"), [('"]]', '"'), ("SGVs", "SG!s"), ("README.md", "../README.md")])
def test_a_damaged_journal_changes_no_file(world, old, new):
    repo, text = make_shop(world), (SAMPLES / "landing-journal.json").read_text()
    repo.write({"till.py": MENDED, ".git/resolverd/landing.json": text.replace(old, new)})
    with pytest.raises(ResolverdError, match=r"landing\.json: damaged, so a fix may be half landed"):
        journal.roll_back(repo.path)
    assert source(repo) == MENDED


def test_a_file_name_that_is_not_utf8_is_stored(empty):
    store, edits = FixStore(empty, KEY), [EDITS[0]._replace(path=os.fsdecode(b"caf\xe9.py"))]
    store.save_landing(edits)
    assert store.landing() == edits


@pytest.mark.parametrize(("text", "is_a_problem"), [("", False), ('{"pid": 1}', True), ("[", True)])
def test_status_names_a_running_daemons_file_only_if_it_is_damaged(world, app, text, is_a_problem):
    file = StateDir(world.state).folder("daemons") / "1.json"
    file.write_text(text)
    with file.open() as held:
        locks.acquire(held.fileno())
        problems = world.json("status")["problems"]
    assert [each.startswith(f"{file}: damaged") for each in problems] == [True] * is_a_problem


def test_a_newer_rate_limit_is_refused(state):
    (file,) = state.path.glob("remote/*.pace.json")
    file.write_bytes(newer := as_newer(file))
    with pytest.raises(ResolverdError, match=f"{file.name}: .*upgrade"):
        RateLimit(state, API_URL).spend(0, 1)
    assert file.read_bytes() == newer


@pytest.mark.slow
def test_a_newer_report_is_refused(world, app):
    file = app.folder / "pending/error_000001_runtime.json"
    app.write({file: (newer := as_newer(SAMPLES / "reports/paused.json"))})
    assert "upgrade resolverd" in world.once(code=1).stderr
    assert file.read_bytes() == newer


def test_a_newer_claim_is_refused(app):
    folder, digest, file = install_claim(app, SAMPLES / "claims/landing.jsonl")
    file.write_bytes(newer := as_newer(file))
    with folder, pytest.raises(ResolverdError, match=f"{file.name}: .*upgrade"):
        ClaimFile.take(folder, digest)
    assert file.read_bytes() == newer


def test_a_newer_journal_is_refused(world):
    repo = make_shop(world)
    repo.write({"till.py": MENDED, ".git/resolverd/landing.json": as_newer(SAMPLES / "landing-journal.json")})
    with pytest.raises(ResolverdError, match=r"landing\.json: .*upgrade"):
        journal.roll_back(repo.path)
    assert journal.is_unfinished(repo.path)
    assert source(repo) == MENDED


def test_a_newer_ledger_is_refused(state):
    with contextlib.closing(sqlite3.connect(state.ledger_file)) as database:
        database.execute("PRAGMA user_version = 99")
    before = contents(state.path)
    with pytest.raises(ResolverdError, match=r"ledger\.sqlite3: .*upgrade"):
        Ledger(state)
    assert contents(state.path) == before
