"""Runs the manual's samples.

A fenced block with `title="NAME"` is written to a file of that name, in one folder per page. A
block fenced as `sh test` is then run there, in order, and must succeed.
"""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(\w+ [^\n]+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```sh test" in page.read_text()], ids=lambda page: page.name
)
def test_samples_work(page, project):
    for info, body in BLOCK.findall(page.read_text()):
        if title := re.search(r'title="(.+)"', info):
            project.write({title[1]: body})
        elif info == "sh test":
            done = project.run("sh", "-ec", body)
            assert done.returncode == 0, f"{body}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
