"""Run every example of the manual, page by page, as a reader would."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lofty.aero.programs import find_program

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(text):
    """One Python program for the page, so that its Python blocks share their variables."""
    lines = []
    for language, code in BLOCK.findall(text):
        if named := re.match(r"# file: (\S+)", code):
            lines.append(f"__import__('pathlib').Path({named[1]!r}).write_text({code!r})")
        elif language == "sh":
            lines.append(f"__import__('subprocess').run(['sh', '-ec', {code!r}], check=True)")
        elif language == "toml":
            lines.append(f"__import__('tomllib').loads({code!r})")
        else:
            lines.append(code)
    return "\n".join(lines)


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
    done = subprocess.run(
        [sys.executable, "page.py"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
