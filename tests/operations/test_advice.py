"""What a person is told of a report, and how its row is found."""

from pathlib import Path

import pytest
from support.world import TOKEN, wait_for

from resolverd.config.file import default_config
from resolverd.config.repos import Setup
from resolverd.operations.advice import advice_for, headline_of
from resolverd.operations.error_rows import Section, section_of
from resolverd.operations.report_index import ReportIndex
from resolverd.operations.row_filter import RowFilter
from resolverd.reports import outcome
from resolverd.reports.notes import Item, NextStep, Notes
from resolverd.reports.outcome import Outcome, Reason
from resolverd.reports.report import make_report, report_key

REPO = Path("/code/my app")
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n    pay()\n    ^^^^^\n'


def report(**fields):
    return make_report({"error_message": "It broke"} | fields, "error_1.json")


def finished(notes, **how):
    return make_report(outcome.finished(report(), Outcome(notes=notes, **how), 0), "error_1.json")


def as_released(ended):
    block = {key: value for key, value in ended.resolver.items() if key not in ("why", "remedy")}
    return make_report({**ended.fields, "resolver": block}, ended.name)


def rows_of(world, *repos):
    setup = Setup(default_config(world.config_file).model_copy(update={"state_dir": world.state}))
    return ReportIndex().rows(map(setup.repo, setup.expand([str(each.path) for each in repos]).values()), [])


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (f"{TRACEBACK}KeyError: 'sku'\n", "KeyError: 'sku'"),
        (f"job failed\n{TRACEBACK}KeyError: 1\n\nDuring handling:\n\n{TRACEBACK}Refused: no\nbye", "Refused: no"),
        (TRACEBACK + '  File "b.py", line 2\n' * 2000 + "RecursionError: deep", "RecursionError: deep"),
        ("/a.js:1\n  x.y\n  ^\n\nTypeError: no y\n    at f (/a.js:1:3)\n\nNode.js v22", "TypeError: no y"),
        ("\x1b[31mThe build failed:\x1b[0m\n  no such target\nmore", "The build failed: no such target"),
        ("\n\nOne\nTwo", "One"),
        (TRACEBACK, 'Traceback (most recent call last): File "a.py", line 1, in <module>'),
    ],
    ids=range(7),
)
def test_the_headline_is_the_error(message, expected):
    assert headline_of(report(error_message=message)) == expected


PERSON = Item("hook failed: it says that this needs a person\n  It said: Rotate the key.\n  Cost: $1")
CRASH = Item("hook failed: the hook exited 1", f"{TRACEBACK}ValueError: no model")


@pytest.mark.parametrize("stored", [lambda ended: ended, as_released])
@pytest.mark.parametrize(
    ("item", "why"),
    [
        (PERSON, "hook failed: it says that this needs a person. It said: Rotate the key."),
        (CRASH, "hook failed: the hook exited 1. It printed: ValueError: no model."),
    ],
)
def test_a_failure_gives_the_attempt_that_decided_it(stored, item, why):
    notes = Notes(
        NextStep.FETCH_PERSON, "no.", tried=[Item("a declined: no"), item], decisive=item, known_answers=["x"]
    )
    ended = stored(finished(notes, reason=Reason.NOT_FIXED, playbook="hook"))
    advice = advice_for(ended, REPO)
    assert advice.why == why
    assert f"`resolverd retry {report_key(REPO, ended.digest)[:8]}`" in advice.next_step


@pytest.mark.parametrize("stored", [lambda ended: ended, as_released])
def test_a_checkups_cause_and_remedy(stored):
    notes = Notes(NextStep.MEND, "DATABASE_URL is not set.", remedy="Next: Set {it} in .env.")
    advice = advice_for(stored(finished(notes, reason=Reason.NO_PLAYBOOK)), REPO)
    assert advice.why == "DATABASE_URL is not set."
    assert advice.next_step.startswith("Set {it} in .env. Then `resolverd retry ")


@pytest.mark.parametrize("stored", [lambda ended: ended, as_released])
@pytest.mark.parametrize("step", NextStep)
@pytest.mark.parametrize("reason", [None, *Reason])
def test_nothing_that_is_meant_for_the_reporter_is_passed_on(stored, step, reason):
    notes = Notes(step, "the pump is stuck." if reason else "", server="db", done=["Freed the pump."])
    advice = advice_for(stored(finished(notes, reason=reason)), REPO)
    assert "pump" in advice.why
    assert bool(advice.next_step) == bool(reason)
    assert not any(word in f"{advice.why} {advice.next_step}" for word in ("Retry", "Skip this", "Fetch a", "Restart"))


def test_a_block_that_somebody_else_wrote_chooses_no_command():
    ended = finished(Notes(NextStep.FETCH_PERSON, "x"), reason=Reason.UNTRUSTED)
    block = {**ended.resolver, "why": f"{{key}} {TOKEN}\x1b[2J", "remedy": "Run ./mine", "decision": []}
    advice = advice_for(make_report({**ended.fields, "resolver": block}, ended.name), REPO)
    assert advice.why == "{key} [REDACTED]"
    assert advice.next_step.startswith("If the repo is safe: `resolverd trust '/code/my app'`.")


def test_notes_that_a_person_has_rewritten_replace_the_stored_reason():
    ended = finished(Notes(NextStep.FETCH_PERSON, "ours"), reason=Reason.NOT_FIXED)
    assert advice_for(make_report({**ended.fields, "resolution_notes": "Ask Ann."}, ended.name), REPO).why == "Ask Ann."


def test_rows_are_found_by_all_their_words_and_by_their_repo(world):
    work, personal = world.repo("work/api"), world.repo("personal/api")
    work.file("Boom\n" + "filler\n" * 500 + "DATABASE_URL is not set", error_id="one", severity="critical")
    personal.file("Boom", error_id="two")
    rows = rows_of(world, work, personal)

    def found(**wanted):
        return [row.error_id for row in rows if RowFilter(**wanted).matches(row)]

    assert [row.label for row in rows] == ["work/api", "personal/api"]
    assert found(search="database_url API") == found(search="critical") == found(search=rows[0].key[:8]) == ["one"]
    assert found(repo=["personal/api"]) == found(repo=[str(personal.path)]) == found(search="personal/api") == ["two"]
    assert found(repo=["api"]) == ["one", "two"]
    assert found(repo=["pi"]) == found(search="boom nowhere") == []


@pytest.mark.slow
def test_a_report_is_not_running_once_its_daemon_is_killed(world):
    app = world.repo("app")
    world.gated_playbook()
    app.file()
    daemon = world.daemon()
    wait_for(lambda: world.runs)
    assert section_of(rows_of(world, app)[0]) is Section.RUNNING
    daemon.kill()
    (row,) = rows_of(world, app)
    assert (section_of(row), row.advice.state) == (Section.WAITING, "interrupted")
    assert "working on this" not in row.advice.why
