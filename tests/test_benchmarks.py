"""Each script in `benchmarks/` runs, at a tiny size. Only the peers that the tests install take part."""

import importlib
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from lofty.aero.programs import find_program

FOLDER = Path(__file__).parents[1] / "benchmarks"
FEW_RUNS = {"low": 8, "high": 4}
pytestmark = pytest.mark.filterwarnings("ignore")
needs_xfoil = pytest.mark.skipif(not find_program("xfoil"), reason="xfoil is not installed")


@pytest.fixture
def script(monkeypatch, tmp_path):
    """Imports one, with other values for some of its constants."""
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.chdir(tmp_path)

    def imported(name, **constants):
        module = importlib.import_module(name)
        for key, value in constants.items():
            monkeypatch.setattr(module, key, value)
        return module

    return imported


@pytest.fixture
def printed(script, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(FOLDER / f"{name}.py", run_name="__main__")
        return capsys.readouterr().out

    return run


def test_every_script_has_a_test():
    scripts = {path.stem for path in FOLDER.glob("*.py") if "__main__" in path.read_text()}
    assert {f"test_{name}" for name in scripts} <= set(globals())


def test_accuracy(script):
    accuracy = script("accuracy")
    rows = accuracy.contest(accuracy.generate(0, cheap_runs=25, budget=6), 0, peers=[])
    assert len(rows) == 3 and all(0 < error < 5 for _, _, error, _ in rows)
    assert len(accuracy.recorded("uav", "CL", 0).cheap_y) == 85


def test_adjoint(script):
    adjoint = script("adjoint")  # Its study is run on SU2 by the tests of the solvers.
    assert adjoint.STUDY.is_file() and len(adjoint.INPUTS) == 4


def test_answers(printed):
    assert "probability" in printed("answers", "coverage", "--problems", "1")


def test_calibration(printed):
    assert "| 6 | 2 | a new run |" in printed("calibration", "--rows", "6", "--trials", "2")


def test_drag_at_lift(script):
    neuralfoil = script("drag_at_lift").low  # It stands in for XFOIL, which may take a minute to give up.
    best = script("drag_at_lift", high=neuralfoil, RUNS={"low": 8, "high": 6}).search(0)
    assert best["CL"].tolist() == pytest.approx([0.45, 0.95], abs=0.01)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_export(script, tmp_path):
    model = script("workloads").fit_polars(20, 6, inputs=2)
    assert float(script("export").measure(model, tmp_path)["worst deviation / tolerance"]) < 1


def test_fields(script):
    error, coverage, *_ = next(script("fields", CHEAP=25, EXPENSIVE=5).airfoil(0))
    assert 0 < error < 1 and coverage > 0.5


def test_knowledge(script):
    knowledge = script("knowledge")
    assert 0 < next(knowledge.scores(*next(knowledge.pairs(1))))["error"] < 1


def test_levels(script):
    assert 0 < script("levels").score("camel", "error", "poor", 0, runs=FEW_RUNS) < 5


def test_matrices(script):
    matrices = script("matrices")
    assert all(len(expensive(x)) == len(x) for _, expensive, x in matrices.TASKS.values())
    assert matrices.score(*matrices.TASKS["Thrust, the corners"], 0)["coverage"] > 0.5


@needs_xfoil
def test_robust(script):
    robust = script("robust", RUNS=3)
    best = robust.design(0, {}, minimize="CD", subject_to=[f"CL == {robust.LIFT}"])
    assert 0.003 < best["CD"] < 0.02


def test_scatter(script):
    assert min(script("scatter", RUNS=FEW_RUNS).regrets("camel", 0, True).values()) >= 0


def test_search(script):
    assert np.isfinite(script("search", RATIO=3, BUDGET=6).regrets("camel", 0, peers=False)["lofty"])


def test_speed(script, capsys):
    speed = script("speed", PROBLEMS={"small": lambda: script("workloads").polars(20, 6, 2)})
    speed.point(1)
    assert "times as fast" in capsys.readouterr().out


def test_transfer(script):
    transfer = script("transfer", MESH_RUNS=(12, 6, 3))
    error, coverage, *_ = transfer.mesh_scores(transfer.decay, (4, 8, 16), 0)
    assert 0 < error < 5 and coverage > 0


def test_useless(script):
    assert script("useless", BUDGET=6).compare("camel", 0, 3)["over none"] > 0
