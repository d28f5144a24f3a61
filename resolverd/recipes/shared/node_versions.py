"""Ranges of versions as npm reads them, and the version of Node that a package asks for."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from resolverd.recipes.shared.node_project import NodePackage
from resolverd.util.text import text_of


class Pin(NamedTuple):
    where: str
    versions: str


@functools.cache
def allows(versions: str, version: str) -> bool:
    """Whether the range takes in the version. What is no range, such as a tag or a path, takes in any."""
    from semantic_version import NpmSpec, Version

    try:
        # npm lets a space follow an operator, and the library does not.
        spec = NpmSpec(re.sub(r"([<>=~^])\s+", r"\1", " ".join(versions.split())))
        return bool(spec.match(Version(version).truncate()) or spec.match(Version(version)))
    except ValueError:
        return True


def unmet_pin(package: NodePackage, active: str) -> Pin | None:
    """The first thing in the repo that asks for another Node than this."""
    return next((pin for pin, versions in _pins(package) if not allows(versions, active)), None)


def _pins(package: NodePackage) -> Iterator[tuple[Pin, str]]:
    """Yields each pin with the range that it stands for. A version manager's file binds only the major version."""
    for each in package.with_parents:
        if engines := each.table("engines").get("node"):
            yield Pin(f"engines in {each}", engines), engines
        files = {name: text_of(each.folder / name) for name in (".nvmrc", ".node-version")}
        exact = {package.ctx.relative(each.folder / name): text.partition("#")[0] for name, text in files.items()}
        for name in (".tool-versions", "mise.toml", ".mise.toml"):
            if found := re.search(r"(?m)^node(?:js)?[ =\"']+([\d.]+)", text_of(each.folder / name)):
                exact[package.ctx.relative(each.folder / name)] = found[1]
        exact[f"volta in {each}"] = each.table("volta").get("node", "")
        for where, version in exact.items():
            if major := re.match(r"\s*v?(\d+)", version):
                yield Pin(where, version.strip()), major[1]
