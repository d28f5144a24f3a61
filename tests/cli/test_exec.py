"""`resolverd exec`."""

import os
import signal
import subprocess
import sys

import pytest
from support.world import Repo, wait_for

BUILD = "#!/bin/sh\necho out; echo err >&2\n[ -e fixed ] || { echo 'src/a.ts(1,2): error TS2304: No x.'; exit 3; }\n"


def run(world, repo, *argv, **options):
    return world.cli("exec", "--", *argv, cwd=repo.path, **options)


def test_a_command_that_works_is_only_passed_through(world, app):
    done = run(world, app, "sh", "-c", 'cat; echo "$1" >&2', "sh", "--json $x", input="in\n")
    assert (done.stdout, done.stderr, app.folder.exists()) == ("in\n", "--json $x\n", False)


@pytest.mark.slow
@pytest.mark.parametrize("daemon", [False, True])
def test_a_failure_is_filed_resolved_and_run_again(world, app, daemon):
    app.commit({"build": BUILD}, executable=["build"])
    world.config(checks={"build": "./build"})
    world.playbook(match={"message": "TS2304"}, run="touch fixed")
    other = app.file()
    if daemon:
        world.daemon()
    done = run(world, app, "./build")
    (filed,) = app.archive().values()
    assert (filed["error_message"], filed["reproduce"]) == ("src/a.ts:1:2: TS2304: No x.", ["./build"])
    assert filed["resolver"]["proof"] == "reproduced"
    assert done.stdout.count("out\n") == 2
    assert ("resolved here" in done.stderr) == (not daemon) == (other.status == "pending")


@pytest.mark.slow
def test_with_no_config_a_recipe_mends_a_repo_under_the_home_folder(world):
    repo = Repo(world, world.home / "my code/app")
    repo.path.mkdir(parents=True)
    repo.sh("git init -q")
    repo.commit({"tools/build.sh": "#!/bin/sh\necho built\n"})
    assert run(world, repo, repo.path / "tools/build.sh").stdout == "built\n"
    assert next(iter(repo.archive().values()))["error_message"].startswith("~/my code/app/")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("argv", "code", "message"),
    [
        (["sh", "-c", "exit 7"], 7, "`sh -c 'exit 7'` exited 7"),
        (["no-such-tool"], 127, "sh: no-such-tool: command not found"),
        (["sh", "-c", "python -c \"{}['a']\" 2>&1"], 1, "KeyError: 'a'"),
    ],
)
def test_what_is_not_resolved_keeps_its_exit_code(world, app, argv, code, message):
    done = run(world, app, *argv, code=code)
    assert "Failed (no-playbook)" in done.stderr
    assert "running it again" not in done.stderr
    assert world.json("list")["reports"][0]["error_message"] == message


def test_a_fix_that_does_not_hold_is_run_only_once_more(world, app):
    world.playbook()
    assert run(world, app, "sh", "-c", "echo tried; exit 4", code=4).stdout == "tried\ntried\n"


def test_the_notes_do_not_say_not_retried_before_a_rerun(world, app):
    world.playbook()
    said = run(world, app, "false", code=1).stderr
    assert "Then `false` exited 1." in said
    assert "running it again" in said
    assert "not retried" not in said


@pytest.mark.slow
@pytest.mark.parametrize("command", [("exec", "sh", "-c", "echo Pump stuck; false"), ("report", "-m", "Pump stuck")])
def test_a_known_answer_is_printed_once(world, app, command):
    app.file("Pump stuck", place="resolved", resolution_status="resolved", resolution_notes="Kick it.")
    world.json("answers", "Pump stuck")
    world.daemon()
    done = world.cli(*command, cwd=app.path, code=1)
    assert (done.stdout + done.stderr).count("Kick it.") == 1
    (failed,) = world.json("list", "--status", "failed")["reports"]
    assert "Kick it." in world.json("show", failed["key"])["resolution_notes"]


@pytest.mark.slow
def test_our_own_trouble_does_not_replace_the_commands_code(world, app):
    assert "not in a git repo" in world.cli("exec", "sh", "-c", "exit 5", code=5).stderr
    world.config(wrong_key=1)
    assert "unknown key" in run(world, app, "sh", "-c", "exit 5", code=5).stderr


def in_a_shell(world, repo, script):
    command = ["bash", "-c", f'x() {{ "$0" -m resolverd exec -- "$@"; }}; {script}', sys.executable]
    return subprocess.run(command, cwd=repo.path, env=world.env, capture_output=True, text=True, timeout=60)


def test_outputs_that_go_to_one_place_keep_their_order(world, app):
    assert in_a_shell(world, app, "x sh -c 'echo 1; echo 2 >&2; echo 3' 2>&1").stdout == "1\n2\n3\n"


def test_the_command_gets_the_callers_descriptors(world, app):
    assert in_a_shell(world, app, "x cat <(echo given)").stdout == "given\n"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full disk")
def test_lost_output_is_no_success(world, app):
    done = in_a_shell(world, app, "x echo a > /dev/full")
    assert done.returncode == 1
    assert "could not be written" in done.stderr
    assert not app.folder.exists()


@pytest.mark.slow
def test_the_code_is_kept_when_nobody_reads_our_messages(world, app):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "resolverd", "exec", "sh", "-c", "exit 3"]
    done = subprocess.run(command, cwd=app.path, env=world.env, stderr=writer, timeout=60)
    os.close(writer)
    assert done.returncode == 3


@pytest.mark.slow
def test_an_address_in_the_command_is_not_recorded(world, app):
    run(world, app, "false", "ann@example.com", code=1)
    assert not any(b"ann@" in file.read_bytes() for file in app.folder.glob("pending/*"))


def test_a_server_left_running_does_not_block_exec(world, app):
    run(world, app, "sh", "-c", f"({world.await_gate}) &", stdin=subprocess.DEVNULL)
    assert not world.gate.exists()


def start(world, repo, script):
    command = [sys.executable, "-m", "resolverd", "exec", "sh", "-c", script]
    return subprocess.Popen(command, cwd=repo.path, env=world.env, start_new_session=True, stderr=subprocess.DEVNULL)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_is_not_an_error(world, app, number):
    running = start(world, app, f"echo x > {world.trail}; {world.await_gate}")
    wait_for(lambda: world.runs)
    running.send_signal(number)
    assert running.wait(20) == 128 + number
    assert not app.folder.exists()


def test_an_interrupted_fix_leaves_its_report_pending(world, app):
    world.gated_playbook()
    running = start(world, app, "exit 1")
    wait_for(lambda: world.runs)
    running.terminate()
    assert running.wait(20) == 143
    assert world.json("list")["reports"][0]["resolution_status"] == "pending"
