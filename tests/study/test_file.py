from pathlib import Path

import pytest

LEVELS = """[levels.low]
runs = 9
python = "models.py:panel"
[levels.high]
runs = 5
command = ["sh", "run.sh", "{a}"]
template = "case"
"""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("outputs", "output", "Did you mean 'outputs'"),
        ('outputs = ["y"]', "", "outputs is missing"),
        ('["y"]', "3", "outputs must be one or more names"),
        ('["y"]', "[y]", "line 1"),
        pytest.param('"hk"', "9" * 9000, "line 2 has a number of over 100 digits", id="decimal"),
        pytest.param('"hk"', "0x" + "f" * 9000, "line 2 has a number of over 100 digits", id="hexadecimal"),
        pytest.param("[0, 1]", f"[-{'9' * 400}, 1]", "a number of over 100 digits", id="beyond a float"),
        pytest.param("method", "a." * 2000 + "a", "line 2 has a key of over 16 parts", id="dotted key"),
        pytest.param("inputs", '\'.\' . "\\"".' * 1000 + "a", "a key of over 16 parts", id="quoted table"),
        ('"hk"', '"kriging"', "Choose one of"),
        ('"hk"', '"hk"\nbatch = 0', "batch should be greater"),
        ('"hk"', '"atl"\noptions = { pases = 3 }', "options.pases"),
        ('"hk"', '"hk"\nconstraints = ["a + c < 1"]', "c"),
        ('"hk"', '"hk"\nconstraints = ["a > 2"]', "no room"),
        ("a = [0, 1]", "a = [1, 0]", "reversed"),
        ("a = [0, 1]", "a = [0, 1, 2]", "a needs its lower and upper bound"),
        ("a = [0, 1]", 'a = { bounds = [0, 1], scale = "log" }', "above 0"),
        ("a = [0, 1]", 'a = { bounds = [1, 2], scale = "ln" }', "scale of a must be 'linear' or 'log'"),
        ("b = [0, 1]", 'b = [0, 1]\nconstraints = ["a < b"]', "Move it to the top"),
        ("runs = 5", "runs = 5\nbatch = 3", "Move it to the top"),
        ("runs = 5", "run = 5", "levels.high: run is no key"),
        ("runs = 5", "runs = 5.5", "runs at level high must be a whole number"),
        ("runs = 5", "", "levels.high.runs is missing"),
        ("runs = 5", 'runs = 5\ntimeout = "2h"', "7200 (seconds)"),
        ("runs = 5", 'runs = 5\nsweep = ["alpha"]', "sweep names alpha"),
        ("runs = 5", 'runs = 5\nsweep = ["a"]', "not given what it sweeps"),
        ("runs = 5", 'runs = 5\npython = "models.py:panel"', "one solver"),
        ("runs = 5", 'runs = 5\nqueue = { kind = "sge" }', "levels.high.queue.kind"),
        ("runs = 5", 'runs = 5\nresults = "/data/r.json"', "inside the run's own folder"),
        ("runs = 5", 'runs = 5\ncolumns = { lift = "y" }', "columns names lift"),
        ("runs = 9", 'runs = 9\ntemplate = "case"', "template goes with command"),
        ("runs = 9", 'runs = 9\ntable = "low.csv"', "levels.low.table: There is no file"),
        ("runs = 9", "runs = 9\noptions = { panels = 3 }", "unexpected keyword argument 'panels'"),
        ("models.py:panel", "models.py", "must have the form"),
        ("models.py:panel", "model.py:panel", "There is no file"),
        ("models.py:panel", "models.py:pane", "It has: panel"),
        ("models.py:panel", "nowhere.at.all:panel", "could not be imported"),
        ('["sh", "run.sh", "{a}"]', '"sh run.sh {a}"', 'command = ["sh"'),
        ('"sh", "run.sh"', '"sh run.sh"', "an item of its own"),
        ('"sh", "run.sh"', '"./run.sh"', "chmod +x"),
        ('"run.sh"', '"ran.sh"', "There is no ran.sh"),
        ('"sh", "run.sh"', '"no-such-solver"', "Install it"),
        ('"{a}"', '"{c}"', "{c}, which is no input"),
        ('"{a}"', '"a"', "No input reaches the solver"),
        ('"case"', '"format"', "{{c:.3f}}"),
        ("models.py:panel", "models.py:Plain", "must derive from lofty.Solver"),
        ('"case"', '"cases"', "There is no template"),
        ('"case"', '"."', "inside the template"),
        ('"case"', '"typo"', "{{alpha}}, which is no input"),
    ],
)
def test_each_mistake_gets_one_message_before_any_run(project, old, new, message):
    project.write("models.py", "def panel(point): return {'y': 1}\nclass Plain: pass")
    project.write("format/run.sh", "echo {{c:.3f}}")
    project.write("case/run.sh", "true")
    project.write("typo/run.sh", "echo {{alpha}}")
    project.study(LEVELS)
    project.edit(old, new)
    said = project.run(code=2)
    assert said.startswith("lofty: study.toml")
    assert message in said
    assert said.count("\n") == 1
    assert not Path("out/study.db").exists()
