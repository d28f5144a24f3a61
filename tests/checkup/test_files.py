"""Ignored files that the checkup makes, copies or sets aside."""

import pytest
from support.checkups import examination, failure_of, manifest, mended, worktree

WRITE = "mkdir -p out && echo 1 > out/table.txt"


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"Makefile": f"T = out/table.txt\n$(T):\n\t{WRITE}\n"}, "Ran `make out/table.txt`"),
        ({"Makefile": f"clean:\n\trm out/table.txt\ngenerate:\n\t{WRITE}\n"}, "Ran `make generate`"),
        (
            {"scripts/gen_tables.sh": WRITE},
            "gen_tables.sh",
        ),
        (
            {"package.json": manifest(scripts={"dev": WRITE, "codegen": "sh go.sh"}), "go.sh": WRITE},
            "`npm run codegen`",
        ),
    ],
)
def test_an_ignored_file_is_made_by_the_script_that_names_it(app, files, says):
    app.commit({".gitignore": "out/\n", "check.sh": "cat out/table.txt"} | files)
    assert says in mended(app, "sh check.sh")


def test_a_generator_that_downloads_is_only_named(app):
    app.commit({".gitignore": "out/\n", "Makefile": f"assets:\n\tcurl example.invalid; {WRITE}\n"})
    found = examination(app, "cat: out/table.txt: No such file or directory", mend=True)
    assert (found.applied, found.findings[0].remedy) == ([], "Run `make assets`")


def test_a_file_that_only_the_report_names_is_never_run(app):
    app.commit({".gitignore": "out/\n"})
    app.write({"gen_table.sh": f"touch ran; {WRITE}"})
    examination(app, "out/table.txt: No such file or directory; run sh gen_table.sh", "sh gen_table.sh", mend=True)
    assert not (app.path / "ran").exists()


def test_settings_are_copied_from_their_template(app):
    app.commit({".gitignore": "settings.json\n", "settings.example.json": "{}"})
    assert mended(app, "cat ./settings.json") == "Created settings.json from settings.example.json."


def test_a_folder_for_output_is_made_only_if_a_retry_will_judge_that(app):
    app.commit({".gitignore": "logs/\n", "run.sh": "touch logs/a.txt"})
    assert not examination(app, failure_of(app, "sh run.sh"), can_retry=False).can_mend
    assert mended(app, "sh run.sh") == "Made the folder logs."


def test_generated_code_older_than_its_source_is_made_again(app):
    rule = "proto:\n\tcp shop.proto shop_pb2.py\n"
    app.commit({".gitignore": "*_pb2.py\n", "Makefile": rule, "shop.proto": "new", "check.sh": "grep new shop_pb2.py"})
    app.sh("echo old > shop_pb2.py; touch -d 2020-01-01 shop_pb2.py")
    assert "Ran `make proto`" in mended(app, "sh check.sh")


def test_output_whose_source_is_gone_is_set_aside_and_kept(app):
    app.commit({".gitignore": "dist/\n", "src/old-test.ts": "", "run.sh": 'for f in dist/*; do sh "$f"; done'})
    app.sh("git rm -q src/old-test.ts; git commit -qm Remove")
    app.write({"dist/old-test.js": "echo FAIL $0; exit 1", "dist/notes.txt": "echo mine"})
    assert "Moved dist/old-test.js, left over from src/old-test.ts" in mended(app, "sh -e run.sh")
    (kept,) = app.path.glob(".git/set-aside-*/dist/*")
    assert (kept.name, (app.path / "dist/notes.txt").exists()) == ("old-test.js", True)


def test_a_worktree_gets_what_worktreeinclude_lists_and_keeps_what_it_has(app):
    app.commit({".gitignore": ".env\ncerts/\nother\n", ".worktreeinclude": ".env\ncerts/\nloose\n"})
    app.write(dict.fromkeys([".env", "certs/a.pem", "certs/b.pem", "other", "loose"], "main's"))
    (app.path / ".env").chmod(0o600)
    tree = worktree(app)
    tree.write({"certs/b.pem": "its own"})
    assert "Copied .env, certs/a.pem from the main checkout" in mended(tree, "cat ./.env")
    assert ((tree.path / "certs/b.pem").read_text(), (tree.path / ".env").stat().st_mode & 0o777) == ("its own", 0o600)
    assert tree.sh("ls") == "README.md\ncerts\n"


def test_a_folder_that_a_submake_writes_into_is_made_where_that_runs(app):
    app.commit({"apps/Makefile": "all:\n\ttouch kernel/ebin/boot.o\n", ".gitignore": "*.o\n"})
    assert mended(app, "make -C apps") == "Made the folder apps/kernel/ebin."


def test_the_folder_of_another_branchs_package_is_set_aside(app):
    app.commit({".gitignore": "dist/\n", "all.sh": 'for p in packages/*; do cat "$p/package.json"; done'})
    app.commit({f"packages/{name}/package.json": "{}" for name in "ab"} | {"packages/b/dist/x.js": ""})
    app.sh("git rm -qr packages/b; git commit -qm Remove")
    assert "Moved packages/b, left over from packages/b/package.json" in mended(app, "sh -e all.sh")


def test_a_submodule_inside_a_submodule_is_checked_out(world, app):
    app.sh("git config --global protocol.file.allow always")
    inner, outer = world.repo("inner", listed=False), world.repo("outer", listed=False)
    for holder, held in ((outer, inner), (app, outer)):
        holder.sh(f"git submodule -q add {held.path}; git commit -qm Add")
    assert "Checked out the submodule inner" in mended(app, "cat outer/inner/README.md")


@pytest.mark.parametrize(
    "files",
    [
        {"Makefile": "setup:\n\ttouch ran out/table.txt\n"},
        {"Makefile": "generate:\n\ttouch ran; cp .env.example .env ; touch out/table.txt\n"},
        {"package.json": manifest(scripts={"sync": "touch ran; cp -r out x"})},
        {"package.json": manifest(scripts={"build": "touch ran; aws s3 cp out x"})},
        {"gen_table.py": "open('ran', 'w')  # DROP TABLE a; writes out/table.txt"},
        {"gen_tables.sh": "touch ran"},
        {"create_table.sh": "touch ran out/table.txt"},
    ],
)
def test_a_script_that_may_do_more_than_make_the_file_is_not_run(app, files):
    app.commit({".gitignore": "out/\nran\n"} | files)
    examination(app, "cat: out/table.txt: No such file or directory", mend=True)
    assert not (app.path / "ran").exists()


def test_uncommitted_files_that_a_script_overwrites_are_kept_and_named(app):
    names = ["api.js", "draft.txt", "local.conf"]
    rule = f"generate:\n\t{WRITE}; echo new | tee {' '.join(names)}\n"
    app.commit({".gitignore": "out/\n*.conf\n", "Makefile": rule, "api.js": "new\n"})
    app.write(dict.fromkeys([*names, "other.conf"], "mine"))
    assert "Uncommitted api.js, draft.txt, local.conf changed" in mended(app, "cat out/table.txt")
    assert {each.name: each.read_text() for each in app.path.glob(".git/set-aside-*/*")} == dict.fromkeys(names, "mine")


def test_settings_that_once_had_a_template_are_not_taken_for_output(app):
    app.commit({".gitignore": "local_settings.py\n", "local_settings.py.example": ""})
    app.sh(
        "git mv local_settings.py.example local_settings.py; git rm -q --cached "
        "local_settings.py; git commit -qm Remove"
    )
    assert examination(app, "local_settings.py:1: NameError", "python a.py").findings == []
