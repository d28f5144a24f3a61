"""The Python recipes, with the real pip, uv and poetry, and an index of tiny wheels on loopback."""

import functools
import http.server
import sys
import threading
import zipfile

import pytest
from support.recipes import assert_declined, assert_fixed, report_failure_of, tool, verifies

from resolverd.recipes.shared.requirements import local_folder, requirement_lines, requirement_name

PACKAGES = {"PyJWT": "jwt", "greet": "greet", "spare": "spare"}


def write_wheel(index, name, module):
    info = f"{name}-1.0.dist-info"
    files = {
        f"{module}/__init__.py": "def main():\n    print('hello')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{module} = {module}:main\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    (index / name.lower()).mkdir()
    with zipfile.ZipFile(index / name.lower() / f"{name}-1.0-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    for name, module in PACKAGES.items():
        write_wheel(folder, name, module)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(autouse=True)
def offline_tools(world, index):
    links = " ".join(f"{index}/{name.lower()}/" for name in PACKAGES)
    settings = {
        "pip/pip.conf": f"[global]\nno-index = true\ndisable-pip-version-check = true\nfind-links = {links}\n",
        "uv/uv.toml": f'python-downloads = "never"\n[[index]]\nurl = "{index}"\ndefault = true\n',
        "pypoetry/config.toml": "[keyring]\nenabled = false\n",
    }
    for name, text in settings.items():
        (world.home / ".config" / name).parent.mkdir()
        (world.home / ".config" / name).write_text(text)
    # The second hides the machine's own settings, which may name an index.
    world.env |= dict.fromkeys(["XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"], str(world.home / ".config"))
    for name in ("uv", "poetry"):
        world.tool(name, f'exec {tool(f"python/bin/{name}")} "$@"')


def pyproject(name="api", dependencies=("PyJWT",), more=""):
    head = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.11"\n'
    return f"{head}dependencies = {list(dependencies)}\n{more}"


def for_poetry(index):
    return f'[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "own"\nurl = "{index}"\n'


def lock(app, manager, files, folder="api"):
    app.write({".gitignore": ".venv\n__pycache__\n"} | files)
    app.sh(f"cd {folder}; {manager} lock")
    app.commit({})


def bare_venv(app, folder):
    app.sh(f"{sys.executable} -m venv --without-pip {folder}/.venv")


@pytest.mark.slow
def test_pip_installs_into_a_new_environment_of_the_project_that_failed(app):
    files = {"requirements.txt": "PyJWT==1.0  # tokens\n", "main.py": "import jwt\n"}
    app.commit({f"{folder}/{name}": text for folder in ("api", "worker") for name, text in files.items()})
    assert_fixed(app, report_failure_of(app, "python -S api/main.py"), "python-install")
    assert app.sh("api/.venv/bin/python api/main.py; git status --porcelain api; ls -A worker | grep -c .") == "2\n"


def test_requirements_are_found_in_included_files_and_by_path(tmp_path):
    (tmp_path / "deps").mkdir()
    (tmp_path / "all.txt").write_text("-r deps/base.txt\n--find-links ./wheels\n# old/gone-1.0.zip\n-e ./lib[cli]\n")
    (tmp_path / "deps/base.txt").write_text("-r ../all.txt\n./w/a_b-1.0-py3-none-any.whl\nc-d-2.tar.gz\nE>=1\n")
    lines = list(requirement_lines(tmp_path / "all.txt", set()))
    assert [*filter(None, map(requirement_name, lines))] == ["a-b", "c-d", "e"]
    assert [*filter(None, map(local_folder, lines))] == ["./lib"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("Zope.Interface[test] >=5, <6 ; python_version > '3'", "zope-interface"),
        ("a_b  # a comment", "a-b"),
        ("a==1.0 --hash=sha256:00 \\", "a"),
        ("a (>=1.0.*<2)", "a"),
        ("a==${VERSION}", "a"),
        ("a @ file:///b-1.0.zip", "a"),
        ("-e git+file:///b.git#egg=A_a", "a-a"),
        ("w/A.b-1.0-py3-none-any.whl[cli]", "a-b"),
        ("w/a-1.0_mine-py3-none-any.whl", "a"),
        ("a-b-1.0-SNAPSHOT.zip", "a-b"),
        ("--hash=sha256:00", ""),
        ("lib/a", ""),
        ("", ""),
    ],
)
def test_a_requirements_line_gives_its_name(line, name):
    assert requirement_name(line) == name


@pytest.mark.slow
def test_uv_installs_a_wheel_in_the_repo_that_is_not_named_after_its_module(app):
    write_wheel(app.path, "toolkit", "acme")
    settings = '[tool.uv.sources]\ntoolkit = { path = "toolkit/toolkit-1.0-py3-none-any.whl" }\n'
    app.commit({"pyproject.toml": pyproject(dependencies=["toolkit"], more=settings), "main.py": "import acme\n"})
    assert_fixed(app, report_failure_of(app, "python -S main.py"), "python-install")
    assert app.sh(".venv/bin/python main.py; git status --porcelain -- ':!.cursor'") == ""


@pytest.mark.slow
def test_uv_installs_the_extra_of_a_workspace_member_and_removes_nothing(app):
    member = pyproject(dependencies=[], more='[project.optional-dependencies]\nauth = ["PyJWT"]\n')
    root = '[tool.uv.workspace]\nmembers = ["api"]\n'
    lock(app, "uv", {"pyproject.toml": root, "api/pyproject.toml": member, "api/main.py": "import jwt\n"})
    app.sh("uv sync; uv pip install spare")
    assert_fixed(app, report_failure_of(app, ".venv/bin/python api/main.py"), "python-install")
    assert app.sh(".venv/bin/python api/main.py; .venv/bin/spare; git diff") == "hello\n"


@pytest.mark.slow
def test_uv_installs_the_group_that_has_a_command(app):
    lock(app, "uv", {"api/pyproject.toml": pyproject(more='[dependency-groups]\ndocs = ["greet"]\n')})
    assert_fixed(app, report_failure_of(app, "cd api; uv run greet"), "python-install")
    assert app.sh("cd api; uv run greet") == "hello\n"


@pytest.mark.slow
def test_poetry_installs_an_optional_group_into_its_own_environment(app, index):
    group = '[tool.poetry.group.docs]\noptional = true\n[tool.poetry.group.docs.dependencies]\ngreet = "*"\n'
    lock(app, "poetry", {"api/pyproject.toml": pyproject(more=for_poetry(index) + group)})
    assert_fixed(app, report_failure_of(app, "cd api; poetry run greet"), "python-install")
    assert app.sh("cd api; poetry run greet") == "hello\n"


@pytest.mark.slow
def test_poetry_1_keeps_the_extras_that_are_installed(world, app, index):
    world.tool("poetry", f'exec {tool("poetry-1/bin/poetry")} "$@"')
    declared = '[tool.poetry.dependencies]\npython = "^3.11"\nPyJWT = "*"\n'
    declared += "".join(f'{name} = {{version = "*", optional = true}}\n' for name in ("greet", "spare"))
    declared += '[tool.poetry.extras]\ncli = ["greet"]\nmore = ["spare"]\n'
    lock(app, "poetry", {"api/pyproject.toml": for_poetry(index) + declared, "api/main.py": "import jwt\n"})
    bare_venv(app, "api")
    app.sh("cd api; poetry install --extras cli; uv pip uninstall PyJWT")
    assert_fixed(app, report_failure_of(app, "cd api; .venv/bin/python main.py"), "python-install")
    assert app.sh("cd api; .venv/bin/greet; test ! -e .venv/bin/spare") == "hello\n"


@pytest.mark.slow
def test_uv_is_not_let_install_into_another_environment_than_the_one_examined(world, app):
    lock(app, "uv", {"api/pyproject.toml": pyproject(), "api/main.py": "import jwt\n"})
    bare_venv(app, "api")
    world.env["UV_PROJECT_ENVIRONMENT"] = str(world.root / "elsewhere")
    world.config(pass_env=["UV_PROJECT_ENVIRONMENT"])
    report = report_failure_of(app, "cd api; .venv/bin/python main.py")
    assert_declined(app, report, "python-install", "UV_PROJECT_ENVIRONMENT")
    assert not (world.root / "elsewhere").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "says"),
    [
        (".venv/bin/python -c 'import jwt'", "`jwt` is not declared in requirements.txt"),
        (".venv/bin/python -c 'import shop.gone'", "the project's own module"),
        (".venv/bin/python -c 'import json.gone'", "standard library"),
        (".venv/bin/python -c 'import greet.gone'", "does not provide `greet.gone`"),
        (f"{sys.executable} -m greet", "not from .venv"),
    ],
)
def test_other_missing_modules_are_declined(app, command, says):
    app.commit({".gitignore": ".venv\n", "requirements.txt": "greet\n", "shop/__init__.py": ""})
    app.sh("uv venv; uv pip install greet")
    assert_declined(app, report_failure_of(app, command), "python-install", says)


def test_a_module_that_imports_needs_no_record_of_its_install(app):
    app.commit({".gitignore": ".venv\n", "requirements.txt": "greet\n"})
    bare_venv(app, ".")
    report = report_failure_of(app, ".venv/bin/python -c 'import greet'")
    app.sh("cd .venv/lib/*/site-packages; mkdir greet")
    assert not verifies(app, report, "python-install")
    app.sh("cd .venv/lib/*/site-packages; touch greet/__init__.py")
    assert verifies(app, report, "python-install")


def test_one_projects_dependency_is_not_taken_for_anothers(app):
    app.commit({"api/requirements.txt": "PyJWT\n", "worker/requirements.txt": "", "worker/main.py": "import jwt\n"})
    report = report_failure_of(app, "python -S worker/main.py")
    assert_declined(app, report, "python-install", "not declared in worker/requirements.txt")


def moved_project(app, packages, files):
    app.commit({".gitignore": ".venv\n"} | {f"old/{name}": text for name, text in files.items()})
    bare_venv(app, "old")
    app.sh(f"cd old; uv pip install {packages}; cd ..; mv old api")
    app.commit({})


@pytest.mark.parametrize("manager", ["pip", "uv", "poetry"])
@pytest.mark.slow
def test_a_moved_environment_is_rebuilt_and_the_old_one_kept(app, index, manager):
    more = '[project.optional-dependencies]\ncli = ["greet"]\n' + for_poetry(index)
    moved_project(app, "greet PyJWT", {"pyproject.toml": pyproject(more=more)})
    if manager != "pip":
        lock(app, manager, {})
    command = "cd api; uv run --no-sync greet" if manager == "uv" else "cd api; bash -c .venv/bin/greet"
    assert_fixed(app, report_failure_of(app, command), "broken-venv")
    assert app.sh(f"{command}; .venv/bin/jwt; git status --porcelain .") == "hello\nhello\n"
    assert list(app.path.glob("api/.venv-broken-*/bin/greet"))


@pytest.mark.parametrize(
    ("command", "says"), [("greet", "holds spare, which api/requirements.txt does not"), ("gone", "has no `gone`")]
)
@pytest.mark.slow
def test_an_environment_is_not_rebuilt_if_that_would_lose_a_package_or_not_help(app, command, says):
    moved_project(app, "greet spare", {"requirements.txt": "greet\n"})
    assert_declined(app, report_failure_of(app, f"bash -c api/.venv/bin/{command}"), "broken-venv", says)


@pytest.mark.slow
def test_an_environment_whose_python_was_removed_is_rebuilt(app):
    lock(app, "uv", {"api/pyproject.toml": pyproject()})
    app.sh("cd api; uv sync; ln -sf /gone/python3 .venv/bin/python")
    assert_fixed(app, report_failure_of(app, "api/.venv/bin/python -c 'import jwt'"), "broken-venv")
    app.sh("api/.venv/bin/python -c 'import jwt'")


@pytest.mark.slow
def test_a_rebuilt_environment_gets_the_requirements_that_the_old_one_lacked(app):
    app.commit({".gitignore": ".venv\n", "requirements.txt": "PyJWT\n"})
    bare_venv(app, ".")
    app.sh("ln -sf /gone/python3 .venv/bin/python")
    assert_fixed(app, report_failure_of(app, ".venv/bin/python -c 'import jwt'"), "broken-venv")
    app.sh(".venv/bin/python -c 'import jwt'")


@pytest.mark.slow
def test_a_failed_rebuild_puts_the_old_environment_back(world, app):
    moved_project(app, "greet", {"pyproject.toml": pyproject(dependencies=["greet"])})
    lock(app, "uv", {})
    world.tool("uv", '[ "$1" = lock ] || { mkdir .venv; echo No space left; exit 1; }')
    report = report_failure_of(app, "api/.venv/bin/greet")
    world.once()
    assert report.status == "failed"
    assert "No space left" in report.notes
    assert (app.path / "api/.venv/bin/greet").exists()
    assert not list(app.path.glob("api/.venv-*"))


@pytest.mark.parametrize(("manager", "check"), [("uv", "uv sync --locked"), ("poetry", "poetry install")])
@pytest.mark.slow
def test_a_lockfile_is_updated_on_a_branch(world, app, index, manager, check):
    lock(app, manager, {"api/pyproject.toml": pyproject(more=for_poetry(index))})
    app.commit({"api/pyproject.toml": pyproject(dependencies=["PyJWT", "greet"], more=for_poetry(index))})
    report = report_failure_of(app, f"cd api; {check}")
    world.once()
    assert report.block["reason"] == "awaiting-review", report.notes
    assert app.sh("git diff") == ""
    app.sh("git merge $(git branch --list 'resolverd/*')")
    assert app.sh("git diff --name-only HEAD^") == f"api/{manager}.lock\n"
    app.sh(f"cd api; {check}")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("damage", "says"), [("true", "uncommitted edits"), ("echo '<<<<<<< HEAD'", "conflict markers")]
)
def test_a_lockfile_with_uncommitted_edits_or_a_conflict_is_declined(app, damage, says):
    lock(app, "uv", {"api/pyproject.toml": pyproject()})
    app.write({"api/pyproject.toml": pyproject(dependencies=["greet"])})
    report = report_failure_of(app, "cd api; uv lock --check")
    app.sh(f"{damage} >> api/uv.lock")
    assert_declined(app, report, "python-lockfile", says)
