"""The Python in the README and the manual runs, a page at a time."""

import re
from pathlib import Path

import pytest
from support import run_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks_of(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


# The CUDA page runs on the stand-in runtime, with the CUDA tests.
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks_of(page, "python") and page.name != "cuda.md"],
    ids=lambda page: page.name,
)
def test_code_runs_and_prints_what_the_page_shows(page):
    printed = run_python("\n".join([*blocks_of(page, "python"), "print('done')"]))
    assert printed.endswith("done")
    assert [shown for shown in blocks_of(page, "text") if shown not in printed] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (path, anchor)


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
