"""`resolverd report` and `wait`."""

import io
import json
import os
import re
import subprocess
import sys
import uuid

import pytest
from support.world import PROJECT, TOKEN, Filing, as_ordinary_user, contents, wait_for

from resolverd.reporter.from_log import draft_from_log
from resolverd.reporter.infer import category_of, severity_of

LOGS = PROJECT / "tests/data/build-logs"


def report(world, repo, *arguments, **options):
    return world.json("report", "--no-wait", *arguments, cwd=repo.path, **options)


def only_report(repo):
    (file,) = wait_for(lambda: list(repo.folder.glob("pending/*.json")))
    return Filing(repo, file.name, json.loads(file.read_text())["error_id"])


def foundation(repo, keys):
    repo.write({"foundation-config.yaml": json.dumps({"development": {"error_reporting": keys}})})


def test_a_report_is_filed_in_a_sibling_by_the_protocol(world, app):
    api = world.repo("api")
    api.sh(f"git remote add origin https://{TOKEN}@example.com/acme/api.git")
    trace = f"Error\n    at list ({api.path}/dist/orders.js:3:9)\n    at x ({api.path}/node_modules/a/b.js:1:1)"
    options = ["--command", "mcp__api__list", "--task", "Sum", "--module", "db", "--stack-trace-file", "-"]
    done = world.cli(
        "report", "api", "--no-wait", "--message", "MCP error: no table", *options, cwd=app.path, input=trace
    )
    filed = only_report(api)
    fields = filed.read()
    assert uuid.UUID(filed.id).version == 7
    assert [entry["error_id"] for entry in api.queue()] == [filed.id]
    assert (fields["category"], fields["affected_files"]) == ("runtime", ["dist/orders.js"])
    assert fields["affected_modules"] == ["db", "mcp__api__list", "orders"]
    assert fields["environment"]["os"]
    assert fields["repositories"] == {
        "source_repo": {"path": str(app.path), "name": "app", "remote_url": ""},
        "target_repo": {"path": str(api.path), "name": "api", "remote_url": "https://example.com/acme/api.git"},
    }
    assert "no table" in filed.pending.with_suffix(".md").read_text()
    assert not app.folder.exists()
    assert all(part in done.stdout for part in (filed.id, "runtime", "high", "api", str(filed.pending)))
    assert "no daemon watches api" in done.stderr


@pytest.mark.parametrize(
    ("target", "says"),
    [
        ("../api", "not a repo's name"),
        ("a..b", "not a repo's name"),
        ("", "not a repo's name"),
        ("nope", "does not exist"),
        ("plain", "not a git repo"),
        ("locked", "not writable"),
        ("linked", "leads outside"),
        ("off", "enabled is false"),
    ],
)
def test_a_bad_target_is_refused_and_nothing_is_written(world, app, target, says):
    (world.root / "code/plain").mkdir()
    world.repo("locked").path.chmod(0o555)
    (world.repo("linked").path / ".cursor").symlink_to(world.home)
    foundation(world.repo("off"), {"enabled": False})
    before = sorted(world.root.rglob("*"))
    done = world.cli("report", target, "--message", "x", cwd=app.path, code=2, prefix=as_ordinary_user())
    assert says in done.stderr
    assert target == "off" or "siblings: app, linked, locked, off" in done.stderr
    assert sorted(world.root.rglob("*")) == before


def test_a_worktree_is_a_repo_and_sees_its_main_checkouts_siblings(world, app):
    api = world.repo("api")
    app.sh(f"git worktree add -q ../app-two; git worktree add -q {world.home}/far")
    assert report(world, api, "app-two", "-m", "x")["repo"] == str(world.root / "code/app-two")
    assert world.json("report", "api", "--no-wait", "-m", "x", cwd=world.home / "far")["repo"] == str(api.path)


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        (["--command", "mcp_google_calendar_list"], "google-calendar"),
        (["--module", "mcp__asana__get"], "tasks"),
        (["-m", "mcp_google_search failed"], "google"),
        (["-m", "at x (CODE/google-calendar/a.js:1:1)\nat y (CODE/google/b.js:1:1)"], "google-calendar"),
        (["-m", "mcp_unknown_tool failed in /elsewhere/google/a.js"], "app"),
    ],
)
def test_the_target_is_detected(world, app, arguments, target):
    for name in ("google", "google-calendar", "tasks"):
        world.repo(name)
    foundation(app, {"mcp_server_mapping": {"asana": "tasks"}})
    filed = report(world, app, "-m", "x", *(word.replace("CODE", str(app.path.parent)) for word in arguments))
    assert (filed["target"], filed["detected"]) == (target, target != "app")
    assert any("current repo" in each for each in filed["warnings"]) == (target == "app")


@pytest.mark.parametrize(
    ("message", "category", "severity"),
    [
        ("error TS2307: Cannot find module './security'", "build", "high"),
        ("ModuleNotFoundError: No module named 'crash'", "build", "high"),
        ("MCP error -32603: database connection refused", "runtime", "high"),
        ("The server crashed, with data loss", "runtime", "critical"),
        ("DeprecationWarning: utcnow() is deprecated", "runtime", "low"),
        ("Non-blocking: the cache warm-up failed", "runtime", "medium"),
        ("AssertionError: 7 != 12", "test", "high"),
        ("npm error ERESOLVE could not resolve dependency tree", "dependency", "high"),
        ("Missing environment variable DATABASE_URL", "configuration", "high"),
        ("sqlite3.OperationalError: no such table: config", "runtime", "high"),
        ("SyntaxError: Unexpected token < in JSON at position 0", "runtime", "high"),
        ("Unable to resolve module ./a", "build", "high"),
        ("Build failed: warnings treated as errors", "build", "high"),
        ("A deprecated option was removed, blocking all work", "runtime", "high"),
        ("Not blocking: the icon fails to load", "runtime", "medium"),
        ("Critical: payments are down", "runtime", "critical"),
    ],
)
def test_category_and_severity_are_inferred_from_the_message(message, category, severity):
    assert (category_of(message, ""), severity_of(message, category)) == (category, severity)


def test_a_logs_last_line_is_scrubbed_by_the_name_above_it(tmp_path):
    log = b"db_password:\n  plainword\n"
    assert draft_from_log(io.BytesIO(log), tmp_path, if_silent="It failed.").message == "[REDACTED]"


def test_text_is_scrubbed_before_it_is_cut(world, app):
    world.env["SHOP_API_KEY"] = "plainwords123"
    private = [TOKEN, "hunter22", "ann@example.com", "/Users/ann", str(world.home), "plainwords123", "Jo Doe"]
    text = f"{TOKEN} postgres://u:hunter22@db/x ann@example.com /Users/ann/a.js {world.home}/b.py plainwords123 "
    text += r"C:\Users\Jo Doe\c.js git@example.com:a/b lodash@4.17.21"
    trace = f"top\n{'x' * 2985} {TOKEN} {'y ' * 9000}\n{text}\nbottom"
    report(world, app, "-m", text, "--task", text, "--stack-trace-file", "-", input=trace)
    written = "".join(data.decode() for data in contents(app.folder).values())
    assert [each for each in (*private, "ghp_") if each in written] == []
    fields = only_report(app).read()
    assert "git@example.com:a/b lodash@4.17.21" in fields["error_message"]
    assert len(fields["stack_trace"]) == 5000
    assert re.fullmatch(r"(?s)top\n.*\nbottom", fields["stack_trace"])


def test_a_log_is_reported_as_its_root_cause(world, app):
    report(world, app, "--log", LOGS / "tsc-cascade-pretty-ansi.log")
    fields = only_report(app).read()
    assert "TS2307: Cannot find module '@acme/http'" in fields["error_message"]
    assert fields["category"] == "build"
    assert "behind 24 errors" in fields["stack_trace"]
    assert "src/routes/users.ts" in fields["affected_files"]
    assert (
        "no error to report"
        in world.cli("report", "--log", LOGS / "npm-build-success.log", cwd=app.path, code=2).stderr
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("run", "code", "says"), [("true", 0, "Resolved. Retry."), ("false", 1, "Failed (not-fixed).")]
)
def test_waiting_ends_with_the_answer_and_not_at_the_next_poll(world, app, run, code, says):
    world.playbook(run=run)
    world.daemon()
    done = world.cli("report", "app", "-m", "Stuck", "--poll-interval", 3000, cwd=app.path, code=code)
    assert says in done.stdout
    assert done.stderr == ""


@pytest.mark.slow
def test_a_timeout_is_a_warning_and_wait_goes_on_later(world, app):
    api = world.repo("api", listed=False)
    foundation(app, {"wait_mode": {"max_timeout": 0.1}})
    filed = world.json("report", "api", "-m", "Stuck", "--timeout", 500, cwd=app.path)
    assert filed["timed_out"]
    assert "still pending" in filed["warnings"][-1]
    by_hand = api.file("Hand-written", resolution_status="failed", resolution_notes="No.")
    assert "Failed. No." in world.cli("wait", by_hand.id, cwd=app.path, code=1).stdout
    world.playbook()
    world.cli("once", api.path)
    assert world.json("wait", filed["error_id"], cwd=app.path)["resolution_status"] == "resolved"
    assert "no report is called" in world.cli("wait", "nothing", cwd=app.path, code=2).stderr


@pytest.mark.slow
def test_a_report_that_is_removed_ends_the_wait(world, app):
    reporter = world.start("report", "app", "-m", "Stuck", prefix=["env", "-C", str(app.path)])
    only_report(app).pending.unlink()
    assert reporter.process.wait(30) == 1
    assert "is gone" in reporter.log.read_text()


def test_a_known_answer_is_shown_at_once(world, app):
    app.file("The pump 'a' is stuck", place="resolved", resolution_status="resolved", resolution_notes="Oil it.")
    assert "Oil it." in report(world, app, "-m", "The pump 'a' is stuck")["known_answer"]


def test_a_daemon_with_another_config_is_seen(world, app):
    (world.root / "other.yaml").write_text(f"repos: [{app.path}]\nstate_dir: other-state\n")
    world.daemon("--config", world.root / "other.yaml")
    assert report(world, app, "app", "-m", "x")["warnings"] == []


def test_a_torn_queue_is_left_alone(world, app):
    app.write({".cursor/error_reports/pending.json": '[{"error_id": "theirs"'})
    assert "not queued" in report(world, app, "app", "-m", "x")["warnings"][0]
    assert (app.folder / "pending.json").read_text() == '[{"error_id": "theirs"'
    assert only_report(app)


def test_a_playbook_files_nothing(world, app):
    python = "from resolverd import client; assert client.report('inner') is None"
    world.playbook(run=["resolverd report -m inner", f'python -c "{python}"', "! resolverd exec -- false"])
    filed = app.file()
    world.once()
    assert filed.status == "resolved"
    assert app.names("pending") == []
    assert len(app.archive()) == 1


@pytest.mark.parametrize("daemon", [True, False])
@pytest.mark.slow
def test_eight_reporters_at_once_lose_nothing(world, app, daemon):
    count = 100 if daemon else 15
    script = "import sys; from resolverd import client\n"
    script += f"for n in range({count}): print(client.report(f'Pump \"p{{sys.argv[1]}}x{{n}}\"', timeout=100).error_id)"
    world.playbook(run="true")
    if daemon:
        world.daemon()
    reporters = [
        subprocess.Popen(
            [sys.executable, "-c", script, str(n)], cwd=app.path, env=world.env, stdout=subprocess.PIPE, text=True
        )
        for n in range(8)
    ]
    ids = {line for each in reporters for line in each.communicate()[0].split()}
    assert len(ids) == 8 * count
    if daemon:
        wait_for(lambda: not os.listdir(app.folder / "pending") and app.queue() == [], 120)
        assert app.archive().keys() == ids
        assert len(app.names("resolved")) == 2 * len(ids)
    else:
        assert sorted(entry["error_id"] for entry in app.queue()) == sorted(ids)


def test_the_skill_overwrites_nothing(world, app):
    app.write({".cursor/skills/report/SKILL.md": "Mine."})
    assert "exists already" in world.cli("init", "--skill", cwd=app.path).stdout
    assert (app.path / ".cursor/skills/report/SKILL.md").read_text() == "Mine."
    assert "resolverd report" in (app.path / ".claude/skills/report/SKILL.md").read_text()
