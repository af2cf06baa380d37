"""Every way of giving a field leads to the same data."""

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty import DataError
from lofty.data.fields import Field
from lofty.fields.files import read_field
from lofty.rows.assembly import assemble

X = np.array([[0.0, 0.3], [2.0, 0.5], [4.0, 0.4], [6.0, 0.7], [8.0, 0.35]])
TAPS = np.array([(x, side) for side in (1, -1) for x in (0.05, 0.2, 0.4, 0.6, 0.8, 0.95)])
CP = np.round(-X[:, :1] * TAPS[:, 1] * (1 - TAPS[:, 0]) / 4 - X[:, 1:], 6)
BOUNDS = {"alpha": (0, 8), "Mach": (0.3, 0.7)}


def long_table():
    rows = [
        {"alpha": a, "Mach": m, "CL": a / 10, "tap": tap, "x/c": x, "side": "upper" if side > 0 else "Lower"}
        | {"Cp": cp, "Cf": np.sin(cp + x)}
        for (a, m), run in zip(X, CP, strict=True)
        for tap, ((x, side), cp) in enumerate(zip(TAPS, run, strict=True))
    ]
    return pd.DataFrame(rows)


def top(data):
    """The expensive level's inputs and values, with the points in the order of TAPS."""
    runs = data.fields[0].levels[-1]
    return runs.x, runs.values[:, np.lexsort([runs.coords[:, 0], -runs.coords[:, 1]])]


def assert_is_the_field(data, outputs=("CL",)):
    assert (data.space.names, data.outputs, data.fields[0].name) == (("alpha", "Mach"), outputs, "Cp")
    x, values = top(data)
    assert np.array_equal(x, X)
    assert values == pytest.approx(CP)


def test_arrays_a_list_of_runs_and_a_frame_are_alike():
    runs, lift = [Field(run, TAPS) for run in CP], X[:, 0] / 10
    frame = pd.DataFrame({"alpha": X[:, 0], "Mach": X[:, 1], "CL": lift, "Cp": runs})
    for level in [
        (X, {"CL": lift, "Cp": Field(CP, TAPS)}),
        (X[::-1], {"CL": lift[::-1], "Cp": runs[::-1]}),
        frame,
    ]:
        assert_is_the_field(assemble([level], bounds=BOUNDS))
    assert_is_the_field(assemble([(X, {"Cp": runs})], bounds=BOUNDS), outputs=())
    assert assemble([frame], bounds=BOUNDS, outputs=["CL"]).fields == ()


@pytest.mark.parametrize("named", [{"bounds": BOUNDS}, {"outputs": ["CL"]}])
@pytest.mark.parametrize("order", [["alpha"], ["tap", "alpha"], ["Cf"]])
def test_a_long_table_in_any_order_with_other_columns(tmp_path, named, order):
    long_table().sort_values(order, kind="stable").to_csv(path := tmp_path / "taps.csv", index=False)
    assert_is_the_field(assemble([path], fields=["Cp"], **named))


def test_an_output_with_a_coordinates_name_is_no_coordinate():
    assert_is_the_field(
        assemble([long_table().rename(columns={"CL": "eta"})], outputs="eta", fields="Cp"), ("eta",)
    )


def test_dead_taps_may_be_empty_marked_or_left_out():
    table = long_table()
    table.loc[[1, 14], "Cp"] = np.nan, -999
    data = assemble([table.drop(index=27)], bounds=BOUNDS, fields={"Cp": ["x/c", "side"]})
    assert np.flatnonzero(np.isnan(top(data)[1])).tolist() == [1, 14, 27]
    assert any("3 missing values" in note for note in data.notes)


def test_repeated_runs_need_a_number():
    twice = pd.concat([long_table().assign(run=1), long_table().assign(run=2)])
    assert len(top(assemble([twice], bounds=BOUNDS, outputs="CL", fields="Cp"))[0]) == 10
    with pytest.raises(DataError, match="repeats a point of its run"):
        assemble([twice.drop(columns="run")], bounds=BOUNDS, fields="Cp")


@pytest.mark.parametrize("column", ["file", "Cp"])
def test_a_file_for_each_run_skips_those_that_failed(tmp_path, column):
    for number, run in enumerate(CP):
        frame = pd.DataFrame(
            {"PointID": range(12), "x": TAPS[:, 0], "side": TAPS[:, 1], "Pressure_Coefficient": run}
        )
        frame.to_csv(tmp_path / f"surface{number}.csv", index=False)
    rows = [(a, m, a / 10, f"surface{number}.csv", "ok") for number, (a, m) in enumerate(X)]
    listing = pd.DataFrame(
        [*rows, (7, 0.6, None, "none.csv", "failed")], columns=["alpha", "Mach", "CL", column, "status"]
    )
    listing.to_csv(tmp_path / "inputs.csv", index=False)
    for source in (tmp_path, tmp_path / "inputs.csv"):
        assert_is_the_field(assemble([source], outputs=["CL"], fields=["Cp"]))


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("#      x          Cp  \n", "{x:12.5f}{cp:11.5f}\n"),
        (
            " NACA 0012\n Alfa =   5.00000 Re =   600000.000 Xflap,Yflap =     0.000000    0.000000\n"
            "#    x        y        Cp  \n",
            "{x:10.5f}{y:9.5f}{cp:9.5f}\n",
        ),
        ("", "{x} {cp}\n"),
    ],
)
def test_xfoils_files(tmp_path, head, row):
    x, cp = [1, 0.5, 0.1, 0, 0.1, 0.5, 1], [0.2, -0.5, -1.5, 1, 0.4, 0.1, 0.2]
    (path := tmp_path / "cp.txt").write_text(
        head + "".join(row.format(x=a, y=0.01, cp=b) for a, b in zip(x, cp, strict=True))
    )
    field = read_field(path)
    assert (field.values.tolist(), field.coords.reshape(7, -1)[:, 0].tolist()) == (cp, x)


def test_a_cheap_level_may_lack_the_field_and_a_run_may_too():
    runs = [Field(run, TAPS) for run in CP[:-1]]
    data = assemble([(X, {"CL": X[:, 0]}), (X, {"CL": X[:, 0], "Cp": [*runs, None]})], bounds=BOUNDS)
    assert [len(level) for level in data.fields[0].levels] == [0, 4]
    assert len(data.levels[-1]) == 5


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Field(CP, TAPS[:-1]), r"shape \(5, 12\) and its coordinates \(11, 2\)"),
        (lambda: Field(CP.T, TAPS), "do not match"),
        (lambda: Field(np.zeros(100_001), np.arange(100_001)), "100,000 points"),
        (lambda: Field([1, 2], [0, np.nan]), "Point 2"),
        (lambda: Field([[1, 2], [3]], [0, 1]), "a Field for each run"),
        (lambda: Field(CP, TAPS, ["x"]), "2 distinct names"),
        (lambda: assemble([(X[:4], {"Cp": Field(CP, TAPS)})]), "4 rows but Y has 5"),
        (lambda: assemble([(X, {"CL": X[:, 0], "Cp": Field(CP[0], TAPS)})]), "Cp has 1 run"),
        (lambda: assemble([(X, {"Cp": X[:, 0]}), (X, {"Cp": Field(CP, TAPS)})]), "one number for each run"),
        (
            lambda: assemble([long_table().drop(columns=["x/c", "side"])], fields="Cp"),
            "where the points of Cp are",
        ),
        (lambda: assemble([long_table()], bounds=BOUNDS, fields={"Cp": ["x/c", "span"]}), "no column 'span'"),
        (lambda: assemble([long_table()], outputs="CL", fields="Cq"), "no column 'Cq'"),
    ],
)
def test_a_mistake_gets_one_message(make, message):
    with pytest.raises(DataError, match=message):
        make()


def test_limits_hold_at_every_point_of_a_field(tmp_path):
    alpha, span = np.linspace(0, 4, 6), np.linspace(0, 1, 9)
    runs = ({"alpha": alpha}, {"load": Field(np.maximum(alpha[:, None] - 4 * span, 0), span)})
    between = {"alpha": np.linspace(0, 4, 23)}
    assert lofty.fit(runs, method="hk").field("load", between).lower.min() < 0
    lofty.fit(runs, method="hk", limits={"load": (0, None)}).save(tmp_path / "model.npz")
    field = lofty.load(tmp_path / "model.npz").field("load", between)
    assert (field.lower.min(), field.values.min()) == (0, 0)
    with pytest.warns(
        lofty.DataWarning, match=r"load is outside its limits \[0, 3\] in 2 of 6 runs, as far as 4"
    ):
        assemble([runs], limits={"load": (0, 3)})
