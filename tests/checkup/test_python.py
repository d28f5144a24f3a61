"""The checkup on Python projects, with real virtual environments."""

import sys

import pytest
from support.checkups import distribution, examination, failure_of, mended, venv, wheel, worktree

IGNORED = {".gitignore": ".venv\n*.pyc\n"}
OFFLINE = "--no-index\n--find-links vendor\n"
SHOP = IGNORED | {"pyproject.toml": '[project]\nname = "shop"\n', "src/shop/__init__.py": "RATE = 1\n"}


@pytest.mark.parametrize(
    ("requirements", "installed", "says"),
    [
        ("gauge>=2", [("gauge", "1.0")], "gauge 1.0 is installed where requirements.txt asks for >=2"),
        ("gauge  # for dials\nDial_Face", [("gauge", "1.0")], "dial-face is not installed"),
        ("gauge", [("gauge", "1.0", "needle")], "needle is not installed"),
        ("gauge", [("gauge", "1.0", "needle; extra == 'x'")], None),
        ("gauge==1.0 \\\n  --hash=sha256:00\nwin; sys_platform == 'win32'", [("gauge", "1.0")], None),
    ],
)
def test_an_environment_is_compared_with_its_requirements(app, requirements, installed, says):
    app.commit(IGNORED | {"requirements.txt": requirements, "requirements-docs.txt": "sphinx"})
    venv(app, *(distribution(*each) for each in installed))
    messages = [each.message for each in examination(app).findings]
    assert messages == (
        [f".venv is out of step with requirements-docs.txt or requirements.txt: {says}"] if says else []
    )


def test_an_environment_is_compared_with_its_lockfile(app):
    lock = '[[package]]\nname = "gauge"\nversion = "2.0"\n'
    app.commit(IGNORED | {"pyproject.toml": '[project]\nname = "a"\ndependencies = ["gauge"]\n', "uv.lock": lock})
    venv(app, distribution("gauge", "1.0"))
    (finding,) = examination(app).findings
    assert ("gauge 1.0 is installed where the lockfile has 2.0" in finding.message, finding.remedy) == (
        True,
        "Run `uv sync`",
    )


@pytest.mark.slow
def test_a_fresh_worktree_gets_an_environment_with_what_its_tests_need(app):
    for name in ("gauge", "prober"):
        wheel(app, name, "1.0")
    files = {"requirements.txt": f"{OFFLINE}gauge\n", "requirements-dev.txt": f"{OFFLINE}prober\n"}
    app.commit(IGNORED | files | {"check.sh": ".venv/bin/python -c 'import gauge, prober'"})
    assert "there is no virtual environment" in mended(worktree(app), "sh check.sh")
    assert not (app.path / ".venv").exists()


@pytest.mark.slow
def test_a_distribution_that_lost_files_is_installed_again(app):
    wheel(app, "gauge", "1.0")
    app.commit(IGNORED | {"requirements.txt": f"{OFFLINE}gauge\n"})
    app.sh(f"rm {venv(app, distribution('gauge', '1.0'))}/gauge/__init__.py")
    assert "had lost gauge/__init__.py" in mended(app, ".venv/bin/python -c 'from gauge import VERSION'")


def test_an_environment_whose_python_is_gone_is_broken(app):
    app.commit(IGNORED | {"requirements.txt": "gauge\n"})
    venv(app, distribution("gauge", "1.0"))
    app.sh("ln -sf /gone/python .venv/bin/python")
    (finding,) = examination(app).findings
    assert (finding.fixable, finding.message.endswith("needs /gone/python, which is gone")) == (True, True)


def test_a_command_in_another_environment_is_sent_to_the_projects(app):
    app.commit(IGNORED | {"requirements.txt": "gauge\n"})
    venv(app, distribution("gauge", "1.0"))
    command = "python -c 'import gauge'"
    (finding,) = examination(app, failure_of(app, command), command, program=sys.executable).findings
    assert (finding.is_slip, finding.remedy) == (True, f"Run `.venv/bin/{command}`")


def test_the_main_checkouts_environment_is_seen_to_import_the_main_checkout(app):
    app.commit(SHOP)
    app.write({f"{venv(app)}/shop.pth": f"{app.path}/src\n"})
    assert examination(app, "assert 1 == 2", ".venv/bin/python a.py").findings == []
    (finding,) = examination(worktree(app), "assert 1 == 2", f"{app.path}/.venv/bin/python a.py").findings
    assert f"imports shop from another checkout, {app.path}/src/shop" in finding.message
    assert (finding.is_cause, finding.fixable) == (True, False)


@pytest.mark.parametrize(
    ("installed", "message", "kind"),
    [
        ({"shop/__init__.py": "RATE = 0\n"}, "assert 0 == 1", "other-copy"),
        ({}, "No module named 'shop'", "project-not-installed"),
    ],
)
def test_an_old_copy_of_the_project_or_none_calls_for_an_editable_install(app, installed, message, kind):
    app.commit(SHOP)
    venv(app, installed)
    (finding,) = examination(app, message, ".venv/bin/python a.py").findings
    assert (finding.kind, finding.remedy) == (kind, "Run `.venv/bin/python -m pip install -e .`")


def test_a_python_that_the_project_rules_out_is_named(app):
    app.commit(IGNORED | {"pyproject.toml": '[project]\nname = "a"\nrequires-python = ">=3.99"\n'})
    venv(app)
    (finding,) = examination(app).findings
    assert (finding.kind, "uv venv --python 3.99" in finding.remedy) == ("python-version", True)


def test_another_version_in_a_python_that_is_not_the_projects_is_named_and_left(app):
    app.commit(IGNORED | {"requirements.txt": "gauge==1.0\n"})
    venv(app, distribution("gauge", "2.0"), folder="../system")
    found = examination(
        app, "cannot import name 'x' from 'gauge'", "python a.py", program=f"{app.path}/../system/bin/python"
    )
    assert (
        "gauge 2.0 is installed where requirements.txt asks for ==1.0" in found.findings[0].message,
        found.can_mend,
    ) == (True, False)


def test_a_module_that_is_not_written_is_not_taken_for_an_ignored_binary(app):
    app.commit(SHOP | {".gitignore": "*.so\n"})
    found = examination(app, "ModuleNotFoundError: No module named 'shop.till'", "python -m shop")
    assert "ignored-file" not in [each.kind for each in found.findings]


def test_the_error_is_no_longer_explained_once_the_project_is_installed(app):
    app.commit(SHOP)
    app.write({f"{venv(app, distribution('other', '1.0'))}/shop.pth": f"{app.path}/src\n"})
    found = examination(app, "ModuleNotFoundError: No module named 'shop'", ".venv/bin/python -c 'import shop'")
    assert not [each for each in found.findings if each.is_cause]
