import base64
import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.report import panels, plots
from lofty.report.answers import answers
from lofty.report.findings import Findings
from lofty.report.page import write_report

SCRIPT, DOLLARS = "<script>alert(1)</script>", r"$\bad$ 迎角"


def runs(count, seed, bias=0.0):
    a, b = np.random.default_rng(seed).random((2, count))
    return pd.DataFrame({SCRIPT: a, DOLLARS: b, "=1+1": np.sin(7 * a) * (1 + bias) + 0.3 * b + bias})


@pytest.fixture(scope="module")
def model():
    return lofty.fit(runs(40, 0, 0.2), runs(9, 1), outputs="=1+1")


def test_the_page_is_whole_and_keeps_names_as_text(model, tmp_path):
    test = runs(30, 2)
    write_report(model, tmp_path / "report.html", test=test)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert SCRIPT not in page
    assert "&lt;script&gt;" in page
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(link.startswith("data:") for link in links)
    images = [
        ElementTree.fromstring(base64.b64decode(link.split(",")[1])) for link in links if "svg" in link[:20]
    ]
    assert len(images) == 6
    assert {SCRIPT, DOLLARS, "=1+1"} <= {text for image in images for text in image.itertext()}
    assert float(re.search("<b>± (.*?)</b>", page)[1]) == pytest.approx(model.assess()["=1+1"].rmse, rel=0.05)
    rmse = np.sqrt(np.mean((model.predict(test)["=1+1"] - test["=1+1"]) ** 2))
    assert float(re.search(r"test runs give ± (\S+)\. ", page)[1]) == pytest.approx(rmse, rel=0.05)
    assert "Yes" in page


def test_test_runs_that_contradict_the_stated_error_are_believed(model):
    accuracy = answers(Findings(model, runs(20, 2, bias=0.6)), 0)[0]
    assert accuracy.tone == "poor"
    assert "go by the test runs" in accuracy.reason


def test_only_an_output_over_decades_gets_a_log_axis():
    alpha = np.linspace(0.1, 20, 15)
    model = lofty.fit((alpha, np.c_[0.1 * alpha, 0.005 + 1e-4 * np.exp(0.4 * alpha)]), method="hk")
    for figure in (plots.slices(model), plots.parity(model)):
        assert [axes.get_yscale() for axes in figure.axes] == ["linear", "log"]


def test_a_test_of_the_fitted_runs_is_pointed_out(model):
    assert Findings(model, pd.concat([runs(9, 1), runs(5, 2)])).test_rows_seen == 9
    with pytest.raises(lofty.DataError, match="no column '=1\\+1'"):
        Findings(model, runs(5, 2).drop(columns="=1+1")).tested(0)


def test_failed_test_runs_do_not_count_against_the_model(model):
    test = runs(10, 2).assign(status="ok")
    test.loc[0, ["=1+1", "status"]] = 0.0, "failed"
    test.loc[1, "=1+1"] = -999
    assert Findings(model, test).tested(0).true.tolist() == test["=1+1"][2:].tolist()


def test_the_figures_show_the_models_own_values(model):
    along_a, _ = plots.slices(model, at={DOLLARS: 0.5}).axes
    cheap, expensive = (line for line in along_a.lines if line.get_marker() == "None")
    a = expensive.get_xdata()
    np.testing.assert_allclose(expensive.get_ydata(), model.predict({SCRIPT: a, DOLLARS: 0.5})[:, 0])
    np.testing.assert_allclose(cheap.get_ydata(), 1.2 * np.sin(7 * a) + 0.35, atol=0.05)
    assert plots.sensitivity(model).axes[0].patches[0].get_width() == pytest.approx(0.98, abs=0.03)
    points = np.vstack([line.get_xydata() for line in plots.parity(model).axes[0].lines[1:]])
    assert sorted(points[:, 1]) == sorted(model.held_out().mean[:, 0])
    figure = plots.learning_curve(model, pd.DataFrame({"runs": [5, 9], "=1+1": [0.2, 0.1]}))
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[5, 20], [9, 10]]
    figure.savefig(io.BytesIO())


@pytest.mark.parametrize(
    ("errors", "headline"),
    [([0.4, 0.1], "Probably"), ([0.2, 0.2], "Probably not"), ([0.1, 0.005], "Little to gain")],
)
def test_whether_more_runs_would_pay(errors, headline):
    x = np.linspace(0, 1, 12)
    findings = Findings(lofty.fit((x, x**2)), history=pd.DataFrame({"runs": [6, 12], "y": errors}))
    assert [answer.headline for answer in answers(findings, 0)[1:]] == ["There is none", headline]


def test_the_learning_curve_is_that_of_a_quarter_and_a_half_of_the_runs():
    model = lofty.fit(runs(32, 1), outputs="=1+1", method="hk")
    counts, errors = model.learning_curve()
    assert counts.tolist() == [8, 16, 32]
    assert errors[0, 0] > 3 * errors[2, 0] == 3 * model.errors()["=1+1"]


def test_a_wrong_run_is_named_first_and_sound_runs_are_not():
    cheap, expensive = runs(40, 0, 0.2), runs(20, 1)
    assert not Findings(lofty.fit(cheap, expensive, outputs="=1+1")).suspects
    expensive.loc[7, "=1+1"] += 0.5
    assert Findings(lofty.fit(cheap, expensive, outputs="=1+1")).suspects[0].row == 7


@pytest.mark.parametrize(
    "pattern", ["{} of a very long name", "a very long name, {}", "a very long {} name in all"]
)
def test_long_names_keep_distinct_labels(pattern):
    labels = panels.labels([pattern.format(number) for number in range(12)])
    assert len(set(labels)) == 12 and max(map(len, labels)) <= 16


def test_a_slow_report_shows_its_progress(model, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("lofty.progress.PATIENCE", 0)
    write_report(model, tmp_path / "report.html")
    assert "Plotting the evidence: 1 of 1" in capsys.readouterr().err


def test_one_run_a_constant_output_and_a_cheap_level_that_lacks_things(tmp_path):
    cheap = pd.DataFrame({"a": np.linspace(0, 1, 8), "CL": np.linspace(0, 1, 8) ** 2})
    expensive = pd.DataFrame({"a": [0.5], "b": [2.0], "CL": [0.4], "CD": [0.01]})
    write_report(lofty.fit(cheap, expensive, inputs=["a", "b"], outputs=["CL", "CD"]), tmp_path / "a.html")
    assert "Cross-validation needs three" in (tmp_path / "a.html").read_text(encoding="utf-8")
