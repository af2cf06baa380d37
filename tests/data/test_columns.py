"""A column is taken by its name, or lofty asks. None is left out without a word."""

import warnings

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty import DataError, DataWarning
from lofty.rows.assembly import assemble
from lofty.rows.intake import take_rows
from lofty.space.space import Space

ALPHA = np.linspace(0, 9, 10)


def test_only_an_output_has_scatter():
    wind, gusts = np.random.default_rng(0).random((2, 20))
    table = pd.DataFrame({"wind": wind, "wind_std": gusts, "load": wind + gusts, "load_std": 0.1})
    pair = (table[["wind", "wind_std"]], table[["load", "load_std"]])
    for data in (assemble([table], outputs="load"), assemble([pair])):
        assert (data.space.names, data.outputs) == (("wind", "wind_std"), ("load",))
        assert data.levels[0].scatter.tolist() == [[0.1]] * 20


@pytest.mark.parametrize("named", [{}, {"inputs": "alpha"}])
def test_every_column_that_is_left_out_is_named(named):
    high = pd.DataFrame({"alpha": ALPHA, "alpha_std": 0.1, "CL": ALPHA / 9, "CD": ALPHA**2})
    high = high.assign(CD_std=1e-4, dCD_dalpha=2 * ALPHA, CL_std=0.01)
    low = pd.DataFrame({"AoA": ALPHA, "CL": ALPHA / 10, "Top_Xtr": 0.5})
    notes = (
        " ".join(assemble([low, high], outputs="CL", **named).notes).replace(",", "").replace(".", "").split()
    )
    assert {"alpha_std", "CD", "CD_std", "dCD_dalpha", "Top_Xtr"} <= set(notes)
    assert not {"AoA", "CL", "CL_std"} & set(notes)


@pytest.mark.parametrize("name", ["DCL_DALPHA", "dcl_dalpha", "DCl/DAlpha", "Dcl_dAoA"])
def test_a_derivative_may_be_in_any_letter_case(name):
    data = assemble([pd.DataFrame({"alpha": ALPHA, "CL": ALPHA**2, name: 2 * ALPHA})], outputs="CL")
    assert data.space.names == ("alpha",)
    assert data.levels[0].slopes.ravel().tolist() == (2 * ALPHA).tolist()


@pytest.mark.parametrize("name", ["CL_err", "cl error", "CL_uncertainty", "sigma_CL"])
def test_an_error_of_unknown_kind_gets_a_question(name):
    table = pd.DataFrame({"alpha": ALPHA, name: 0.01 + ALPHA % 3 / 100, "CL": ALPHA / 9})
    question = f"Is {name} one standard deviation of CL"
    for named in ({"outputs": "CL"}, {"inputs": "alpha"}):
        with pytest.raises(DataError, match=question):
            assemble([table], **named)
    with pytest.warns(DataWarning, match=question):
        assert assemble([table], inputs="alpha", outputs="CL").levels[0].scatter is None
    with pytest.warns(DataWarning, match=question):
        take_rows(table, Space.from_bounds({"alpha": (0, 9)}), ["CL"], ["high"])
    assert assemble([table], inputs="alpha", outputs=["CL", name]).outputs == ("CL", name)


def propeller_files(folder, gain):
    """Sweeps that overlap, with no two rows at the same J."""
    rng = np.random.default_rng(1)
    for speed in range(4):
        J = np.linspace(0.1, 0.6, 12) + 0.07 * speed
        thrust = (0.15 - 0.2 * J**2) * (1 + gain * speed) + rng.normal(0, 3e-4, 12)
        pd.DataFrame({"J": J, "CT": thrust}).to_csv(folder / f"{3000 + 1000 * speed}.txt", index=False)


def test_sweeps_that_disagree_point_to_the_listing(tmp_path):
    propeller_files(tmp_path, gain=0.08)
    with pytest.raises(DataError, match=r"different CT at the same J.*inputs\.csv"):
        assemble([tmp_path], outputs="CT")
    with pytest.warns(DataWarning, match=r"different CT at the same J.*inputs\.csv"):
        assemble([tmp_path], inputs="J")
    (tmp_path / "inputs.csv").write_text(
        "file,rpm\n" + "".join(f"{n}.txt,{n}\n" for n in range(3000, 7000, 1000))
    )
    assert assemble([tmp_path], outputs="CT").space.names == ("rpm", "J")


def test_sweeps_that_agree_are_one_curve(tmp_path):
    propeller_files(tmp_path, gain=0)
    with warnings.catch_warnings(action="error"):
        assert len(assemble([tmp_path], outputs="CT").levels[0]) == 48


def scattered_files(folder, factor):
    for name, x in enumerate(np.random.default_rng(0).random((2, 30, 2))):
        lift = (x[:, 0] + x[:, 1] ** 2) * (factor if name else 1)
        pd.DataFrame({"alpha": x[:, 0], "mach": x[:, 1], "CL": lift}).to_csv(
            folder / f"{name}.csv", index=False
        )
    return folder


def test_scattered_designs_that_disagree_get_a_warning_in_a_fit_and_in_a_study(tmp_path):
    folder = scattered_files(tmp_path, 1.3)
    for inputs in (None, ["alpha", "mach"]):
        with pytest.warns(DataWarning, match=r"different CL .*inputs\.csv"):
            assemble([folder], inputs=inputs, outputs=["CL"])
    with pytest.warns(DataWarning, match=r"different CL .*inputs\.csv"):
        lofty.Study({"alpha": (0, 1), "mach": (0, 1)}, ["CL"]).tell(folder)


@pytest.mark.parametrize("factor", [1, 1.002])
def test_scattered_designs_that_agree_are_one_level(tmp_path, factor):
    assert assemble([scattered_files(tmp_path, factor)], outputs=["CL"]).notes == ()
