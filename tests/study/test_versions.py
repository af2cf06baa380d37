"""The results of two versions of a solver are never mixed."""

import sys
from pathlib import Path

import pandas as pd
import pytest

WRITE = 'echo "{\\"y\\": 1}" > results.json\n'
PYTHON = "import helper\ndef solve(point):\n    return {'y': helper.Y}\n"
SOLVERS = {
    "run.sh": 'command = ["sh", "run.sh", "{a}"]',
    "tool": 'command = ["./tool", "{a}"]',
    "flow.cfg": 'command = ["sh", "run.sh", "{a}", "flow.cfg"]',
    "write.py": f'command = ["{sys.executable}", "write.py", "{{a}}"]',
    "models.py": 'python = "models.py:solve"',
    "helper.py": 'python = "models:solve"',
}


@pytest.fixture
def files(project):
    for name in ("models", "helper"):
        project.monkeypatch.delitem(sys.modules, name, raising=False)
    texts = {"run.sh": WRITE, "tool": "#!/bin/sh\n" + WRITE, "flow.cfg": "", "helper.py": "Y = 1\n"}
    texts |= {"models.py": PYTHON, "write.py": "open('results.json', 'w').write('{\"y\": 1}')\n"}
    for name, text in texts.items():
        project.write(name, text)
    Path("tool").chmod(0o755)
    yield project
    for name in ("models", "helper"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("name", SOLVERS)
def test_an_edited_script_is_refused_until_it_is_vouched_for(files, name):
    files.study(f"[levels.high]\nruns = 1\n{SOLVERS[name]}\n")
    files.run()
    files.write(name, Path(name).read_text() + "# edited\n")
    files.edit("runs = 1", "runs = 2")
    assert f"Changed: script {name}" in files.run(code=2)
    files.run("--same-solver")
    assert len(files.runs("ok")) == 2


def test_a_script_that_is_edited_while_the_study_runs_makes_no_run(project):
    project.write("run.sh", WRITE + 'cp ../../../next.sh ../../../new && mv ../../../new "$0"\n')
    project.write("next.sh", WRITE.replace("1", "2"))
    project.study(f"[levels.high]\nruns = 3\n{SOLVERS['run.sh']}\n")
    assert "run.sh was changed while runs were being made" in project.run(code=2)
    assert project.runs().status.tolist() == ["ok", "pending", "pending"]
    assert "--same-solver" in project.run(code=2)


def test_a_log_that_the_command_names_is_no_part_of_the_solver(project):
    project.write("run.sh", 'echo "$1" >> "$2"\n' + WRITE)
    project.write("calls.txt", "")
    project.study('[levels.high]\nruns = 3\ncommand = ["sh", "run.sh", "{a}", "calls.txt"]\n')
    project.run()
    assert len(project.lines("calls.txt")) == 3


@pytest.mark.parametrize("template", ["case", "case/run.sh"])
def test_a_template_that_is_edited_while_the_study_runs_is_used_as_it_was(project, template):
    project.write("case/run.sh", WRITE + "cp ../../../next.sh ../../../case/run.sh\n")
    project.write("next.sh", WRITE.replace("1", "2"))
    project.study(f'[levels.high]\nruns = 3\n{SOLVERS["run.sh"]}\ntemplate = "{template}"\n')
    project.run()
    assert project.runs().y.tolist() == [1, 1, 1]
    project.edit("runs = 3", "runs = 4")
    assert "template file run.sh" in project.run(code=2)
    project.run("--same-solver")
    assert project.runs().y.tolist() == [1, 1, 1, 2]
    assert len(list(Path("out/.templates").glob("*/*"))) == 1


def test_evaluate_refuses_an_edited_script_too(files):
    files.study(f"[levels.high]\n{SOLVERS['run.sh']}\n")
    command = ("evaluate", "study.toml", "points.csv", "-o", "table.csv")
    files.write("points.csv", "a,b\n0,0\n")
    files.lofty(*command)
    files.write("run.sh", WRITE.replace("1", "2"))
    files.write("points.csv", "a,b\n0,0\n1,1\n")
    assert "script run.sh" in files.lofty(*command, code=2).err
    files.lofty(*command, "--same-solver")
    assert pd.read_csv("table.csv").y.tolist() == [1, 2]
    Path("table.csv").unlink()
    files.write("run.sh", WRITE.replace("1", "3"))
    files.lofty(*command)
    assert pd.read_csv("table.csv").y.tolist() == [3, 3]


@pytest.mark.parametrize(("runs", "made"), [(6, 6), (12, 7)])
def test_points_are_stored_as_the_template_wrote_them_and_stay_distinct_and_allowed(project, runs, made):
    project.write("case/run.sh", 'echo "{\\"y\\": {{a:4.1f}}}" > results.json')
    level = f'[levels.high]\nruns = {runs}\ncommand = ["sh", "run.sh"]\ntemplate = "case"\n'
    project.study(level, top='constraints = ["a <= 0.78"]')
    project.edit("a = [0, 1]\nb = [0, 1]", "a = [0.02, 1]")
    assert ("no untried point" in project.run()) == (made < runs)
    table = project.runs()
    assert table.a.tolist() == table.y.tolist()
    assert len(table) == len(set(table.a) & {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7}) == made


def test_windows_is_refused_before_anything_is_written(files):
    files.study(f"[levels.high]\nruns = 1\n{SOLVERS['run.sh']}\n")
    files.monkeypatch.setattr("lofty.workflows.setup.sys", type("Windows", (), {"platform": "win32"}))
    assert "WSL" in files.run(code=2)
    assert not Path("out").exists()
