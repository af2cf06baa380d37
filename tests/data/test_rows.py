"""The door that fits, studies and solvers share."""

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.rows.assembly import assemble
from lofty.rows.intake import stored_runs, take_rows
from lofty.rows.results import result_rows
from lofty.space.space import Space
from lofty.workflows.fit import fit_files

SPACE = Space.from_bounds({"alpha": (0, 10), "flap": (0, 30)})
LEVELS = ("low", "high")


@pytest.fixture
def runs():
    alpha, flap = np.random.default_rng(0).random((2, 8)) * [[10], [30]]
    return pd.DataFrame({"alpha": alpha, "flap": flap, "CL": 0.1 * alpha + 0.02 * flap})


def taken(given, level=None, space=SPACE, **more):
    return take_rows(given, space, ["CL"], LEVELS, level, **more)


@pytest.mark.parametrize(
    ("failed", "good", "reason"),
    [
        ({"CL": -999}, {}, "CL is -999"),
        ({"CL": -9999.9}, {}, "CL is -9999.9"),
        ({"CL": 99999}, {}, "CL is 99999"),
        ({"CL": 1e20}, {}, r"CL is 1e\+20"),
        ({"status": "Diverged"}, {"status": "ok"}, "status is Diverged"),
        ({"status": "crashed", "CL": "see log"}, {"status": "ok"}, "status is crashed"),
        ({"converged": False}, {"converged": True}, "(?i)converged is false"),
        ({"Converged": "no"}, {"Converged": "yes"}, "converged is no"),
        ({"converged": 0}, {"converged": 1}, "converged is false"),
    ],
)
def test_a_failed_row_fails_at_every_door_among_others_or_alone(runs, failed, good, reason):
    first, *others = runs.assign(**good).to_dict("records")
    table = pd.DataFrame([first | failed, *others])
    assert np.array_equal(assemble([table], outputs="CL").levels[0].y[:, 0], runs.CL[1:])
    for given in (table, table[:1], (table[["alpha", "flap"]], table.drop(columns=["alpha", "flap"]))):
        rows = taken(given)["high"]
        assert rows.reasons[0] and not any(rows.reasons[1:])
        assert (rows.point(0), rows.results(0)) == (dict(runs.iloc[0, :2]), {})
    with pytest.raises(lofty.RunFailed, match=reason):
        result_rows(first | failed, ["CL"])
    assert result_rows(first, ["CL"])[0]["CL"] == runs.CL[0]


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [
        ("status", "", "diverged"),
        ("status", "0", "failed"),
        ("converged", "1", "error"),
        ("success", "True", "False"),
    ],
)
def test_a_files_word_for_failure_is_not_taken_for_an_empty_cell(tmp_path, column, good, bad):
    (tmp_path / "a.csv").write_text(f"alpha,flap,CL,{column}\n1,0,0.1,{good}\n2,0,9,{bad}\n")
    assert [bool(reason) for reason in taken(tmp_path / "a.csv")["high"].reasons] == [False, True]


@pytest.mark.parametrize("values", [[999.0], [-999.37], [-999, -1200, -640], [9999, 8000], [3.3e20, 4.1e20]])
def test_real_values_near_a_mark_are_results(runs, values):
    assert not any(taken(runs[: len(values)].assign(CL=values))["high"].reasons)


def test_a_mark_is_seen_among_forces_of_tens_of_newtons(runs):
    assert taken(runs[:3].assign(CL=[45, 80, -999]))["high"].reasons == ("", "", "CL is -999")


def test_rows_still_to_run_are_neither_results_nor_failures(runs):
    rows = taken(runs[:3].assign(status=["ok", "pending", "rejected"]))["high"]
    assert (rows.reasons, "2 of 3 rows" in rows.notes[0]) == (("",), True)


def test_a_runs_csv_gives_its_results_and_those_typed_in(runs):
    table = runs[:5].assign(CL=[1, None, 3, None, 5], seconds=1.0, reason="")
    table.insert(0, "status", ["ok", "failed", "pending", "pending", "rejected"])
    table = pd.DataFrame({"run": range(1, 6), "level": "high"}).join(table)
    assert taken(table)["high"].y.ravel().tolist() == [1, 3]
    assert assemble([table], outputs="CL").levels[0].y.ravel().tolist() == [1, 3]


@pytest.mark.parametrize("column", ["level", "Fidelity"])
def test_rows_go_to_the_level_that_they_name(runs, column):
    table = runs.assign(**{column: ["High", "low", "low", "low"] * 2})
    assert {level: len(rows) for level, rows in taken(table).items()} == {"high": 2, "low": 6}
    assert np.array_equal(taken(table, "high")["high"].y[:, 0], runs.CL[::4])
    data = assemble([table], outputs="CL")
    assert (data.space.names, [len(level) for level in data.levels]) == (("alpha", "flap"), [6, 2])


@pytest.mark.parametrize("kinds", [[0, 1], ["xfoil", "rans"]])
def test_levels_that_cannot_be_placed_get_a_message(runs, kinds):
    table = runs.assign(fidelity=kinds * 4)
    with pytest.raises(lofty.DataError, match="the study's are low, high"):
        taken(table)
    with pytest.raises(lofty.DataError, match="no runs of level high"):
        taken(table, "high")
    with pytest.raises(lofty.DataError, match="mixes the levels"):
        assemble([table], outputs="CL")


def test_a_table_of_one_level_is_not_taken_for_another(runs):
    with pytest.raises(lofty.DataError, match="no runs of level high"):
        taken(runs.assign(level="low"), "high")
    with pytest.raises(lofty.DataError, match="cheapest first"):
        assemble([runs.assign(level="fine"), runs.assign(level="coarse")], outputs="CL")


def test_an_output_may_be_called_success(runs):
    assert len(assemble([runs.assign(success=[0, 1] * 4)], outputs=["CL", "success"]).levels[0]) == 8
    assert result_rows({"success": 0}, ["success"]) == [{"success": 0}]


def test_an_input_may_be_called_level(runs):
    table = runs.assign(level=[1, 2] * 4)
    assert assemble([table], inputs=["alpha", "level"], outputs="CL").levels[0].x[:2, 1].tolist() == [1, 2]


def test_a_failed_sweep_needs_no_angle():
    rows = taken({"alpha": [1, None], "flap": [5, 10], "CL": [0.2, None]}, sweeps={"high": ["alpha"]})["high"]
    assert (rows.point(1), rows.reasons[1]) == ({"flap": 10}, "no result was given")


def test_scatter_and_derivatives_are_neither_inputs_nor_outputs(runs):
    table = runs.assign(CL_sigma=[0.01, None] * 4, dCL_dalpha=0.1, alpha_std=runs.flap**2)
    for names in ({"outputs": "CL"}, {"inputs": "alpha,flap"}):
        data = assemble([table], **names)
        assert (data.space.names, data.outputs) == (("alpha", "flap"), ("CL",))
    level, rows = data.levels[0], taken(table)["high"]
    np.testing.assert_equal(level[:2].output(0).scatter, [[0.01], [np.nan]])
    np.testing.assert_equal(level[:1].output(0).slopes, [[[0.1, np.nan]]])
    assert level[1::2].scatter is None
    again = stored_runs([rows.point(at) | rows.results(at) for at in range(8)], SPACE, ["CL"], [])
    np.testing.assert_equal(vars(again), vars(level))
    assert assemble([table], inputs="alpha,flap", outputs=["CL", "dCL_dalpha"]).levels[0].slopes is None


def test_the_scatter_of_lift_is_not_that_of_rolling_moment(runs):
    assert assemble([runs.assign(Cl=runs.CL**2, CL_std=0.1)], outputs="Cl").levels[0].scatter is None


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"CL_std": [0.1, -0.1] * 4}, "row 2 of column CL_std is -0.1"),
        ({"dCL_dalpa": 0.1}, "dCL_dalpa is a derivative by alpa, which is no input. Did you mean 'alpha'"),
        ({"dCL_dalpha (1/rad)": 6.0}, "is per rad, but alpha is in deg"),
        ({"CL_std (%)": 2.0}, "Convert it"),
    ],
)
def test_bad_scatter_and_derivatives_are_named(runs, columns, message):
    with pytest.raises(lofty.DataError, match=message):
        taken(runs.assign(**columns))


def test_a_group_is_held_out_together_and_is_no_input(runs):
    table = runs.assign(build=[7, 7, 3, 3, 7, 5, None, None])
    for level in (table, (table[["alpha", "flap", "build"]], table.CL)):
        data = assemble([runs, level], outputs="CL", group="build")
        assert data.space.names == ("alpha", "flap")
        assert pd.factorize(data.levels[1].run)[0].tolist() == [0, 0, 1, 1, 0, 2, 3, 4]
    with pytest.raises(lofty.DataError, match="no column 'biuld'"):
        assemble([runs], outputs="CL", group="biuld")


def test_the_command_says_which_part_of_a_lone_table_is_expensive(runs, tmp_path):
    runs.assign(level=["high", "low"] * 4).to_csv(tmp_path / "a.csv", index=False)
    said = []
    fit_files([str(tmp_path / "a.csv")], "hk", 0, tmp_path / "model.npz", said.append, outputs="CL")
    assert [(line.split(":")[0], "(high)" in line) for line in said[:2]] == [
        ("Cheap", False),
        ("Expensive", True),
    ]
