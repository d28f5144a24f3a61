"""The Node recipes, on projects that real package managers have installed and that are really broken."""

import json
import os
import re
import shutil
import time

import pytest
from support import node_registry
from support.agent_clis import TOOLS
from support.node_registry import FOREIGN, OURS
from support.recipes import reasons_given, report_failure_of, run_step, verifies
from support.world import need

from resolverd.recipes.shared.node_versions import allows

LAUNCHERS = {
    "pnpm": ("pnpm", "node_modules/pnpm/bin/pnpm.cjs"),
    "yarn": ("yarn", "node_modules/yarn/bin/yarn.js"),
    "berry": ("yarn", "node_modules/yarn-berry/bin/yarn.js"),
    "npm12": ("npm", "recipes/node_modules/npm-12/bin/npm-cli.js"),
    "pnpm12": ("pnpm", "recipes/node_modules/pnpm-12/bin/pnpm.mjs"),
}
IGNORED = "node_modules\ndist\ngenerated\n*.tsbuildinfo\n.yarn\n.pnp.*\n"
GREET = {"dependencies": {"greet": "1.0.0"}}


def tools(always, on_request=""):
    """Each run of a package manager costs a second or so, which adds up over every recipe and every tool."""
    names = f"{always} {on_request if os.environ.get('TEST_EVERY_NODE_TOOL') else ''}"
    return pytest.mark.parametrize("tool", names.split())


@pytest.fixture(scope="module")
def registry():
    with node_registry.serving() as url:
        yield url


@pytest.fixture
def project(world, app, registry):
    """Commits a project, installed by the tool, and gives the tool's command."""
    need(shutil.which("node") and shutil.which("npm"), "node and npm")
    settings = {
        ".npmrc": f"registry={registry}/\nupdate-notifier=false\naudit=false\nfund=false\nfetch-retries=0\n",
        ".yarnrc": f'registry "{registry}/"\ndisable-self-update-check true\n',
        ".yarnrc.yml": f"npmRegistryServer: {registry}\nunsafeHttpWhitelist: [127.0.0.1]\n"
        "enableTelemetry: false\nenableScripts: true\n",
    }
    for name, text in settings.items():
        (world.home / name).write_text(text)

    def make(tool, manifest, files=None, *, folder=".", env=""):
        program, launcher = LAUNCHERS.get(tool, (tool, None))
        if launcher:
            need((TOOLS / launcher).exists(), f"{tool}: run the scripts in .ci")
            world.tool(program, f'exec node "{TOOLS / launcher}" "$@"')
        files = {"package.json": {"name": "app", "version": "1.0.0", "private": True} | manifest} | (files or {})
        if program == "pnpm" and "workspaces" in manifest:
            files["pnpm-workspace.yaml"] = "packages: [packages/*]\nlinkWorkspacePackages: true\n"
        app.write({f"{folder}/{name}": as_text(content) for name, content in files.items()})
        app.sh(f"cd {folder}; {env} {program} install")
        app.commit({".gitignore": IGNORED})
        return program

    return make


def as_text(content):
    return content if isinstance(content, str) else json.dumps(content)


def change_manifest(app, **keys):
    app.write({"package.json": as_text(json.loads((app.path / "package.json").read_text()) | keys)})


def with_tsc(app):
    tsc = TOOLS / "node_modules/typescript/bin/tsc"
    need(tsc.exists(), "typescript: run .ci/install-tools")
    (app.path / "node_modules/.bin").mkdir(exist_ok=True)
    (app.path / "node_modules/.bin/tsc").symlink_to(tsc)


def assert_command_fixed(world, app, command, playbook):
    report = report_failure_of(app, command)
    world.once()
    assert report.status == "resolved", report.notes
    assert (report.block["playbook"], report.block["proof"]) == (playbook, "reproduced")
    app.sh(command)
    assert app.sh("git status --porcelain -- ':!.cursor'") == ""
    return report


def assert_declined(world, app, report, playbook, says):
    world.once()
    assert report.block["reason"] == "no-playbook", report.notes
    assert says in reasons_given(report)
    assert not verifies(app, report, playbook)


@pytest.mark.slow
@tools("npm berry", "pnpm yarn npm12")
def test_install_in_a_fresh_checkout_of_a_sub_project(world, app, project, tool):
    program = project(tool, GREET | {"scripts": {"go": "node a.js"}}, {"a.js": "require('greet')"}, folder="web")
    app.sh("rm -rf web/node_modules web/.pnp.*")
    assert_command_fixed(world, app, f"cd web; {program} run go", "node-install")


@pytest.mark.slow
@tools("yarn", "npm pnpm npm12")
def test_install_brings_back_one_command(world, app, project, tool):
    program = project(tool, GREET | {"devDependencies": {"shout": "1.0.0"}, "scripts": {"go": "shout"}})
    app.sh("rm -r node_modules/shout node_modules/.bin/shout")
    assert_command_fixed(world, app, f"{program} run go", "node-install")


@pytest.mark.slow
def test_install_brings_a_command_from_a_folder_where_nothing_is_ignored(world, app, project):
    files = {"t/package.json": {"name": "tool", "version": "1.0.0", "bin": {"mt": "i.sh"}}, "t/i.sh": "#!/bin/sh\n"}
    project("npm", {"devDependencies": {"tool": "file:t"}, "scripts": {"go": "mt"}}, files)
    app.sh("rm -r node_modules .gitignore")
    report = report_failure_of(app, "npm run go")
    world.once()
    assert report.status == "resolved", report.notes
    app.sh("npm run go")


def test_install_knows_a_file_under_another_root_and_a_dependencys_dependency(world, app, project):
    project("npm", GREET, {"src/a.js": ""})
    app.sh("rm -r node_modules/greet")
    app.write({"node_modules/outer/package.json": as_text(GREET), "node_modules/outer/i.js": "require('greet')"})
    moved = app.file("Error: Cannot find module 'greet'\nRequire stack:\n- /sandbox/of/app/src/a.js")
    assert run_step(app, moved, "node-install", "when")[0]
    change_manifest(app, dependencies={})
    assert run_step(app, report_failure_of(app, "node node_modules/outer/i.js"), "node-install", "when")[0]


@pytest.mark.slow
def test_install_is_declined_for_what_it_would_not_bring(world, app, project):
    project("npm", GREET, {"a.js": "require('shout')", "b.js": "require('greet/no')", "c.mjs": "import 'prisma'"})
    change_manifest(app, devDependencies={"prisma": "1.0.0"})
    reports = {
        "shout is not declared in package.json": report_failure_of(app, "node a.js"),
        "greet is installed already": report_failure_of(app, "node b.js"),
        "not in package-lock.json": report_failure_of(app, "node c.mjs"),
        "outside this repo": app.file("Error: Cannot find module 'greet'\nRequire stack:\n- /opt/tool/x.js"),
        "a path or an alias": app.file("Module not found: Can't resolve '@/lib/x'"),
        "provide the command frobnicate": report_failure_of(app, "sh -c frobnicate"),
    }
    world.once()
    for says, report in reports.items():
        assert report.block["reason"] == "no-playbook", report.notes
        assert says in reasons_given(report)
        assert not verifies(app, report, "node-install")


@pytest.mark.slow
def test_install_spares_what_a_person_did(world, app, project):
    project("npm", {"dependencies": {"greet": "1.0.0", "shout": "1.0.0"}}, {"a.js": "require('greet')"})
    app.sh("rm -r node_modules/greet; mkdir ../mine")
    report = report_failure_of(app, "node a.js")

    def refusal(setup, undo):
        app.sh(setup)
        passed, notes = run_step(app, report, "node-install", "when")
        app.sh(undo)
        return "" if passed else notes

    assert "linked by hand" in refusal("ln -s ../../mine node_modules/mine", "rm node_modules/mine")
    assert "no packageManager" in refusal("touch yarn.lock", "rm yarn.lock")
    assert "no lockfile" in refusal("rm package-lock.json", "git checkout .")
    assert "conflict markers" in refusal("echo '<<<<<<< HEAD' >> package-lock.json", "git checkout .")
    assert "git tracks files" in refusal("git add -f node_modules/shout", "git reset")
    assert "a link or a mount" in refusal(
        "mv node_modules ..; ln -s ../node_modules", "rm node_modules; mv ../node_* ."
    )
    change_manifest(app, packageManager="npm@1.0.0")
    assert "pins npm 1.0.0" in refusal(":", "git checkout .")
    os.utime(app.path / "node_modules/shout/cli.js", (time.time() + 3600,) * 2)
    assert_declined(world, app, report, "node-install", "shout/cli.js was edited")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "setting"), [("pnpm12", "enableGlobalVirtualStore: true"), ("pnpm", "virtualStoreDir: ../store")]
)
def test_links_into_pnpms_store_are_its_own_and_edits_there_are_spared(world, app, project, tool, setting):
    files = {"a.js": "require('greet')", "pnpm-workspace.yaml": setting}
    project(tool, {"dependencies": {"greet": "1.0.0", "packer": "1.0.0"}}, files)
    packer = (app.path / "node_modules/packer").resolve()
    assert not packer.is_relative_to(app.path)
    app.sh("rm node_modules/greet")
    assert_command_fixed(world, app, "node a.js", "node-install")
    app.sh("rm node_modules/greet")
    os.utime(packer.with_name(OURS) / "index.js", (time.time() + 3600,) * 2)
    assert_declined(world, app, report_failure_of(app, "node a.js"), "node-install", f"{OURS}/index.js was edited")


@pytest.mark.slow
@tools("pnpm", "npm yarn berry npm12 pnpm12")
def test_stale_modules_after_a_pull(world, app, project, tool):
    program = project(
        tool, {"type": "module", "dependencies": {"greet": "2.0.0"}}, {"a.mjs": "import { wave } from 'greet'"}
    )
    change_manifest(app, **GREET)
    app.sh(f"{program} install; git checkout .")
    report = assert_command_fixed(world, app, "yarn node a.mjs" if tool == "berry" else "node a.mjs", "node-stale")
    assert "greet 1.0.0" in report.notes


@pytest.mark.slow
def test_stale_modules_behind_a_call_that_fails(world, app, project):
    for version, code in (("1.0.0", ""), ("2.0.0", "exports.wave = () => 1")):
        manifest = as_text({"name": "greet", "version": version})
        app.write({"package/package.json": manifest, "package/index.js": code})
        app.sh(f"tar czf greet-{version}.tgz package; rm -r package")
    files = {"a.js": "require('greet').wave()", "b.js": "require('greet').bow()"}
    project("npm", {"dependencies": {"greet": "file:greet-2.0.0.tgz"}}, files)
    app.sh("npm install --no-save ./greet-1.0.0.tgz")
    assert_command_fixed(world, app, "node a.js", "node-stale")
    assert_declined(world, app, report_failure_of(app, "node b.js"), "node-stale", "version that the lockfile pins")


@pytest.mark.slow
def test_stale_modules_as_npm_ls_sees_them(world, app, project):
    project("npm", GREET)
    app.sh("npm install --no-save greet@2.0.0")
    assert_command_fixed(world, app, "npm ls", "node-stale")


@pytest.mark.slow
def test_stale_is_declined_when_the_pinned_version_lacks_the_export(world, app, project):
    project("npm", GREET, {"a.mjs": "import { wave } from 'greet'"})
    assert_declined(world, app, report_failure_of(app, "node a.mjs"), "node-stale", "version that the lockfile pins")


def workspace(project, tool, files=None):
    def member(name, uses, build):
        manifest = {"name": f"@acme/{name}", "version": "1.0.0", "main": "dist/index.js", "scripts": {"build": build}}
        return {f"packages/{name}/package.json": manifest | {"dependencies": {f"@acme/{each}": "*" for each in uses}}}

    members = (
        member("base", [], "test -e x.tsbuildinfo || (mkdir -p dist && touch dist/index.js)")
        | member("lib", ["base"], "mkdir -p dist && cp ../base/dist/index.js src/index.d.ts dist")
        | member("web", ["lib"], "false")
        | {"packages/web/a.js": "require('@acme/lib')", "packages/lib/src/index.d.ts": "export const a: 1;"}
    )
    return project(tool, {"workspaces": ["packages/*"]}, members | (files or {}))


@pytest.mark.slow
@tools("berry", "npm pnpm yarn npm12 pnpm12")
def test_workspace_packages_are_built_in_order(world, app, project, tool):
    workspace(project, tool)
    app.write({"packages/base/x.tsbuildinfo": "{}"})
    node = "yarn node" if tool == "berry" else "node"
    report = assert_command_fixed(world, app, f"cd packages/web; {node} a.js", "workspace-build")
    assert "@acme/base, @acme/lib" in report.notes


@pytest.mark.slow
def test_a_build_does_not_have_pnpm_install_what_somebody_is_still_adding(world, app, project):
    workspace(project, "pnpm12")
    change_manifest(app, **GREET)
    report = report_failure_of(app, "node packages/web/a.js")
    assert run_step(app, report, "workspace-build", "run")[0]
    app.sh("node packages/web/a.js; git diff --exit-code pnpm-lock.yaml; test ! -e node_modules/greet")


@pytest.mark.slow
def test_workspace_is_installed_and_then_built(world, app, project):
    workspace(project, "pnpm")
    app.sh("rm -rf node_modules packages/*/node_modules")
    assert_command_fixed(world, app, "node packages/web/a.js", "node-install")


@pytest.mark.slow
def test_workspace_needs_no_lockfile_to_build_and_is_installed_if_unlinked(world, app, project):
    workspace(project, "npm")
    app.sh("mv package-lock.json ..")
    report = report_failure_of(app, "node packages/web/a.js")
    assert run_step(app, report, "workspace-build", "when")[0]
    app.sh("mv ../package-lock.json .; rm -r node_modules")
    world.once()
    assert report.status == "resolved", report.notes
    app.sh("node packages/web/a.js")


@pytest.mark.slow
def test_a_folder_that_is_declared_by_its_path_is_built(world, app, project):
    scripts = {"build": "mkdir dist && touch dist/index.js"}
    core = {"name": "core", "version": "1.0.0", "main": "dist/index.js", "scripts": scripts}
    project("npm", {"dependencies": {"core": "file:core"}}, {"core/package.json": core, "a.js": "require('core')"})
    assert_command_fixed(world, app, "node a.js", "workspace-build")


def test_a_package_with_no_manifest_counts_as_installed(world, app, project):
    project("npm", GREET)
    app.sh("rm node_modules/greet/package.json")
    report = app.file("Cannot find module 'greet'")
    assert verifies(app, report, "node-install")
    assert not run_step(app, report, "node-stale", "when")[0]


@pytest.mark.slow
def test_workspace_build_satisfies_tsc(world, app, project):
    source = {"packages/web/b.ts": "export { a } from '@acme/lib';", "packages/web/tsconfig.json": {"files": ["b.ts"]}}
    workspace(project, "npm", source)
    with_tsc(app)
    assert_command_fixed(world, app, "cd packages/web; ../../node_modules/.bin/tsc --noEmit", "workspace-build")


@pytest.mark.slow
def test_workspace_build_is_declined_for_a_file_that_no_build_writes(world, app, project):
    workspace(project, "npm", {"packages/web/b.js": "require('@acme/lib/dist/other.js')"})
    app.write({"packages/lib/dist/index.js": ""})
    assert_declined(world, app, report_failure_of(app, "node packages/web/b.js"), "workspace-build", "won't add")


GENERATOR = {"api.graphql": "type A { id: ID }", "src/a.js": "require('./generated/api')"}
GENERATE = "mkdir -p src/generated && touch src/generated/api.js"


@pytest.mark.slow
def test_generated_code_is_made_by_the_repos_script(world, app, project):
    project("pnpm", GREET | {"scripts": {"codegen": GENERATE}}, GENERATOR, folder="web")
    assert_command_fixed(world, app, "node web/src/a.js", "generated-client")


@pytest.mark.slow
@pytest.mark.parametrize(
    "state",
    [
        "true",
        "touch new; git add -N new",
        "touch .git/index.lock",
        "echo a >other; git add other; git commit -qm a; git checkout -qb b @~; echo b >other; git add other; "
        "git commit -qm b; ! git merge -",
    ],
    ids=["plain", "intent to add", "locked index", "merge conflict"],
)
def test_an_edit_that_the_repos_script_overwrites_can_be_restored(world, app, project, state):
    scripts = {"codegen": f"{GENERATE} && echo generated >schema.txt"}
    project("npm", GREET | {"scripts": scripts}, GENERATOR | {"schema.txt": "old\n", "todo.txt": "old\n"})
    app.sh(f"{state}; echo mine >schema.txt; echo mine >todo.txt")
    index = (app.path / ".git/index").read_bytes()
    report = report_failure_of(app, "node src/a.js")
    world.once()
    assert report.status == "resolved", report.notes
    assert "Meanwhile schema.txt changed" in report.notes, report.notes
    assert app.sh(re.search("`(git show .*?)`", report.notes)[1].replace("FILE", "schema.txt")) == "mine\n"
    assert (app.path / ".git/index").read_bytes() == index


@pytest.mark.slow
def test_generated_code_is_declined_if_the_script_would_touch_a_database(world, app, project):
    scripts = {"generate": GENERATE, "pregenerate": "npm run db", "db": "prisma migrate reset"}
    project("npm", GREET | {"scripts": scripts}, GENERATOR)
    assert_declined(world, app, report_failure_of(app, "node src/a.js"), "generated-client", "more than generate")


@pytest.mark.slow
def test_generated_prisma_client_and_its_look_alikes(world, app, project):
    """Prisma downloads its engines, so these two packages only imitate it."""
    files = {"prisma/schema.prisma": "model User {}\n", "a.js": "new (require('@prisma/client').PrismaClient)()"}
    project("npm", {"dependencies": {"@prisma/client": "1.0.0", "prisma": "1.0.0"}}, files)
    assert_command_fixed(world, app, "node a.js", "generated-client")
    report = app.file("""a.js(1,1): error TS2305: Module '"@prisma/client"' has no exported member 'Order'.""")
    assert_declined(world, app, report, "generated-client", "the schema has no Order")


def with_old_addon(project, tool):
    need(shutil.which("cc"), "a C compiler")
    files = {"a.js": "require('addon')"}
    files |= {"pnpm-workspace.yaml": "allowBuilds: {addon: true}\n"} if "pnpm" in tool else {}
    project(tool, {"dependencies": {"addon": "1.0.0"}, "allowScripts": {"addon": True}}, files, env="ABI=93")


@pytest.mark.slow
@tools("npm npm12 pnpm12", "pnpm yarn berry")
def test_native_module_is_rebuilt(world, app, project, tool):
    with_old_addon(project, tool)
    assert_command_fixed(world, app, "yarn node a.js" if tool == "berry" else "node a.js", "native-rebuild")


@pytest.mark.slow
def test_a_script_that_npm_blocks_stays_blocked_and_the_notes_say_how_to_allow_it(world, app, project):
    with_old_addon(project, "npm12")
    change_manifest(app, allowScripts={})
    report = report_failure_of(app, "node a.js")
    world.once()
    assert report.status == "failed"
    app.sh(re.search("`(npm approve-scripts addon)`", report.notes)[1])
    assert run_step(app, report, "native-rebuild", "run")[0]
    app.sh("node a.js")

    change_manifest(app, allowScripts={})
    app.sh("rm -r node_modules")
    assert (
        "blocked some install scripts" in run_step(app, report_failure_of(app, "node a.js"), "node-install", "run")[1]
    )


@pytest.mark.slow
def test_native_rebuild_is_declined_when_the_wrong_node_is_active(world, app, project):
    with_old_addon(project, "npm")
    app.commit({".nvmrc": "v16.20.0\n"})
    assert_declined(world, app, report_failure_of(app, "node a.js"), "native-rebuild", ".nvmrc asks for Node v16")


def test_native_rebuild_reads_version_ranges():
    assert all(
        allows(each, "20.9.1") for each in ("", "lts/*", ">=18", "^18 || ^20.9", "18 - 22", "<20.10", ">= 18 <21")
    )
    assert not any(allows(each, "20.9.1") for each in ("18.x", ">=22.1", ">=16 <20", "<20.0.0", ">20", "14 - 18"))


@pytest.mark.slow
@tools("npm", "pnpm yarn npm12 pnpm12")
def test_platform_binary_is_installed(world, app, project, tool):
    program = project(tool, {"dependencies": {"packer": "1.0.0"}}, {"a.js": "require('packer')"})
    elsewhere = "--ignore-optional" if tool == "yarn" else "--os=win32 --cpu=ia32"
    app.sh(f"rm -r node_modules; {program} install {elsewhere}")
    assert_command_fixed(world, app, "node a.js", "platform-binary")


@pytest.mark.slow
def test_platform_binary_is_declined_for_a_container_or_a_lockfile_without_it(world, app, project):
    compose = "services:\n  web:\n    volumes:\n      - .:/app\n"
    project("npm", {"dependencies": {"packer": "1.0.0"}}, {"a.js": "require('packer')", "compose.yaml": compose})
    assert_declined(world, app, app.file(f"Cannot find module {FOREIGN}."), "platform-binary", "not for this machine")
    app.sh("npm ci --os=win32 --cpu=ia32")
    report = report_failure_of(app, "node a.js")
    assert_declined(world, app, report, "platform-binary", "a container mounts")
    lock = json.loads((app.path / "package-lock.json").read_text())
    del lock["packages"][f"node_modules/{OURS}"]
    app.commit({"package-lock.json": json.dumps(lock)})
    assert run_step(app, report, "platform-binary", "when")[1].startswith(f"package-lock.json lacks {OURS}")


FROZEN = {"npm": "ci", "pnpm": "install --frozen-lockfile", "yarn": "--frozen-lockfile", "berry": "--immutable"}


@pytest.mark.slow
@tools("yarn", "npm pnpm berry npm12 pnpm12")
def test_lockfile_is_updated_on_a_branch(world, app, project, tool):
    program = project(tool, GREET)
    change_manifest(app, devDependencies={"shout": "1.0.0"})
    app.commit({})
    report = report_failure_of(app, frozen := f"{program} {FROZEN[tool.removesuffix('12')]}")
    world.once()
    assert report.block["reason"] == "awaiting-review", report.notes
    assert app.sh("git status --porcelain -- ':!.cursor'") == ""
    branch = app.sh("git branch --list 'resolverd/*'").strip()
    assert app.sh(f"git diff --name-only HEAD {branch}").strip() in ("package-lock.json", "pnpm-lock.yaml", "yarn.lock")
    app.sh(f"git merge {branch}; {frozen}")


@pytest.mark.slow
def test_lockfile_is_declined_for_another_tool_or_an_edited_manifest(world, app, project):
    project("npm", GREET)
    other_tool = app.file("YN0028: The lockfile would have been modified by this install")
    assert_declined(world, app, other_tool, "node-lockfile", "wrong tool or version")
    change_manifest(app, devDependencies={"shout": "1.0.0"})
    assert_declined(world, app, report_failure_of(app, "npm ci"), "node-lockfile", "uncommitted changes")
