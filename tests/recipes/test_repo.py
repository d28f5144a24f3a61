"""The recipes for submodules, index locks, caches and lint, with the real tools."""

import os
import shutil
import subprocess
import time

import pytest
from support.recipes import assert_declined, assert_fixed, report_failure_of, tool
from support.world import wait_for


@pytest.fixture
def without_submodule(world, app):
    library = world.repo("library", listed=False)
    library.commit({"hello.sh": "echo hello\n"})
    app.sh("git config --global protocol.file.allow always; git submodule --quiet add ../library core/vendor/lib")
    app.commit({})
    app.sh("git submodule --quiet deinit --all; rm -rf .git/modules")
    return app


@pytest.mark.slow
@pytest.mark.parametrize("command", ["bash core/vendor/lib/hello.sh", "cd core; python vendor/lib/hello.sh"])
def test_a_submodule_is_checked_out(without_submodule, command):
    app = without_submodule
    assert_fixed(app, report_failure_of(app, command), "submodule-init")
    assert app.sh("sh core/vendor/lib/hello.sh; git status --porcelain -- core") == "hello\n"


@pytest.mark.parametrize(
    ("setup", "path", "says"),
    [
        ("true", "core/gone.sh", "not in a submodule"),
        ("git submodule update --init", "core/vendor/lib/gone.sh", "checked out already"),
        ("touch core/vendor/lib/mine", "core/vendor/lib/hello.sh", "somebody's work"),
        ("git config submodule.core/vendor/lib.url git@localhost:lib", "core/vendor/lib/hello.sh", "no https or local"),
    ],
)
def test_other_missing_paths_are_declined(without_submodule, setup, path, says):
    app = without_submodule
    app.sh(setup)
    assert_declined(app, report_failure_of(app, f"cat {path}"), "submodule-init", says)


def age(lock):
    os.utime(lock, (time.time() - 3600,) * 2)


@pytest.mark.slow
def test_a_stale_index_lock_is_moved_aside_only_when_enabled(world, app):
    app.write({".git/index.lock": "half an index"})
    age(app.path / ".git/index.lock")
    report = report_failure_of(app, "git add README.md")
    world.once()
    assert report.status == "failed"
    assert (app.path / ".git/index.lock").exists()
    world.config(enabled_playbooks=["index-lock"])
    assert_fixed(app, report, "index-lock")
    assert app.sh("git add README.md; cat .git/index.lock.stale-*") == "half an index"


@pytest.mark.slow
def test_a_young_lock_and_another_checkouts_lock_stay(world, app):
    world.config(enabled_playbooks=["index-lock"])
    other = world.repo("other", listed=False)
    for repo in (app, other):
        repo.write({".git/index.lock": ""})
    assert_declined(app, report_failure_of(app, "git add README.md"), "index-lock", "minutes old")
    assert_declined(app, report_failure_of(app, "git -C ../other add README.md"), "index-lock", "another checkout")


def test_the_lock_of_a_commit_that_waits_for_its_editor_stays(world, app):
    world.config(enabled_playbooks=["index-lock"])
    app.write({"README.md": "Edited.\n"})
    env = world.env | {"GIT_EDITOR": f"{world.note_run}; {world.await_gate}; echo Edit >"}
    with subprocess.Popen(["git", "commit", "--all", "--quiet"], cwd=app.path, env=env) as commit:
        try:
            wait_for(world.trail.exists)
            age(app.path / ".git/index.lock")
            assert_declined(app, report_failure_of(app, "git add README.md"), "index-lock", "is still running")
        finally:
            world.gate.touch()
    assert commit.returncode == 0


@pytest.fixture
def typecheck(app):
    app.commit(
        {
            ".gitignore": ".next\n",
            "web/package.json": '{"dependencies": {"next": "15"}}',
            "web/tsconfig.json": '{"include": ["app", ".next/types/**/*.ts"]}',
            "web/app/page.ts": "export const page = 1\n",
            "web/.next/types/app/page.ts": "import * as entry from '../../../app/page.js'\n",
            "web/.next/types/app/old/page.ts": "import * as entry from '../../../../app/old/page.js'\n",
        }
    )
    return f"cd web; {tool('node_modules/.bin/tsc')} --noEmit"


@pytest.mark.slow
def test_types_generated_for_a_deleted_page_are_cleared(app, typecheck):
    assert_fixed(app, report_failure_of(app, typecheck), "stale-cache")
    app.sh(f"{typecheck}; test -f .next/types/app/page.ts")


def test_type_errors_in_the_source_are_not_blamed_on_the_cache(app, typecheck):
    app.commit({"web/app/page.ts": "export const page: string = 1\n"})
    assert_declined(app, report_failure_of(app, typecheck), "stale-cache", "other type errors")


@pytest.mark.slow
def test_another_pythons_bytecode_no_longer_hides_a_module(app):
    app.commit(
        {".gitignore": "*.pyc\n", "tools/run.py": "import json\n", "tools/json.pyc": b"\x03\xf3\r\n" + bytes(20)}
    )
    assert_fixed(app, report_failure_of(app, "python tools/run.py"), "stale-cache")
    app.sh("python tools/run.py; test -f tools/json.stale-*.pyc")


@pytest.mark.slow
def test_bytecode_outside_the_repo_is_declined(app):
    (app.path.parent / "json.pyc").write_bytes(b"\x03\xf3\r\n" + bytes(20))
    report = report_failure_of(app, "PYTHONPATH=.. python -c 'import json'")
    assert_declined(app, report, "stale-cache", "not among the repo's sources")


@pytest.fixture
def request_from_vite(app):
    vite = tool("node_modules/vite")
    app.commit(
        {
            ".gitignore": "node_modules\n",
            "web/package.json": '{"type": "module"}',
            "web/index.html": '<script type="module">import "tiny"</script>',
            "web/node_modules/tiny/package.json": '{"name": "tiny", "main": "index.js"}',
            "web/node_modules/tiny/index.js": "module.exports = 1\n",
            "web/request.js": f"""
                import {{ createServer }} from "{vite}/dist/node/index.js"
                const server = await createServer({{ server: {{ middlewareMode: true, ws: false, watch: null }} }})
                await server.transformRequest(`/node_modules/.vite/deps/${{process.argv[2]}}`)
                process.exit()
            """,
        }
    )
    app.sh(f"cd web; mkdir node_modules/.bin; ln -s {vite}/bin/vite.js node_modules/.bin/vite")
    app.sh("cd web; node_modules/.bin/vite optimize")
    return "cd web; node request.js"


@pytest.mark.slow
def test_vites_cache_is_rebuilt_for_a_lost_file_but_not_for_one_it_never_had(app, request_from_vite):
    assert_declined(app, report_failure_of(app, f"{request_from_vite} other.js"), "vite-cache", "never held other.js")
    (app.path / "web/node_modules/.vite/deps/tiny.js").unlink()
    assert_fixed(app, report_failure_of(app, f"{request_from_vite} tiny.js"), "vite-cache")
    app.sh(f"{request_from_vite} tiny.js")


@pytest.mark.slow
def test_bytecode_of_a_moved_test_is_cleared(app):
    app.commit({".gitignore": "__pycache__\n", "old/test_a.py": "def test_a(): pass\n"})
    app.sh("python -m pytest -q; git mv old new")
    # Only older versions of pytest trip over this, so the message is written out.
    report = app.file(
        f"import file mismatch:\nimported module 'test_a' has this __file__ attribute:\n  {app.path}/old/test_a.py\n"
        f"which is not the same as the test file we want to collect:\n  {app.path}/new/test_a.py\n"
    )
    assert_fixed(app, report, "stale-cache")
    assert not list(app.path.glob("new/__pycache__/*"))


@pytest.mark.slow
def test_two_tests_of_one_name_are_not_blamed_on_the_cache(app):
    app.commit({".gitignore": "__pycache__\n", "a/test_a.py": "", "b/test_a.py": ""})
    assert_declined(app, report_failure_of(app, "python -m pytest -q"), "stale-cache", "share a name")


RUFF = {"api/ruff.toml": 'lint.select = ["F"]\n'}
ESLINT = {"web/eslint.config.mjs": 'export default [{rules: {semi: "error", "no-undef": "error"}}];\n'}
PRETTIER = {"web/.prettierrc": "{}\n"}


def lint_failure(app, files, command):
    app.commit({".gitignore": "node_modules\n.ruff_cache\n"} | files)
    if "node_modules" in command:
        # A launcher in place of a whole install, which every private checkout would have to copy.
        launcher = app.path / "web" / command.split()[2]
        launcher.parent.mkdir(parents=True)
        launcher.write_text(f'#!/bin/sh\nexec {shutil.which("node")} {tool(command.split()[2])} "$@"\n')
        launcher.chmod(0o755)
    return report_failure_of(app, command)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "path", "before", "after", "command"),
    [
        (RUFF, "api/a.py", "import os\nx = 1\n", "x = 1\n", "cd api; ruff check a.py"),
        (RUFF, "api/a.py", "import os\nx = 1\n", "x = 1\n", "ruff check --output-format concise api/a.py"),
        (RUFF, "api/a.py", "x=1\n", "x = 1\n", "cd api; ruff format --check a.py"),
        (ESLINT, "web/a.js", "let x = 1\n", "let x = 1;\n", "cd web; node_modules/.bin/eslint a.js"),
        (PRETTIER, "web/a.js", "let x=1\n", "let x = 1;\n", "cd web; node_modules/.bin/prettier --check a.js"),
    ],
)
def test_a_linter_fixes_the_named_file_and_no_other(app, config, path, before, after, command):
    unnamed = path.replace("/a.", "/b.")
    assert_fixed(app, lint_failure(app, config | {path: before, unnamed: before}, command), "lint-fix")
    assert [(app.path / name).read_text() for name in (path, unnamed)] == [after, before]
    app.sh(command)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "command", "says"),
    [
        (RUFF | {"api/a.py": "import os\nprint(y)\n"}, "ruff check api", "no safe fix for F821"),
        (RUFF | {"api/a.py": "import signals\n"}, "ruff check api", "side effect"),
        (RUFF | {"api/a.py": "x=1\n", "requirements.txt": "ruff==0.1.0\n"}, "ruff format --check api", "pins 0.1.0"),
        ({"a.py": "x=1\n"}, "ruff format --check", "does not configure ruff"),
        (ESLINT | {"web/a.js": "y()\n"}, "cd web; node_modules/.bin/eslint a.js", "'y' is not defined"),
    ],
)
def test_what_a_linter_cannot_safely_fix_is_declined(app, files, command, says):
    assert_declined(app, lint_failure(app, files, command), "lint-fix", says)


@pytest.mark.slow
def test_a_linter_fixes_the_affected_files_when_the_message_names_none(app):
    app.commit({"ruff.toml": "", "a.py": "x=1\n"})
    assert_fixed(app, app.file("1 file would be reformatted", affected_files=["a.py", "README.md"]), "lint-fix")
    assert app.sh("cat a.py") == "x = 1\n"


@pytest.mark.slow
def test_a_report_that_names_only_some_of_the_faulty_files_is_declined(world, app):
    app.commit({"ruff.toml": "", "a.py": "x=1\n", "b.py": "y=1\n"})
    report = app.file("Would reformat: a.py\n2 files would be reformatted")
    assert_declined(app, report, "lint-fix", "the report names 1")


@pytest.mark.slow
def test_a_submodule_is_checked_out_for_a_python_import(without_submodule):
    app = without_submodule
    app.sh("cd ../library; touch hi.py; git add .; git commit -qm Hi")
    app.sh("git update-index --cacheinfo 160000,$(git -C ../library rev-parse HEAD),core/vendor/lib")
    assert_fixed(app, report_failure_of(app, "python -Bc 'import core.vendor.lib.hi'"), "submodule-init")


@pytest.mark.slow
def test_a_report_that_leaves_out_an_error_with_no_fix_is_declined(app):
    app.commit({"ruff.toml": "", "a.py": "import os\n", "b.py": "print(y)\n"})
    report = app.file("a.py:1:8: F401 [*] unused\nFound 2 errors.\n[*] 1 fixable with the `--fix` option.")
    assert_declined(app, report, "lint-fix", "only 1 of its 2 errors")
