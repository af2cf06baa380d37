"""Run every example of the manual, page by page, as a reader would, and check the answers that it quotes.

An `output` block quotes what the block before it prints, in which `...` stands for anything. For an answer
in the prose, `<!-- check: EXPRESSION -->` asserts an expression of the page's variables and `printed`.
"""

import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
import typer

from lofty.aero.programs import find_program
from lofty.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(app).commands
BLOCK = re.compile(r"^(?:```|<!-- )(python|sh|toml|output|check)(?:\n|: )(.*?)(?:^```| -->)$", re.M | re.S)
NUMBER = re.compile(r"(?<![\w.])(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)")
TOLERANCE = 0.05
"""A quoted number may be off by this share, or by a unit of its last decimal; a percentage by 2 points."""
BREAK = "\f\f"
PRELUDE = f"""
def _printed():
    __import__("sys").stdout.flush()
    return open("printed.txt").read().split({BREAK!r})[-1]
"""


def script_of(text):
    """One Python program for the page, so that its Python blocks share their variables."""
    lines = [PRELUDE]
    for language, code in BLOCK.findall(text):
        if language not in ("output", "check"):
            lines.append(f"print({BREAK!r}, flush=True)")
        if language == "check":
            lines.append(f"printed = _printed()\nassert ({code}), ({code!r}, printed)")
        elif language == "output":
            continue
        elif named := re.match(r"# file: (\S+)", code):
            lines.append(f"__import__('pathlib').Path({named[1]!r}).write_text({code!r})")
        elif language == "sh":
            lines.append(f"__import__('subprocess').run(['sh', '-ec', {code!r}], check=True)")
        elif language == "toml":
            lines.append(f"__import__('tomllib').loads({code!r})")
        else:
            lines.append(code)
    return "\n".join(lines)


def is_quoted(printed, quote):
    """Whether a block printed the quoted words, and nearly the quoted numbers."""
    parts = NUMBER.split(quote.strip())
    words = [
        r"\s*".join(".*?" if w == "..." else re.escape(w) for w in part.replace("...", " ... ").split())
        for part in parts[::2]
    ]
    pattern = rf"\s*{NUMBER.pattern}(?!\.?\d)\s*".join(words)
    if not (found := re.fullmatch(pattern, printed.strip(), re.S)):
        return False
    return all(
        float(got) == pytest.approx(float(said), rel=TOLERANCE, abs=slack(said, unit))
        for got, said, unit in zip(found.groups(), parts[1::2], parts[2::2], strict=True)
    )


def slack(number, unit):
    if unit.lstrip().startswith("%"):
        return 2
    return 10.0 ** Decimal(number).as_tuple().exponent if "." in number else 0


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [("CL = 0.612 in 15 runs", True), ("CL = 0.7 in 15 runs", False), ("CD = 0.6 in 15 runs", False)],
)
def test_a_wrong_quote_is_noticed(printed, agrees):
    assert is_quoted(printed, "CL = 0.60 in 15 r...") == agrees


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda p: p.name)
def test_examples_run(page, tmp_path):
    text, folders = page.read_text(), [str(Path(sys.executable).parent)]
    for program in " ".join(re.findall(r"<!-- needs: (.*?) -->", text)).split():
        if not (found := find_program(program)):
            pytest.skip(f"{program} is not installed")
        folders.append(str(found.parent))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "page.py").write_text(script_of(text))
    path = os.pathsep.join([folders[0], os.environ["PATH"], *folders[1:]])
    with (tmp_path / "printed.txt").open("w") as output:
        command, env = [sys.executable, "page.py"], os.environ | {"PATH": path}
        done = subprocess.run(
            command, cwd=tmp_path, env=env, stdout=output, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 0, done.stderr[-3000:]
    outputs = iter((tmp_path / "printed.txt").read_text().split(BREAK))
    printed = next(outputs)
    for language, quote in BLOCK.findall(text):
        if language == "output":
            assert is_quoted(printed, quote), f"The page quotes\n{quote}\nbut its example prints{printed}"
        elif language != "check":
            printed = next(outputs)


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", page.read_text())
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_readme_lists_every_page():
    index = (ROOT / "README.md").read_text().partition("## Manual")[2]
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in index] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_of_a_command_is_listed(name):
    row = re.search(rf"^\| `{name} .*", (ROOT / "docs" / "commands.md").read_text(), re.M)[0]
    listed = set(re.findall(r"-[\w-]+", row))
    options = [option.opts for option in COMMANDS[name].params if option.opts[0].startswith("-")]
    assert [spellings for spellings in options if listed.isdisjoint(spellings)] == []
