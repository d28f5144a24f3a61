"""Explains the errors in which a tool names a fault outside the checkout, such as a damaged cache."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding


class _Known(NamedTuple):
    kind: str
    pattern: str
    # Both may use the pattern's groups, as {0} and so on. In the remedy they are quoted for a shell.
    message: str
    remedy: str


_KNOWN = (
    _Known(
        "cache",
        r"(?s)EACCES.{0,400}?(/[\w./@+-]{0,300})/_cacache",
        "npm may not write to its cache, {0}",
        'Run `sudo chown -R "$(id -u)" {0}`',
    ),
    _Known(
        "cache",
        r"(?s)(?:ENOENT|EEXIST|ENOTDIR|EINTEGRITY).{0,400}?_cacache",
        "npm's cache is damaged",
        "Run `npm cache verify`",
    ),
    _Known(
        "cache",
        r"EINTEGRITY",
        "a package does not have the checksum that the lockfile gives it",
        "Run `npm cache verify`; if it fails again, the lockfile's entry is wrong",
    ),
    _Known(
        "cache",
        r"ERR_PNPM_UNEXPECTED_(?:VIRTUAL_)?STORE",
        "node_modules was linked from another pnpm store, or in another folder",
        "Run `pnpm install --force`",
    ),
    _Known(
        "cache",
        r"ERR_PNPM_MODIFIED_DEPENDENCY",
        "packages in pnpm's store have been changed",
        "Run `pnpm install --force`",
    ),
    _Known(
        "cache",
        r"Integrity check failed for|Incorrect integrity when fetching from the cache",
        "a package in yarn's cache does not have its checksum",
        "Run `yarn cache clean`",
    ),
    _Known(
        "cache",
        r"(?s)Failed to (?:read|deserialize|write).{0,300}?(?:uv/|cache entry|distribution cache)",
        "uv cannot use its cache",
        "Run `uv cache clean`",
    ),
    _Known(
        "cache",
        r"(?s)(?:failed to (?:read|unpack|parse manifest at|open)"
        r"|couldn't read).{0,300}?(/[\w./@+-]{0,300}/registry/(?:src|cache)/[^/\s]+/[^/\s`]+)",
        "cargo's copy of a crate, {0}, is damaged",
        "Run `rm -r {0}`; cargo fetches it again",
    ),
    _Known(
        "cache",
        r"(?s)(/[\w./@+-]{0,300}/\.m2/repository/[\w./@+-]{1,300})"
        r"/[^/\s]+\.jar.{0,200}?(?:zip (?:END|file)|invalid LOC|ZipException)",
        "a jar in Maven's cache, under {0}, is damaged",
        "Run `rm -r {0}`; Maven fetches it again",
    ),
    _Known(
        "cache",
        r"cached in the local repository",
        "Maven remembers a download that failed",
        "Run the command again with `-U`",
    ),
    _Known(
        "cache",
        r"(?:Could not (?:read workspace metadata|open \w+ \w+ \w+ cache)"
        r"|Corrupt).{0,200}?(/[\w./@+-]{0,300}/\.gradle/caches)",
        "Gradle's cache, {0}, is damaged",
        "Run `./gradlew --stop && rm -r {0}`",
    ),
    _Known(
        "cache",
        r"dir has been modified|zip has been modified"
        r"|pkg/mod/\S{1,300}: (?:no such file|unexpected EOF)|zip: not a valid zip",
        "Go's module cache is damaged",
        "Run `go clean -modcache`",
    ),
    _Known(
        "stale-build",
        r"found invalid metadata files for crate"
        r"|compiled by an incompatible version of rustc|incremental compilation error",
        "cargo's target folder holds output that it cannot use",
        "Run `cargo clean`",
    ),
    _Known(
        "stale-build",
        r"CMakeCache\.txt directory \S+ is different|does not match the source .{1,300} used to generate cache",
        "CMake's cache was made for another folder",
        "Configure again with `cmake --fresh`",
    ),
    _Known(
        "go-modules",
        r"missing go\.sum entry|updates to go\.mod needed",
        "go.mod and go.sum are behind the code's imports",
        "Run `go mod tidy`",
    ),
    _Known(
        "go-modules", r"inconsistent vendoring", "the vendor folder is out of step with go.mod", "Run `go mod vendor`"
    ),
    _Known(
        "cargo-lockfile",
        r"(?:lock file \S+ needs to be updated|cannot update the lock file).{0,300}--(?:locked|frozen)",
        "Cargo.lock is behind Cargo.toml",
        "Run `cargo update --workspace`, and commit Cargo.lock",
    ),
    _Known(
        "rust-target",
        r"the `([\w-]+)` target may not be installed",
        "the Rust target {0} is not installed",
        "Run `rustup target add {0}`",
    ),
    _Known(
        "rust-target",
        r"'cargo-(\w+)' is not installed for the toolchain",
        "the toolchain lacks cargo {0}",
        "Add its component with `rustup component add`",
    ),
    _Known(
        "missing-program",
        r"error: no such (?:sub)?command: `([\w-]+)`",
        "cargo has no command {0}",
        "Correct it or, if it is the one that you mean, run `cargo install cargo-{0}`",
    ),
    _Known(
        "rust-version",
        r"may not be used on the stable release channel|only accepted on the nightly",
        "the code needs a nightly Rust, and a stable one is in use",
        "Run it with `cargo +nightly`",
    ),
    _Known(
        "java-version",
        r"release version (\d+) not supported|invalid (?:target|source) release: (\d+)",
        "the build needs JDK {0}, and the one that it ran with is older",
        "Point JAVA_HOME at JDK {0} or later",
    ),
    _Known(
        "java-version",
        r"Unsupported class file major version"
        r"|Source option \d+ is no longer supported|does not export com\.sun\.tools",
        "the JDK in use is newer than the build's tools support",
        "Point JAVA_HOME at the older JDK that the repo is built with",
    ),
    _Known(
        "java-version",
        r"compiled by a more recent version of the Java Runtime",
        "a class was compiled by a newer JDK than the one that runs it",
        "Point JAVA_HOME at the newer JDK, or clean and build again with this one",
    ),
    _Known(
        "node-version",
        r"ERR_OSSL_EVP_UNSUPPORTED",
        "a build tool uses a hash that Node 17 and later refuse",
        "Use Node 16, or set `NODE_OPTIONS=--openssl-legacy-provider`",
    ),
    _Known(
        "variable",
        r"You must either define the environment variable DJANGO_SETTINGS_MODULE",
        "Django was not told where its settings are",
        "Set DJANGO_SETTINGS_MODULE, or go through manage.py",
    ),
    _Known(
        "network",
        r"(?:ENOTFOUND|EAI_AGAIN|Could not resolve host:?) ([\w.-]+)",
        "the command needs the host {0}, whose name could not be looked up",
        "Connect to a network that has it, or leave out what needs it",
    ),
    _Known(
        "system-library",
        r"The system library `([\w.+-]+)` required by|No package '([\w.+-]+)' found|cannot find -l([\w.+-]+)",
        "the system library {0} is not installed",
        "Install the development package of {0}",
    ),
    _Known(
        "system-library",
        r"(lib[\w.+-]+\.so[\d.]*): cannot open shared object",
        "the shared library {0} cannot be found",
        "Install the system package that has {0}",
    ),
    _Known(
        "browser",
        r"Executable doesn't exist at \S*playwright",
        "Playwright's browser is not downloaded",
        "Run `playwright install` with the project's own Playwright",
    ),
    _Known(
        "system-python",
        r"externally-managed-environment",
        "pip was run on the system's Python, which takes no installs",
        "Run `python3 -m venv .venv`, and use `.venv/bin/pip`",
    ),
    _Known(
        "service-down",
        r"Cannot connect to the Docker daemon|Could not find a valid Docker environment",
        "Docker is not running, or cannot be reached",
        "Start Docker",
    ),
    _Known(
        "git-setting",
        r"dubious ownership in repository at '([^'\n]+)'",
        "{0} belongs to another user, so git refuses it",
        "If you trust it, run `git config --global --add safe.directory {0}`",
    ),
    _Known(
        "git-setting",
        r"how to reconcile divergent branches",
        "git has not been told whether a pull merges or rebases",
        "Run `git config --global pull.rebase false`, or pass `--no-rebase`",
    ),
    _Known(
        "git-setting",
        r"transport 'file' not allowed",
        "git refuses a submodule from a local path",
        "Pass `-c protocol.file.allow=always` to git",
    ),
    _Known(
        "git-setting",
        r"gpg failed to sign",
        "git is set to sign commits, and cannot here",
        "Pass `-c commit.gpgsign=false` to git",
    ),
    _Known(
        "git-setting",
        r"Please tell me who you are|unable to auto-detect email",
        "git has no name and email to commit with",
        "Set them with `git config user.name` and `git config user.email`",
    ),
    _Known(
        "git-setting",
        r"'([^'\n]+)' is already (?:checked out|used by worktree) at '([^'\n]+)'",
        "the branch {0} is checked out in the worktree {1}",
        "Work there, or use `git switch --detach {0}`",
    ),
    _Known(
        "machine",
        r"System limit for number of file watchers|inotify watch limit",
        "the system's limit on file watches is used up",
        "Raise it with `sudo sysctl fs.inotify.max_user_watches=524288`",
    ),
    _Known("machine", r"(?i)no space left on device", "a disk is full", "Free some space; `df -h` shows where"),
)
PATTERNS = tuple(each.pattern for each in _KNOWN)


def known_errors(ctx: CheckupContext) -> Iterator[Finding]:
    for known in _KNOWN if ctx.has_report else ():
        # A path that climbs out of its cache must not be offered for removal.
        if (found := re.search(known.pattern, ctx.text)) and not any("/.." in (each or "") for each in found.groups()):
            names = list(filter(None, found.groups()))
            remedy = known.remedy.format(*map(shlex.quote, names))
            message, is_own_words = known.message.format(*names), all(map(str.isdecimal, names))
            yield Finding(kind=known.kind, message=message, remedy=remedy, is_cause=True, is_own_words=is_own_words)
            return
