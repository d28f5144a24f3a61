"""The recipes for scripts that will not start and for a missing .env, on real faults and their look-alikes."""

import pytest
from support.recipes import reasons_given, report_failure_of
from support.world import contents

SCRIPT = "#!/bin/sh\necho fine\n"
LOADER = {".gitignore": ".env\n", "start.sh": "set -e\ncat .env\n"}


def assert_declined(world, repo, report, says):
    def tree():
        files = contents(repo.path).items()
        kept = [(name, data) for name, data in files if not name.startswith((".git", ".cursor"))]
        return {name: (data, (repo.path / name).stat().st_mode) for name, data in kept}

    before = tree()
    world.once()
    assert report.block["reason"] == "no-playbook"
    assert says in reasons_given(report)
    assert tree() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("run.sh", "./run.sh"),
        ("my tools/run it", "bash -c '\"$PWD/my tools/run it\"'"),
        ("tools/run.sh", "cd tools; ./run.sh"),
        ("run.sh", "python -c 'import subprocess; subprocess.run(\"./run.sh\")'"),
    ],
)
def test_a_script_gets_its_executable_bit_and_the_index_is_left_alone(world, app, path, command):
    app.commit({path: SCRIPT})
    report = report_failure_of(app, command)
    world.once()
    assert (report.block["playbook"], report.block["proof"]) == ("script-mode", "reproduced")
    assert app.sh(command) == "fine\n"
    assert app.sh("git diff --cached") == ""
    assert app.sh("git diff --summary").startswith(" mode change 100644 => 100755")


@pytest.mark.parametrize(
    "message",
    [
        "zsh: permission denied: ./run.sh",
        "fork/exec ./run.sh: permission denied",
        "make[1]: ./run.sh: Permission denied",
        "Error: spawn ./run.sh EACCES",
        "Command failed: /bin/sh: line 1: /Users/me/app/run.sh: Permission denied",
    ],
)
@pytest.mark.slow
def test_other_tools_wording_of_the_denial_is_understood(world, app, message):
    app.commit({"run.sh": SCRIPT})
    app.file(message, repositories={"target_repo": {"path": "/Users/me/app"}})
    world.once()
    assert app.sh("./run.sh") == "fine\n"


def test_a_script_with_both_faults_has_both_fixed(world, app):
    app.commit({"run.sh": SCRIPT.replace("\n", "\r\n")})
    report_failure_of(app, "./run.sh")
    world.once()
    assert app.sh("./run.sh") == "fine\n"


@pytest.mark.parametrize(
    ("message", "says"),
    [
        ("git@example.com: Permission denied (publickey).", "found no fault in the checkout"),
        ("sh: ./untracked.sh: Permission denied", "no script that git tracks"),
        ("sh: ../outside.sh: Permission denied", "no script that git tracks"),
        ("sh: ./link.sh: Permission denied", "no script that git tracks"),
        ("run.sh: line 2: /var/log/x: Permission denied", "no script that git tracks"),
        ("cp: cannot create regular file 'run.sh': Permission denied", "no script that git tracks"),
        ("cat: run.sh: Permission denied", "no script that git tracks"),
        ("run.sh: error: [Errno 13] Permission denied: '/etc/x'", "no script that git tracks"),
        ("sh: ./README.md: Permission denied", "does not start with #!"),
        ("sh: ./odd.sh: Permission denied", "/no/such/shell, which is not installed"),
    ],
)
@pytest.mark.slow
def test_other_denials_are_declined(world, app, message, says):
    (app.path.parent / "outside.sh").write_text(SCRIPT)
    (app.path / "link.sh").symlink_to("../outside.sh")
    app.commit({"run.sh": SCRIPT, "odd.sh": "#!/no/such/shell\n"})
    app.write({"untracked.sh": SCRIPT})
    assert_declined(world, app, app.file(message), says)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shebang", "command"),
    [
        ("/bin/sh", "./run.sh"),
        ("/bin/bash", "bash -c ./run.sh"),
        ("/usr/bin/env bash", "./run.sh"),
        ("/bin/bash", "bash run.sh"),
    ],
)
def test_crlf_is_converted_with_uncommitted_edits_kept(world, app, shebang, command):
    script = f"#!{shebang}\r\n{'set -o pipefail' if 'bash' in shebang else ':'} || exit 1\r\n"
    script = script.replace(" || exit 1", "\r\nexit $?") if command == "bash run.sh" else script
    app.commit({"run.sh": script, "notes.txt": "a\r\n"}, executable=["run.sh"])
    app.write({"run.sh": f"{script}# my edit\r\n"})
    report = report_failure_of(app, command)
    world.once()
    assert report.block["playbook"] == "script-crlf"
    assert "eol=lf" in report.notes
    assert "w/lf" in app.sh("git ls-files --eol run.sh")
    assert app.sh("git diff --name-only") == "run.sh\n"
    assert app.run(command).returncode == 0
    assert "# my edit" in (app.path / "run.sh").read_text()


@pytest.mark.slow
def test_of_several_crlf_scripts_only_one_that_the_report_points_to_is_converted(world, app):
    app.commit(dict.fromkeys(["a.sh", "b.sh"], "#!/usr/bin/env sh\r\n"), executable=["a.sh", "b.sh"])
    assert_declined(world, app, report_failure_of(app, "./a.sh"), "a.sh, b.sh")
    report = report_failure_of(app, "./a.sh", affected_files=["a.sh"])
    world.once()
    assert report.status == "resolved"
    assert app.sh("git diff --name-only") == "a.sh\n"


@pytest.mark.parametrize(
    ("script", "says"),
    [
        (b"#!/gone/venv/python\n", "has CRLF on its #! line"),
        (b"#!/gone/venv/python\r\n", "not installed"),
        (b"#!/bin/sh\r\nexit\r\n\0\r\n", "binary data"),
    ],
)
def test_scripts_that_lf_would_not_fix_are_declined(world, app, script, says):
    app.commit({"run.sh": script}, executable=["run.sh"])
    assert_declined(world, app, report_failure_of(app, "./run.sh"), says)


@pytest.mark.parametrize("folder", [".", "services/api"])
def test_a_missing_env_is_made_private_and_blanks_are_named(world, app, folder):
    template = "PORT=4711\nDATABASE_URL=postgres://dev@localhost/dev\nexport MAIL_KEY= # optional\n"
    app.commit({f"{folder}/{name}": text for name, text in (LOADER | {".env.example": template}).items()})
    report = report_failure_of(app, f"cd {folder}; sh start.sh")
    world.once()
    assert app.sh(f"cd {folder}; sh start.sh") == template
    assert (app.path / folder / ".env").stat().st_mode & 0o777 == 0o600
    assert report.block["proof"] == "reproduced"
    assert "MAIL_KEY" in report.notes
    assert "4711" not in report.notes


def test_a_missing_key_is_enough_when_the_repo_loads_env(world, app):
    app.commit(LOADER | {".env.sample": "DATABASE_URL='sqlite:///dev.db'\nPAY_SECRET=changeme\n"})
    report = app.file("KeyError: 'DATABASE_URL'")
    world.once()
    assert report.status == "resolved"
    assert "PAY_SECRET" in report.notes


@pytest.mark.parametrize(
    ("files", "message", "says"),
    [
        ({".env": "MINE=1\n"}, "KeyError: 'PORT'", "exists already"),
        ({".gitignore": ""}, None, "does not ignore"),
        ({".env.sample": "PORT=2\n"}, None, "several templates"),
        ({".env.example": "API_KEY=your-key-here\n"}, None, "API_KEY is only a placeholder"),
        ({".env.example": "DB=postgres://a:b@db.example.com/x\n"}, None, "another machine"),
        ({".env.example": "CACHE=cache.example.com:6379\n"}, None, "another machine"),
        ({}, "KeyError: 'OTHER'", "no usable value for OTHER"),
        ({"start.sh": "true\n"}, "KeyError: 'PORT'", "seems to load"),
        ({}, "env file /elsewhere/.env not found", "no one tracked template"),
        ({}, "node: .env.production: not found\nCouldn't find env file", "no one tracked template"),
    ],
)
@pytest.mark.slow
def test_an_env_that_a_copy_would_not_fix_is_declined(world, app, files, message, says):
    app.commit(LOADER | {".env.example": "PORT=1\n"} | files)
    assert_declined(world, app, app.file(message or "node: .env: not found"), says)
