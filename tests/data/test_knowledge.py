"""Declared stops, choices, symmetry and limits, as they come in."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.cli.fit import _bounds, _limits
from lofty.data.points import points_in
from lofty.data.runs import Symmetry
from lofty.rows.assembly import assemble
from lofty.space.space import Space

BOUNDS = {
    "blades": {"values": [4, 2, 3]},
    "flap": {"bounds": (0, 0.35), "step": 0.1},
    "airfoil": {"choices": ["E387", "0012", "S1223"]},
    "Re": (1e5, 1e7, "log"),
    "V": {"bounds": (5, 20), "unit": "m/s"},
}
SPACE = Space.from_bounds(BOUNDS)


def test_bounds_come_back_from_json_exactly():
    again = Space.from_bounds(json.loads(json.dumps(SPACE.as_bounds())))
    np.testing.assert_equal(
        *([getattr(space, key) for key in Space.__dataclass_fields__] for space in (again, SPACE))
    )


def test_points_of_the_unit_box_are_settable():
    unit = np.random.default_rng(0).random((200, 5))
    x = SPACE.from_unit(unit)
    assert [sorted(set(column)) for column in x.T[:3]] == [[2, 3, 4], [0, 0.1, 0.2, 0.3], [0, 1, 2]]
    np.testing.assert_allclose(SPACE.snap(unit), SPACE.to_unit(x), atol=1e-12)
    assert np.array_equal(points_in(pd.DataFrame(SPACE.columns(x)), SPACE), x)
    assert repr(SPACE.spelled({"blades": 3.0, "flap": 0.0, "airfoil": 1.0})) == repr(
        {"blades": 3, "flap": 0.0, "airfoil": "0012"}
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"choises": ["a"]}, "Did you mean 'choices'"),
        ({"values": [1], "bounds": (0, 1)}, "exactly one"),
        ({"values": ["a", "b"]}, "use choices"),
        ({"values": []}, "list of numbers"),
        ({"choices": [1.5, 2]}, "use values"),
        ({"choices": "E387"}, "list of names"),
        ({"choices": ["a", "A"]}, "twice"),
        ({"bounds": (0, 1), "step": -1}, "above 0"),
        ({"bounds": (0, 1), "step": 5}, "at most its range"),
        ({"bounds": (0, 1), "step": 1e-9}, "steps"),
        (["E387", "S1223"], "its choices"),
        ([2, 3, 4], "its values"),
    ],
)
def test_a_bad_input_is_named(given, message):
    with pytest.raises(lofty.DataError, match=message) as error:
        Space.from_bounds({"wing": given})
    assert "wing" in str(error.value)


def test_the_command_line_spells_the_same_declarations():
    typed = _bounds(["blades=4,2,3", "flap=0:0.35:0.1", "airfoil=E387,0012,S1223", "Re=1e5:1e7:log"])
    assert SPACE.updated(typed).as_bounds() == SPACE.as_bounds()
    data = assemble(
        [wing(20)],
        outputs="CL,Cn",
        limits=_limits(["CL=-1:", "Cn=:9"]),
        some_bounds=_bounds(["beta=-20:20:5"]),
    )
    assert data.limits == (("CL", -1, np.inf), ("Cn", -np.inf, 9))
    assert (data.space.steps, data.space.upper[1], data.space.upper[0] < 10) == ((0, 5), 20, True)


def wing(count, seed=0, noise=0.0):
    rng = np.random.default_rng(seed)
    alpha, beta = rng.uniform([0, -10], [10, 10], (count, 2)).T
    lift = np.sin(alpha / 6) - beta**2 / 500 + rng.normal(0, noise, count)
    return pd.DataFrame(
        {
            "alpha": alpha,
            "beta": beta,
            "CL": lift,
            "Cn": beta * (1 + alpha / 9) / 20 + rng.normal(0, noise, count),
        }
    )


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("seed", range(4))
def test_text_is_an_input_if_the_results_depend_on_it(seed, noise):
    rng = np.random.default_rng(seed)
    table = wing(45, seed, noise).assign(
        foil=rng.choice(["b", "a", "c"], 45), crew=rng.choice(["day", "night"], 45)
    )
    table["CL"] += 0.08 * (table.foil == "b")
    data = assemble([table], outputs="CL")
    assert dict(zip(data.space.names, data.space.choices, strict=True)) == {
        "alpha": (),
        "beta": (),
        "foil": ("a", "b", "c"),
    }
    assert "crew (text)" in data.notes[0]


@pytest.mark.parametrize("names", [("None", "Slat"), ("0012", "2412", "E387"), ("-", "A", "failed")])
def test_names_that_look_like_gaps_or_numbers_are_choices(tmp_path, names):
    kind = np.arange(30) % len(names)
    table = wing(30).assign(beta=0, foil=np.array(names)[kind], CL=lambda table: table.alpha + kind)
    table.to_csv(tmp_path / "a.csv", index=False)
    for given in (table, tmp_path / "a.csv"):
        data = assemble([given], outputs="CL")
        assert data.space.choices[-1] == names
        assert len(set(data.levels[0].run)) == 30  # A choice's rows are no sweep.


def test_a_gap_among_choices_or_a_label_that_matters_gets_a_message():
    table = wing(30).assign(CL=lambda table: table.CL + np.arange(30) % 2)
    with pytest.raises(lofty.DataError, match="row 1 of column device is empty"):
        assemble([table.assign(device=[None, "slat"] * 15)], outputs="CL")
    with pytest.raises(lofty.DataError, match="Cannot tell whether notes"):
        assemble([table.assign(notes=["clean", "tripped"] * 15)], outputs="CL")


def test_text_in_few_rows_or_in_a_cheap_level_alone_gets_a_message():
    with pytest.raises(lofty.DataError, match="Cannot tell whether crew"):
        assemble([wing(6).assign(crew=["day", "night"] * 3)], outputs="CL")
    cheap = wing(40).assign(foil=["a", "b"] * 20, CL=lambda table: table.CL + (table.foil == "a"))
    with pytest.raises(lofty.DataError, match="depend on foil"):
        assemble([cheap, wing(5)], outputs="CL")


def test_choices_called_by_numbers_mean_the_same_in_tables_and_arrays():
    space = Space.from_bounds({"config": {"choices": [1, 2, 3]}})
    for given in (np.array([[1.0], [2], [3]]), {"config": ["1", "2", "3"]}, {"config": [1, 2, 3]}):
        assert list(space.columns(points_in(given, space))["config"]) == ["1", "2", "3"]


def test_choices_are_read_by_name_from_a_file(tmp_path):
    path, bounds = tmp_path / "a.csv", {"airfoil": BOUNDS["airfoil"]}
    path.write_text("airfoil,CL\n0012,0.1\n s1223,0.9\nE387,0.4\n")
    assert assemble([path], bounds=bounds).levels[0].x.ravel().tolist() == [1, 2, 0]
    path.write_text("airfoil,CL\n0012,0.1\nS1232,0.9\n")
    with pytest.raises(lofty.DataError, match=r"line 3.*'S1232', which is no choice. Did you mean 'S1223'"):
        assemble([path], bounds=bounds)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"symmetry": {"inputs": ["bta"]}}, "symmetry.*no input 'bta'. Did you mean 'beta'"),
        ({"symmetry": {"inputs": ["beta"], "odd": ["CY"]}}, "symmetry.*no output 'CY'"),
        ({"symmetry": {"inputs": ["beta"], "even": ["CL"]}}, "symmetry takes"),
        ({"symmetry": "beta"}, "symmetry takes"),
        ({"limits": {"eta": (0, 1)}}, "limits.*no output 'eta'"),
        ({"limits": {"CL": (1, 0)}}, "limits: CL needs"),
        ({"limits": {"CL": 1}}, "limits: CL needs"),
        ({"limits": {"Cn": (0, 1)}, "symmetry": {"inputs": "beta", "odd": "Cn"}}, "Cn is odd"),
    ],
)
def test_a_bad_declaration_is_named(declared, message):
    with pytest.raises(lofty.DataError, match=message):
        assemble([wing(8)], outputs="CL,Cn", **declared)


def doubts(table, **declared):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data = assemble([table], inputs="alpha,beta", outputs="CL,Cn", **declared)
    assert all(str(warning.message) in data.notes for warning in caught)
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize("seed", range(4))
def test_a_wrong_symmetry_is_pointed_out_and_a_right_one_is_not(seed, noise):
    table = wing(25, seed, noise)
    assert not doubts(table, symmetry=Symmetry(("beta",), ("Cn",)))
    wrong = doubts(table, symmetry={"inputs": ["beta"], "odd": ["CL"]})
    assert "CL is declared odd" in wrong and "Cn is declared even" in wrong


def test_contradictions_are_judged_against_the_known_scatter():
    table = wing(3).assign(beta=[0, 0, 5], Cn=[0.01, -0.01, 1], CL=[0.5, 0.9, 1.02])
    declared = {"symmetry": {"inputs": ["beta"], "odd": ["Cn"]}, "limits": {"CL": (None, 1)}}
    assert not doubts(table.assign(Cn_std=0.01, CL_std=0.01), **declared)
    exact = doubts(table.assign(Cn_std=1e-4, CL_std=1e-4), **declared)
    assert "Cn is declared odd" in exact and "CL is outside its limits [-inf, 1] in 1 of 3 rows" in exact


@pytest.mark.parametrize(
    ("heading", "names"),
    [("wing", ("0012", "2412", "23012")), ("NACA", ("2412", "4412")), ("root airfoil", ("0009", "0012"))],
)
@pytest.mark.parametrize("separator", [",", "\t"])
def test_names_that_are_all_numbers_are_choices(tmp_path, heading, names, separator):
    kind = np.arange(12) % len(names)
    table = pd.DataFrame({heading: np.array(names)[kind], "alpha": np.arange(12.0) / 2, "CL": 0.1 * kind})
    table.to_csv(file := tmp_path / "a.csv", index=False, sep=separator)
    table.to_excel(book := tmp_path / "a.xlsx", index=False)
    for given in (table, file, book, lofty.read(file)):
        data = assemble([given], outputs="CL")
        assert list(data.space.columns(data.levels[0].x)[heading]) == list(table[heading])


def test_numbered_names_in_a_listing_or_an_option_are_choices(tmp_path):
    (tmp_path / "inputs.csv").write_text("file,wing\na.csv,0012\nb.csv,2412\n")
    (tmp_path / "a.csv").write_text("alpha,CL\n0,0\n4,0.4\n")
    (tmp_path / "b.csv").write_text("alpha,CL\n0,0.2\n4,0.6\n")
    assert assemble([tmp_path], outputs="CL").space.choices == (("0012", "2412"), ())
    assert _bounds(["naca=2412,4412"]) == {"naca": {"choices": ["2412", "4412"]}}


def test_padded_settings_and_declared_numbers_stay_numbers(tmp_path):
    (file := tmp_path / "a.csv").write_text("Re,flap,rpm,CL\n0500,05,0800,1\n1000,10,1200,2\n")
    names = ["Re", "flap", "rpm"]
    data = assemble([file], inputs=names, outputs="CL", some_bounds=_bounds(["rpm=800:1200"]))
    assert data.levels[0].x.tolist() == [[500, 5, 800], [1000, 10, 1200]]


@pytest.mark.parametrize(
    ("option", "column"), [("airfoil=E387,S1223", ["E387", "S1223"] * 3), ("batch=0:5", [0, 5, 1, 2, 4, 3])]
)
def test_what_is_given_bounds_is_an_input(option, column):
    name = option.partition("=")[0]
    data = assemble([wing(6).assign(**{name: column})], outputs="CL", some_bounds=_bounds([option]))
    assert data.space.names == ("alpha", "beta", name)


def test_a_column_is_still_questioned_beside_a_declared_one():
    table = wing(30)[["alpha", "CL"]].assign(thrust=lambda table: table.alpha**2)
    with pytest.raises(lofty.DataError, match=r"thrust .*may be another result"):
        assemble([table], outputs="CL", some_bounds=_bounds(["alpha=-5:15"]))


@pytest.mark.parametrize(
    ("heading", "options", "choices", "noted"),
    [
        ("rpm", [], 0, False),
        ("Rotor speed", [], 0, False),
        ("altitude", [], 0, False),
        ("load", [], 3, True),
        ("load", ["load=500:1700"], 0, False),
        ("naca", [], 3, False),
    ],
)
def test_padding_alone_makes_choices_only_with_a_note(tmp_path, heading, options, choices, noted):
    (file := tmp_path / "a.csv").write_text(f"{heading},CL\n0500,1\n0900,2\n1700,4\n")
    data = assemble([file], inputs=[heading], outputs="CL", some_bounds=_bounds(options))
    assert len(data.space.choices[0]) == choices
    assert any(f"--bounds {heading}=500:1700" in note for note in data.notes) == noted
