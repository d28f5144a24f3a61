"""Units, the notify protocol and cron. The managers are stand-ins; nothing real is installed."""

import os
import plistlib
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from support.shop import MEND, make_shop, report_test_failure, script
from support.world import PROJECT, need

from resolverd.config.env_file import add_to_env_file, read_env_file
from resolverd.errors import UsageError
from resolverd.operations.service.managers import Launchd, Systemd
from resolverd.operations.service.units import read_systemd_unit

AWKWARD = "it's 100% a $HOME"


def calls(world):
    lines = world.trail.read_text().splitlines()
    world.trail.write_text("")
    return lines


def systemctl(world):
    """A systemd that looks for units in ~/.config alone."""
    world.tool(
        "systemctl",
        f"""case "$*" in *FragmentPath*) ls {world.home}/.config/systemd/user/$5 2>/dev/null; exit 0;;
        *show* | *is-active*) exit;; esac
        echo "$*" >> {world.trail}""",
    )


@pytest.fixture
def awkward(world, app):
    """The command, its config and a folder of PATH, all under a name that needs every kind of quoting."""
    folder = world.root / AWKWARD
    folder.mkdir()
    (folder / "resolverd").symlink_to(Path(sys.executable).with_name("resolverd"))
    shutil.copy(world.config_file, folder / "config.yaml")
    env = world.env | {"PATH": f"{folder}:.:{world.env['PATH']}", "RESOLVERD_CONFIG": f"{AWKWARD}/config.yaml"}

    def printed(*words):
        return subprocess.check_output(
            [folder / "resolverd", "service", "print", *words], env=env, cwd=world.root, text=True
        )

    return folder, printed


def verify(world, *units):
    need(shutil.which("systemd-analyze"), "systemd-analyze")
    command = ["systemd-analyze", "--user", "verify", "--recursive-errors=no", *units]
    done = subprocess.run(command, env=world.env | {"XDG_RUNTIME_DIR": str(world.root)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_units_verify_as_shipped(world):
    (world.home / ".local/bin").mkdir(parents=True)
    (world.home / ".local/bin/resolverd").symlink_to(shutil.which("true"))
    verify(world, *(PROJECT / "systemd").iterdir())


def test_a_printed_unit_quotes_its_paths(world, awkward):
    folder, printed = awkward
    unit = world.root / "resolverd.service"
    unit.write_text(printed("systemd"))
    verify(world, unit)
    assert f'--config "{world.root}/it\'s 100%% a $$HOME/config.yaml"' in unit.read_text()
    read = read_systemd_unit(unit.read_text())
    path = read.variables["PATH"]
    assert read.argv == [f"{folder}/resolverd", "run", "--config", f"{folder}/config.yaml"]
    assert path.split(":")[0] == str(folder)
    assert "." not in path.split(":")


def test_the_plist_is_the_shipped_one_filled_in(awkward):
    folder, printed = awkward
    agent, shipped = (
        plistlib.loads(printed("launchd").encode()),
        plistlib.loads((PROJECT / "launchd/resolverd.plist").read_bytes()),
    )
    assert agent["ProgramArguments"] == [f"{folder}/resolverd", "run", "--quiet", "--config", f"{folder}/config.yaml"]
    assert agent["EnvironmentVariables"]["PATH"].startswith(f"{folder}:")
    assert agent["KeepAlive"] == shipped["KeepAlive"]
    assert agent["ProcessType"] == "Interactive"
    timed = plistlib.loads(printed("launchd", "--timer").encode())
    assert timed["StartInterval"] == 60
    assert "KeepAlive" not in timed
    assert timed["ProgramArguments"][1] == "once"


def test_the_cron_line_works_in_crons_bare_environment(world, app, awkward):
    folder, printed = awkward
    (folder / "oil").symlink_to(shutil.which("touch"))
    world.playbook(run="oil pump")
    report, line = app.file(), printed("cron")
    assert line.startswith("* * * * * ")
    assert "%" not in line.replace("\\%", "")
    cron = {"HOME": str(world.home), "LOGNAME": "me", "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
    mails = [
        subprocess.run(
            line[10:].replace("\\%", "%"), shell=True, env=cron, cwd=world.home, capture_output=True, check=True
        )
        for _ in range(2)
    ]
    assert report.status == "resolved"
    assert mails[1].stdout + mails[1].stderr == b""


@pytest.mark.slow
def test_a_systemd_service_from_install_to_uninstall(world, app):
    systemctl(world)
    world.env |= {"ANTHROPIC_API_KEY": "it's \\ private", "OTHER_KEY": "not ours"}
    world.config(agent={"preset": "claude"})
    service = ("service", "install", "--manager", "systemd")
    said = world.cli(*service).stdout
    assert "enable-linger" in said
    assert "even if you have a subscription" in said
    assert calls(world) == [
        "--user daemon-reload",
        "--user enable resolverd.service",
        "--user restart resolverd.service",
    ]
    unit, env_file = world.home / ".config/systemd/user/resolverd.service", world.config_file.with_name("env")
    assert unit.read_text() == world.cli("service", "print", "systemd").stdout
    assert "private" not in unit.read_text()
    assert read_env_file(env_file) == {"ANTHROPIC_API_KEY": "it's \\ private"}
    assert env_file.stat().st_mode & 0o777 == 0o600
    for verb in ("stop", "start", "restart"):
        world.cli("service", verb, *service[2:])
        assert calls(world) == [f"--user {verb} resolverd.service"]
    assert world.json("service", "status", *service[2:])["active"]
    unit.write_text("my edit")
    world.cli(*service, "--timer")
    assert (made := calls(world))[:2] == ["--user stop resolverd.service", "--user disable resolverd.service"]
    assert "--user enable resolverd-once.timer" in made
    assert not unit.exists()
    assert unit.with_suffix(".service.bak").read_text() == "my edit"
    verify(world, *unit.parent.glob("resolverd-once.*"))
    world.cli("service", "uninstall", *service[2:])
    assert calls(world)[0] == "--user stop resolverd-once.timer resolverd-once.service"
    assert os.listdir(unit.parent) == ["resolverd.service.bak"]
    assert env_file.exists()
    assert "service install" in world.cli("service", "start", *service[2:], code=1).stderr


@pytest.mark.slow
def test_a_launchd_agent_from_install_to_uninstall(world, app):
    loaded = world.root / "loaded"
    world.tool(
        "launchctl",
        f"""case $1 in print) cat {loaded}; exit;;
        bootstrap) echo 'state = running' > {loaded};; bootout) rm {loaded};; esac
        echo "$*" >> {world.trail}""",
    )
    plist, domain = world.home / "Library/LaunchAgents/resolverd.plist", f"gui/{os.getuid()}"
    load, unload = f"bootstrap {domain} {plist}", f"bootout {domain}/resolverd"
    for verb, expected, active in [
        ("install", [f"enable {domain}/resolverd", load], True),
        ("restart", [unload, load], True),
        ("stop", [unload], False),
        ("start", [load], True),
        ("uninstall", [unload], False),
    ]:
        world.cli("service", verb, "--manager", "launchd")
        assert calls(world) == expected
        assert world.json("service", "status", "--manager", "launchd")["active"] == active
    assert not plist.exists()


@pytest.mark.parametrize("code", [36, 3], ids=["in progress", "no such process"])
def test_a_bootout_is_judged_by_whether_the_job_goes(world, app, code):
    loaded, going = world.root / "loaded", world.root / "going"
    world.tool(
        "launchctl",
        f"""case $1 in print) cat {loaded} || exit 113; [ ! -e {going} ] || rm {loaded} {going};;
        bootstrap) [ ! -e {loaded} ] || exit 5; echo 'state = running' > {loaded};;
        bootout) touch {going}; echo 'Boot-out failed: {code}' >&2; exit {code};; esac""",
    )
    loaded.write_text("state = running")
    world.cli("service", "install", "--manager", "launchd")


def test_a_mac_with_nobody_at_its_screen_is_explained(world, app):
    world.tool("launchctl", "echo 'Bootstrap failed: 125: Domain does not support specified action' >&2; exit 125")
    assert "logged in at the Mac's screen" in world.cli("service", "install", "--manager", "launchd", code=1).stderr
    assert not list(world.home.rglob("*.plist"))


def test_under_launchd_a_bad_config_is_not_restarted_and_the_log_is_bounded(world, app):
    agent, log = plistlib.loads(world.cli("service", "print", "launchd").stdout.encode()), world.root / "errors"
    world.config(wokers=1)
    log.write_text("old\n" * 300_000)
    with log.open("a") as errors:
        env = {"HOME": str(world.home), **agent["EnvironmentVariables"]}
        code = subprocess.call(agent["ProgramArguments"], env=env, stderr=errors)
    assert (agent["KeepAlive"], code) == ({"SuccessfulExit": False}, 0)
    assert "wokers" in log.read_text().splitlines()[0]
    world.cli("run", code=2)


def test_a_unit_where_systemd_does_not_look_is_linked(world, app):
    systemctl(world)
    world.env["XDG_CONFIG_HOME"] = str(folder := world.root / "dotfiles")
    world.cli("service", "install", "--manager", "systemd", "--config", world.config_file)
    assert calls(world)[1] == f"--user link --force {folder}/systemd/user/resolverd.service"


@pytest.mark.parametrize("manager", [Systemd, Launchd])
def test_the_service_gets_the_shells_variables_and_no_secret_is_in_its_unit(world, app, manager, monkeypatch):
    systemctl(world)
    world.tool("launchctl", '[ "$1" != print ]')
    plain = {"JAVA_HOME": "/java", "PYENV_ROOT": "/pyenv", "NODE_EXTRA_CA_CERTS": "/ca.pem", "XDG_DATA_HOME": "/data"}
    private = {"HTTPS_PROXY": "http://me:secret@127.0.0.1:1", "all_proxy": "socks5://127.0.0.1:1", "MY_VAR": "mine"}
    passing = {"XDG_SESSION_ID": "7", "AWS_SESSION_TOKEN": "a", "AWS_ACCESS_KEY_ID": "b"}
    world.env |= plain | private | passing | {"SSH_AUTH_SOCK": "/tmp/ssh-XXa1/agent.7"}
    world.config(pass_env=["HTTPS_PROXY", "JAVA_HOME", "MY_VAR", "AWS_*", "SSH_AUTH_SOCK", "PATH"])
    world.cli("service", "install", "--manager", manager.name)
    monkeypatch.setenv("HOME", str(world.home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    in_unit = manager().read().variables
    assert plain.items() <= in_unit.items()
    assert not in_unit.keys() & {*private, *passing, "SSH_AUTH_SOCK"}
    assert read_env_file(world.config_file.with_name("env")) == private


def test_the_agent_that_launchd_gives_is_read_from_its_description(world, monkeypatch):
    socket_file = "/private/tmp/com.apple.launchd.a1/Listeners"
    described = f"\tinherited environment = {{\n\t\tSSH_AUTH_SOCK => {socket_file}\n\t}}"
    world.tool("launchctl", f"echo '{described}'")
    monkeypatch.setenv("PATH", world.env["PATH"])
    assert Launchd().ssh_agent() == socket_file


def test_an_install_that_cannot_work_leaves_nothing(world):
    world.tool("systemctl", "echo 'Failed to connect to bus' >&2; exit 1")
    install = ("service", "install", "--manager", "systemd")
    assert "resolverd init" in world.cli(*install, code=2).stderr
    world.repo("app")
    refusal = world.cli(*install, code=1).stderr
    assert "Failed to connect to bus" in refusal
    assert "print cron" in refusal
    assert not list(world.home.rglob("*.service"))


@pytest.mark.slow
def test_systemd_gets_ready_pings_reload_and_stop_but_no_ping_from_a_hung_engine(world, app, tmp_path_factory):
    address = str(tmp_path_factory.mktemp("s") / "n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address)
        systemd.settimeout(30)

        def hear(word):
            while word not in (said := systemd.recv(4096).decode()):
                pass
            return said

        world.env |= {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": "300000"}
        daemon = world.start("run")
        assert "STATUS=Repos watched: 1" in hear("READY=1")
        assert hear("WATCHDOG=1")
        # A reload reads the env_file on the engine's thread, and a pipe that nobody writes to hangs it.
        os.mkfifo(pipe := world.config_file.with_name("env"))
        daemon.process.send_signal(signal.SIGHUP)
        assert "MONOTONIC_USEC=" in hear("RELOADING=1")
        systemd.settimeout(1)
        with pytest.raises(TimeoutError):
            systemd.recv(4096)
        pipe.write_text("")
        systemd.settimeout(30)
        assert hear("READY=1")
        assert hear("WATCHDOG=1")
        daemon.process.terminate()
        assert hear("STOPPING=1")
        assert daemon.process.wait(20) == 0


@pytest.mark.slow
def test_the_env_file_gives_the_agent_its_key_and_nothing_to_recipes(world):
    report = report_test_failure(make_shop(world))
    world.config_file.with_name("env").write_bytes('# mine\r\nexport ANTHROPIC_API_KEY="a key"\r\n'.encode("utf-16"))
    world.playbook(run='echo "key: $ANTHROPIC_API_KEY." > seen; false')
    world.config(
        agent={"preset": "claude", "executable": script(world, "claude", f'[ "$ANTHROPIC_API_KEY" = "a key" ]; {MEND}')}
    )
    world.once()
    assert report.status == "resolved"
    assert (report.repo.path / "seen").read_text() == "key: .\n"


def test_a_bad_line_in_the_env_file_is_named_by_number_only(tmp_path):
    file = tmp_path / "env"
    file.write_text("A=1\n")
    assert add_to_env_file(file, {"A": "2", "B": "3"}) == ["B"]
    assert read_env_file(file) == {"A": "1", "B": "3"}
    file.write_text("A=1\n\nsecret-pasted-alone\n")
    with pytest.raises(UsageError, match=r"env:3: not a variable; write it as NAME=value$"):
        read_env_file(file)


@pytest.mark.slow
def test_no_edit_to_the_unit_is_lost_to_a_reinstall_even_one_that_fails(world, app):
    world.tool("systemctl", f"test ! -e {world.gate}")
    install, unit = (
        ("service", "install", "--manager", "systemd"),
        world.home / ".config/systemd/user/resolverd.service",
    )
    world.cli(*install)
    unit.write_text("first edit")
    world.cli(*install)
    unit.write_text("second edit")
    world.gate.touch()
    world.cli(*install, code=1)
    assert unit.read_text() == "second edit"
    assert "first edit" in [file.read_text() for file in unit.parent.iterdir()]


@pytest.fixture
def install(world, app):
    """Under the stand-in for this system's own manager, which is the one that `status` and `doctor` ask."""
    world.tool("systemctl", "true")
    world.tool("launchctl", '[ "$1" != print ]')

    def installed(*options):
        world.cli("service", "install", *options)
        return list(map(Path, world.json("service", "status")["files"]))

    return installed


@pytest.mark.slow
def test_the_advice_to_start_the_service_comes_only_once_it_is_installed(world, install):
    def advice():
        return [world.cli("status").stdout, world.cli("doctor", "--smoke", code=1).stdout]

    assert all("service install" in said and "service start" not in said for said in advice())
    install()
    assert all("`resolverd service start`" in said for said in advice())


@pytest.mark.slow
def test_status_works_with_a_damaged_unit(world, install):
    unit = install("--timer")[0]
    assert world.json("status")["timer"]
    unit.write_text('ExecStart="resolverd once')
    assert not world.json("status")["timer"]
    assert any(
        each["area"] == "service" for each in world.json("doctor", code=1)["findings"] if each["level"] == "fail"
    )
