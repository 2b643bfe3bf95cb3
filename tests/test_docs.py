"""The examples in the manual run as written."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from tsa_engine.cli import build_parser, main
from tsa_engine.formats.contingencies import read_contingencies
from tsa_engine.formats.scenarios import read_scenarios

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def example_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TSA_WORKSPACE", str(tmp_path / "workspace"))
    for name, text in zip(("points.csv", "faults.csv"), blocks("formats.md", "csv"), strict=True):
        Path(name).write_text(text)


def test_the_example_tables_are_valid(example_files, ieee39):
    assert set(read_scenarios(ieee39, "points.csv").problems) == {""}
    assert len(read_contingencies(ieee39, "faults.csv")) == 3


def test_command_examples(example_files):
    lines = "".join(blocks("cli.md", "sh")).splitlines()
    assert lines
    for line in lines:
        program, *arguments = shlex.split(line, comments=True)
        assert (program, main(arguments)) == ("tsa", 0), line


def test_every_option_is_documented():
    commands = next(action for action in build_parser()._actions if action.dest == "command").choices
    options = {o for parser in commands.values() for action in parser._actions for o in action.option_strings}
    assert options - {"-h"} <= set(re.findall(r"--[a-z-]+", (DOCS / "cli.md").read_text("utf-8")))


def test_every_link_leads_to_a_page_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken = []
    for page in (DOCS.parent / "README.md", *DOCS.rglob("*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []


def test_python_examples(example_files):
    examples = doctest.DocTestParser().get_doctest(
        "\n".join(blocks("python.md", "pycon")), {}, "python.md", None, 0
    )
    result = doctest.DocTestRunner().run(examples)
    assert result.attempted
    assert not result.failed
