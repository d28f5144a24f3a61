"""Edits to the config, the env file and the playbooks take effect with no signal, and a broken one does no harm."""

import socket

import pytest
from support.world import wait_for

from resolverd.config import reloading
from resolverd.config.file import load_config
from resolverd.config.reloading import LiveSetup
from resolverd.config.repos import Setup


class Clock:
    """Stands for the `time` module. The files' own times then lie in the future, and count for nothing."""

    now = 0.0

    def time(self):
        return 0

    def monotonic(self):
        return self.now


@pytest.fixture
def after(world, monkeypatch):
    """Returns the set-up that a process has once that many more seconds have passed."""
    monkeypatch.setattr(reloading, "time", clock := Clock())
    world.config(workers=1, state_dir="state", env_file="env", playbook_dirs="playbooks")
    live = LiveSetup(lambda: Setup(load_config(str(world.config_file))))

    def follow(*steps):
        for seconds in steps:
            clock.now += seconds
            live.follow()
        return live.current

    return follow


def test_a_save_in_two_writes_is_read_only_when_it_is_whole(world, after):
    first, whole = after(1), world.config_file.read_text().replace("workers: 1", "workers: 7")
    world.config_file.write_text(whole.partition("workers")[0])
    assert after(1, 0.1) is first
    world.config_file.write_text(whole)
    assert after(0.1, 0.1) is first
    second = after(1)
    assert second.config.workers == 7
    assert after(5, 5) is second


@pytest.mark.parametrize("spoil", [lambda file: file.unlink(), lambda file: file.write_text("")])
def test_a_config_that_is_gone_or_empty_is_a_broken_edit(world, after, spoil):
    first = after(1)
    spoil(world.config_file)
    assert after(1, 1) is first
    assert "empty or gone" in first.problems[0]
    world.config(workers=3)
    assert (after(1, 1).config.workers, after().problems) == (3, [])


def test_a_look_costs_the_same_however_many_repos_there_are(world, after):
    before = len(reloading._stamps(after()))
    world.config(repos=[f"/code/{number}" for number in range(200)])
    assert len(reloading._stamps(after(1, 1))) == before


@pytest.mark.slow
def test_the_daemon_follows_playbooks_variables_and_repos(world, app):
    world.config(pass_env="WORD")
    daemon = world.daemon()
    world.playbook(run=f'echo "${{WORD:-none}}" >> {world.trail}')
    app.file().wait()
    (staged := world.config_file.with_name("env~")).write_text("WORD=new\n")
    staged.replace(world.config_file.with_name("env"))
    wait_for(lambda: len(daemon.events("reloaded")) == 2)
    app.file().wait()
    world.repo("later").file().wait()
    assert world.runs == ["none", "new", "new"]
    world.config(repos=[])
    wait_for(lambda: daemon.events("reloaded")[-1]["repos"] == 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yaml", "state_dir: [\nrepos: {"),
        ("config.yaml", "wokers: 2"),
        ("env", "no pair"),
        ("playbooks/mend.yaml", "run: ["),
    ],
)
def test_a_broken_edit_keeps_the_last_good_and_stops_no_look(world, app, name, text):
    world.config(state_dir="elsewhere")
    world.playbook(run="touch mended")
    daemon = world.daemon()
    (file := world.config_file.parent / name).touch()
    good = file.read_text()
    file.write_text(text)
    wait_for(lambda: daemon.events("reload-refused"))
    ran = world.cli("exec", "--", "test", "-e", "mended", cwd=app.path)
    assert "no daemon" not in ran.stderr
    facts = world.json("status")
    assert [name in each and "last good" in each for each in facts["problems"]] == [True]
    assert [(repo["state"], repo["has_daemon"]) for repo in facts["repos"]] == [("watched", True)]
    (listed,) = world.json("list")["reports"]
    assert world.json("show", listed["key"])["attempts"]
    file.write_text(good)
    wait_for(lambda: not world.json("status")["problems"])


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["wokers: 2", "agent: [", "workers: many"])
def test_with_no_daemon_a_broken_config_still_names_its_repos(world, app, fault):
    report = app.file()
    world.config_file.write_text(f"{fault}\nrepos:\n  - {{path: {app.path}, lnad: pr}}\n")
    listed = world.cli("list")
    assert report.id in listed.stdout
    assert "config.yaml" in listed.stderr
    assert "config.yaml" in world.json("status")["problems"][0]
    assert world.json("show", report.id)["repo"] == str(app.path)
    world.once(code=2)


@pytest.mark.slow
def test_the_page_is_served_once_the_config_gives_an_address(world, app):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        daemon = world.daemon()
        world.config(http={"listen": port})
        wait_for(lambda: daemon.events("reloaded"))
        assert str(port) in world.json("status")["problems"][0]
    world.config(workers=2)
    wait_for(lambda: len(daemon.events("reloaded")) == 2)
    socket.create_connection(("127.0.0.1", port)).close()
    assert world.json("status")["problems"] == []


@pytest.mark.slow
def test_a_second_daemon_says_that_one_is_running_and_works_beside_it(world, app):
    world.playbook()
    first, second = world.daemon(), world.daemon()
    assert not first.events("already-running")
    assert f"pid {first.process.pid}" in second.events("already-running")[0]["cause"]
    first.stop()
    app.file().wait()
