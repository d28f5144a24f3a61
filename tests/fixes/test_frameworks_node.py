"""The results of vitest, jest and `node --test`, from real runs under package scripts."""

import json
import shutil

import pytest
from support.agent_clis import TOOLS
from support.checks import Project, outcomes
from support.world import need

SUITE = """
describe("cart", () => {
  it("adds (1)", () => {});
  it("same", () => {});
  it("same", () => { assert.strictEqual(1, 2) });
  it("slow", () => { fs.writeFileSync("ran", "") });
  it.skip("later", () => {});
  it("token=alpha1", () => { throw new TypeError("no " + "price") });
});
"""
REQUIRES = 'const fs = require("fs"), assert = require("assert");'
RUNNERS = {
    "node": ("node --test", REQUIRES + 'const { describe, it } = require("node:test");'),
    "jest": ("NODE_OPTIONS=--no-warnings jest --bail", REQUIRES),
    "vitest": ("vitest run --globals --bail 1", 'import fs from "fs"; import assert from "assert";'),
}


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
def test_every_outcome_is_given_and_only_what_is_asked_is_run(tmp_path, runner):
    need(shutil.which("npm") and (runner == "node" or (TOOLS / "node_modules" / runner).exists()), runner)
    script, imports = RUNNERS[runner]
    with Project(tmp_path) as project:
        project.env |= {"TMPDIR": str(tmp_path), "npm_config_update_notifier": "false"}
        project.env["PATH"] += f":{TOOLS / 'node_modules/.bin'}"
        package = json.dumps({"scripts": {"test": "npm run unit && echo linted", "unit": script}})
        project.write({"web/package.json": package, "web/a.test.js": imports + SUITE, "web/b.test.js": "let x = = 1"})
        run = project.run("cd web && npm test")
        [secret] = [test for test in run.tests.values() if "token" in test.id]
        assert outcomes(run) == {
            "web/a.test.js > cart > adds (1)": "passed",
            "web/a.test.js > cart > same": "passed",
            "web/a.test.js > cart > same #2": "failed",
            "web/a.test.js > cart > slow": "passed",
            "web/a.test.js > cart > later": "skipped",
            secret.id: "failed",
            "web/b.test.js": "failed",
        }
        assert "alpha1" not in repr(secret)
        assert (secret.error, secret.file) == ("TypeError: no price", "web/a.test.js")
        assert "web/a.test.js:8:" in secret.trace
        assert run.tests["web/a.test.js > cart > same #2"].error.startswith("AssertionError")
        assert run.tests["web/b.test.js"].is_load_error
        assert "let x" not in run.tests["web/b.test.js"].error
        assert "no price" in run.command.output

        (project.root / "web/ran").unlink()
        only = [run.tests["web/a.test.js > cart > adds (1)"], secret]
        focused = project.run("cd web && npm test", only)
        assert focused.is_focused
        assert outcomes(focused) == {only[0].id: "passed", secret.id: "failed"}
        assert not (project.root / "web/ran").exists()

        (project.root / "web/a.test.js").unlink()
        absent = project.run("cd web && npm test", only)
        assert absent.tests == {}
        assert "linted" in absent.command.output
