"""Examines what the command needs beside the checkout: ports and databases. It touches neither."""

import functools
import os
import re
from collections.abc import Iterator

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding
from resolverd.recipes.shared.node_project import tracked_packages
from resolverd.util.process.table import if_known
from resolverd.util.text import one_line, text_of

_IN_USE = (
    r"(?i)EADDRINUSE|address (?:already )?in use|port \d* ?(?:is|was) already (?:in use|allocated|used)|is already used"
)
_REFUSED = r"(?i)ECONNREFUSED|connection refused|Can't reach database server"
_PORT = re.compile(r"(?i)(?:(?:localhost|\d\.\d+|::1?\]?|\s|`):|\bport\W{1,3}|', )(\d{2,5})\b")
_OUT_OF_DATE = (
    r"""no such (?:table|column)|(?:relation|column"""
    r"""|table) \S{1,200} (?:of relation \S+ )?does not exist|has no column named"""
    r"""|Table \S{1,200} doesn't exist|Unknown column|unapplied migration|PendingMigration|database is not up to date"""
)
# By a tracked file that marks the tool, how it applies migrations. The command is run in that file's folder.
_MIGRATORS = {
    r"manage\.py": "python manage.py migrate",
    r"alembic\.ini": "alembic upgrade head",
    r"prisma/schema\.prisma": "npx prisma migrate dev",
    r"drizzle\.config\.\w+": "npx drizzle-kit migrate",
    r"knexfile\.\w+": "npx knex migrate:latest",
    r"\.sequelizerc": "npx sequelize-cli db:migrate",
    r"bin/rails": "bin/rails db:migrate",
    r"diesel\.toml": "diesel migration run",
}


def ports(ctx: CheckupContext) -> Iterator[Finding]:
    if not ctx.says(_IN_USE):
        return
    listeners = _listeners()
    # Python does not say which port. One that the command or the failing file names, and that is taken, will be it.
    sources = " ".join(
        [*ctx.words, *(text_of(each)[:20_000] for each in ctx.files[:5] if ctx.relative(each) in ctx.tracked)]
    )
    named = _ports_on(ctx, _IN_USE) or [
        int(each) for each in re.findall(r"\b\d{4,5}\b", sources) if int(each) in listeners
    ]
    if not named:
        message, remedy = (
            "the port that the command listens on was in use",
            "Find its holder with `lsof -iTCP -sTCP:LISTEN`",
        )
    elif named[0] not in listeners:
        message, remedy = (
            f"port {named[0]} was in use, and nothing is seen to listen on it now",
            "Run the command again",
        )
    else:
        pid = listeners[named[0]]
        message = f"port {named[0]} is in use by {_describe(pid)}"
        remedy = (
            f"Use another port or, if you no longer need that process, stop it{f' with `kill {pid}`' if pid else ''}"
        )
    is_held = bool(named) and named[0] in listeners
    yield Finding(kind="port-in-use", message=message, remedy=remedy, is_cause=True, needs_no_fixer=is_held)


def refused_connection(ctx: CheckupContext) -> Iterator[Finding]:
    is_local = ctx.says(r"localhost|127\.0\.0\.1|::1")
    if not is_local or not (named := _ports_on(ctx, _REFUSED)) or named[0] in _listeners():
        return
    port, remedy = named[0], "Start the service that belongs there, or correct the address"
    for path in sorted(each for each in ctx.tracked if re.search(r"compose[\w.-]*\.ya?ml$", each)):
        before = re.split(rf"\b{port}:\d", text_of(ctx.root / path))
        if len(before) > 1 and (services := re.findall(r"(?m)^  (\w[\w-]*):", before[0])):
            remedy = f"Run `docker compose -f {ctx.typed(path)} up -d {services[-1]}`"
    message = f"the command connects to port {port} on this machine, and nothing listens there"
    yield Finding(kind="service-down", message=message, remedy=remedy, is_cause=True, is_own_words=True)


def _ports_on(ctx: CheckupContext, pattern: str) -> list[int]:
    lines = [line for line in ctx.text.splitlines() if re.search(pattern, line) or re.match(r"\s*port: ", line)]
    return [int(port) for line in lines for port in _PORT.findall(line)] if ctx.says(pattern) else []


def _listeners() -> dict[int, int | None]:
    """By port, the process that listens on it, if we may know."""
    import psutil

    if (every := if_known(lambda: psutil.net_connections("tcp"))) is not None:
        return {each.laddr.port: each.pid for each in every if each.laddr and each.status == psutil.CONN_LISTEN}
    # macOS shows the whole list only to root.
    found: dict[int, int | None] = {}
    for process in psutil.process_iter():
        own = if_known(functools.partial(process.net_connections, "tcp")) or []
        found |= {each.laddr.port: process.pid for each in own if each.status == psutil.CONN_LISTEN}
    return found


def _describe(pid: int | None) -> str:
    import psutil

    def in_full() -> str:
        process = psutil.Process(pid)
        return f"process {pid} (`{one_line(' '.join(process.cmdline()), 80)}`, in {process.cwd()})"

    return (if_known(in_full) or f"process {pid}") if pid else "another user's process"


def migrations(ctx: CheckupContext) -> Iterator[Finding]:
    if not (found := ctx.says(_OUT_OF_DATE)):
        return
    folder = next(
        (each for path in sorted(ctx.tracked) if (each := re.match(r"(?:.*/)?(?:migrat\w+|alembic|drizzle)/", path))),
        None,
    )
    if folder and (command := next(_migration_commands(ctx), None)):
        yield Finding(
            kind="migrations",
            message=(
                f"the database lacks what the code expects ({found[0]}), as when those in {folder[0]} are not applied"
            ),
            remedy=f"Run {command}; resolverd never touches a database",
            is_cause=True,
        )


def _migration_commands(ctx: CheckupContext) -> Iterator[str]:
    for package in tracked_packages(ctx):
        names = [
            name
            for name in package.table("scripts")
            if re.search(r"(?:^|:)migrat\w+(?::(?:up|run|latest|dev))?$", name)
        ]
        if names:
            yield ctx.run_in(package.folder, f"{package.project.program} run {min(names, key=len)}")
    if target := re.search(r"(?m)^((?:db-)?migrate(?:-up)?):", text_of(ctx.root / "Makefile")):
        yield ctx.run_in(ctx.root, f"make {target[1]}")
    python = ctx.words[0] if ctx.program.startswith("python") and ctx.cwd == ctx.root else "python"
    for name, command in _MIGRATORS.items():
        for path in sorted(ctx.tracked, key=len):
            if marker := re.fullmatch(rf"((?:.*/)?){name}", path):
                yield ctx.run_in(ctx.root / marker[1], command.replace("python", "python" if marker[1] else python))
    for path in sorted(ctx.tracked, key=len):
        if re.fullmatch(r"migrate\.(?:py|sh|[cm]?js)", os.path.basename(path)):
            yield ctx.run_in(ctx.root, f"{ {'py': python, 'sh': 'sh'}.get(path.rpartition('.')[2], 'node') } {path}")
    yield "the repo's migrations"
