"""The manual's links lead somewhere, and the README lists every page."""

import collections
import re

import pytest

from support import harness

PAGES = sorted([*harness.SOURCE_DIR.glob("*.md"), *harness.SOURCE_DIR.glob("docs/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    return collections.Counter(
        re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        for title in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists() and (not anchor or anchors(target)[anchor] == 1), link


def test_the_readme_lists_every_page():
    readme = (harness.SOURCE_DIR / "README.md").read_text()
    assert all(f"(docs/{page.name})" in readme for page in PAGES if page.parent.name == "docs")
