"""Runs every example in the manual, page by page, as a reader would."""

import doctest
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def check_console(block):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for command, shown in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", block):
        result = subprocess.run(command, shell=True, capture_output=True, text=True, env=env)
        assert result.returncode == command.endswith("# exits 1"), (command, result.stderr)
        assert doctest.OutputChecker().check_output(shown, result.stdout, FLAGS), (
            f"$ {command}\n{result.stdout}"
        )


@pages
@pytest.mark.usefixtures("db")
def test_examples_give_what_the_page_shows(page):
    shutil.copytree(EXAMPLES, "examples")
    names = {}
    for language, block in re.findall(
        r"(?ms)^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8")
    ):
        if language == "console":
            check_console(block)
        elif language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, names, page.name, None, 0)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed
            names = test.globs
        elif named := re.match(r"# (\S+\.\w+)\n", block):
            Path(named[1]).write_text(block[named.end() :], encoding="utf-8")


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@pages
def test_links_lead_somewhere_and_generated_tables_are_current(page):
    text = page.read_text(encoding="utf-8")
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), (file, anchor)
    refreshed = runpy.run_path(str(ROOT / "docs" / "generate.py"))["refreshed"]
    assert refreshed(text) == text, "run python docs/generate.py"
