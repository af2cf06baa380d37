import functools

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from typer.testing import CliRunner

import lofty
from lofty.cli.app import app
from lofty.paper.claims import CLAIMS, judged_claims, paired_ratio
from lofty.paper.experiments import EXPERIMENTS
from lofty.paper.forrester import PAIRS
from lofty.paper.problems import get_problem
from lofty.paper.reproduce import reproduce
from lofty.paper.scoring import ALONE, POOLED, RESCALED, baselines, score_table, scores
from lofty.paper.trials import Trial

pytestmark = pytest.mark.xdist_group("reproduce")


@pytest.fixture(scope="module", autouse=True)
def _each_study_is_run_once():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trial, "model", functools.cache(Trial.model))
        yield


def test_scores_match_scikit_learn():
    true, predicted = np.random.default_rng(0).normal(size=(2, 30))
    found = scores(np.append(true, 9), np.append(predicted, np.nan))
    assert found["r2"] == pytest.approx(metrics.r2_score(true, predicted))
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(true, predicted))
    assert found["mre"] == pytest.approx(metrics.mean_absolute_percentage_error(true, predicted))


def test_pooling_flatters_even_a_constant():
    true = np.random.default_rng(0).normal([0.5, 0.013], [0.05, 0.0003], (50, 2))
    r2 = score_table(["CL", "CD"], true, {"constant": 0 * true + true.mean(axis=0)}).set_index("output")["r2"]
    assert r2[["CL", "CD"]].tolist() == pytest.approx([0, 0])
    assert r2[POOLED] > 0.97


def test_the_rescaled_baseline_is_a_straight_line_that_skips_failed_runs():
    found = baselines(np.array([[1.0], [2], [np.nan]]), np.array([[5.0], [7], [99]]), np.array([[10.0]]))
    assert (found[ALONE].item(), found[RESCALED].item()) == pytest.approx((10, 23))


def test_the_forrester_pairs_have_their_known_values():
    x = np.array([0, 0.757249, 1])
    assert PAIRS["forrester-usual"][1](x) == pytest.approx([3.02721, -6.02074, 15.82973], abs=1e-5)
    assert PAIRS["forrester-usual"][0](x)[[0, 2]] == pytest.approx([-8.486395, 7.914866], abs=1e-5)
    assert PAIRS["forrester"][1](x)[[0, 2]] == pytest.approx([2.77721, 16.07973], abs=1e-5)


def test_noise_has_the_size_asked_for_and_repeats():
    problem = get_problem("forrester", noise=0.5)
    first, again = ([problem.solvers["high"]({"x": x})["y"] for x in problem.test_x[:, 0]] for _ in range(2))
    assert first == again
    assert np.std(first - problem.test_y[:, 0]) == pytest.approx(0.5, rel=0.15)


def test_the_paired_interval_matches_scipy_and_pairs_by_seed():
    better, worse = map(pd.Series, np.random.default_rng(0).lognormal(size=(2, 12)))
    expected = stats.ttest_rel(np.log(better), np.log(worse)).confidence_interval()
    assert paired_ratio(better, worse[::-1])[1:] == pytest.approx(np.exp(expected))


@pytest.mark.parametrize(("factor", "verdict"), [(0.5, "confirmed"), (1, "noise"), (2, "contradicted")])
def test_verdicts(factor, verdict):
    errors = {"mse": np.array([1, 10, 100, 1000]), "atl": factor * np.array([1.1, 9, 110, 900])}
    rows = (
        pd.DataFrame(errors)
        .rename_axis("seed")
        .reset_index()
        .melt("seed", var_name="setting", value_name="error")
    )
    [[claim, judged]] = judged_claims(rows.assign(case="wing", output="CL", sweep="method")).to_numpy()
    assert (claim, judged.split()[-1]) == ("atl beats mse", verdict)


def test_every_claim_is_about_settings_that_are_run():
    run = {setting[:2] for experiment in EXPERIMENTS.values() for setting in experiment.settings}
    run |= {("method", ALONE), ("method", RESCALED)}
    assert {(claim.sweep, side) for claim in CLAIMS for side in (claim.better, claim.worse)} <= run


def test_sweeps_set_one_weight_and_share_the_default_trials():
    options = {
        s[:2]: s.options for name in ("loss-weights", "criterion-weights") for s in EXPERIMENTS[name].settings
    }
    assert options["mmd weight", "0.2"] is options["diversity weight", "0.33"] is None
    assert options["mmd weight", "0"].loss == lofty.LossWeights(mmd=0)
    assert list(vars(options["consistency weight", "0.8"].criterion).values()) == pytest.approx(
        [0.1, 0.1, 0.8]
    )


def test_a_trial_spends_the_budgets_in_the_paper_s_rounds():
    cheap, expensive = Trial("forrester", "atl", 0).model().data.levels
    assert len(cheap) == 500
    assert np.unique(expensive.round, return_counts=True)[1].tolist() == [2] * 5


def test_atl_beats_its_baselines_on_the_usual_forrester_pair_and_the_paper_on_its_own():
    def medians(case, method, metric):
        return (
            pd.concat(Trial(case, method, seed).scores() for seed in range(5))
            .groupby("method")[metric]
            .median()
        )

    errors = medians("forrester-usual", "atl", "error")
    assert errors["atl"] < min(
        errors[ALONE], errors[RESCALED], medians("forrester-usual", "mse", "error")["mse"]
    )
    assert medians("forrester", "atl", "r2")["atl"] > 0.986


def test_the_command_writes_tables_figures_and_a_page(tmp_path):
    arguments = ["forrester", "--repeats", "2", "--method", "atl", "--method", "hk", "--jobs", "1"]
    result = CliRunner().invoke(
        app, ["reproduce", *arguments, "--out", str(tmp_path)], catch_exceptions=False
    )
    assert result.stdout.strip() == str(tmp_path / "index.html")
    rows = pd.read_csv(tmp_path / "forrester.csv")
    assert rows["setting"].value_counts().to_dict() == dict.fromkeys(["atl", "hk", ALONE, RESCALED], 4)
    mean = rows.query("case == 'forrester' and setting == 'atl'")["r2"].mean()
    page = (tmp_path / "index.html").read_text(encoding="utf-8")
    for expected in ("0.965", f"{mean:.4g}", "atl beats hk", "forrester.png", "forrester-predictions.png"):
        assert expected in page
    assert f"| atl | r2 | 0.965 | {mean:.4g} |" in (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in tmp_path.glob("*.png"))


def test_workers_give_the_same_scores_and_a_second_call_only_fills_the_gaps(tmp_path):
    def run(jobs):
        progress = []
        reproduce(
            tmp_path, ["uav"], repeats=2, methods=["hk"], jobs=jobs, on_progress=lambda *p: progress.append(p)
        )
        return progress, pd.read_csv(tmp_path / "uav.csv").drop(columns="seconds")

    progress, parallel = run(2)
    assert progress == [(0, 2), (1, 2), (2, 2)]
    Trial("uav", "hk", 1).path(tmp_path).unlink()
    progress, resumed = run(1)
    assert progress == [(1, 2), (2, 2)]
    pd.testing.assert_frame_equal(parallel, resumed)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"names": ["wing"]}, "no experiment 'wing'"),
        ({"methods": ["gp"]}, "no method 'gp'"),
        ({"names": ["pool-size"], "methods": ["hk"]}, "do not use hk"),
        ({"repeats": 0}, "repeats"),
        ({"jobs": 0}, "jobs"),
        ({"noise": float("nan")}, "noise"),
    ],
)
def test_bad_arguments_are_named_before_anything_is_written(tmp_path, arguments, named):
    with pytest.raises(lofty.DataError, match=named):
        reproduce(tmp_path / "out", **arguments)
    assert not any(tmp_path.iterdir())
