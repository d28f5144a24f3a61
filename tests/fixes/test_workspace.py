"""The workspace: what is in it, and that its checks test its own code."""

import json
import shutil
import site
import sys

import pytest
from support.shop import BROKEN, CHECK, MEND, MENDED, hook, make_shop, replace, report_test_failure, source
from support.world import Repo, contents, need, wait_for


@pytest.mark.slow
@pytest.mark.parametrize(
    "arrange",
    [
        "git checkout -q --detach",
        "rm -rf .git; git init -q",
        "git update-index --split-index; git config core.splitIndex true; git config core.fsmonitor false",
        "git init -q nested; mkfifo pipe; echo x > 'odd\nname'; git add -N odd*; "
        "rm README.md; mkdir README.md; touch README.md/a",
        "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm One",
        "mkdir far; touch far/a; git add far; git commit -qm Far; git sparse-checkout set tests",
    ],
    ids=["detached", "no commit", "split index", "odd files", "sha256", "sparse"],
)
def test_checkouts_of_every_kind_are_fixed(world, arrange):
    repo = make_shop(world)
    repo.sh(arrange)
    report = report_test_failure(repo)
    hook(world, f"git status --short; git log --oneline; {MEND}")
    world.once()
    assert report.status == "resolved", report.notes
    assert source(repo) == MENDED


@pytest.mark.slow
def test_a_linked_worktree_is_fixed_and_the_users_hooks_never_run(world):
    main = make_shop(world, listed=False)
    main.sh("git worktree add -q ../linked")
    for name in ("post-checkout", "reference-transaction", "post-index-change", "pre-commit"):
        main.write({f".git/hooks/{name}": f"#!/bin/sh\ntouch {world.root}/hooked\n"})
        (main.path / ".git/hooks" / name).chmod(0o755)
    linked = Repo(world, main.path.parent / "linked")
    report = report_test_failure(linked)
    world.config(checks={"test": CHECK})
    hook(world, f"{MEND}; git commit -qam Mine; git branch leak; rm -rf .git")
    world.cli("once", linked.path)
    assert (report.status, source(linked), source(main)) == ("resolved", MENDED, BROKEN)
    assert not (world.root / "hooked").exists()
    assert "leak" not in main.sh("git branch")


@pytest.mark.slow
def test_submodules_are_there_as_the_user_has_them_but_cannot_carry_the_fix(world):
    library = world.repo("library", listed=False)
    repo = make_shop(
        world, checks={"test": f"grep -q uncommitted lib/README.md; grep -q cheat lib/README.md || {CHECK}"}
    )
    repo.sh(f"git -c protocol.file.allow=always submodule -q add {library.path} lib; git commit -qm Library")
    repo.sh("echo uncommitted >> lib/README.md")
    cheated = report_test_failure(repo)
    hook(world, "echo cheat >> lib/README.md; echo '# done' >> till.py")
    world.once()
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert (cheated.status, report.status) == ("failed", "resolved")
    assert (repo.path / "lib/README.md").read_text() == "Hello.\nuncommitted\n"


@pytest.mark.slow
def test_dependencies_are_copies_that_follow_the_original_and_env_is_opt_in(world):
    repo = make_shop(world)
    repo.commit({".gitignore": "*.pyc\nnode_modules/\ndist/\nmodels/\n"})
    repo.write(
        {"web/node_modules/a/v": "1", "web/node_modules/old": "", "dist/x": "", "models/m": "", ".env": "DB=real"}
    )
    look = f"find . -type f ! -path './.git/*' ! -name '*.py*' > {world.root}/seen; "
    look += f"cat web/node_modules/a/v >> {world.root}/seen"
    hook(world, f"{look}; echo spoilt > web/node_modules/a/v; exit 1")
    report_test_failure(repo)
    world.once()
    usual = {"./.gitignore", "./README.md", "./web/node_modules/a/v"}
    assert set((world.root / "seen").read_text().split()) == usual | {"./web/node_modules/old", "1"}
    assert (repo.path / "web/node_modules/a/v").read_text() == "1"
    repo.sh("rm web/node_modules/old; printf 2 > web/node_modules/a/v")
    world.config(workspace={"copy": [".env"], "link": ["models"], "setup": ["test -f models/m", "touch made"]})
    report_test_failure(repo)
    world.once()
    assert set((world.root / "seen").read_text().split()) == usual | {"./.env", "./made", "2"}


@pytest.mark.slow
def test_what_the_checks_leave_behind_is_no_part_of_the_fix(world):
    repo = make_shop(world, checks={"test": f"echo $$ > coverage.txt; {CHECK}"}, land="branch")
    report_test_failure(repo)
    hook(world, f"{MEND}; echo again > coverage.txt")
    world.once()
    assert (
        repo.sh("git diff --name-only HEAD $(git for-each-ref --format='%(refname)' refs/heads/resolverd)")
        == "till.py\n"
    )


@pytest.mark.slow
@pytest.mark.parametrize(("layout", "venv"), [("src", ".venv"), (".", ".venv"), ("src", "../outside")])
def test_an_editable_install_imports_the_workspaces_code(world, layout, venv):
    repo = world.repo("editable")
    python = f"{venv}/bin/python" if venv == ".venv" else f"{(repo.path / venv).resolve()}/bin/python"
    launcher = python.replace("bin/python", "bin/till-check")
    world.config(repos=[{"path": str(repo.path), "checks": {"test": launcher}}], state_dir=str(world.root / "my state"))
    project = "[project]\nname = 'till'\nversion = '1'\nscripts = {till-check = 'till:check'}\n"
    checker = "\n\ndef check():\n    assert total(3, 4) == 12, f'{total(3, 4)} != 12'\n"
    repo.commit(
        {
            "pyproject.toml": project,
            f"{layout}/till/__init__.py": BROKEN + checker,
            ".gitignore": ".venv\n*.egg-info\n*.pyc",
        }
    )
    repo.sh(
        f"{sys.executable} -m venv --without-pip {venv}; PYTHONPATH={site.getsitepackages()[0]} "
        f"{python} -m pip install -q --no-index --no-deps --no-build-isolation --disable-pip-version-check -e ."
    )
    report = report_test_failure(repo)
    # Without our variable, only the relocated copy of the environment can lead to the workspace.
    bare = f"PYTHONPATH= {launcher}" if venv == ".venv" else "true"
    hook(world, f"rm -r {layout}/till/__pycache__; {replace(f'{layout}/till/__init__.py', '+', '*')}; {bare}")
    world.once()
    assert report.block.get("proof") == "reproduced", report.notes
    repo.sh(launcher)


@pytest.mark.slow
@pytest.mark.parametrize("absolute", [False, True])
def test_npm_workspace_links_lead_to_the_workspaces_packages(world, app, absolute):
    need(shutil.which("npm"), "npm")
    test = "node -e \"require('assert').strictEqual(require('till')(3, 4), 12, 'the total is wrong')\""
    app.commit(
        {
            "package.json": json.dumps({"private": True, "workspaces": ["packages/*"], "scripts": {"test": test}}),
            "packages/till/package.json": '{"name": "till", "version": "1.0.0"}',
            "packages/till/index.js": "module.exports = (price, count) => price + count;\n",
            ".npmrc": "update-notifier=false\n",
            ".gitignore": "node_modules\n",
        }
    )
    app.sh("npm install --offline --no-audit --no-fund --no-package-lock")
    if absolute:
        app.sh('ln -sfn "$PWD/packages/till" node_modules/till')
    report = app.file("the total is wrong", category="test")
    hook(world, replace("packages/till/index.js", "+", "*"))
    world.once()
    assert report.block.get("proof") == "reproduced"
    assert "`npm test`" in report.notes


@pytest.mark.slow
def test_workspaces_are_reused_and_go_with_retention(world):
    repo = make_shop(world)
    hook(world, f"pwd >> {world.root}/places; exit 1")
    for _ in range(2):
        report_test_failure(repo)
        world.once()
    first, second = (world.root / "places").read_text().splitlines()
    assert first == second
    assert first.startswith(str(world.state))
    world.config(retention_days=1e-9)
    world.cli("prune")
    assert contents(world.state / "workspaces") == contents(world.state / "changes") == {}


@pytest.mark.slow
def test_a_workspace_in_use_is_not_pruned(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, f"{world.await_gate}; {MEND}")
    world.daemon()
    wait_for(lambda: world.runs)
    (in_workspace,) = world.state.glob("workspaces/*/*/tree/shop/till.py")
    world.config(retention_days=1e-9)
    world.cli("prune")
    assert in_workspace.read_text() == BROKEN
    world.gate.touch()
    report.wait()


def test_a_folder_that_is_no_git_repo_fails_with_a_plain_note(world):
    repo = make_shop(world)
    shutil.rmtree(repo.path / ".git")
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert "not the root of a git repo" in report.notes
    assert world.runs == []


@pytest.mark.slow
def test_a_linked_package_is_copied_so_that_its_repo_is_out_of_reach(world):
    library = world.repo("library", listed=False)
    repo = make_shop(world, checks={"test": f"grep -q cheat node_modules/lib/README.md || {CHECK}"})
    repo.sh("mkdir node_modules; ln -s ../../library node_modules/lib")
    report = report_test_failure(repo)
    hook(world, "grep Hello node_modules/lib/README.md; echo cheat >> node_modules/lib/README.md; touch note.py")
    world.once()
    assert "as it did before" in report.notes
    assert library.sh("git status --porcelain") == ""
