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
            {"scripts/gen_tables.sh": ". ./where\nmkdir out; touch $FILE", "where": "FILE=out/table.txt"},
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
    assert mended(app, "sh run.sh") == "Made the ignored folder logs."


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
