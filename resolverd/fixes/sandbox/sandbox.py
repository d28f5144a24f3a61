"""One attempt's sandbox, and the profile that it gives each command."""

import contextlib
import functools
import os
import pwd
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from resolverd.config.repos import Repo
from resolverd.config.settings import SandboxAllow
from resolverd.config.state_dir import StateDir
from resolverd.errors import SandboxError
from resolverd.fixes.sandbox import toolchain
from resolverd.fixes.sandbox.choose import failure_to_start, probe
from resolverd.fixes.sandbox.profile import Access, Mount, Profile, Wrapper, arranged, hiding, showing
from resolverd.fixes.sandbox.stand_ins import PERSONAL_FOLDERS, new_temp_path, standing_in
from resolverd.fixes.workspace.git import EMAIL
from resolverd.shell import Confined
from resolverd.util.files import write_scratch
from resolverd.util.process.environment import PROXIES, inherited
from resolverd.util.process.run import Command
from resolverd.util.spelling import real_path

# A read-only mount does not stop a connection to a Unix socket, and those of Docker, D-Bus and ssh-agent lie here.
_SHARED_FOLDERS = ("/run", "/tmp", "/var/tmp", "/dev/shm")
# Every user's home, and their temp and cache folders, which TMPDIR names only in part, and under launchd may not.
_MACOS_FOLDERS = ("/Users", "/private/var/folders")
# The user's own may hold a token. Tests that commit in a repo of their own need an author.
_GIT_CONFIG = f"[user]\n\tname = resolverd\n\temail = {EMAIL}\n"
# Without these, the tools would ask a registry before they use what is there.
_OFFLINE = {
    "UV_OFFLINE": "1",
    "CARGO_NET_OFFLINE": "true",
    "npm_config_prefer_offline": "true",
    "npm_config_fetch_retries": "0",
}


class Sandbox:
    def __init__(self, wrapper: Wrapper, repo: Repo, state: StateDir, scratch: Path) -> None:
        self.wrapper, self.repo, self.scratch, self._state = wrapper, repo, scratch, state
        self.variables = inherited(repo.settings.pass_env)
        named = [self.variables.get("HOME", "")]
        with contextlib.suppress(KeyError):  # A container may have no entry for its user.
            named.append(pwd.getpwuid(os.getuid()).pw_dir)
        self.homes = [Path(home) for home in dict.fromkeys(named) if os.path.isabs(home)] or [Path("/")]

    @property
    def keeps_checks_apart(self) -> bool:
        """Whether two runs of the checks have no port or file in common."""
        allow = self.repo.settings.sandbox_allow
        return self.wrapper.isolates and not allow.network and not allow.write

    def around(self, folder: Path, mounts: Iterable[Mount]) -> "Confinement":
        """Returns the confinement of a check, or of other commands that need no more."""
        return Confinement(
            sandbox=self, folder=folder, mounts=tuple(mounts), allows=(self.repo.settings.sandbox_allow,)
        )

    def works_with(self, mounts: Iterable[Mount]) -> bool:
        """Overlays depend on the wrapper's version, the kernel, and the file system of each folder."""
        return self.wrapper.isolates and self._passes(Profile(folder=Path("/"), mounts=arranged(mounts)), None)

    @functools.cached_property
    def can_nest(self) -> bool:
        """Whether a command can make a sandbox of its own."""
        inner = Command.argv([self.wrapper.program, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "true"])
        return self.wrapper.isolates and self._passes(Profile(folder=Path("/"), nests=True), inner)

    @functools.cached_property
    def base(self) -> Sequence[Mount]:
        """What every command has: the user's own folders hidden, but for the toolchain."""
        variables, homes = self.variables, self.homes
        own = (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[2])
        written = list(showing([*toolchain.packages(variables, homes), *toolchain.caches(variables, homes)]))
        overlays = [replace(each, access=Access.OVERLAY) if each.access is Access.READ else each for each in written]
        # Without overlays there are no caches, and the packages can only be read.
        downloads = (
            overlays if overlays and self.works_with(overlays) else showing(toolchain.packages(variables, homes))
        )
        shown = self.for_tools([*showing([*toolchain.tools(variables, homes), *own]), *downloads])
        files = {
            **({homes[0] / ".gitconfig": _GIT_CONFIG} if homes[0].name else {}),
            **dict(toolchain.settings(variables, homes)),
        }
        return [*self._hidden, *shown, *self.for_tools(self._replacing(files))]

    def _replacing(self, files: Mapping[Path, str]) -> Iterator[Mount]:
        for number, (file, text) in enumerate(files.items()):
            write_scratch(copy := self.scratch / f"settings-{number}", text.encode())
            yield from (each for each in showing([file.parent]) if each.access is Access.LINK)
            yield Mount(Access.READ, file.parent.resolve() / file.name, copy)

    def for_tools(self, mounts: Iterable[Mount]) -> list[Mount]:
        """Leaves out any mount that would show a hidden folder whole, or the checkout's own files."""
        closed = {each.path for each in self._hidden if each.access is Access.HIDDEN}
        return [each for each in mounts if each.path not in closed and not each.path.is_relative_to(self.repo.path)]

    @functools.cached_property
    def _hidden(self) -> Sequence[Mount]:
        named = (self.variables.get(name, "") for name in ("TMPDIR", *PERSONAL_FOLDERS))
        shared = (*_SHARED_FOLDERS, *(() if self.wrapper.isolates else _MACOS_FOLDERS))
        folders = [Path(each) for each in (*shared, *named) if os.path.isabs(each)]
        checkouts = filter(None, (self.repo.path, self.repo.main))
        # Those in the repo are seen as its other files are.
        configs = [each for each in self.repo.config_files if not real_path(each).is_relative_to(self.repo.path)]
        return list(hiding([*folders, *self.homes, self._state.path, *checkouts, *configs]))

    def _passes(self, profile: Profile, command: Command | None) -> bool:
        try:
            probe(self.wrapper, profile, self.variables, command)
        except SandboxError:
            return False
        return True


@dataclass(frozen=True, kw_only=True)
class Confinement:
    """The sandbox as one kind of command has it."""

    sandbox: Sandbox
    # The path at which the command sees the repo.
    folder: Path
    # The repo's files, and an agent's. Nothing that is allowed overrides them.
    mounts: Sequence[Mount]
    allows: Sequence[SandboxAllow]
    nests: bool = False
    # A fixer's stand-in home has one path in all its rounds, since Codex finds a conversation by that.
    stand_ins: Path | None = None

    def opened(self, allow: SandboxAllow, mounts: Iterable[Mount] = (), *, nests: bool = False) -> "Confinement":
        allows = (*self.allows, allow)
        return replace(self, allows=allows, mounts=(*mounts, *self.mounts), nests=nests, stand_ins=new_temp_path())

    @contextlib.contextmanager
    def around(self, command: Command, env: Mapping[str, str], shared: Sequence[Path]) -> Iterator[Confined]:
        wrapper, mounts = self.sandbox.wrapper, self._mounts(command, env, shared)
        absent = [each.path for each in self.mounts if each.access is Access.HIDDEN and not os.path.lexists(each.path)]

        def require_started(output: str) -> None:
            if not wrapper.has_run(Path(files)):
                raise failure_to_start(wrapper, output)

        with tempfile.TemporaryDirectory(dir=self.sandbox.scratch) as files, contextlib.ExitStack() as stack:
            if not wrapper.isolates:
                own = self.stand_ins or new_temp_path()
                command, mounts = stack.enter_context(standing_in(command, env, mounts, self.sandbox.homes[0], own))
            profile = self._profile(mounts)
            try:
                wrapped = wrapper.wrap(command, profile, Path(files))
                yield Confined(wrapped, env if profile.network else self._offline(env), require_started)
            finally:
                for mount_point in absent:
                    with contextlib.suppress(OSError):
                        mount_point.rmdir()

    def _mounts(self, command: Command, env: Mapping[str, str], shared: Sequence[Path]) -> list[Mount]:
        sandbox, network = self.sandbox, any(allow.network for allow in self.allows)
        given = [Path(env[name]) for name in ("RESOLVERD_REPORT", "RESOLVERD_BRIEF") if name in env]
        # The file that names the DNS servers is often a link into /run.
        needed = [*toolchain.started_by(command, sandbox.homes), *([Path("/etc/resolv.conf")] if network else [])]
        return [
            *sandbox.for_tools(showing(needed)),
            *sandbox.base,
            *showing(path for allow in self.allows for path in allow.read),
            *showing((path for allow in self.allows for path in allow.write), Access.WRITE),
            *self.mounts,
            *showing(given),
            *showing(shared, Access.WRITE),
        ]

    def _profile(self, mounts: Iterable[Mount]) -> Profile:
        network = any(allow.network for allow in self.allows)
        hosts = [host for allow in self.allows for host in allow.hosts]
        return Profile(folder=self.folder, mounts=arranged(mounts), network=network, hosts=hosts, nests=self.nests)

    def _offline(self, env: Mapping[str, str]) -> Mapping[str, str]:
        # A proxy cannot be reached, and would be asked for a test's own server too.
        kept = {name: value for name, value in env.items() if name not in PROXIES}
        # `uv run` builds the project again when its files have new times, as a workspace's do.
        is_installed = os.path.isdir(self.sandbox.repo.path / ".venv")
        return {**_OFFLINE, **({"UV_NO_SYNC": "1"} if is_installed else {}), **kept}
