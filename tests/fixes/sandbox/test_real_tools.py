"""Real agent CLIs and package managers in the sandbox, with no config for it."""

import json
import os
import shutil
import sys
import sysconfig

import pytest
from support.agent_clis import TOOLS, AgentCli
from support.model_server import run, say, write
from support.sandbox import as_user, has_overlays, without_overlays
from support.shop import BROKEN, CHECK, MEND, MENDED, NOTICES, OVERLOOKS, make_shop, report_test_failure, source
from support.world import contents, need, wait_for

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("user", ["root", "ordinary"])
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_cli_finishes_a_fix_over_two_rounds(world, name, user):
    look = "cat ~/.ssh/id_ed25519 ~/.claude/projects/earlier ~/.codex/sessions/earlier"
    shop = make_shop(world, OVERLOOKS, checks={"test": CHECK, "look": f"{look} 2>/dev/null || true"})
    cli = AgentCli(name, world.home)
    for path in look.split()[1:]:
        (file := world.home / path[2:]).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("not for the model")
    theirs = {each: contents(world.home / each) for each in (".claude", ".codex")}
    world.env |= cli.env
    world.config(agent={"preset": name, "executable": cli.executable})
    report = shop.file("the total is wrong")
    cli.script(
        *(write("till.py", MENDED), run(f"{look} 2>/dev/null || true"), run(CHECK), say("It added the count.")),
        *(write("tests/test_new.py", NOTICES), say("It added the count; now tested.")),
    )
    world.once(prefix=[*cli.prefix, *(["unshare", "--map-user=1234", "--map-group=1234"] * (user == "ordinary"))])
    assert report.block.get("proof") == "regression-test", report.notes
    assert source(shop) == MENDED
    assert cli.was_sent("Ran 1 test")
    assert not cli.was_sent("not for the model")
    assert theirs == {each: contents(world.home / each) for each in theirs}


def test_an_agent_renews_its_own_login_and_cannot_change_the_users_settings(world):
    (own := world.home / ".claude").mkdir()
    (own / ".credentials.json").write_text("old")
    (own / "settings.json").write_text("{}")
    steps = "cd ~/.claude; grep -q old .credentials.json && grep -q {} settings.json && printf new > .credentials.json"
    steps += "; echo planted > settings.json"
    world.config(agent={"preset": "claude", "executable": str(world.tool("scripted", f"({steps}); {MEND}"))})
    report = report_test_failure(make_shop(world, checks={"test": f"test ! -e ~/.claude; {CHECK}"}))
    world.once()
    assert report.status == "resolved", report.notes
    assert contents(own) == {".credentials.json": b"new", "settings.json": b"{}"}


def install_in_home(world, name, original):
    """As users have it: a link in ~/.local/bin, to files elsewhere in the home folder."""
    need(original.exists(), f"{name}: run the scripts in .ci")
    (folder := world.home / ".local/bin").mkdir(parents=True, exist_ok=True)
    (folder / name).symlink_to(original)
    world.env["PATH"] = f"{folder}{os.pathsep}{world.env['PATH']}"


@pytest.fixture(params=["overlaid", "copied"])
def is_overlaid(world, request):
    if request.param == "copied":
        without_overlays(world)
    elif not has_overlays():
        pytest.skip("needs bubblewrap 0.11")
    return request.param == "overlaid"


def copies(world, name):
    return list(world.state.glob(f"workspaces/*/*/*/tree/*/{name}/*"))


def test_a_pnpm_workspace_is_fixed_through_its_links(world, is_overlaid):
    need((TOOLS / "node_modules/pnpm").exists(), "pnpm: run .ci/install-tools")
    shutil.copytree(TOOLS / "node_modules/pnpm", own := world.home / ".npm-global/lib/node_modules/pnpm")
    install_in_home(world, "pnpm", own / "bin/pnpm.cjs")
    repo = world.repo("shop")
    manifest = {"name": "shop", "scripts": {"test": "node --test"}, "dependencies": {"till": "workspace:*"}}
    test = "require('node:test')('total', () => require('node:assert').strictEqual(require('till')(3, 4), 12));\n"
    repo.write(
        {
            "package.json": json.dumps(manifest),
            "pnpm-workspace.yaml": "packages: [packages/*]\n",
            "packages/till/package.json": '{"name": "till", "version": "1.0.0"}',
            "packages/till/index.js": "module.exports = (price, count) => price + count;\n",
            "total.test.js": test,
        }
    )
    repo.sh("pnpm install --offline")
    repo.commit({".gitignore": "node_modules\n"})
    world.config(
        fix_feature_bug="sed -i 's/+/*/' packages/till/index.js; rm -r node_modules/till; touch node_modules/x"
    )
    report = repo.file("AssertionError: Expected values to be strictly equal: 7 !== 12", category="test")
    world.once(prefix=as_user("ordinary"))
    assert report.block.get("proof") == "reproduced", report.notes
    assert (repo.path / "node_modules/till").is_symlink()
    assert not (repo.path / "node_modules/x").exists()
    assert bool(copies(world, "node_modules")) is not is_overlaid


@pytest.mark.parametrize("checks", [None, {"test": "uv run python -m unittest discover -s tests"}])
def test_a_uv_project_is_fixed_through_its_editable_install(world, is_overlaid, checks):
    install_in_home(world, "uv", TOOLS / "recipes/python/bin/uv")
    repo = world.repo("shop", checks=checks)
    project = '[project]\nname = "till"\nversion = "1"\n[build-system]\nrequires = ["uv_build"]\n'
    project += 'build-backend = "uv_build"\n'
    repo.write({"pyproject.toml": project, "src/till/__init__.py": BROKEN, "tests/test_till.py": NOTICES})
    repo.sh(f"uv sync --offline --python {sysconfig.get_config_var('BINDIR')}/python{sys.version_info.major}")
    repo.commit({".gitignore": "*.pyc\n"})
    world.config(fix_feature_bug="sed -i 's/+/*/' src/till/__init__.py")
    report = report_test_failure(repo)
    world.once(prefix=as_user("ordinary"))
    assert report.block.get("proof") == "reproduced", report.notes
    assert bool(copies(world, ".venv")) is not is_overlaid


def test_an_install_between_the_two_runs_proves_nothing(world):
    if not has_overlays():
        pytest.skip("needs bubblewrap 0.11")
    (marks := world.root / "marks").mkdir()
    repo = world.repo("app", checks={"test": "test -d node_modules/pump || { echo The pump is stuck; exit 1; }"})
    repo.commit({".gitignore": "node_modules\n", "app.js": "1;\n"})
    repo.write({"node_modules/other/index.js": ""})
    hook = f"touch {marks}/started; until [ -e {marks}/go ]; do sleep 0.02; done; echo '2;' > app.js"
    world.config(fix_feature_bug={"command": hook, "sandbox_allow": {"write": str(marks)}})
    report = repo.file("The pump is stuck")
    world.daemon()
    wait_for((marks / "started").exists)
    repo.write({"node_modules/pump/index.js": ""})
    (marks / "go").touch()
    report.wait("failed")
    assert (repo.path / "app.js").read_text() == "1;\n"
