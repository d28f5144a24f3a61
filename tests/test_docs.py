"""The manual's links lead somewhere, and its first commands can be pasted."""

import re

import pytest
from support.world import PROJECT

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    for target, anchor in relative_links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_the_readme_links_every_page():
    readme, *pages = PAGES
    assert set(pages) <= {target for target, _ in relative_links(readme)}


@pytest.mark.parametrize("page", ["README.md", "docs/getting-started.md"])
def test_the_first_commands_can_be_pasted_into_zsh(page):
    """At its prompt, macOS's shell passes a comment to the command as arguments."""
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", (PROJECT / page).read_text())
    assert blocks
    assert not [block for block in blocks if re.search(r"(^|\s)#", block)]
