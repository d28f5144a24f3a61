"""What the user writes: the config, playbook files and foundation-config.yaml."""

import pytest
import yaml
from support.world import PROJECT, contents

from resolverd.config.file import Config, load_config
from resolverd.config.playbook import load_playbook
from resolverd.errors import UsageError

CONFIG = "repos:\n  - path: café\n    retention_days: 7\nworkers: 2\n"
SAVED = {
    "bom": CONFIG.encode("utf-8-sig"),
    "utf-16": CONFIG.encode("utf-16"),
    "utf-16 big-endian": f"\ufeff{CONFIG}".encode("utf-16-be"),
    "ansi": CONFIG.encode("cp1252"),
    "crlf": CONFIG.replace("\n", "\r\n").encode(),
    "tabs": CONFIG.replace("\n  ", "\n\t").replace("workers: ", "workers:\t").encode(),
    "one tab": CONFIG.replace("    retention", "\tretention").encode(),
    "fenced": f"```yaml\n{CONFIG}```\n".encode(),
    "pasted spaces": CONFIG.replace("  ", "\xa0\xa0").encode(),
    "document marks": f"---\n{CONFIG}---\n".encode(),
    "quoted": CONFIG.replace("7", '"7"').encode(),
    "empty key": f"{CONFIG}pass_env:\n  # - X\n".encode(),
    "json": '{\n\t"repos": {"path": "café", "retention_days": 7},\n\t"workers": 2\n}'.encode(),
}


def load(tmp_path, data):
    (tmp_path / "config.yaml").write_bytes(data)
    return load_config(str(tmp_path / "config.yaml"))


@pytest.mark.parametrize("form", SAVED)
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, form):
    config = load(tmp_path, SAVED[form])
    assert (config.repos[0].path, config.repos[0].retention_days, config.workers) == (tmp_path / "café", 7, 2)


def test_the_example_loads_and_has_every_key():
    example = PROJECT / "config.example.yaml"
    assert yaml.safe_load(example.read_text()).keys() == Config.model_fields.keys()
    assert len(load_config(str(example)).repos) == 1


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("worker: 1", "unknown key 'worker'; the nearest valid one is 'workers'"),
        (
            "repos: [{path: a, max_atempts: 1}]",
            "repos[0]: unknown key 'max_atempts'; the nearest valid one is 'max_att",
        ),
        ("repos: [{path: a, workers: 1}]", "move it to the top level"),
        ("repos: [{trust: true}]", "repos[0].path: missing"),
        ("workers: many", "workers: got 'many'; it should be a valid integer"),
        ("retention_days: -1", "greater than or equal to 0"),
        ("workers: 1\nworkers: 2", ":2: workers is set twice"),
        ("repos: [a\nworkers: 1", ":2: not valid YAML"),
        (CONFIG.replace("é", "e").encode("utf-16-le").decode(), "not valid YAML"),
        ("- a", "not a mapping"),
        ("a: &a [*a]", "alias"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)), "fewer aliases"),
        ("#" * (2 << 20), "1 MiB"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_config_is_refused_in_one_line(tmp_path, text, says):
    with pytest.raises(UsageError) as refusal:
        load(tmp_path, text.encode())
    assert str(refusal.value).startswith(str(tmp_path / "config.yaml"))
    assert says in str(refusal.value)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("", "run"),
        ("run: []", "run"),
        ("run: ' '", "blank"),
        ("run: x\nverfy: y", "'verify'"),
        ("run: x\nmatch: {message: '('}", "regular expression"),
        ("run: x\nmatch: {severity: urgent}", "'critical'"),
        ("run: x\nmatch: {exists: ../x}", "inside the repo"),
        ("run: x\ntimeout: 0", "timeout"),
        ("run: x\nwhen: ! test -f x", "quotes"),
        ("run:\n  - echo a: b", "quotes"),
    ],
)
def test_a_broken_playbook_is_refused_at_load(tmp_path, text, says):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(UsageError, match=r"p\.yaml") as refusal:
        load_playbook(tmp_path / "p.yaml")
    assert says in str(refusal.value)


@pytest.mark.parametrize("command", ["run", "once"])
def test_a_broken_playbook_stops_the_command_before_anything_is_touched(world, app, command):
    app.file()
    before = contents(app.folder)
    world.playbook(timeout="soon")
    assert "mend.yaml" in world.cli(command, code=2).stderr
    assert contents(app.folder) == before
    assert not world.state.exists()


def test_a_repos_own_broken_playbook_is_named_in_the_notes_and_replaces_its_namesake(world, app):
    report = app.file()
    world.playbook()
    app.write({".resolverd/playbooks/mend.yaml": "rn: true"})
    world.once(code=1)
    assert world.runs == []
    assert "mend.yaml: unknown key 'rn'" in report.notes


@pytest.mark.slow
def test_the_config_is_the_flag_else_the_variable_else_the_default(world, app):
    app.file()
    (world.root / "empty.yaml").write_text(f"repos: {world.repo('empty', listed=False).path}")
    assert len(world.json("list")["reports"]) == 1
    world.env["RESOLVERD_CONFIG"] = str(world.root / "empty.yaml")
    assert world.json("list")["reports"] == []
    assert world.json("--config", world.config_file, "list") == world.json("list", "--config", world.config_file)
    assert "absent.yaml" in world.json("list", "--config", "absent.yaml", code=2)["error"]


@pytest.mark.slow
def test_with_no_config_the_current_repo_is_used_and_trusted(world):
    (world.root / ".git").mkdir()  # An empty one marks no repo.
    repo = world.repo("odd [name]", listed=False)
    report = repo.file()
    world.playbook()
    assert "no repos" in world.once(code=2).stderr
    world.once(cwd=repo.folder)
    assert report.status == "resolved"
    assert world.json("show", report.id)["repo"] == str(repo.path)


@pytest.mark.slow
def test_a_missing_repo_is_bad_usage_as_an_argument_and_a_problem_in_the_config(world, app):
    report = app.file()
    for wrong in ("typo", app.path.parent, app.folder):
        assert str(wrong) in world.cli("once", app.path, wrong, code=2).stderr
    assert report.status == "pending"
    world.config(repos=["typo", str(app.path)])
    assert "typo" in world.once(code=1).stderr
    assert report.status == "failed"


def foundation(repo, text):
    repo.write({"foundation-config.yaml": f"theirs: !Tag {{a: 1, a: 2}}\ndevelopment:\n  other: 1\n  {text}\n"})


def test_a_repo_may_move_its_folder_or_turn_resolving_off(world, app):
    foundation(app, "error_reporting: {output_directory: var/errors, enabled: false}")
    app.folder = app.path / "var/errors"
    off = world.repo("off")
    foundation(off, "error_debugging: {enabled: No}")
    moved, ignored = app.file(), off.file()
    world.playbook()
    world.once()
    assert (moved.status, ignored.status) == ("resolved", "pending")


@pytest.mark.parametrize(
    "text",
    [
        "error_reporting: {output_directory: ../x}",
        "error_reporting: {output_directory: /var/x}",
        "error_reporting: {retention_days: x}",
        "[",
    ],
)
def test_a_bad_foundation_config_stops_only_its_repo(world, app, text):
    foundation(app, text)
    report, elsewhere = app.file(), world.repo("other").file()
    world.playbook()
    assert world.once(code=1).stderr.count("foundation-config.yaml") == 1
    assert (report.status, elsewhere.status) == ("pending", "resolved")


def test_a_repos_entry_beats_its_foundation_config_which_beats_the_top_level(world):
    repos = [world.repo("entry", retention_days=20), world.repo("foundation"), world.repo("top")]
    world.config(retention_days=15)
    for repo in repos[:2]:
        foundation(repo, "error_reporting: {retention_days: 5}")
    for repo in repos:
        for age in (10, 17):
            repo.file_resolved(age)
    world.cli("prune")
    assert [len(repo.archive()) for repo in repos] == [2, 0, 1]
