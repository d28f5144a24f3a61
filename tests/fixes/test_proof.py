"""A change lands only when we have seen it work."""

import pytest
from support.shop import (
    BROKEN,
    CHECK,
    MEND,
    MENDED,
    NOTICES,
    OVERLOOKS,
    agent,
    branches,
    briefs,
    case,
    hook,
    make_shop,
    put,
    replace,
    report_test_failure,
    source,
)
from support.world import TOKEN, contents

MCP_ERROR = "MCP error -32603: the total is wrong"


@pytest.mark.slow
def test_a_check_that_showed_the_error_proves_the_fix(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, f'{MEND}; echo "It added instead of multiplying." > "$RESOLVERD_NOTES"')
    world.once()
    assert (report.block["playbook"], report.block["proof"], source(repo)) == ("fix-feature-bug", "reproduced", MENDED)
    for part in ("added instead", "till.py", "failed before and passes after", "Cost: 1 round", "resolverd undo"):
        assert part in report.notes
    assert report.notes.startswith("Retry.")
    assert report.block["attempts"] == 1
    assert branches(repo) == []


@pytest.mark.slow
def test_a_regression_test_proves_an_error_that_no_check_showed(world):
    repo = make_shop(world, OVERLOOKS)
    report = repo.file(MCP_ERROR, agent_context={"command": "mcp__till__total"})
    hook(world, f"{MEND}\n{put('tests/test_new.py', NOTICES)}")
    world.once()
    assert report.block["proof"] == "regression-test"
    assert (repo.path / "tests/test_new.py").read_text() == NOTICES
    assert report.notes.startswith("Restart the MCP server till, then retry")
    assert "was not retried" in report.notes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "says"),
    [
        (MEND, "adds no regression test"),
        (f"{MEND}\n{put('tests/test_new.py', OVERLOOKS)}", "no check fails when its tests"),
        (
            f"{MEND}; echo 'product = int.__mul__' >> till.py\n"
            f"{put('tests/test_new.py', NOTICES.replace('.total', '.product'))}",
            "neither an assertion nor the reported error",
        ),
    ],
    ids=["no test", "a test that always passes", "a test that wants a new name"],
)
def test_short_of_proof_the_work_is_kept_on_a_branch(world, body, says):
    repo = make_shop(world, OVERLOOKS)
    repo.write({"README.md": "Private draft.\n", "scratch.txt": "mine"})
    report = repo.file(MCP_ERROR)
    hook(world, body)
    world.once()
    (branch,) = branches(repo)
    assert report.block["reason"] == "unproven"
    assert says in report.notes
    assert branch in report.notes
    assert source(repo) == BROKEN
    assert repo.sh(f"git rev-parse {branch}~1") == repo.sh("git rev-parse HEAD")
    assert set(repo.sh(f"git diff --name-only HEAD {branch}").split()) <= {"till.py", "tests/test_new.py"}
    assert repo.run("git cat-file -e $(git hash-object README.md)").returncode != 0


@pytest.mark.slow
def test_fixing_an_unrelated_failure_proves_nothing(world):
    repo = make_shop(world)
    report = repo.file(MCP_ERROR)
    hook(world, MEND)
    world.once()
    assert report.block["reason"] == "unproven"
    assert source(repo) == BROKEN


@pytest.mark.slow
def test_without_require_proof_passing_checks_are_enough(world):
    repo = make_shop(world, OVERLOOKS, require_proof=False)
    report = repo.file(MCP_ERROR)
    hook(world, MEND)
    world.once()
    assert report.block["proof"] == "checked"
    assert source(repo) == MENDED


@pytest.mark.slow
def test_a_repo_may_require_a_regression_test(world):
    repo = make_shop(world, checks=None)
    bug_fix = f"{{require_regression_test: true, test_commands: ['{CHECK}'], error_classification: {{enabled: true}}}}"
    repo.commit({"foundation-config.yaml": f"development:\n  bug_fix: {bug_fix}\n"})
    report = report_test_failure(repo)
    hook(
        world,
        f"{MEND}; grep -q 'requires a regression' $RESOLVERD_BRIEF || exit 0\n{put('tests/test_b.py', case(5, 5, 25))}",
    )
    world.once()
    assert report.block["proof"] == "regression-test"
    assert len(world.runs) == 2
    assert "code, spec, architecture" in briefs(world)


@pytest.mark.slow
def test_a_fix_that_breaks_another_check_is_refused_but_an_old_failure_does_not_block(world):
    repo = make_shop(world, checks={"test": CHECK, "label": "grep -q EUR till.py", "lint": "echo untidy; false"})
    first = report_test_failure(repo)
    hook(world, f"{MEND}; {replace('till.py', 'EUR', 'USD')}")
    world.once()
    assert first.block["reason"] == "not-fixed"
    assert "breaks a check that passed before" in first.notes
    second = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert second.status == "resolved"
    assert "Failing before and after: `echo untidy; false`" in second.notes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("echo All fixed", "changed nothing"),
        (replace("tests/test_till.py", "12", "7"), "as they were"),
        (put("unittest.py", "print('OK')\n"), "runs fewer tests"),
        (put("tests/test_a.py", "import till\ntill.total = lambda a, b: a * b\n") + "touch x.py", "as they were"),
        (f"{MEND}; touch .cursor", "is in the report folder"),
        (f"{MEND}; mkdir -p .resolverd; touch .resolverd/fix-feature-bug", "is protected"),
        (f"{MEND}; touch $(seq 1001)", "over the limit of 1000"),
        (f"{MEND}; exit 3", "the hook exited 3"),
    ],
    ids=lambda value: value[-25:],
)
def test_false_and_forbidden_fixes_do_not_land(world, body, says):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, body)
    world.once()
    assert report.block["reason"] == "not-fixed"
    assert says in report.notes
    assert repo.sh("git status --porcelain -- ':!.cursor'") == ""


def test_a_secret_in_the_diff_reaches_neither_the_tree_nor_a_branch(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    (world.root / "line").write_text(f"KEY = '{TOKEN}'\n")
    hook(world, f"{MEND}; cat {world.root}/line > keys.py")
    world.once()
    assert "would hold a secret" in report.notes
    assert branches(repo) == []
    assert source(repo) == BROKEN
    kept = contents(world.state / "changes").values()
    assert any(b"price * count" in text for text in kept)
    assert not any(TOKEN.encode() in text for text in kept)


@pytest.mark.slow
def test_a_rejected_fix_gets_one_more_round_with_the_reason(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    cheat = f"{replace('tests/test_till.py', '12', '7')}; echo '# Checked.' >> till.py"
    agent(world, f"if grep -q 'not accepted' $RESOLVERD_BRIEF; then git checkout -q tests; {MEND}; else {cheat}; fi")
    world.once()
    assert world.runs == ["agent"] * 2
    assert "as they were" in briefs(world)
    assert source(repo) == f"{MENDED}# Checked.\n"
    assert "2 rounds" in report.notes


@pytest.mark.slow
def test_the_agent_is_told_what_the_hook_tried_and_starts_clean(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, "touch litter.py; echo gave up; exit 1")
    agent(world, f"test ! -e litter.py; grep -q 'gave up' $RESOLVERD_BRIEF; {MEND}")
    world.once()
    assert world.runs == ["hook", "agent"]
    assert report.block["playbook"] == "agent"


@pytest.mark.slow
def test_an_isolated_recipe_is_a_code_change_proven_by_its_verify(world):
    repo = make_shop(world, OVERLOOKS)
    report, healthy = repo.file("wrong operator"), repo.file("wrong currency")
    elsewhere = 'test "$PWD" != "$RESOLVERD_REPO"'
    world.playbook(
        "a", match={"message": "operator"}, isolated=True, run=[elsewhere, MEND], verify="grep -F '*' till.py"
    )
    world.playbook("b", match={"message": "currency"}, isolated=True, verify="grep EUR till.py")
    world.once()
    assert (report.block["proof"], source(repo)) == ("reproduced", MENDED)
    assert healthy.block["reason"] == "no-playbook"
    assert world.runs == []


@pytest.mark.slow
def test_no_fixer_is_paid_when_the_reports_own_command_passes_already(world):
    repo = make_shop(world, OVERLOOKS)
    report = repo.file(reproduce=CHECK.split())
    agent(world, MEND)
    world.once()
    assert report.block["proof"] == "checked"
    assert world.runs == []
    assert source(repo) == BROKEN


@pytest.mark.slow
def test_a_check_that_hangs_is_timed_out(world):
    repo = make_shop(world, checks={"test": f"{CHECK}; sleep 600"}, check_timeout=2)
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert report.status == "failed"
    assert "timed out after 2 s" in report.notes


@pytest.mark.slow
def test_a_new_test_cannot_hide_what_the_fix_broke(world):
    label = "\n    def test_label(self):\n        self.assertEqual(till.label(), 'EUR')\n"
    repo = make_shop(world, OVERLOOKS + label)
    report = repo.file(MCP_ERROR)
    hiding = put("tests/test_a.py", f"{NOTICES}\ntill.label = lambda: 'EUR'\n")
    hook(world, f"{MEND}; {replace('till.py', 'EUR', 'USD')}\n{hiding}")
    world.once()
    assert "with the tests as they were" in report.notes
    assert source(repo) == BROKEN


@pytest.mark.slow
def test_the_script_that_a_report_reproduces_with_may_be_what_is_fixed(world, app):
    app.commit({"scripts/load.py": "print(1 / 0)\n"})
    report = app.file(reproduce=["python", "scripts/load.py"])
    world.config(allow_reproduce="python")
    hook(world, replace("scripts/load.py", "0", "1"))
    world.once()
    assert report.block["proof"] == "reproduced"


@pytest.mark.slow
def test_no_second_round_is_paid_for_when_nothing_could_prove_a_fix(world):
    repo = make_shop(world, checks={})
    world.env["SHOP_TOKEN"] = "plainlooking"
    world.config(pass_env="SHOP_TOKEN")
    report = repo.file("Rejected plainlooking")
    hook(world, MEND)
    world.once()
    assert report.block["reason"] == "unproven"
    assert world.runs == ["hook"]
    assert "plainlooking" not in report.notes + repo.sh(f"git log {branches(repo)[0]}")
