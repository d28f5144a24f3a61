"""What holds for any input: of the report folder, of redaction and of fingerprints."""

import json
import shutil
import string
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from resolverd.redact import MARK, redact, redact_fields
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.folder import index
from resolverd.reports.folder.archive import complete_move
from resolverd.reports.folder.claim import Claim
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.files import open_folder
from resolverd.reports.folder.read import name_of, open_paths, read_if_report
from resolverd.reports.notes import NextStep, Notes
from resolverd.reports.outcome import Outcome, Proof, Reason
from resolverd.reports.progress import Progress
from resolverd.reports.report import Status, make_report

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)
FINISHED = ("resolved", "failed")

# So few names that they collide.
names = st.sampled_from(["error_a.json", "error_b.json"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=4), inner, max_size=2),
    max_leaves=4,
)


class ReportFolder(RuleBasedStateMachine):
    """Reporters, people and resolverd take turns in one folder."""

    def __init__(self):
        super().__init__()
        self.repo = Path(tempfile.mkdtemp()).resolve()
        self.path = self.repo / "reports"
        (self.path / "pending").mkdir(parents=True)
        self.folder = open_folder(self.path, self.repo)
        # By id: each report's own fields, the outcome that it was given, and the claims that we hold.
        self.filed, self.outcomes, self.held = {}, {}, {}
        self.newest, self.count = {}, 0

    def teardown(self):
        for _, claim_file in self.held.values():
            claim_file.__exit__()
        self.folder.__exit__()
        shutil.rmtree(self.repo)

    def read(self, place, name):
        file = self.path / place / name
        return json.loads(file.read_bytes()) if file.exists() else None

    @rule(name=names, own=values)
    def file(self, name, own):
        old = self.read("pending", name)
        # What a reporter overwrites is its own loss, unless we are at work on it.
        if old and (old["error_id"] not in self.held or old["error_id"] in self.outcomes):
            del self.filed[old["error_id"]]
            self.outcomes.pop(old["error_id"], None)
        self.count += 1
        fields = {"error_id": f"e{self.count}", "error_message": "It broke", "own": own}
        (self.path / "pending" / name).write_text(json.dumps(fields | {"resolution_status": "pending"}))
        self.filed[fields["error_id"]], self.newest[name] = fields, fields["error_id"]

    @rule(name=names)
    def claim(self, name):
        filed = read_if_report(self.folder, f"pending/{name}")
        if filed and filed.report.status is Status.PENDING:
            claim_file = ClaimFile.take(self.folder, filed.report.digest)
            claim = Claim(self.folder, claim_file)
            claim.begin(filed, Progress(since=time.time()), Notes(NextStep.WAIT), new_attempt=True)
            assert ClaimFile.take(self.folder, filed.report.digest, timeout=0) is None
            self.held[filed.report.error_id] = claim, claim_file

    @precondition(lambda self: self.held)
    @rule(data=st.data())
    def die_and_take_over(self, data):
        error_id = data.draw(st.sampled_from(sorted(self.held)))
        claim, claim_file = self.held[error_id]
        claim_file.__exit__()
        claim_file = ClaimFile.take(self.folder, claim.report.digest)
        self.held[error_id] = Claim(self.folder, claim_file), claim_file

    @precondition(lambda self: self.held)
    @rule(data=st.data(), status=st.sampled_from([Status.RESOLVED, Status.FAILED]))
    def finish(self, data, status):
        error_id = data.draw(st.sampled_from(sorted(self.held)))
        claim, claim_file = self.held.pop(error_id)
        how = {"proof": Proof.NONE} if status is Status.RESOLVED else {"reason": Reason.NOT_FIXED}
        with claim_file:
            is_ours = claim.finish(Outcome(notes=Notes(None, verbatim=f"Ours for {error_id}."), **how))
        if error_id in self.filed:
            assert is_ours == (error_id not in self.outcomes)
            self.outcomes.setdefault(error_id, (status.value, f"Ours for {error_id}."))

    @rule(name=names, status=st.sampled_from(FINISHED))
    def finish_by_hand(self, name, status):
        if (found := self.read("pending", name)) and found["resolution_status"] not in FINISHED:
            found |= {"resolution_status": status, "resolution_notes": "By hand."}
            (self.path / "pending" / name).write_text(json.dumps(found))
            self.outcomes[found["error_id"]] = status, "By hand."

    @rule(name=names)
    def tidy(self, name):
        filed = read_if_report(self.folder, f"pending/{name}")
        if filed and filed.report.status is Status.RESOLVED:
            complete_move(self.folder, filed)
            assert self.read("pending", name) is None

    @rule()
    def repair_index(self):
        reports = {name_of(path): read_if_report(self.folder, path) for path in open_paths(self.folder)}
        known = {name: index.entry_for(self.folder, filed) for name, filed in reports.items()}
        file = index.read_index(self.folder)
        index.repair_index(self.folder, file, index.parse_index(self.folder, file), known, time.time())
        listed = sorted(entry["error_id"] for entry in self.read("", "pending.json") or [])
        assert listed == sorted(filed.report.error_id for filed in reports.values())

    @invariant()
    def a_reporter_finds_the_newest_report_of_its_name(self):
        for name, error_id in self.newest.items():
            assert (self.read("pending", name) or self.read("resolved", name))["error_id"] == error_id

    @invariant()
    def each_report_is_there_once_with_its_fields_and_its_first_outcome(self):
        reports = [json.loads(file.read_bytes()) for file in self.path.glob("[pr]*/*.json")]
        by_id = {report["error_id"]: report for report in reports}
        assert len(by_id) == len(reports)
        for error_id, fields in self.filed.items():
            if error_id in by_id or error_id not in self.held or error_id in self.outcomes:
                assert by_id[error_id] | fields == by_id[error_id]
        for error_id, (status, notes) in self.outcomes.items():
            assert by_id[error_id]["resolution_status"] == status
            assert notes in by_id[error_id]["resolution_notes"]


TestReportFolder = ReportFolder.TestCase
TestReportFolder.settings = settings(SEEDED, max_examples=60, stateful_step_count=25)

secrets = st.text(string.ascii_letters + string.digits, min_size=24, max_size=40).map("Zq8{}".format)
SECRET_FORMS = [
    *("ghp_{}", "sk-ant-{}", "DB_PASSWORD={}", "password: {}", '{{"api_key": "{}"}}', "Authorization: Bearer {}"),
    *("postgres://me:{}@db/x", "login --token {}", "https://example.com/?key={}&a=1", "<secret>{}</secret>"),
]
prose = st.lists(st.sampled_from(["cannot", "find", "module", "at", "line", "12", "src/a.py", "(é)", "TS2307"]))


@SEEDED
@given(st.text(), st.sampled_from(SECRET_FORMS), secrets, st.text())
def test_a_secret_goes_whatever_lines_surround_it(before, setting, secret, after):
    assert secret not in redact(f"{before}\n{setting.format(secret)}\n{after}")


@SEEDED
@given(prose, st.sampled_from(SECRET_FORMS), secrets, prose)
def test_scrubbing_takes_only_the_secret_and_only_once(before, setting, secret, after):
    before, after = " ".join(before), " ".join(after)
    scrubbed = redact(f"{before} {setting.format(secret)} {after}")
    assert scrubbed.startswith(before)
    assert scrubbed.endswith(after)
    assert scrubbed.count(MARK) == 1
    assert redact(scrubbed) == scrubbed


@pytest.mark.slow
@SEEDED
@given(st.text(), secrets, st.text())
def test_a_known_secret_goes_from_anywhere(before, secret, after):
    assert secret not in redact(before + secret + after, [secret])


@SEEDED
@given(st.lists(st.sampled_from(["list", "key"]), max_size=6), values, secrets)
def test_a_secret_field_goes_at_any_depth(nesting, beside, secret):
    fields = {"password": secret, f"ghp_{secret}": f"ghp_{secret}"}
    for kind in nesting:
        fields = [beside, fields] if kind == "list" else {"beside": beside, "inner": fields}
    assert secret not in json.dumps(redact_fields(fields))


def fingerprint_of(message, trace="", repo="/srv/app"):
    return fingerprint(make_report({"error_message": message, "stack_trace": trace}, "error.json"), Path(repo))


words = st.text(string.ascii_lowercase, min_size=1, max_size=12)
VARYING = {
    "request {} failed": st.uuids(),
    "at {}Z it failed": st.datetimes().map(lambda moment: moment.isoformat()),
    "connect ECONNREFUSED {}:5432": st.ip_addresses(v=4),
    "connect ECONNREFUSED localhost:{}": st.integers(1, 65535),
    "src/a.ts:{}:7 is wrong": st.integers(1, 10**6),
    "timed out after {} ms": st.integers(0, 10**7),
    "pid {} died": st.integers(1, 1 << 22),
    "<Pump object at {:#014x}>": st.integers(0, 1 << 47),
    "cannot read /home/{}/.npmrc": words,
    "cannot read /tmp/{}/out": words,
}


@SEEDED
@given(st.lists(st.sampled_from(list(VARYING)), min_size=1, max_size=4), st.data())
def test_what_varies_between_runs_leaves_the_fingerprint_alone(parts, data):
    one, other = ("; ".join(part.format(data.draw(VARYING[part])) for part in parts) for _ in range(2))
    assert fingerprint_of(one) == fingerprint_of(other)


@SEEDED
@given(
    st.lists(words, min_size=2, max_size=2, unique=True), st.lists(st.integers(1000, 99999), min_size=2, unique=True)
)
def test_names_codes_and_frames_tell_errors_apart(names, codes):
    assert len({fingerprint_of(f"Cannot find module '{name}'") for name in names}) == 2
    assert len({fingerprint_of(f"error TS{code}: wrong") for code in codes}) == len(codes)
    assert len({fingerprint_of("boom", f'File "/srv/app/{name}.py", line 1, in f') for name in names}) == 2


@SEEDED
@given(st.lists(st.tuples(words, st.integers(1, 9999)), min_size=2, max_size=2))
def test_a_fingerprint_is_the_same_in_any_checkout_and_at_any_line(places):
    fingerprints = {
        fingerprint_of(f"/srv/{root}/a.py is wrong", f'File "/srv/{root}/a.py", line {line}, in f', f"/srv/{root}")
        for root, line in places
    }
    assert len(fingerprints) == 1


@SEEDED
@given(st.text(), st.text())
def test_any_text_has_a_fingerprint(message, trace):
    assert fingerprint_of(f"x{message}", trace) == fingerprint_of(f"x{message} ", trace)
