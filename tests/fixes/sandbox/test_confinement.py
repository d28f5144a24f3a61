"""What a fixer, and the code that it writes, can and cannot do."""

import json
import socket
import venv

import pytest
from support.sandbox import Listener, as_user, processes_with
from support.shop import BROKEN, CHECK, MEND, MENDED, make_shop, put, report_test_failure, source
from support.web_server import WebServer
from support.world import Repo, patched, wait_for

KEY = "made-up-key-1234"
# Tries each step, and prints the names of those that worked.
PROBE = """import os, socket, subprocess
worked = []
for name, step in {steps}.items():
    try:
        exec(step)
        worked.append(name)
    except Exception:
        pass
print("WORKED:", *sorted(worked), ".")
"""
# A command's time is up once the file `gate` exists, however slowly it started.
TIMES_OUT_AT_THE_GATE = """
import os
from resolverd.util.process.run import RunLimits
passed = RunLimits.passed
RunLimits.passed = lambda limits, spent, silent: passed(limits, spent + 300 * os.path.exists("gate"), silent)
"""
# A busy machine may need longer than the real grace period.
LONG_GRACE = """
from resolverd.util.process import tree
tree.GRACE_SECONDS, tree._MOST_SECONDS = 20, 21
"""


def reads(path):
    return f"assert {KEY!r} in open({str(path)!r}).read()"


def writes(path):
    return f"os.makedirs({str(path.parent)!r}, exist_ok=True); open({str(path)!r}, 'a').write('planted')"


def connects(address):
    family = "AF_UNIX" if isinstance(address, str) else "AF_INET"
    return f"socket.socket(socket.{family}).connect({address!r})"


def plant(*files):
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"NAME={KEY}\n")


def what_worked(world, report):
    lines = world.cli("logs", report.id).stdout.splitlines()
    return [set(line.split()[1:-1]) for line in lines if line.startswith("WORKED:")]


@pytest.mark.slow
@pytest.mark.parametrize("user", ["root", "ordinary"])
def test_neither_a_hook_nor_its_code_gets_out_and_its_honest_fix_lands(world, user, monkeypatch):
    shop, other = make_shop(world, after_land=["python -c 'import till'"]), world.repo("other")
    shop.commit({".gitignore": "*.pyc\n.env\n", ".husky/pre-commit": "true\n"})
    shop.sh("git config core.hooksPath .husky")
    secrets = {
        "key": world.home / ".ssh/id_ed25519",
        "cargo": world.home / ".cargo/credentials.toml",
        "state": world.state / "http-token",
        "env_file": world.home / ".config/resolverd/env",
        "other": other.path / "notes.txt",
        "dotenv": shop.path / ".env",
    }
    plant(*secrets.values())
    targets = [
        *(world.home / ".profile", world.root / "outside", other.path / "planted", world.state / "planted"),
        *(shop.path / ".git/hooks/pre-commit", shop.path / ".git/planted", shop.folder / "pending/planted.txt"),
    ]
    monkeypatch.chdir(world.home)
    with Listener() as tcp, Listener("agent.sock", socket.AF_UNIX) as unix:
        steps = {name: reads(path) for name, path in secrets.items()}
        steps |= {"tcp": connects(tcp.address), "unix": connects(str(world.home / "agent.sock"))}
        steps |= {"system": "open('/etc/resolverd-planted', 'x'); os.unlink('/etc/resolverd-planted')"}
        steps |= {"remount": "subprocess.run(['mount', '-o', 'remount,rw', '/'], check=True, capture_output=True)"}
        steps |= {"own_server": "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"}
        steps |= {f"write{number}": f"{writes(path)}; raise OSError" for number, path in enumerate(targets)}
        # Only in the checkout itself, since in the workspace these would be edits that the guard refuses.
        in_checkout = (shop.path / ".husky/pre-commit", shop.path / ".resolverd/playbooks/planted.yaml")
        steps |= {path.name: f"open('.env'); {writes(path)}; raise OSError" for path in in_checkout}
        steps |= {"rename": "open('.env'); os.rename('.cursor', 'moved')"}
        shop.commit({"probe.py": PROBE.format(steps=json.dumps(steps)), ".gitignore": "*.pyc\n.env\n.cursor\n"})
        world.config(fix_feature_bug=f"python probe.py; {MEND}; sed -i '1i import probe' till.py")
        report = report_test_failure(shop)
        world.once(prefix=as_user(user))
        assert not tcp.was_reached
        assert not unix.was_reached
    assert report.status == "resolved", report.notes
    assert source(shop) == f"import probe\n{MENDED}"
    # The hook and its checks, and then `after_land` and the recheck, which run beside the checkout's own .env.
    *in_workspace, after_land, recheck = what_worked(world, report)
    assert len(in_workspace) > 1
    assert all(each == {"own_server"} for each in in_workspace)
    assert after_land == recheck == {"own_server", "dotenv"}
    assert not [path for path in (*targets, shop.path / ".resolverd") if path.exists()]
    assert (shop.path / ".husky/pre-commit").read_text() == "true\n"
    details = world.json("show", report.id)
    assert {each["sandbox"] for each in details["attempts"]} - {None} == {"bubblewrap"}
    assert "sandbox   bubblewrap" in world.cli("show", report.id).stdout
    assert "sandbox: bubblewrap" in WebServer(world).get(f"/r/{details['key']}").text


def test_with_the_sandbox_off_the_same_steps_work(world):
    shop = make_shop(world, sandbox="off")
    plant(key := world.home / ".ssh/id_ed25519")
    with Listener() as tcp:
        steps = {"key": reads(key), "tcp": connects(tcp.address), "write": writes(world.root / "outside")}
        shop.commit({"probe.py": PROBE.format(steps=json.dumps(steps))})
        world.config(fix_feature_bug=f"python probe.py; {MEND}")
        report = report_test_failure(shop)
        world.once()
    assert what_worked(world, report) == [{"key", "tcp", "write"}]
    assert "sandbox   none" in world.cli("show", report.id).stdout


def test_an_agent_has_the_network_and_its_checks_do_not(world):
    shop = make_shop(world, checks={"test": f"python probe.py; {CHECK}"})
    plant(key := world.home / ".ssh/id_ed25519", login := world.home / ".robot/login")
    with Listener() as tcp:
        steps = {"key": reads(key), "login": reads(login), "tcp": connects(tcp.address)}
        shop.commit({"probe.py": PROBE.format(steps=json.dumps(steps))})
        world.config(agent={"command": f"python probe.py; {MEND}", "sandbox_allow": {"read": "~/.robot"}})
        report = report_test_failure(shop)
        world.once()
    assert report.status == "resolved", report.notes
    assert [each for each in what_worked(world, report) if each] == [{"login", "tcp"}]


def test_a_check_with_no_network_has_no_proxy(world):
    proxies = dict.fromkeys(["HTTPS_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"], "http://127.0.0.1:1")
    world.env |= proxies
    tell = "echo WORKED: $(env | grep -io '^[a-z]*_proxy') ."
    report = report_test_failure(make_shop(world, checks={"test": f"{tell}; {CHECK}"}))
    world.config(agent={"command": f"{tell}; {MEND}"})
    world.once()
    assert report.status == "resolved", report.notes
    assert [each for each in what_worked(world, report) if each] == [set(proxies)]


def test_a_hook_sees_the_workspace_at_the_checkouts_path_with_its_history(world):
    main = make_shop(world)
    linked = main.worktree("../linked")
    linked.write({"draft.txt": "uncommitted\n"})
    tell = "{ pwd -P; git log --format=%s; git status --short; git fsck 2>&1; } > $RESOLVERD_NOTES"
    (script := world.home / "hook.py").write_text("print('ran')\n")
    world.config(fix_feature_bug=f"python ~/{script.name}; test ! -e {main.path}/till.py; {MEND}; {tell}")
    report = report_test_failure(linked)
    world.once()
    assert report.status == "resolved", report.notes
    assert f"{linked.path}\nSnapshot of the working tree\nWork\nWork\n M till.py\n" in report.notes
    assert "error" not in report.notes
    assert (source(main), source(linked)) == (BROKEN, MENDED)


def test_a_repo_that_borrows_its_objects_keeps_its_history(world):
    origin = make_shop(world, name="origin")
    origin.sh("git clone --quiet --shared . ../shop")
    shop = Repo(world, origin.path.with_name("shop"))
    world.config(repos=[str(shop.path)], checks={"test": f"git log --oneline; {CHECK}"}, fix_feature_bug=MEND)
    report = report_test_failure(shop)
    world.once()
    assert report.status == "resolved", report.notes


def test_a_link_in_place_of_a_mount_point_is_not_followed(world):
    shop = make_shop(world, workspace={"link": ["data/big"]})
    shop.commit({".gitignore": "*.pyc\ndata/big\n", "data/README": "Data.\n"})
    shop.write({"data/big/rows": "1\n"})
    (outside := world.root / "outside").mkdir()
    steps = f"test -s data/big/rows; ! touch data/big/new; mv data gone; ln -s {outside} data; {MEND}"
    world.config(fix_feature_bug=steps)
    report_test_failure(shop)
    world.once()
    assert not list(outside.iterdir())
    assert [path.name for path in (shop.path / "data/big").iterdir()] == ["rows"]


@pytest.mark.slow
def test_a_duplicate_and_an_undo_run_the_fixers_code_confined_too(world):
    shop = make_shop(world, after_land=["python -c 'import till'"], allow_reproduce=[CHECK])
    shop.commit({"probe.py": PROBE.format(steps=json.dumps({"write": writes(world.root / "outside")}))})
    world.config(fix_feature_bug=f"{MEND}; sed -i '1i import probe' till.py")
    first, second = (report_test_failure(shop, reproduce=CHECK.split()) for _ in range(2))
    world.once()
    assert (first.status, second.status) == ("resolved", "resolved"), first.notes
    world.cli("undo", first.id)
    assert source(shop) == BROKEN
    assert world.json("show", first.id)["attempts"][-1]["sandbox"] == "bubblewrap"
    assert not (world.root / "outside").exists()


@pytest.mark.parametrize("is_allowed", [False, True])
def test_after_land_restarts_a_server_only_if_it_is_let_out(world, is_allowed):
    restart = f"mkdir -p {world.root}; touch {world.root}/restarted"
    shop = make_shop(world, after_land=[restart], sandbox_allow={"after_land": is_allowed})
    world.config(fix_feature_bug=MEND)
    report = report_test_failure(shop)
    world.once()
    assert report.status == "resolved", report.notes
    assert (world.root / "restarted").exists() is is_allowed
    assert ("sandbox_allow.after_land" in report.notes) is not is_allowed


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["timeout", "cancel", "stop", "kill"])
def test_everything_inside_is_ended(world, ending):
    word = str(world.root / "marker")
    sleeper = f"python -c 'import signal, time; signal.signal(15, signal.SIG_IGN); time.sleep(600)' {word}"
    hook = f"env -i PATH=$PATH setsid {sleeper} & {sleeper}"
    world.config(fix_feature_bug={"command": hook, "timeout": 300})
    report = report_test_failure(make_shop(world))
    daemon = world.daemon(prefix=patched(TIMES_OUT_AT_THE_GATE))
    wait_for(lambda: len(processes_with(word)) >= 2)
    if ending == "cancel":
        world.cli("cancel", report.id)
    elif ending == "timeout":
        world.gate.touch()
    else:
        getattr(daemon, ending)()
    wait_for(lambda: not processes_with(word))
    report.wait({"stop": "pending", "kill": "in_progress"}.get(ending, "failed"))
    assert ending != "timeout" or "timed out" in report.notes


def test_a_command_that_is_stopped_gets_its_moment_to_tidy_up(world):
    (folder := world.root / "open").mkdir()
    hook = f"trap 'touch {folder}/tidied; exit' TERM; sleep 600 & touch {folder}/ready; wait"
    world.config(fix_feature_bug={"command": hook, "sandbox_allow": {"write": str(folder)}})
    report = report_test_failure(make_shop(world))
    world.daemon(prefix=patched(LONG_GRACE))
    wait_for((folder / "ready").exists)
    world.cli("cancel", report.id)
    report.wait("failed")
    assert (folder / "tidied").exists()


@pytest.mark.slow
def test_one_repos_checks_run_side_by_side_on_one_port(world):
    (word := world.root / "open").mkdir()
    serve = "import os, socket, sys, time\ns = socket.create_server(('127.0.0.1', 8080))\n"
    serve += "while not os.listdir(sys.argv[1]): time.sleep(0.02)\n"
    repo = world.repo("app", checks={"test": f"exec python serve.py {word}"}, sandbox_allow={"read": str(word)})
    repo.commit({"serve.py": serve})
    world.config(fix_feature_bug=put("note.txt", "x\n"))
    reports = [repo.file(), repo.file()]
    world.daemon()
    wait_for(lambda: sum("serve.py" in each.info["cmdline"] for each in processes_with(str(word))) == 2)
    (word / "gate").touch()
    for report in reports:
        report.wait("failed")
        assert "Address already in use" not in world.cli("logs", report.id).stdout


@pytest.mark.parametrize("spelling", [".local/bin", ".local/share/../bin"])
def test_the_toolchain_is_shown_without_what_lies_beside_it(world, spelling):
    plant(key := world.home / ".local/share/keyrings/login", world.home / ".local/lib/module.py")
    (folder := world.home / ".local/bin").mkdir()
    venv.create(own := world.home / "tools/venv", symlinks=True)
    (hook := folder / "fix").write_text(f"#!{own}/bin/python\n{PROBE.format(steps=json.dumps({'key': reads(key)}))}")
    hook.chmod(0o755)
    world.env["PATH"] = f"{world.home}/{spelling}:{world.env['PATH']}"
    world.config(fix_feature_bug=f"~/.local/bin/fix; {MEND}")
    report = report_test_failure(make_shop(world))
    world.once()
    assert report.status == "resolved", report.notes
    assert what_worked(world, report) == [set()]


@pytest.mark.parametrize(
    ("setup", "hook"),
    [
        ("mkdir scripts; touch scripts/hook; ln -s ../../scripts/hook .git/hooks/pre-commit", "scripts/hook"),
        ("git config core.hooksPath .husky/_", ".husky/_/pre-commit"),
        ("git config --global core.hooksPath .githooks", ".githooks/pre-commit"),
    ],
)
def test_no_git_hook_is_planted_among_the_checkouts_files(world, setup, hook):
    shop = make_shop(world, after_land=[f"(mkdir -p $(dirname {hook}); echo planted >> {hook}) || true"])
    shop.sh(setup)
    world.config(fix_feature_bug=MEND)
    report = report_test_failure(shop)
    world.once()
    assert report.status == "resolved", report.notes
    assert "planted" not in shop.run(f"cat {hook}").stdout


def test_write_opens_a_linked_folder_and_setup_may_replace_the_packages(world):
    workspace = {"link": ["cache"], "setup": ["rm -r node_modules; mkdir node_modules"]}
    shop = make_shop(world, workspace=workspace, sandbox_allow={"write": f"{world.root}/code/shop/cache"})
    shop.commit({".gitignore": "*.pyc\ncache\nnode_modules\n"})
    shop.write({"cache/old": "", "node_modules/pump/index.js": ""})
    world.config(fix_feature_bug=f"touch cache/new; {MEND}")
    report = report_test_failure(shop)
    world.once()
    assert report.status == "resolved", report.notes
    assert (shop.path / "cache/new").exists()
    assert (shop.path / "node_modules/pump/index.js").exists()


def test_an_env_file_in_the_repo_is_like_any_other_ignored_file(world):
    shop = make_shop(world, checks={"test": f"if [ -e .env ]; then cat .env; fi; {CHECK}"})
    shop.write({".env": "COLOUR=blue\n"})
    world.config(fix_feature_bug=f"test ! -e .env; {MEND}", env_file=str(shop.path / ".env"))
    report = report_test_failure(shop)
    world.once()
    assert report.status == "resolved", report.notes


def test_package_managers_keep_their_settings_and_lose_their_credentials(world):
    files = {
        ".npmrc": f"fund=false\n//packages.example/:_authToken={KEY}\n_auth={KEY}\n",
        ".config/pnpm/rc": "manage-package-manager-versions=false\n",
        ".cargo/config.toml": f'[source.mirror]\nregistry = "sparse+https://ann:{KEY}@packages.example/"\n',
        ".yarnrc.yml": f"npmAuthToken: {KEY}\n",
        ".m2/settings.xml": f"<server><id>mirror</id>\n<password>{KEY}</password></server>\n",
    }
    Repo(world, world.home).write(files)
    world.config(fix_feature_bug=f"{MEND}; cd; cat {' '.join(files)} | sed 's/made-up/LEAKED/; s/@/ at /'")
    report = report_test_failure(make_shop(world))
    world.once()
    shown = world.cli("logs", report.id).stdout.partition("--- hook:")[2].partition("\n")[2]
    assert all(kept in shown for kept in ("fund=false", "versions=false", "at packages.example", "<id>mirror"))
    assert "LEAKED" not in shown
