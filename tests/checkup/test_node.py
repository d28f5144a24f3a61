"""The checkup on Node projects, with the real npm."""

import json

import pytest
from support.checkups import COPY, NODE, examination, failure_of, manifest, mended, tarball

SPANS = {"a.js": "require('assert').equal(require('spans').week, 7)\n"}


def installed(app, files=None, week=7, **keys):
    spans = tarball(app, "spans", f"{week}.0.0", {"index.js": f"exports.week = {week}"})
    app.write(NODE | SPANS | {"package.json": manifest(dependencies={"spans": spans}, **keys)} | (files or {}))
    app.sh("npm install")
    app.commit({})


def pull_newer_spans(app, command="npm install --package-lock-only"):
    spans = tarball(app, "spans", "7.0.0", {"index.js": "exports.week = 7"})
    app.write({"package.json": manifest(dependencies={"spans": spans})})
    app.sh(f"cp -a node_modules ../kept; {command}; rm -r node_modules; mv ../kept node_modules")
    app.commit({})


@pytest.mark.slow
def test_a_package_behind_the_lockfile_is_installed_whatever_the_error_says(app):
    installed(app, week=6)
    assert examination(app).findings == []
    pull_newer_spans(app)
    assert not examination(app, failure_of(app, "node a.js"), can_retry=False).can_mend
    assert not examination(app, "Traceback (most recent call last)", "pytest").findings
    assert "spans 6.0.0 is installed where the lockfile has 7.0.0" in mended(app, "node a.js")


@pytest.mark.slow
@pytest.mark.parametrize("damage", ["rm node_modules/spans/index.js", "rm -r node_modules/spans/*"])
def test_what_an_interrupted_install_left_is_installed_again(app, damage):
    installed(app)
    app.sh(damage)
    assert "node_modules is out of step: spans" in mended(app, "node a.js")


@pytest.mark.slow
def test_without_a_lockfile_only_a_committed_manifest_is_installed_and_none_is_written(app):
    installed(app)
    app.sh("git rm -q package-lock.json; git commit -qm Unlock; rm -r node_modules; echo >> package.json")
    (finding,) = examination(app).findings
    assert (finding.fixable, "has uncommitted edits" in finding.message) == (False, True)
    app.sh("git restore package.json")
    mended(app, "node a.js")
    assert not (app.path / "package-lock.json").exists()


def workspace(app, count):
    files = {"package.json": manifest(workspaces=["packages/*"]), "a.js": f"require('@a/p{count - 1}')\n"}
    for number in range(count):
        needs = {f"@a/p{number - 1}": "*"} if number else {}
        build = {"build": " && ".join([*(f"test -e ../p{number - 1}/dist" for _ in needs), COPY["build"]])}
        files[f"packages/p{number}/package.json"] = manifest(
            name=f"@a/p{number}", main="dist/index.js", scripts=build, dependencies=needs
        )
        files[f"packages/p{number}/src/index.js"] = ""
    app.write(NODE | files)
    app.sh("npm install --package-lock-only")
    app.commit({})


@pytest.mark.slow
def test_members_that_nothing_lists_are_linked_and_then_built_in_order(app):
    workspace(app, 3)
    found = examination(app, mend=True)
    assert found.applied == ["Run `npm ci`", *(f"Run `cd packages/p{n} && npm run build`" for n in range(3))]
    assert (found.findings, found.failures, app.run("node a.js").returncode) == ([], [], 0)


def test_a_lockfile_that_lacks_a_member_is_explained(app):
    workspace(app, 1)
    app.commit({"packages/new/package.json": manifest(name="new")})
    first = examination(app).findings[0]
    assert (first.kind, first.fixable) == ("node-lockfile", False)
    assert "lacks the workspace member packages/new" in first.message


def test_a_build_older_than_its_source_is_made_again_and_then_counts_as_current(app):
    lazy = {"build": "mkdir -p dist; cmp -s src/index.js dist/index.js || cp src/index.js dist/"}
    app.commit(NODE | {"package.json": manifest(main="dist/index.js", scripts=lazy), "src/index.js": ""})
    app.sh("mkdir dist; cp src/index.js dist; touch -d 2020-01-01 dist dist/*")
    assert [each.kind for each in examination(app).findings] == ["stale-build"]
    assert examination(app, mend=True).findings == []


@pytest.mark.parametrize("step", ["prisma migrate deploy", "npm run db:push", "scp -r dist x && ssh x restart"])
def test_a_build_that_may_reach_beyond_the_checkout_is_left_to_a_person(app, step):
    scripts = {"build": f"touch ran; {step}", "db:push": "true"}
    app.commit(NODE | {"package.json": manifest(main="dist/index.js", scripts=scripts)})
    (finding,) = examination(app, mend=True).findings
    assert (finding.fixable, "may reach beyond the checkout" in finding.message) == (False, True)
    assert not (app.path / "ran").exists()


def test_a_failing_build_is_not_blamed_on_its_own_missing_output(app):
    app.commit(NODE | {"package.json": manifest(main="dist/index.js", scripts={"build": "tsc"}), "src/a.ts": ""})
    assert examination(app, "src/a.ts(1,1): error TS2304: Cannot find name 'x'.", "npm run build").findings == []


def test_samples_are_not_the_repos_to_install(app):
    app.commit({"tests/fixtures/x/package.json": manifest(dependencies={"a": "1"})})
    assert examination(app).findings == []


def test_a_bun_lockfile_is_read_and_named(app):
    lock = '{"workspaces": {"": {}}, "packages": {"spans": ["spans@7.0.0", "", {}],},}'
    old = {"node_modules/spans/package.json": manifest(name="spans", version="6.0.0")}
    app.commit(NODE | old | {"package.json": manifest(dependencies={"spans": "*"}), "bun.lock": lock})
    found = next(each for each in examination(app).findings if each.kind == "node-dependencies")
    assert "spans 6.0.0 is installed where the lockfile has 7.0.0" in found.message
    assert found.remedy == "Run `bun install --frozen-lockfile`"


def test_pnpms_record_of_its_install_shows_another_tarball(app):
    lock = (
        "importers:\n  .:\n    dependencies:\n      a: {{version: "
        "'file:a-{0}.tgz'}}\npackages:\n  a@file:a-{0}.tgz: {{}}\n"
    )
    files = {"node_modules/a/package.json": manifest(name="a"), "node_modules/.pnpm/lock.yaml": lock.format(1)}
    app.commit(
        NODE | files | {"package.json": manifest(dependencies={"a": "file:a-2.tgz"}), "pnpm-lock.yaml": lock.format(2)}
    )
    assert "the lockfile has file:a-2.tgz" in examination(app, "assert failed").findings[0].message


def test_git_hooks_that_the_install_did_not_set_up_are(app):
    scripts = {"prepare": "sh husky.sh"}
    app.commit(
        NODE | {"package.json": manifest(scripts=scripts), "husky.sh": "mkdir .husky/_", ".husky/pre-commit": ""}
    )
    (app.path / "node_modules").mkdir()
    assert examination(app, mend=True).applied == ["Run `npm run prepare`"]
    assert (app.path / ".husky/_").is_dir()


@pytest.mark.parametrize("odd", ["[]", "{", json.dumps({"dependencies": 1, "workspaces": "x", "main": {}, "bin": [1]})])
def test_a_manifest_of_an_odd_shape_is_no_error(app, odd):
    app.commit({"package.json": odd})
    assert not examination(app, "Error: x", "node a.js").can_mend


def test_a_package_that_was_copied_in_by_hand_is_kept_from_the_install(app):
    installed(app)
    app.sh("mv node_modules/spans node_modules/mine")
    assert "Moved node_modules/mine, which npm had not installed" in mended(app, "node a.js")
    assert app.sh("cat .git/set-aside-*/mine/index.js") == "exports.week = 7"


def test_a_manifest_that_is_not_json_is_named_with_the_place(app):
    app.commit(NODE | {"package.json": '{\n  "name": "app",\n}\n', "templates/package.json": "{{ manifest }}"})
    (finding,) = examination(app).findings
    assert (finding.kind, finding.message) == ("invalid-manifest", "package.json is not valid JSON at line 3, column 1")
    assert examination(app, failure_of(app, "npm test")).findings[0].is_cause
