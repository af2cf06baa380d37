"""Answers, against closed forms."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import lofty
from lofty.answers.distributions import as_text, distribution
from lofty.answers.line_search import LineSearch
from lofty.answers.uncertainty import Uncertainty
from lofty.cli.app import app
from lofty.space.expression import Statistic
from lofty.space.parsing import parse

pytestmark = pytest.mark.filterwarnings("ignore:Some points")
BOUNDS = {"alpha": (-2, 18), "mach": (0.2, 0.8)}


def aircraft(x):
    """Lift peaks at alpha = 15 - 5 mach, and the moment is 0 at alpha = 4 + 2 mach."""
    alpha, mach = x.T
    lift = (1.5 - mach / 2) * np.sin(np.pi / 2 * alpha / (15 - 5 * mach))
    return np.c_[lift, 0.02 + 0.05 * lift**2, 0.02 * (4 + 2 * mach - alpha)]


def fitted(rows, scatter=0.0):
    rng = np.random.default_rng(0)
    x = stats.qmc.scale(stats.qmc.LatinHypercube(2, seed=0).random(rows), *np.transpose([*BOUNDS.values()]))
    y = aircraft(x) + scatter * rng.normal(size=(rows, 3)) * [1, 0.05, 1]
    return lofty.fit(pd.DataFrame(np.c_[x, y], columns=[*BOUNDS, "CL", "CD", "Cm"]), bounds=BOUNDS)


@pytest.fixture(scope="module")
def model():
    return fitted(50)


@pytest.fixture(scope="module")
def noisy():
    return fitted(60, scatter=0.03)


@pytest.mark.parametrize(
    ("expression", "question", "truth"),
    [
        ("CL / CD", {"at": {"alpha": 12.5, "mach": 0.5}}, 1.25 / (0.02 + 0.05 * 1.25**2)),
        ("-dCm_dalpha / dCL_dalpha", {"at": {"alpha": 0, "mach": 0.5}}, 0.02 / (1.25 * np.pi / 25)),
        ("alpha", {"at": {"mach": 0.5}, "where": "Cm == 0"}, 5),
        ("mach", {"at": {"alpha": 5.2}, "where": "Cm = 0"}, 0.6),
        ("alpha", {"at": {"mach": 0.5}, "where": "dCL_dalpha == 0"}, 12.5),
        ("alpha", {"at": {"mach": 0.4}, "peak": "CL"}, 13),
        ("CL", {"at": {"mach": 0.4}, "peak": "CL"}, 1.3),
        ("mean(Cm)", {"at": {"mach": 0.5}, "uncertain": {"alpha": stats.uniform(6, 4)}}, -0.06),
        ("std(Cm)", {"at": {"mach": 0.5, "alpha": 5}, "tolerances": {"alpha": 1, "mach": 0.05}}, 0.0201),
        ("quantile(Cm, 0.05)", {"at": {"mach": 0.5}, "uncertain": {"alpha": "normal(5, 1)"}}, -0.0329),
        ("probability(Cm >= 0)", {"at": {"mach": 0.5}, "uncertain": {"alpha": stats.norm(8, 1)}}, 0.00135),
        (
            "probability(-0.02 < Cm < 0.02)",
            {"at": {"mach": 0.5}, "uncertain": {"alpha": stats.Normal(mu=5)}},
            0.6827,
        ),
        ("std(alpha)", {"where": "Cm == 0", "uncertain": {"mach": stats.norm(0.5, 0.05)}}, 0.1),
        ("mean(CL)", {"peak": "CL", "uncertain": {"mach": "uniform(low=0.3, high=0.5)"}}, 1.3),
    ],
)
def test_each_kind_of_answer_meets_its_closed_form(model, expression, question, truth):
    found = model.answer(expression, **question)
    assert found.value == pytest.approx(truth, rel=0.02)
    assert found.lower <= found.value <= found.upper
    assert found.upper - found.lower < 0.2 * abs(truth)
    assert 0.99 < found.chance <= 1


def test_the_interval_of_an_output_is_that_of_its_true_value(noisy):
    at = {"alpha": 4.0, "mach": 0.7}
    found = noisy.answer("Cm", at, level=0.9)
    lower, upper = (end[0, 2] for end in noisy.interval(at, 0.9, noise=False))
    assert found.value == pytest.approx(noisy.predict(at)[0, 2])
    assert (found.lower, found.upper) == pytest.approx((lower, upper), abs=0.1 * (upper - lower))


def test_scatter_leaves_a_stable_aircraft_stable_and_widens_its_trim(noisy):
    assert noisy.answer("dCm_dalpha", {"alpha": 5, "mach": 0.5}).upper < 0
    trim = noisy.answer("alpha", {"mach": 0.5}, where="Cm == 0")
    moment = noisy.answer("Cm", {"mach": 0.5, "alpha": trim.value})
    assert moment.value == pytest.approx(0, abs=1e-8)
    assert trim.upper - trim.lower == pytest.approx((moment.upper - moment.lower) / 0.02, rel=0.3)


def test_a_root_that_may_not_exist_is_said_to_be_so(noisy):
    never = noisy.answer("alpha", {"mach": 0.5}, where="CL == 9")
    assert never.chance == 0 and np.isnan(never.value) and "no draw" in str(never)
    edge = noisy.predict({"alpha": 18, "mach": 0.5})[0, 2]
    perhaps = noisy.answer("alpha", {"mach": 0.5}, where=f"Cm == {edge}")
    assert 0.35 < perhaps.chance < 0.65 and "may not exist" in str(perhaps)


def test_the_first_of_several_roots_is_given_and_a_pole_is_none(model):
    found = model.answer("alpha", {"mach": 0.5}, where="CL == 1.1")
    assert found.value < 12.5 and "2 places" in str(found)
    beyond_a_pole = model.answer("alpha", {"mach": 0.5}, where="1 / Cm == -10")
    assert beyond_a_pole.value == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize("nodes", [33, 64, 257])
@pytest.mark.parametrize("is_peak", [False, True])
def test_no_answer_depends_on_the_nodes(nodes, is_peak):
    x = np.linspace(0, 1, nodes)[:, None]
    places = np.array([0.1, 0.31, 0.5, 0.9])
    y = np.cos(3 * (x - places)) if is_peak else np.sin(3 * (x - places))
    table = np.stack([x + 0 * y, y], axis=-1)
    assert LineSearch(0, parse("y", ["x", "y"]), is_peak).first(table)[:, 0] == pytest.approx(
        places, abs=1e-4
    )


def test_a_table_of_points_gives_a_table(model):
    table = model.answer("CL", pd.DataFrame({"mach": [0.3, 0.6], "run": [1, 2]}, index=[7, 9]), peak="CL")
    assert list(table) == ["mach", "value", "lower", "upper", "chance", "notes"]
    assert table.value.to_dict() == pytest.approx({7: 1.35, 9: 1.2}, rel=0.01)
    assert table.upper[9] == model.answer("CL", {"mach": 0.6}, peak="CL").upper


@pytest.mark.parametrize(
    ("condition", "share"), [("alpha >= 3", 0.4), ("alpha > 3", 0.2), ("not alpha > 3", 0.8)]
)
def test_a_probability_counts_ties_as_its_condition_says(model, condition, share):
    found = model.answer(f"probability({condition})", {"mach": 0.5}, uncertain={"alpha": stats.randint(0, 5)})
    assert found.value == pytest.approx(share, abs=0.002)


def test_the_sampling_error_of_a_mean_over_bounded_inputs_is_slight(model):
    uniform = {"alpha": stats.uniform(0, 1), "mach": stats.uniform(0, 1)}
    uncertainty = Uncertainty.of(model.data.space, uniform, None)
    for seed in range(5):
        offsets, weights = uncertainty.samples(4096, [Statistic("mean", parse("1", []))], seed)
        assert weights @ np.exp(offsets.sum(axis=1)) == pytest.approx(4 * np.sinh(0.5) ** 2, abs=2e-5)


def test_a_probability_keeps_its_range_within_an_expression(noisy):
    question = {"at": {"alpha": 5, "mach": 0.5}, "tolerances": {"alpha": 0.01, "mach": 0.01}}
    edge = noisy.predict(question["at"])[0, 2]
    for condition in (f"Cm > {edge + 1e-4}", f"Cm < {edge + 1e-4}"):
        found = noisy.answer(f"100 * probability({condition})", **question)
        assert 0 <= found.lower < 2 and 98 < found.upper <= 100


def test_cases_without_a_value_are_counted(model):
    found = model.answer("probability(sqrt(Cm) > 0)", {"mach": 0.5}, uncertain={"alpha": stats.norm(4, 1)})
    assert float(re.search(r"no value in (\S+) %", str(found))[1]) == pytest.approx(15.9, abs=0.3)
    edge = model.predict({"alpha": 5, "mach": 0.5})[0, 0]
    assert "left out" in str(model.answer(f"sqrt(CL - {edge})", {"alpha": 5, "mach": 0.5}))
    assert not model.answer("sqrt(CL)", {"alpha": 5, "mach": 0.5}).notes


def test_a_line_outside_the_data_is_warned_of_even_without_a_root(model):
    with pytest.warns(lofty.ExtrapolationWarning, match="mach"):
        model.answer("alpha", {"mach": 1.5}, where="CL == 1000")


def test_an_input_that_has_an_effect_only_sometimes():
    bounds = {"flap": (0, 20), "gap": {"bounds": (0, 1), "when": "flap > 10"}}
    flap, gap = stats.qmc.LatinHypercube(2, seed=0).random(30).T * [[20], [1]]
    runs = pd.DataFrame({"flap": flap, "gap": gap, "CL": np.where(flap > 10, gap, 0.5)})
    model = lofty.fit(runs, bounds=bounds)
    found = model.answer("mean(CL)", {"flap": 9.999, "gap": 0.9}, tolerances={"flap": 1})
    assert found.value == pytest.approx(0.7, abs=0.01)
    with pytest.raises(lofty.DataError, match="gap has an effect only when flap > 10"):
        model.answer("gap", {"flap": 5}, where="CL == 0.7")


def test_the_share_outside_the_bounds_is_given(model):
    with pytest.warns(lofty.ExtrapolationWarning, match=r"15.9 % of the distribution of alpha"):
        model.answer("mean(Cm)", {"mach": 0.5}, uncertain={"alpha": stats.norm(17, 1)})
    with pytest.warns(lofty.ExtrapolationWarning, match=r"50 % of the tolerance of mach"):
        model.answer("mean(Cm)", {"mach": 0.8, "alpha": 3}, tolerances={"mach": 0.01})
    with warnings.catch_warnings(action="error"):
        model.answer("mean(Cm)", {"mach": 0.5}, uncertain={"alpha": stats.norm(8, 3)})


@pytest.mark.parametrize(
    ("expression", "question", "message"),
    [
        ("CL", {"at": {"mach": 0.5}}, "No value is given for alpha"),
        ("CL", {"at": {"mach": 0.5, "alhpa": 1}}, "Did you mean 'alpha'"),
        ("CL", {"at": {"mach": "fast", "alpha": 1}}, "fast"),
        ("CL", {"peak": "CL"}, "not given: alpha, mach"),
        ("CL", {"at": {"mach": 0.5, "alpha": 1}, "peak": "CL"}, "all are given"),
        ("CL", {"at": {"mach": 0.5}, "where": "Cm > 0"}, "one equation"),
        ("CL", {"at": {"mach": 0.5}, "where": "Cm == 0", "peak": "CL"}, "either"),
        ("mean(CL)", {"at": {"mach": 0.5, "alpha": 1}}, "none is given"),
        ("CL", {"at": {"mach": 0.5}, "uncertain": {"alpha": "norm(4, 1)"}}, "only within mean"),
        ("mean(std(CL))", {"at": {"mach": 0.5}, "uncertain": {"alpha": "norm(4, 1)"}}, "within another"),
        ("quantile(CL, 5)", {"at": {"mach": 0.5}, "uncertain": {"alpha": "norm(4, 1)"}}, "Cannot read the"),
        ("mean(CL)", {"at": {"mach": 0.5}, "uncertain": {"mach": "norm(4, 1)"}}, "both given and"),
        ("mean(CL)", {"at": {"mach": 0.5, "alpha": 1}, "tolerances": {"mach": -1}}, "standard deviation"),
    ],
)
def test_a_bad_question_names_its_fault(model, expression, question, message):
    with pytest.raises(lofty.DataError, match=message):
        model.answer(expression, **question)


@pytest.mark.parametrize(
    "given",
    ["uniform(4, 7)", "norml(0, 1)", "norm(0, -1)", "norm(1, 2, 3)", "print(1)", "norm", 4, stats.norm],
)
def test_an_unclear_distribution_is_refused(given):
    with pytest.raises(lofty.DataError, match="Ncrit"):
        distribution("Ncrit", given)


@pytest.mark.parametrize(
    "given",
    [stats.uniform(4, 7), stats.beta(2, b=3, scale=2), stats.poisson(3, 1), stats.truncnorm(-np.inf, 1)],
)
def test_a_distribution_survives_as_text(given):
    assert distribution("x", as_text(given)).ppf([0.1, 0.8]) == pytest.approx(given.ppf([0.1, 0.8]))


def test_the_command_answers_at_a_point_and_for_a_table(model, tmp_path):
    saved = tmp_path / "model.npz"
    model.save(saved)
    out = tmp_path / "out.csv"

    def asked(*words):
        result = CliRunner().invoke(app, ["answer", str(saved), *words, "-o", str(out)])
        assert result.exit_code == 0, result.output
        return pd.read_csv(out)

    assert asked("-dCm_dalpha * cos(0)", "--at", "alpha=4,mach=0.7").value[0] == pytest.approx(0.02, rel=0.01)
    both = asked("mean(Cm)", "--uncertain", "alpha=normal(6, 1), mach=uniform(low=0.4, high=0.6)")
    assert both.value[0] == pytest.approx(-0.02, rel=0.01)
    least = [asked("CD", "--at", "mach=0.5", "--peak", "-CD", "--seed", seed) for seed in "01"]
    assert least[0].value[0] == pytest.approx(0.02, abs=0.002) and least[0].upper[0] != least[1].upper[0]
    unclosed = CliRunner().invoke(app, ["answer", str(saved), "mean(Cm)", "--uncertain", "alpha=normal(6, 1"])
    assert "each uncertain input once" in unclosed.output + str(unclosed.exception)
    (tmp_path / "points.csv").write_text("Mach\n0.3\n0.6\n")
    points = ("--points", str(tmp_path / "points.csv"))
    assert list(asked("alpha", *points, "--where", "Cm == 0").value) == pytest.approx([4.6, 5.2], abs=0.01)
    assert list(asked("Cm", *points, "--at", "alpha=4.6").value) == pytest.approx([0, 0.012], abs=1e-3)
