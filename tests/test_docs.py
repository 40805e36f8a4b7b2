"""The Python in the README and the manual runs, a page at a time."""

import re
from pathlib import Path

import pytest
from support import run_python

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def code_of(page):
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    )


# The CUDA page runs on the stand-in runtime, with the CUDA tests.
@pytest.mark.parametrize(
    "page", [p for p in PAGES if code_of(p) and p.name != "cuda.md"], ids=lambda page: page.name
)
def test_code_runs(page):
    assert run_python(code_of(page) + "\nprint('done')").endswith("done")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
