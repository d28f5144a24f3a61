"""Finds a distribution that the error names, and that has lost files, as after an interrupted install."""

import base64
import csv
import hashlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from packaging.utils import canonicalize_name

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.python.environments import Environment, environments
from resolverd.recipes.context import StepFailed
from resolverd.recipes.shared import python_env
from resolverd.recipes.shared.python_modules import missing_in
from resolverd.util.text import text_of


def lost_files(ctx: CheckupContext) -> Iterator[Finding]:
    names = {each.name.partition(".")[0] for each in missing_in(ctx)}
    names |= {"".join(each) for each in re.findall(r"site-packages/(\w+)|(?:from|module) '(\w+)", ctx.text)}
    for env in (each for each in environments(ctx) if names and each.is_in_use and each.installed):
        for record in sorted(env.path.glob("lib/python*/site-packages/*.dist-info/RECORD")):
            ours = [path for path in _hashes(record) if re.split(r"[/.]", path)[0] in names]
            if lost := next((path for path in ours if not (record.parent.parent / path).exists()), None):
                yield _reinstall(env, record, lost)


def _hashes(record: Path) -> dict[str, str]:
    return {
        row[0]: row[1]
        for row in csv.reader(text_of(record).splitlines())
        if row[1:] and row[0].endswith((".py", ".so"))
    }


def _reinstall(env: Environment, record: Path, lost: str) -> Mendable:
    project, info = env.projects[0], record.parent
    name, _, version = info.name.removesuffix(".dist-info").partition("-")
    declared = [each for each in project.declared if each.name == canonicalize_name(name)][:1]

    def require_safe() -> None:
        python_env.require_safe_install(project, env.path)
        if not declared:
            raise StepFailed(f"{project} does not declare {name}")
        for path, recorded in _hashes(record).items():
            if recorded and (info.parent / path).is_file() and _hash_of(info.parent / path) != recorded:
                raise StepFailed(f"{path} was edited after the install; a new one would lose that")

    def apply() -> str:
        # Without its record it counts as absent, and is installed from where the project says, over what is left.
        hidden = info.rename(env.path / info.name)
        try:
            command = python_env.install(project, env.path, declared)
        finally:
            if any(info.parent.glob(f"{name}-*.dist-info")):
                shutil.rmtree(hidden)
            else:
                hidden.rename(info)
        return f"Found that {name} had lost {lost}. Ran `{command}`."

    again = f"{env.ctx.typed(env.path / 'bin/python')} -m pip install --force-reinstall --no-deps {name}=={version}"
    return Mendable(
        kind="python-dependencies",
        message=f"{name} {version} in {env} has lost {lost}, as after an interrupted install",
        remedy=f"Run `{f'uv sync --reinstall-package {name}' if project.manager == 'uv' else again}`",
        is_cause=True,
        needs_no_fixer=True,
        fix=Fix(playbook="python-install", stage=Stage.INSTALL, apply=apply, require_safe=require_safe),
    )


def _hash_of(file: Path) -> str:
    return f"sha256={base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest()).decode().rstrip('=')}"
