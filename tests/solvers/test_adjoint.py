"""Results from several files, with derivatives and scatter under the solver's own names."""

import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lofty import DataError, DataWarning, RunFailed, Study
from lofty.aero.programs import find_program
from lofty.solvers.job import Job, perform
from lofty.solvers.results import Column, ResultReader
from lofty.workflows.setup import Setup

FLOW = '"Inner_Iter","CD","CL","CMz","CEff"\n' + "".join(f"{step},0.02,0.5,0.1,25\n" for step in range(40))


def adjoint(angle, drift=0.0):
    rows = (f"{step},{angle + drift * step},0.3\n" for step in range(40))
    return '"Inner_Iter","Sens_AoA","Sens_Mach"\n' + "".join(rows)


def read(folder, files, results, outputs=("CL",), swept=()):
    for name, text in files.items():
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
    results.check(["alpha", "mach", "a", "b"], outputs, swept)
    rows = results.read(folder, outputs, swept)
    return rows[0] if isinstance(rows, list) and not swept else rows


def test_a_column_is_found_in_whichever_file_has_it(tmp_path):
    files = {"flow.csv": FLOW, "adj.csv": adjoint(0.1), "heat.json": {"T": 300, "spread": 2, "dCL_da": 4}}
    results = ResultReader(list(files), {"dCL_dmach": "Sens_Mach", "T_std": "spread"})
    row = read(tmp_path, files, results, ["CL", "T"])
    assert {"CL": 0.5, "dCL_dmach": 0.3, "T": 300, "T_std": 2, "dCL_da": 4}.items() <= row.items()


def test_lift_is_not_read_from_an_earlier_files_rolling_moment(tmp_path):
    files = {"a.csv": "Cl,Cn\n0.01,0.02\n", "b.json": {"CL": 0.7, "SLOPE": 0.1}}
    row = read(tmp_path, files, ResultReader(list(files), {"dCL_dalpha": "slope"}), ["CL", "Cl"])
    assert (row["CL"], row["Cl"], row["dCL_dalpha"]) == (0.7, 0.01, 0.1)


def test_named_scatter_takes_the_place_of_the_historys_own(tmp_path):
    assert read(tmp_path, {"h.csv": FLOW}, ResultReader("h.csv", {"CL_std": "CD"}))["CL_std"] == 0.02


@pytest.mark.parametrize(
    ("force", "kind", "added"),
    [
        ("CL", "discrete", -0.02),
        ("CD", "discrete", 0.5),
        ("CEff", "discrete", -626),
        ("CMz", "discrete", 0),
        ("CD", "continuous", 0),
    ],
)
def test_sens_aoa_gains_the_turn_of_the_wind_axes(tmp_path, force, kind, added):
    columns = {"y": force, "dy_dalpha": Column("Sens_AoA", "adj.csv", adjoint=kind)}
    row = read(tmp_path, {"h.csv": FLOW, "adj.csv": adjoint(0.1)}, ResultReader("h.csv", columns), ["y"])
    assert row["dy_dalpha"] == pytest.approx(0.1 + added * math.pi / 180)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("of_grad.dat", "LIFT gradient \n3.5\n-1e-05\n-2\n"),
        ("of_grad.dat", "LIFT gradient \r\n3.5\r\n7\r\n-2\r\n"),
        ("of_grad.dat", "3.5\n7\n-2\n"),
        ("of_grad.csv", '"VARIABLE","GRADIENT","FINDIFF_STEP"\n0,3.5,0.001\n1,7,0.001\n2,-2,0.001\n'),
        (
            "of_grad.dat",
            'VARIABLES="iVar","Gradient","FinDiff_Step"\n0, 3.5, 0.001\n1, 7, 0.001\n2, -2, 0.001\n',
        ),
        ("gradient.json", [3.5, 7, -2]),
    ],
)
def test_a_gradient_has_a_row_for_each_variable(tmp_path, name, text):
    results = ResultReader("h.csv", {"dCL": Column(file=name, rows=["b", "", "a"])})
    row = read(tmp_path, {"h.csv": FLOW, name: text}, results)
    assert (row["CL"], row["dCL_db"], row["dCL_da"]) == (0.5, 3.5, -2)


@pytest.mark.parametrize("text", [adjoint(0.1, drift=0.01), "Sens_AoA,converged\n0.1,false\n"])
def test_an_adjoint_that_did_not_converge_costs_only_its_derivative(tmp_path, text):
    results = ResultReader(["h.csv", "adj.csv"], {"dCL_dalpha": "Sens_AoA"})
    row = read(tmp_path, {"h.csv": FLOW, "adj.csv": text}, results)
    assert (row["CL"], "dCL_dalpha" in row, "converged" in row) == (0.5, False, False)


@pytest.mark.parametrize("text", [adjoint(0.1, drift=0.01), "Sens_AoA,converged\n0.1,false\n"])
def test_such_an_adjoints_gradient_is_left_out_too_and_the_study_says_so(tmp_path, text):
    results = ResultReader(
        ["h.csv", "adj.csv"], {"dCL_dalpha": "Sens_AoA", "dCL": Column(file="g.dat", rows=["a"])}
    )
    row = read(tmp_path, {"h.csv": FLOW, "adj.csv": text, "g.dat": "LIFT gradient\n7\n"}, results)
    study = Study({"alpha": (0, 1), "a": (0, 1)}, ["CL"], ["high"], method="hk").run(lambda _: row, runs=2)
    table = study.table()
    assert "dCL_da" not in table
    assert table.reason.tolist() == ["left out, as not converged: dCL_da, dCL_dalpha"] * 2
    with pytest.warns(DataWarning, match="not converged are left out, in runs 1, 2"):
        assert study.model.data.levels[-1].slopes is None
    assert study.tell(table) == 0


def test_the_files_of_a_sweep_are_joined_by_the_swept_input(tmp_path):
    files = {"a.csv": "alpha,CL\n0,0.1\n2,0.3\n", "b.csv": "AoA,slope\n2.0000001,0.09\n0,0.11\n"}
    rows = read(tmp_path, files, ResultReader(list(files), {"dCL_dalpha": "slope"}), swept=["alpha"])
    assert [(row["CL"], row["dCL_dalpha"]) for row in rows] == [(0.1, 0.11), (0.3, 0.09)]
    assert [row["alpha"] for row in rows] == [0, 2]


@pytest.mark.parametrize("order", [1, -1])
def test_any_file_that_gives_an_output_may_fail_the_run(tmp_path, order):
    files = {"a.json": {"CL": 1, "converged": True}, "b.json": {"T": 2, "converged": False}}
    assert read(tmp_path, files, ResultReader(list(files)[::order]), ["CL", "T"])["converged"] is False


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"dCL_dalpha": "Sens_AoA"}, "a.csv, b.csv each have Sens_AoA"),
        ({"dCL_dalpha": "Sens_Beta"}, "no Sens_Beta in h.csv, a.csv, b.csv"),
        ({"dCL_dalpha": Column("Sens_AoA", "c.csv")}, "wrote no c.csv"),
        (
            {"dCL": Column(file="g.dat", rows=["a"])},
            "g.dat cannot be read: it has 2 values, but `rows` names 1",
        ),
        ({"dCL_dbeta": "Sens_AoA"}, "columns names dCL_dbeta"),
        ({"dCL": Column(file="g.dat", rows=["a", "c"])}, "rows has c"),
        ({"dCD": Column(file="g.dat", rows=["a", "b"])}, "must be an output's gradient"),
    ],
)
def test_a_mistake_is_named(tmp_path, columns, message):
    files = {"h.csv": FLOW, "a.csv": adjoint(0.1), "b.csv": adjoint(0.2), "g.dat": "DRAG gradient\n1\n2\n"}
    with pytest.raises((DataError, RunFailed), match=message):
        read(tmp_path, files, ResultReader(["h.csv", "a.csv", "b.csv"], columns))


@pytest.mark.skipif(not find_program("SU2_CFD_AD"), reason="SU2's adjoint is not installed")
def test_su2s_derivatives_agree_with_a_finite_difference(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(find_program("SU2_CFD_AD").parent), prepend=":")
    solver = Setup.read(Path(__file__).parents[2] / "examples/su2/adjoint.toml").local_solver("high")
    start = pd.Series({"alpha": 2.0, "mach": 0.68, "upper": 0.004, "lower": -0.003})
    # Each input moves the drag by a like amount, so that no derivative can hide behind another.
    step = pd.Series({"alpha": 0.01, "mach": 5e-4, "upper": -3e-4, "lower": -8e-4})
    ends = [
        perform(Job(solver, point.to_dict(), ("CL", "CD"), folder=tmp_path / name)).rows[0]
        for name, point in {"start": start, "end": start + step}.items()
    ]
    for force in ("CL", "CD"):
        slopes = np.mean([[end[f"d{force}_d{name}"] for name in step.index] for end in ends], axis=0)
        assert slopes @ step == pytest.approx(ends[1][force] - ends[0][force], rel=0.01)
