"""Inputs that only some choices have, constraints on choices, and inputs that were added later."""

import ctypes
import itertools
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.space.parsing import parse_condition, parse_constraints
from lofty.space.space import Space

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")

BOUNDS = {
    "span": (8, 12),
    "tip": {"choices": ["plain", "winglet", "fence"]},
    "cant": {"bounds": (0, 90), "when": "tip == 'winglet'"},
}


def wing(point):
    extra = {"plain": 0.3, "fence": 0.2}.get(point["tip"]) or ((point["cant"] - 70) / 100) ** 2
    return {"CD": 10 / point["span"] + extra}


@pytest.fixture(scope="module")
def runs():
    rng = np.random.default_rng(0)
    runs = pd.DataFrame({"span": rng.uniform(8, 12, 32), "tip": ["plain", "winglet", "fence", "winglet"] * 8})
    runs["cant"] = np.where(runs.tip == "winglet", rng.uniform(0, 90, 32), np.nan)
    return runs.assign(CD=[wing(point)["CD"] for point in runs.to_dict("records")])


@pytest.fixture(scope="module")
def model(runs):
    return lofty.fit(runs, outputs=["CD"], bounds=BOUNDS)


@pytest.mark.parametrize(
    "text",
    [
        "tip == 'b'",
        '"b" != tip',
        "tip in ['a', 'c'] and x > 0.4",
        "tip not in ('a', 'b') or 0.2 < x <= 0.6",
        "not (tip == 'a' and n >= 3)",
        "not (x > 0.3 or n == 2) or (tip == 'c' and x < 0.8)",
        "n > 2 or not x < 0.5",
        "x + 0.5 * (tip == 'b') <= 0.7",
    ],
)
def test_conditions_and_constraints_agree_with_python(text):
    space = Space.from_bounds({"x": (0, 1), "n": {"values": [2, 3, 4]}, "tip": {"choices": list("abc")}})
    points = [
        dict(zip(space.names, p, strict=True))
        for p in itertools.product(np.arange(0.05, 1, 0.1), [2, 3, 4], "abc")
    ]
    expected, x = [bool(eval(text, {}, point)) for point in points], space.array(points)
    assert (parse_condition(text, space.names, space.discrete_choices)(x) == 1).tolist() == expected
    margins = [rule.margin for rule in parse_constraints(text, space.names, space.discrete_choices)]
    assert np.all([margin(x) >= 0 for margin in margins], axis=0).tolist() == expected
    for margin in margins:
        step = np.array([1e-7, 0, 0])
        np.testing.assert_allclose(
            margin.with_slopes(x + step)[1][:, 0], (margin(x + 2 * step) - margin(x + step)) / 1e-7, atol=1e-6
        )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"when": "tip == 'winglets'"}, "Did you mean 'winglet'"),
        ({"when": "tip == winglet"}, "in quotes"),
        ({"when": "tip"}, "needs a comparison"),
        ({"when": "tip > 0"}, "is a choice"),
        ({"when": "span == 'long'"}, "Only an input with choices"),
        ({"when": "cant > 3"}, "circle"),
        ({"when": True}, "must be text"),
        ({"was": "nine"}, "must be a number"),
    ],
)
def test_each_mistake_is_named(keys, message):
    with pytest.raises(lofty.DataError, match=message):
        Space.from_bounds(BOUNDS | {"cant": {"bounds": (0, 90), **keys}})


def test_an_input_is_inactive_where_one_that_it_depends_on_is():
    space = Space.from_bounds({"toe": {"bounds": (0, 5), "when": "cant > 20"}} | BOUNDS)
    x = np.array([[1, 9, 1, 30], [1, 9, 1, 20], [1, 9, 0, 30], [np.nan, 9, 0, np.nan]])
    assert space.active(x)[:, [0, 3]].tolist() == [
        [True, True],
        [False, True],
        [False, False],
        [False, False],
    ]


def test_an_inactive_input_has_no_effect_and_may_be_blank(model, runs, tmp_path):
    plain = pd.DataFrame({"span": 10.0, "tip": "plain", "cant": [0, 90, 500, None]})
    model.save(tmp_path / "model.npz")
    for answer in (model.predict, model.std, lofty.load(tmp_path / "model.npz").predict):
        assert np.ptp(answer(plain).to_numpy()) < 1e-12
    assert model.predict({"span": 10, "tip": "plain"})[0, 0] == pytest.approx(1.3, abs=0.02)
    slopes = model.gradient({"span": [10, 10], "tip": ["plain", "winglet"], "cant": [30, 30]})[:, 0, 2]
    assert slopes[0] == 0 and slopes[1] == pytest.approx(-0.008, rel=0.1)
    filled = runs.assign(cant=runs.cant.fillna(pd.Series(np.arange(32.0))))
    again = lofty.fit(filled, outputs=["CD"], bounds=BOUNDS)
    np.testing.assert_allclose(again.predict(plain), model.predict(plain))


def test_an_active_input_may_not_be_blank(model, runs):
    with pytest.raises(lofty.DataError, match="cant"):
        model.predict({"span": 10, "tip": "winglet"})
    with pytest.raises(lofty.DataError, match="cant"):
        lofty.fit(runs.assign(tip="winglet"), outputs=["CD"], bounds=BOUNDS)


def test_a_cheap_level_may_lack_the_input_and_derivatives_may_be_given_for_it(runs):
    cheap = runs.drop(columns="cant").assign(CD=10 / runs.span)
    high = runs.assign(dCD_dcant=((runs.cant - 70) / 5000).fillna(0))
    model = lofty.fit(cheap, high, outputs=["CD"], bounds=BOUNDS)
    assert model.predict({"span": 10, "tip": "winglet", "cant": 20})[0, 0] == pytest.approx(1.25, abs=0.02)


@pytest.mark.parametrize(
    ("rules", "span", "tip", "cant"),
    [
        ([], 12, "winglet", 70),
        (["cant <= 50"], 12, "winglet", 50),
        (["cant <= 5"], 12, "fence", None),
        (["tip != 'winglet' or span <= 11"], 11, "winglet", 70),
        (["span + 3 * (tip == 'winglet') <= 12"], 12, "fence", None),
        (["tip == 'plain'", "cant >= 80"], 12, "plain", None),
    ],
)
def test_optima(model, rules, span, tip, cant):
    best = lofty.optimize(model, minimize="CD", subject_to=rules)
    assert (best.inputs["span"], best.inputs["tip"]) == (pytest.approx(span), tip)
    if cant:
        assert best.inputs["cant"] == pytest.approx(cant, abs=4)
    assert ("cant  (no effect)" in str(best)) == (cant is None)


def test_an_input_that_is_active_at_one_flight_condition_is_free_there(model):
    conditions = {"a": {"tip": "plain"}, "b": {"tip": "winglet"}}
    best = lofty.optimize(model, minimize="a.CD + b.CD", conditions=conditions)
    assert (best.inactive, best.inputs["b.cant"]) == (("a.cant",), pytest.approx(70, abs=4))


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_exported_code_ignores_an_inactive_input(model, tmp_path):
    model.export(tmp_path / "wing.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "wing.c", "-o", "wing.so", "-lm"], cwd=tmp_path, check=True)
    assert "only when tip == 'winglet'" in "".join(p.read_text() for p in tmp_path.glob("wing.[ch]"))
    for point in ([10, 0, 5], [10, 0, np.nan], [10, 1, 5], [10, 2, 80]):
        result = (ctypes.c_double * 1)()
        ctypes.CDLL(tmp_path / "wing.so").wing((ctypes.c_double * 3)(*point), result)
        assert result[0] == pytest.approx(model.predict(np.array([point], dtype=float))[0, 0], rel=1e-7)


def test_an_exported_table_and_the_report_ignore_an_inactive_input(model, tmp_path):
    from lofty.report.page import write_report

    model.export(tmp_path / "wing.csv", grid={"span": [9, 11], "cant": [0, 45, 90]})
    spreads = pd.read_csv(tmp_path / "wing.csv", comment="#").groupby(["tip", "span"]).CD.std()
    assert spreads["plain"].max() < 1e-9 < 0.1 < spreads["winglet"].min()
    write_report(model, tmp_path / "report.html")
    assert "with an effect only when tip" in (tmp_path / "report.html").read_text()


def test_a_search_keeps_to_constraints_on_choices_and_leaves_inactive_inputs_blank(tmp_path):
    rules = ["tip != 'winglet' or span <= 11", "cant >= 60"]
    study = lofty.Study(BOUNDS, ["CD"], ["high"], constraints=rules, path=tmp_path, minimize="CD")
    study.run(wing, 14)
    table = pd.read_csv(tmp_path / "runs.csv")
    winglets = table[table.tip == "winglet"]
    assert table.cant.notna().tolist() == (table.tip == "winglet").tolist()
    assert winglets.span.max() <= 11 and winglets.cant.min() >= 60 and len(winglets) < 14
    assert study.best().CD[0] == pytest.approx(10 / 11, abs=0.03)
    assert study.tell(tmp_path / "runs.csv") == 0


def test_no_setting_is_run_twice_and_a_blank_settles_its_run():
    bounds = {"tip": BOUNDS["tip"], "cant": {"values": [0, 45, 90], "when": "tip == 'winglet'"}}
    study = lofty.Study(bounds, ["CD"], ["high"], method="hk")
    points = study.ask(5)
    study.tell(points.assign(cant=points.cant.where(points.tip == "winglet")), np.arange(5))
    assert sorted(study.table().query("status == 'ok'").tip) == ["fence", "plain", *["winglet"] * 3]
    with pytest.raises(lofty.DataError, match="only 0 of the settings"):
        study.ask(1)


def test_a_narrow_region_may_depend_on_a_choice_that_is_held():
    rules = ["span <= 8.01 + 0.02 * (tip == 'winglet')"]
    study = lofty.Study(BOUNDS, ["CD"], ["high"], constraints=rules, method="hk")
    assert 8.01 < study.ask(8, fix={"tip": "winglet"}).span.max() <= 8.03
    assert study.ask(4, fix={"tip": "plain"}).span.max() <= 8.01


def test_a_condition_is_not_lifted_over_runs_that_lack_the_input(runs, tmp_path):
    lofty.Study(BOUNDS, ["CD"], method="hk", path=tmp_path).tell(runs)
    with pytest.raises(lofty.DataError, match="cant has an effect in run 1"):
        lofty.Study(BOUNDS | {"cant": (0, 90)}, ["CD"], method="hk", path=tmp_path)


def test_a_choice_is_added_with_an_input_of_its_own(runs, tmp_path):
    before = {"span": (8, 12), "tip": {"choices": ["plain", "fence"]}}
    lofty.Study(before, ["CD"], method="hk", path=tmp_path).tell(runs[runs.cant.isna()])
    table = lofty.Study(BOUNDS, ["CD"], method="hk", path=tmp_path).run(wing, 24).table()
    assert table.CD.tolist() == [wing(point)["CD"] for point in table.to_dict("records")]


@pytest.mark.parametrize(
    ("keys", "was", "corrected"),
    [({"bounds": (4, 11)}, 9, 8), ({"choices": ["free", "tripped"]}, "free", "tripped")],
)
def test_an_input_is_added_to_a_study_that_has_runs(tmp_path, keys, was, corrected):
    def study(**more):
        return lofty.Study({"a": (0, 1), "new": keys | more}, ["y"], method="hk", path=tmp_path)

    old = lofty.Study({"a": (0, 1)}, ["y"], method="hk", path=tmp_path).run(lambda p: {"y": p["a"]}, 5)
    table, waiting = old.table(), old.ask(1)
    with pytest.raises(lofty.DataError, match="with `was`"):
        study()
    assert study(was=was).table().new.tolist() == [was] * 6
    assert study(was=was).tell(table) == 0
    assert study(was=was).tell({"a": waiting[:, 0], "y": [0.5]}) == 1
    assert study(was=corrected).table().new.tolist() == [corrected] * 6
    assert study().table().new.tolist() == [corrected] * 6
    assert study().table().status.tolist() == ["ok"] * 6


def test_was_does_not_stand_in_for_a_value_that_was_asked_for():
    study = lofty.Study({"a": (0, 1), "Ncrit": {"bounds": (4, 11), "was": 9}}, ["y"], method="hk")
    points = study.ask(2, candidates=[[0.314, 5], [0.628, 5]])
    with pytest.raises(lofty.DataError, match="do not give its Ncrit"):
        study.tell({"a": points[:, 0], "y": [1, 2]})
    with pytest.raises(lofty.DataError, match="Ncrit"):
        study.tell({"a": [0.1, 0.2], "Ncrit": [5, "five"], "y": [1, 2]})
    assert study.table().status.tolist() == ["pending"] * 2
    with pytest.warns(lofty.DataWarning, match="1 of the new runs give no Ncrit"):
        study.tell({"a": [1.0], "y": [1]})


@pytest.mark.parametrize(
    ("ends", "step", "count"), [((0, 1), 0.3, 4), ((1 / 3, 2), 0.5, 4), ((0, 2 / 3), 1 / 3, 3)]
)
def test_the_first_and_last_step_can_be_run_whatever_their_rounding(ends, step, count):
    study = lofty.Study({"a": {"bounds": ends, "step": step}}, ["y"], method="hk")
    assert np.sort(study.ask(count)[:, 0]) == pytest.approx(ends[0] + step * np.arange(count))
