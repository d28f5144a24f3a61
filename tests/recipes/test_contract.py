"""What all recipes share: how a step is found, and how it calls git."""

import os
import re
import subprocess
import sys

import pytest
from support.recipes import run_step
from support.world import PROJECT

from resolverd.recipes.context import RecipeContext
from resolverd.recipes.steps import find_step


def test_every_step_that_a_packaged_playbook_names_exists():
    text = "".join(file.read_text() for file in (PROJECT / "playbooks").iterdir())
    steps = re.findall(r"resolverd\.recipes (\w+) (\w+)", text)
    assert steps
    assert [find_step(name, step).__name__ for name, step in steps] == [step for _, step in steps]


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ("nothing when", "there is no recipe 'nothing'"),
        ("context when", "there is no recipe 'context'"),
        ("__main__ when", "there is no recipe '__main__'"),
        ("script_mode _targets", "the recipe script_mode has no step '_targets'"),
        ("script_mode", "usage:"),
    ],
)
def test_an_unknown_recipe_or_step_is_a_usage_error(arguments, says):
    command = [sys.executable, "-Pm", "resolverd.recipes", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert done.stderr.startswith(says)


def test_a_step_says_when_git_is_missing(world, app):
    report = app.file("sh: ./run.sh: Permission denied")
    world.env["PATH"] = str(world.home)
    assert run_step(app, report, "script-mode", "when") == (False, "git is not on resolverd's PATH, or does not run")


def test_git_gives_exact_output_and_exit_codes_and_keeps_the_locale(app, monkeypatch):
    monkeypatch.setattr(os, "environ", app.world.env | {"LC_ALL": "C.UTF-8"})
    names = {"README.md", "caf\u00e9 $HOME", "two\nlines\n"}
    app.commit(dict.fromkeys(names, ""))
    ctx = RecipeContext(app.path, report=None)
    assert ctx.tracked == names
    assert ctx.git("-c", "alias.locale=!echo $LC_ALL", "locale").stdout == "C.UTF-8\n"
    assert ctx.git("config", "no.such").returncode == 1


def test_gitpython_is_not_imported_until_a_recipe_or_the_demo_calls_git():
    modules = "resolverd.recipes.script_mode, resolverd.cli.demo.play, resolverd.client, resolverd.daemon.serve"
    script = f"import sys, {modules}; print('git' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
