"""Each page's examples run in order, in an empty folder, and its links lead somewhere.

Python blocks run, and so do `neuralbandit` commands in shell blocks. A block that needs a download
or minutes follows the line `<!-- long -->`, and is only parsed.
"""

import re
import shlex

import pytest

from neuralbandit._cli import build_parser
from support import ROOT, run_python

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- long -->\n+)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:scripts/)?neuralbandit (.*)", re.MULTILINE)
RUN_COMMAND = "__import__('subprocess').check_call([__import__('sys').executable, *{!r}])\n"


def examples(page):
    """Yields each one as Python, and whether it is too long to run."""
    for is_long, language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            yield text, is_long
        elif language == "sh":
            for command in COMMAND.findall(text.replace("\\\n", " ")):
                arguments = shlex.split(command, comments=True)
                build_parser().parse_args(arguments)
                yield RUN_COMMAND.format(["-m", "neuralbandit", *arguments]), is_long


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NEURALBANDIT_DATA", raising=False)
    script = ""
    for code, is_long in examples(page):
        compile(code, page.name, "exec")
        script += "" if is_long else code
    (tmp_path / "page.py").write_text(script, encoding="utf-8")
    finished = run_python("page.py", MPLBACKEND="Agg")
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_index_lists_every_page():
    manual = ROOT / "docs"
    index = prose(manual / "README.md")
    paths = [page.relative_to(manual) for page in manual.rglob("*.md") if page.name != "README.md"]
    assert [path for path in paths if f"({path})" not in index] == []
