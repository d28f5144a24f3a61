"""What the checkup says of faults that it may not mend: the cause, and the one next step."""

import os
import socket

import pytest
from support.checkups import COPY, examination, manifest, worktree

POM = "<project><parent><artifactId>shop</artifactId></parent><artifactId>{}</artifactId></project>"
SCRIPTS = {"package.json": manifest(scripts={"typecheck": "tsc", "test": "TZ=UTC jest"})}
LFS = {".gitattributes": "*.png filter=lfs\n", "logo.png": "version https://git-lfs.github.com/spec/v1\n"}


def case(name, files, message, command, kind, says, remedy, setup="true", **environment):
    return pytest.param(files, setup, message, command, environment, kind, says, remedy, id=name)


# fmt: off
CAUSES = [
    case("mistyped script", SCRIPTS, 'npm error Missing script: "typechek"', "npm run typechek",
         "no-such-script", "has no script typechek", "Run `npm run typecheck`"),
    case("another package's script", SCRIPTS | {"web/package.json": manifest(scripts={"dev": "vite"})},
         'Missing script: "dev"', "npm run dev", "no-such-script", "web/package.json has", "`cd web && npm run dev`"),
    case("another branch's script", SCRIPTS, 'Missing script: "dev"', "npm run dev", "no-such-script", "on next",
         "Switch to next",
         "git switch -qc next; sed -i s/typecheck/dev/ package.json; git commit -qam x; git switch -q -"),
    case("mistyped target", {"Makefile": "install:\n\ttrue\n"}, "make: *** No rule to make target 'instal'.  Stop.",
         "make instal", "no-such-script", "has no target instal", "Run `make install`"),
    case("no match", {}, "exited 1", "grep -r x .", "no-error", "`grep` found no match", "it did not fail",
         exit_code=1),
    case("no manifest here", {"rs/Cargo.toml": ""}, "error: could not find `Cargo.toml` in `/x`", "cargo test",
         "wrong-folder", "but in rs", "`cd rs && cargo test`"),
    case("run from below", {"serve.mjs": "", "docs/a": ""}, "Cannot find module '/x/docs/serve.mjs'", "node serve.mjs",
         "wrong-folder", "ran in docs", "`cd .. && node serve.mjs`", cwd="docs"),
    case("data beside the tests", {"tests/files/a.txt": ""}, "[Errno 2] No such file or directory: 'files/a.txt'",
         "pytest", "wrong-folder", "it is in tests/", "`cd tests && pytest`"),
    case("one module", {"core/pom.xml": POM.format("shop-core")}, "Could not find artifact org.a:shop-core:jar:1",
         "mvn test -pl web", "partial-build", "this repo's module core", "`mvn test -pl web -am`"),
    case("one go file", {"main.go": "", "add.go": "func add() {}"}, "./main.go:4:2: undefined: add", "go run main.go",
         "partial-build", "add is in add.go", "`go run .`"),
    case("unknown flag", {}, "error: unexpected argument '--fast' found", "cargo test --fast",
         "wrong-call", "does not take --fast", "Leave it out"),
    case("mistyped path", {"tests/test_till.py": ""}, "ERROR: file or directory not found: tests/test_til.py",
         "pytest tests/test_til.py", "wrong-call", "no such file", "tests/test_till.py"),
    case("module run by path", {"shop/a.py": ""}, "attempted relative import with no known parent package",
         "python shop/a.py", "wrong-call", "was run by its path", "`python -m shop.a`"),
    case("own module off the path", {"src/shop/__init__.py": ""}, "No module named 'shop'", "python run.py",
         "import-path", "src, which holds it", "`PYTHONPATH=src python run.py`"),
    case("local program", {}, "sh: lint: command not found", "lint -q", "missing-program", "node_modules/.bin",
         "`node_modules/.bin/lint -q`", "mkdir -p node_modules/.bin; touch node_modules/.bin/lint"),
    case("absent program", {}, "make: protocc: No such file or directory", "make", "missing-program",
         "protocc is not installed", "Install protocc"),
    case("untracked script", {}, "sh: 1: ./go.sh: Permission denied", "", "not-executable", "go.sh is not executable",
         "`chmod +x go.sh`", "touch go.sh"),
    case("lost interpreter", {"go": "#!/gone/python\n"}, "./go: cannot execute: required file not found", "./go",
         "not-executable", "#!/gone/python, which does not exist", "Correct that line"),
    case("undeclared package", SCRIPTS, "Cannot find module 'left-pad'", "node a.js", "undeclared-dependency",
         "not declared in package.json", "if that is the package that you mean"),
    case("other package manager", {"package.json": manifest(), "pnpm-lock.yaml": "lockfileVersion: '9.0'\n"},
         "npm error code EUNSUPPORTEDPROTOCOL", "npm i", "package-manager", "this repo uses pnpm", "`pnpm install`"),
    case("older pnpm", {"package.json": manifest(packageManager="pnpm@9.15.9+sha1.a")},
         "ERR_PNPM_BAD_PM_VERSION Your current pnpm is v8.1.0", "pnpm test", "package-manager",
         "pnpm 8.1.0 is in use", "pnpm@9.15.9`"),
    case("older Node", {"package.json": manifest(), ".nvmrc": "v22.1.0\n"}, "ERR_UNKNOWN_BUILTIN_MODULE node:sqlite",
         "node a.js", "node-version", "Node 18.2.0 is in use, and .nvmrc asks for v22.1.0", "nvm install 22",
         node_version="v18.2.0"),
    case("older Go", {"go.mod": "go 1.24\n"}, "go: go.mod requires go >= 1.24 (running go 1.21.3; GOTOOLCHAIN=local)",
         "go build", "go-version", "Go 1.21.3 is in use", "Go 1.24"),
    case("older Rust", {"Cargo.toml": 'rust-version = "1.85"'}, "error: rustc 1.70.0 is not supported by",
         "cargo build", "rust-version", "Rust 1.70.0 is in use", "rustup toolchain install 1.85"),
    case("older JDK", {}, "error: release version 99 not supported", "mvn test", "java-version", "JDK 99", "JAVA_HOME"),
    case("older Python", {"a.py": "print(f'{1}')\n"}, 'File "a.py", line 1\nSyntaxError: invalid syntax', "python a.py",
         "python-version", "2.7, too old for a.py", "newer Python", program="/opt/old/bin/python2.7"),
    case("letter case", {"src/Button.js": "", "src/a.js": ""}, "src/a.js: Can't resolve './button'", "npm run build",
         "letter-case", "differs in letter case from src/Button.js", "git mv"),
    case("ignored source", {".gitignore": "models/\n", "a.js": ""}, "a.js: Cannot find module './models/user'",
         "node a.js", "ignored-file", "`models/` in .gitignore", "narrow that rule"),
    case("deleted file", {"a.json": "{}"}, "ENOENT: no such file or directory, open 'a.json'", "node a.js",
         "deleted-file", "has been deleted", "`git restore a.json`", "rm a.json"),
    case("sparse checkout", {"lib/a.h": ""}, "lib/a.h: No such file or directory", "make", "incomplete-clone",
         "sparse checkout leaves it out", "`git sparse-checkout add lib`", "git sparse-checkout set none"),
    case("shallow clone", {}, "fatal: a...b: no merge base", "git diff a...b", "incomplete-clone", "shallow clone",
         "git fetch --unshallow", "git rev-parse HEAD > .git/shallow"),
    case("LFS pointer", LFS, "logo.png: not a PNG", "make", "lfs-pointers", "logo.png is only", "git lfs pull"),
    case("conflict", {"a.py": "<<<<<<< HEAD\n"}, 'File "a.py", line 1\nSyntaxError', "python a.py", "merge-conflict",
         "a.py has an unsettled conflict", "conflict markers"),
    case("nested worktree", {"a.test.js": ""}, "FAIL trees/x/a.test.js", "npx jest", "nested-checkout",
         "picks up trees/x", "testPathIgnorePatterns", "git worktree add -q trees/x"),
    case("another worktree's files", {"tests/a.py": ""}, "assert 1 == 2", "pytest trees/x/tests", "wrong-folder",
         "the worktree trees/x", "`cd trees/x && pytest tests`", "git worktree add -q trees/x"),
    case("migrations", {"api/alembic.ini": "", "api/alembic/1.py": ""}, 'relation "users" does not exist', "pytest",
         "migrations", "api/alembic/", "`cd api && alembic upgrade head`"),
    case("service down", {"compose.yml": "services:\n  db:\n    ports: ['59:5432']\n"}, "ECONNREFUSED 127.0.0.1:59", "",
         "service-down", "port 59", "up -d db`"),
    case("key missing from .env", {".gitignore": ".env\n", ".env.example": "API_URL=\n"}, "API_URL is required", "",
         "env-file", ".env does not set API_URL", "going by .env.example", "touch .env"),
    case(".env not loaded", {".gitignore": ".env\n"}, "API_URL is not set", "", "unset-variable", "is set in .env",
         "set -a; . ./.env", "echo API_URL=x > .env"),
    case("production", {"package.json": manifest()}, "act(...) is not supported in production builds", "npm test",
         "variable", "NODE_ENV is set to production", "`unset NODE_ENV`", variables={"NODE_ENV": "production"}),
    case("damaged cache", {}, "failed to read `/h/.cargo/registry/src/index-1/itoa-1.0/x`",
         "cargo build", "cache", "is damaged", "`rm -r /h/.cargo/registry/src/index-1/itoa-1.0`"),
    case("default branch", {"test_a.py": "run(['git', 'init'])\n"}, "test_a.py:3: 'master' != 'main'", "pytest",
         "git-setting", "calls master here", "git init -b main"),
]
POSSIBLE = [
    case("pinned Node", {"package.json": manifest(engines={"node": ">= 22"})}, "x.groupBy is not a function",
         "node a.js", "node-version", "asks for >= 22", "nvm install 22", node_version="v18.2.0"),
    case("bare tool", SCRIPTS, "expected 12 to be 13", "npx jest", "other-command", "`TZ=UTC jest`", "`npm run test`"),
    case("inherited variable", {"a.py": "os.environ.get('SHOP_MODE')"}, "a.py:1: AssertionError", "pytest", "variable",
         "a.py reads it", "`env -u SHOP_MODE pytest`", variable_names="HOME SHOP_MODE"),
    case("CI's variable", {"package.json": manifest(scripts={"test": "tap > $REPORTS/a"})}, "cannot create /a",
         "npm test", "unset-variable", "uses REPORTS", "Set REPORTS", variable_names="HOME"),
]
# fmt: on
FIELDS = ("files", "setup", "message", "command", "environment", "kind", "says", "remedy")


@pytest.mark.parametrize(FIELDS, [*CAUSES, *POSSIBLE])
def test_the_first_finding(request, app, files, setup, message, command, environment, kind, says, remedy):
    app.commit(files)
    app.sh(setup)
    first = examination(app, message, command, **environment).findings[0]
    assert (first.kind, first.fixable) == (kind, False), first
    assert says in first.message
    assert remedy in first.remedy
    assert first.is_cause == (request.node.callspec.id in {each.id for each in CAUSES})


@pytest.mark.parametrize(
    ("message", "command", "environment"),
    [
        ("AssertionError: 7 != 12", "pytest", {}),
        ("grep: a.txt: Permission denied", "grep x a.txt", {"exit_code": 2}),
        ("src/index.js:3: TypeError: Cannot read properties of undefined (reading 'a.b')", "node src/index.js", {}),
        ("Cannot find module 'utils/slug'", "npm test", {}),
        ("KeyError: 'EUR_RATE'", "python a.py", {}),
        ("ECONNREFUSED 10.1.2.3:5432", "npm test", {}),
        ("no such table: users", "pytest", {}),
        ("AssertionError", "script/test", {"exit_code": 1}),
        ("ReferenceError: electronics is not defined", "npm test", {"variables": {"ELECTRON_RUN_AS_NODE": "1"}}),
        ("make[1]: *** No rule to make target 'clean'.  Stop.", "make clean", {}),
        ("warning: dist/extra.json not found, using the defaults\nAssertionError", "pytest", {}),
        ("src/index.js:1: SyntaxError: Unexpected token", "npm run build", {}),
    ],
)
def test_a_sound_checkout_is_blamed_for_nothing(app, message, command, environment):
    app.commit(
        {"package.json": manifest(scripts=COPY), "src/index.js": "", "src/utils/slug.js": "", ".gitignore": "dist\n"}
    )
    assert examination(app, message, command, **environment).findings == []


def test_a_port_in_use_names_its_process(app):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        (first,) = examination(app, f"listen EADDRINUSE: address already in use :::{port}").findings
    assert f"port {port} is in use by process {os.getpid()} " in first.message
    assert first.is_final
    (later,) = examination(app, f"listen EADDRINUSE: address already in use :::{port}").findings
    assert ("nothing is seen to listen" in later.message, later.is_final) == (True, False)


def test_a_file_that_only_the_main_checkout_has_is_named_but_never_shown_or_copied(app):
    app.commit({".gitignore": ".env\nlocal.yaml\n"})
    app.write({".env": "API_KEY=hunter2\n", "local.yaml": ""})
    tree = worktree(app)
    found = examination(tree, "API_KEY is not set\nlocal.yaml: No such file or directory", mend=True)
    assert [each.remedy.split("`")[1] for each in found.findings] == [
        f"cp {app.path}/.env .env",
        f"cp -R {app.path}/local.yaml local.yaml",
    ]
    assert ("hunter2" in str(found), (tree.path / ".env").exists()) == (False, False)


def test_a_worktree_inside_its_main_checkout_is_told_of_the_outer_config(app):
    app.commit({".eslintrc.json": "{}"})
    (first,) = examination(worktree(app, "trees/x"), "conflict with ../../.eslintrc.json", "npx eslint .").findings
    assert (first.kind, "`root: true`" in first.remedy) == ("outer-checkout", True)


def test_what_a_report_names_stays_one_word_in_a_remedy_and_cannot_steer_a_terminal(app):
    (first,) = examination(app, "fatal: detected dubious ownership in repository at '/a b;\x1b[2Jrm $x'").findings
    assert first.remedy.endswith("safe.directory '/a b;rm $x'`")


def test_words_that_only_resemble_a_fault_of_the_checkout_do_not_make_one(app):
    app.commit({".gitignore": ".env\n", ".env.example": "LOG_LEVEL=\n"})
    app.sh("touch .env; git rev-parse HEAD > .git/shallow")
    assert examination(app, 'test_shallow_copy\n  environ.get("LOG_LEVEL", "a").uper()\nAttributeError').findings == []
