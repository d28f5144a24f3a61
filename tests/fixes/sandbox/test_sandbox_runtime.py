"""The wrapper for macOS. The real srt is run on Linux, where it enforces the same settings by other means."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.agent_clis import TOOLS
from support.sandbox import as_user
from support.shop import CHECK, MEND, MENDED, make_shop, report_test_failure, source
from support.world import contents, need

from resolverd.errors import SandboxError
from resolverd.fixes.agents import claude
from resolverd.fixes.sandbox import choose
from resolverd.fixes.sandbox.profile import Access, Mount, Profile
from resolverd.fixes.sandbox.sandbox_runtime import SandboxRuntime, settings_for
from resolverd.fixes.sandbox.stand_ins import standing_in
from resolverd.util.process.run import Command

HIDDEN, READ, WRITE, LINK = Access.HIDDEN, Access.READ, Access.WRITE, Access.LINK
SRT = TOOLS / "node_modules/.bin/srt"
# A prefix that takes the place of `python -m resolverd`.
ON_MACOS = [
    sys.executable,
    "-c",
    "import runpy, sys, types; from resolverd.fixes.sandbox import choose; del sys.argv[1:4]; "
    "choose.sys = types.SimpleNamespace(platform='darwin'); runpy.run_module('resolverd', run_name='__main__')",
]
# As srt does, it exits 0 if SIGTERM ends the command. It confines nothing.
STAND_IN = 'echo "$PWD $PATH ${NODE_OPTIONS-}" >"$0.saw"; shift 3; "$@"; code=$?; exit $((code == 143 ? 0 : code))'


def rules(*mounts):
    profile = Profile(folder=Path("/"), mounts=[Mount(access, Path(path)) for access, path in mounts])
    return settings_for(profile)["filesystem"]


def test_what_is_shown_or_written_in_a_hidden_folder_can_be_read():
    found = rules((HIDDEN, "/h"), (READ, "/h/.nvm"), (LINK, "/h/bin"), (HIDDEN, "/h/state"), (WRITE, "/h/state/w"))
    assert found["denyRead"] == ["/h", "/h/state"]
    assert found["allowRead"] == ["/h/.nvm", "/h/bin", "/h/state/w"]
    assert found["allowWrite"] == ["/h/state/w"]
    # Denying a folder around it would win.
    assert found["denyWrite"] == ["/tmp/claude", "/private/tmp/claude", "/h/state/w/[.]resolverd-pin"]


def test_what_is_kept_in_a_written_folder_cannot_be_written():
    found = rules((WRITE, "/shop"), (READ, "/shop/.git"), (HIDDEN, "/shop/.resolverd"))
    assert {"/shop/.git", "/shop/.resolverd"} <= set(found["denyWrite"])
    assert found["denyRead"] == ["/shop/.resolverd"]


def test_a_hidden_folder_between_two_that_are_shown_is_denied_by_a_pattern():
    found = rules((HIDDEN, "/h"), (READ, "/h/code"), (HIDDEN, "/h/code/shop"), (READ, "/h/code/shop/.git/objects"))
    assert found["denyRead"] == ["/h", "/h/code/sho[p]"]


@pytest.mark.parametrize(
    "mounts",
    [
        [(HIDDEN, "/code/[old]")],
        [(WRITE, "/code/a*")],
        [(WRITE, "/shop"), (READ, "/shop/hooks?")],
        [(WRITE, "/h"), (HIDDEN, "/h/state"), (WRITE, "/h/state/w")],
    ],
)
def test_what_cannot_be_said_is_refused(mounts):
    with pytest.raises(SandboxError, match="sandbox-runtime cannot"):
        rules(*mounts)


def test_a_name_like_a_pattern_shows_nothing():
    assert rules((HIDDEN, "/h"), (READ, "/h/*"))["allowRead"] == []


@pytest.mark.parametrize(("network", "allowed"), [(True, ["example.com"]), (False, [])])
def test_hosts_are_opened_only_with_the_network(network, allowed):
    settings = settings_for(Profile(folder=Path("/"), network=network, hosts=["example.com"] * 2))
    assert settings["network"]["allowedDomains"] == allowed
    assert settings["enableWeakerNetworkIsolation"] is network


@pytest.mark.parametrize(("platform", "words"), [("darwin", "srt is not on PATH"), ("freebsd14", "no sandbox for")])
def test_a_missing_wrapper_is_named(monkeypatch, tmp_path, platform, words):
    monkeypatch.setattr(choose, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(choose, "inherited", lambda _: {"PATH": str(tmp_path)})
    with pytest.raises(SandboxError, match=words):
        choose.working_wrapper()


def test_the_keychain_is_shown_only_for_want_of_a_key():
    assert Path.home() / "Library/Keychains" in claude.PRESET.files({}).settings
    assert Path.home() / "Library/Keychains" not in claude.PRESET.files({"ANTHROPIC_API_KEY": "k"}).settings


def run_wrapped(world, program, command, env=(), **profile):
    (files := world.root / "files").mkdir()
    wrapper = SandboxRuntime(str(program), f"{world.home}/bin:.:{world.env['PATH']}")
    words = wrapper.wrap(command, Profile(folder=world.home, **profile), files).words
    done = subprocess.run(words, env=world.env | dict(env), input=b"typed", capture_output=True, check=False)
    return done, wrapper.has_run(files)


@pytest.mark.parametrize(("script", "code"), [("true", 0), ("exit 3", 3), ("kill $$", 143), ("kill $PPID", 143)])
def test_only_a_command_that_passed_exits_0(world, script, code):
    done, has_run = run_wrapped(world, world.tool("srt", STAND_IN), Command(script))
    assert (done.returncode, has_run) == (code, True)


def test_words_stay_text_and_nothing_of_the_commands_steers_srt(world):
    text = os.fsdecode(b"it's $(false) {status} !\n--debug \xff")
    command = Command('printf "%s|" "$1" "$NODE_OPTIONS" "$PATH" "$PWD"; /bin/cat', (text,))
    env = {"NODE_OPTIONS": "-r './a b'", "PATH": "/its/own"}
    done, _ = run_wrapped(world, srt := world.tool("srt", STAND_IN), command, env, mounts=[Mount(WRITE, world.home)])
    assert os.fsdecode(done.stdout).split("|") == [text, *env.values(), str(world.home), "typed"]
    assert Path(f"{srt}.saw").read_text() == f"{world.root}/files/start {world.env['PATH']} \n"


def test_doctor_says_that_it_was_not_run_on_macos(world):
    world.tool("srt", STAND_IN)
    make_shop(world)
    assert "has not been run on macOS" in world.cli("doctor", prefix=ON_MACOS).stdout


def test_variables_lead_to_folders_of_the_commands_own(world):
    for folder in (tool := world.home / ".pyenv", theirs := world.root / "codex", copy := world.root / "copy"):
        folder.mkdir()
        (folder / "name").write_text(f"{folder.name}\n")
    env = world.env | {"CODEX_HOME": str(theirs), "XDG_CACHE_HOME": str(world.home / "cache")}
    mounts = [Mount(HIDDEN, world.home), Mount(READ, tool), Mount(WRITE, theirs, copy)]
    script = 'cat ~/.pyenv/name "$CODEX_HOME/name"; touch ~/new "$XDG_CACHE_HOME/new" "$TMPDIR/new"'
    before = contents(world.home)
    with standing_in(Command(script), env, mounts, world.home, world.root / "own") as (command, placed):
        assert subprocess.check_output(command.words, env=env, text=True) == ".pyenv\ncopy\n"
    assert placed[:-1] == [*mounts[:2], Mount(WRITE, copy)]
    assert not placed[-1].path.exists()
    assert contents(world.home) == before


@pytest.fixture
def srt(world):
    need(SRT.exists() and shutil.which("rg") and shutil.which("socat"), "srt, ripgrep and socat: run .ci/run")
    (link := world.tool("srt", "")).unlink()
    link.symlink_to(SRT.resolve())
    return SRT


@pytest.mark.slow
def test_settings_that_the_real_srt_refuses_are_a_failure_to_start(world, srt):
    done, has_run = run_wrapped(world, srt, Command("true"), network=True, hosts=["*"])
    assert (done.returncode, has_run) == (1, False)
    assert "sandbox_allow.hosts" in SandboxRuntime("", "").remedy(done.stderr.decode())


@pytest.mark.slow
@pytest.mark.usefixtures("srt")
def test_an_agent_with_its_login_and_no_more_lands_a_fix_through_the_real_srt(world):
    (own := world.home / ".codex").mkdir()
    for name, text in {"auth.json": "old", "config.toml": "theirs", "history": "made-up"}.items():
        (own / name).write_text(text)
    steps = [
        "set -ex",
        'case "$*" in *danger-full-access*) ;; *) exit 1;; esac',
        "grep -qE 'old|new' ~/.codex/auth.json; printf new >~/.codex/auth.json",
        "grep -q theirs ~/.codex/config.toml; echo planted >>~/.codex/config.toml",
        f"echo planted >{own}/config.toml || true; echo planted >{world.root}/code/shop/.git/planted || true",
        f"if cat {own}/history; then exit 1; fi",
        # Codex resumes a conversation by its full path.
        'if [ -e ~/.codex/home ]; then grep -qx "$HOME" ~/.codex/home',
        f"git log --oneline; sed -i s/-/+/ till.py; {MEND}; exit; fi",
        'echo "$HOME" >~/.codex/home; sed -i s/+/-/ till.py',
    ]
    world.config(agent={"preset": "codex", "executable": str(world.tool("scripted", "\n".join(steps)))})
    check = f"mktemp; touch ~/new; test ! -e ~/.codex; test ! -r {own}/auth.json; {CHECK}"
    shop = make_shop(world, checks={"test": check}, after_land=["touch built; touch .git/planted || true"])
    report = report_test_failure(shop)
    world.once(prefix=[*as_user("ordinary"), *ON_MACOS])
    assert report.block.get("proof") == "reproduced", report.notes
    assert source(shop) == MENDED
    assert (shop.path / "built").exists()
    assert not (shop.path / ".git/planted").exists()
    assert not (world.home / "new").exists()
    assert contents(own) == {"auth.json": b"new", "config.toml": b"theirs", "history": b"made-up"}
    assert "sandbox-runtime" in json.dumps(world.json("show", report.id)["attempts"])
