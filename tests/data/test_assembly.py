import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.data.points import as_points, as_table
from lofty.infer.sweeps import find_sweeps
from lofty.rows.assembly import assemble


def level(count, seed, bias=0.0):
    span, sweep = np.random.default_rng(seed).uniform(1, 2, (2, count))
    return pd.DataFrame({"span": span, "sweep": sweep, "CL": np.sin(span) * sweep + bias})


@pytest.fixture
def low():
    return level(60, 0, 0.1)


@pytest.fixture
def high():
    return level(12, 1)


@pytest.mark.parametrize(
    ("cheap", "expensive"),
    [
        (["alpha", "Re", "CL"], ["AoA (deg)", "Reynolds number", "C_L"]),
        (["fle\u0300che", "Mach", "CL"], ["Fl\u00e8che", "Mach number", "cl"]),
    ],
)
def test_other_spellings_of_a_name_match(low, high, cheap, expensive):
    data = assemble(
        [low.set_axis(cheap, axis=1).iloc[:, ::-1], high.set_axis(expensive, axis=1)], outputs="CL"
    )
    assert np.array_equal(np.c_[data.levels[0].x, data.levels[0].y], low)


def test_arrays_are_named_and_may_be_flat():
    data = assemble([([0, 1, 2], [5, 6, 7]), ([1.5], [9])])
    assert (data.space.names, data.outputs, data.level_names) == (("x1",), ("y",), ("low", "high"))
    data = assemble([([[0, 9]], [[1, 2]])], bounds={"a": (0, 1), "b": (0, 1)})
    assert (data.outputs, data.levels[0].x.tolist()) == (("y1", "y2"), [[0, 9]])


def test_columns_match_in_any_order_and_case(low, high):
    data = assemble([low[["CL", "sweep", "span"]].rename(columns=str.upper), high], outputs="cl")
    assert np.array_equal(data.levels[0].x, low[["span", "sweep"]])


def test_lift_and_rolling_moment_stay_apart(low, high):
    data = assemble([low, high.assign(Cl=0.5)], outputs=["CL", "Cl"])
    assert np.isnan(data.levels[0].y).all(axis=0).tolist() == [False, True]
    with pytest.raises(lofty.DataError, match="could be cl"):
        assemble([high.assign(Cl=0.5)], outputs="cl")


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("Unnamed: 0", lambda frame: frame.index),
        ("Run No.", lambda frame: frame.index * 10 + 100),
        ("k", lambda frame: frame.index + 1),
        ("date", lambda frame: 20240301 + frame.index // 5),
        ("who", lambda frame: "night shift"),
        ("when", lambda frame: pd.Timestamp("2024-03-01") + pd.to_timedelta(frame.index, "h")),
        ("CD", lambda frame: frame.CL**2),
        ("L/D", lambda frame: 1 / frame.CL),
        ("cpu_time", lambda frame: frame.span * 7),
    ],
)
def test_a_column_that_is_no_input_is_left_out_and_named(low, high, name, column):
    data = assemble([frame.assign(**{name: column(frame)}) for frame in (low, high)], outputs="CL")
    assert data.space.names == ("span", "sweep")
    assert name in data.notes[0]


@pytest.mark.parametrize(
    ("place", "column"),
    [
        (3, lambda frame: np.sin(40 * frame.span) ** 4),
        (2, lambda frame: frame.span**3 / frame.sweep),
        (0, lambda frame: frame.span**3 / frame.sweep),
        (0, lambda frame: np.random.default_rng(0).permutation(len(frame))),
    ],
)
def test_a_doubtful_column_asks_for_inputs(low, high, place, column):
    for frame in (low, high):
        frame.insert(place, "q", column(frame))
    with pytest.raises(lofty.DataError, match=r"Cannot tell.*--inputs"):
        assemble([low, high], outputs="CL")
    assert assemble([low, high], inputs=["span", "sweep"], outputs="CL").space.names == ("span", "sweep")


def test_independent_inputs_are_never_doubted():
    rng = np.random.default_rng(0)
    for inputs, rows in [(2, 3), (2, 9), (3, 12), (8, 15), (15, 10), (6, 100)] * 10:
        names = [f"p{at}" for at in range(inputs)]
        frame = pd.DataFrame(rng.random((rows, inputs + 1)), columns=[*names, "out"])
        assert assemble([frame], outputs="out").space.names == tuple(names)


def test_a_designed_input_may_stand_after_an_output(low, high):
    assert assemble([frame[["span", "CL", "sweep"]] for frame in (low, high)], outputs="CL").space.names == (
        "span",
        "sweep",
    )


def test_an_input_in_the_index_is_not_lost(low, high):
    assert assemble([low.set_index("span"), high.set_index("span")], outputs="CL").space.names == (
        "span",
        "sweep",
    )


@pytest.mark.parametrize(
    "first", [{"Cm": np.sin(np.arange(12))}, {"time": np.sin(np.arange(12))}, {"blades": range(2, 14)}]
)
def test_a_column_that_could_be_either_is_asked_about(high, first):
    with pytest.raises(lofty.DataError, match=f"are inputs: {next(iter(first))} "):
        assemble([pd.DataFrame(first).join(high)], outputs="CL")


@pytest.mark.parametrize("mark", [-999, 9999.9, 1e20])
def test_a_failure_mark_is_no_result(high, mark):
    high.loc[3, "CL"] = mark
    assert len(assemble([high], outputs="CL").levels[0]) == 11
    assert (
        len(assemble([high.assign(CL=high.CL.where(high.index == 3, mark / 3))], outputs="CL").levels[0])
        == 12
    )


def test_an_input_that_counts_up_is_still_an_input():
    frame = pd.DataFrame({"flap": range(8), "CL": np.arange(8) ** 0.5})
    assert assemble([frame], outputs="CL").space.names == ("flap",)


def test_an_input_under_two_names_is_not_dropped(low, high):
    with pytest.raises(lofty.DataError, match="lambda varies in Level low"):
        assemble([low.rename(columns={"sweep": "lambda"}), high], outputs="CL")


def test_cases_told_apart_only_by_text_do_not_merge(high):
    both = pd.concat([high.assign(wing="A"), high.assign(wing="B", CL=high.CL + 1)])
    assert assemble([both], outputs="CL").space.choices == ((), (), ("A", "B"))
    with pytest.warns(lofty.DataWarning, match="depend on wing"):
        assert "treated as noise" in assemble([both], inputs=["span", "sweep"], outputs="CL").notes[-1]


def test_a_cheap_level_may_lack_an_input(low, high):
    data = assemble([low.drop(columns="sweep"), high], outputs="CL")
    assert np.isnan(data.levels[0].x).all(axis=0).tolist() == [False, True]
    assert data.notes == ("Level low lacks sweep.",)


def test_a_constant_input_is_kept_and_may_be_left_out_of_points(low, high):
    space = assemble([low.assign(Mach=0.2), high.assign(Mach=0.2)], outputs="CL").space
    assert as_points({"span": 1, "sweep": 2}, space.names, defaults=space.constants).tolist() == [[1, 2, 0.2]]


def test_missing_outputs_are_skipped_and_counted(high):
    high["CD"] = [np.inf, None, *range(10)]
    data = assemble([high], outputs=["CL", "CD"])
    assert np.isfinite(data.levels[0].y).sum(axis=0).tolist() == [12, 10]
    assert "CD skips 2 of 12 rows" in data.notes[0]


@pytest.mark.parametrize(
    "marks",
    [
        {"status": ["failed", "Rejected"] + ["ok"] * 10},
        {"status": ["TIMEOUT", "FAILED: bad mesh"] + ["COMPLETED"] * 10},
        {"status": ["not_converged", "cancelled"] + ["converged"] * 10},
        {"converged": [False] * 2 + [True] * 10},
    ],
)
def test_failed_runs_are_no_data(high, marks):
    assert np.array_equal(assemble([high.assign(**marks)], outputs="CL").levels[0].y[:, 0], high.CL[2:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.assign(span=[1, 2, np.nan] * 4), "row 3 of column span is empty"),
        (lambda frame: frame.assign(span=[1, "1..5", 3] * 4), "row 2 of column span holds '1..5'"),
        (lambda frame: frame.assign(CL=[1, 2, "O.5"] * 4), "row 3 of column CL holds 'O.5'"),
        (lambda frame: frame.assign(CL=np.nan), "column CL has no number in any row"),
        (lambda frame: frame.rename(columns={"CL": "CLw"}), "Did you mean 'CLw'"),
        (lambda frame: frame.assign(level=["low", "high"] * 6), "mixes the levels"),
        (lambda frame: frame[:0], "at least one expensive run"),
        (lambda frame: (frame[["span", "sweep"]], frame.CL[:5]), "12 rows but Y has 5"),
        (lambda frame: frame.to_numpy(), r"\(X, Y\) pair"),
    ],
)
def test_bad_data_is_named(low, high, change, message):
    with pytest.raises(lofty.DataError, match=message):
        assemble([low, change(high)], outputs="CL")


@pytest.mark.parametrize(
    ("name", "factor", "units"), [("sweep", np.pi / 180, "radians"), ("CL", 1e4, "counts")]
)
def test_other_units_are_pointed_out(low, high, name, factor, units):
    low[name] *= factor
    with pytest.warns(lofty.DataWarning, match=f"{name} reaches .*{units}"):
        assert units in assemble([low, high], outputs="CL").notes[0]


def test_only_an_input_spread_over_decades_gets_a_log_scale():
    unit = np.random.default_rng(0).random((40, 3))
    x = np.c_[10 ** (3 * unit[:, 0]), 1 + 999 * unit[:, 1], unit[:, 2] - 0.5]
    assert assemble([(x, unit[:, 0])]).space.log.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("shape", "what"), [((1, 101, 1), "inputs"), ((1, 1, 101), "outputs"), ((1_000_001, 1, 1), "rows")]
)
def test_limits(shape, what):
    with pytest.raises(lofty.DataError, match=f"more than .* {what}"):
        assemble([(np.zeros(shape[:2]), np.zeros(shape[::2]))])


def grid(*counts):
    return np.stack(np.meshgrid(*map(np.arange, counts), indexing="ij"), -1).reshape(-1, len(counts)) * 1.0


def test_sweeps_are_found_in_any_order_and_through_jitter():
    rng = np.random.default_rng(0)
    x = rng.permutation(grid(20, 4, 2))
    for points in (x, x + rng.normal(0, 0.002, x.shape)):
        swept, run = find_sweeps(points)
        assert swept == 0
        assert len(set(run)) == len(set(zip(run, x[:, 1], x[:, 2], strict=True))) == 8


def test_sweeps_of_scattered_shapes():
    shapes = np.random.default_rng(0).random((30, 5))
    swept, run = find_sweeps(
        np.array([[*shape, a] for at, shape in enumerate(shapes) for a in range(4 + at % 5)])
    )
    assert (swept, len(set(run))) == (5, 30)


@pytest.mark.parametrize(
    "x", [grid(40), grid(40, 1), grid(40, 2), grid(3, 3, 3), np.random.default_rng(0).random((99, 2))]
)
def test_one_or_two_polars_coarse_grids_and_scatter_are_no_sweeps(x):
    assert find_sweeps(x) is None


@pytest.mark.parametrize(
    "X",
    [
        [1, 2],
        np.array([[1, 2]]),
        {"B": 2, "a": [1], "other": "x"},
        [{"b": 2, "a": 1}],
        pd.DataFrame({"b": [2], "A (deg)": [1]}),
        pd.DataFrame([[1, 2]]),
        pd.Series({"b": 2, "a": 1}),
        np.array([(2, 1)], dtype=[("b", float), ("a", float)]),
    ],
)
def test_every_form_of_a_point(X):
    assert as_points(X, ["a", "b"]).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    "X", [[1, 2, 3], [[1, 2], [3]], {"a": 1}, [[1, np.nan]], "ab", None, np.ones((1, 2, 2)), [1j, 2]]
)
def test_bad_points(X):
    with pytest.raises(lofty.DataError):
        as_points(X, ["a", "b"])


def test_results_may_be_missing():
    np.testing.assert_equal(as_table([1, None, np.inf], ["CL"], "Y").results([0]), [[1], [np.nan], [np.nan]])
