"""The section on trim, stall and stability."""

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.report.findings import Findings
from lofty.report.flight import flight
from lofty.report.page import write_report

pytestmark = pytest.mark.filterwarnings("ignore:Some points")


def fitted(angle, lift, moment):
    alpha = np.linspace(-2, 18, 15)
    runs = pd.DataFrame({angle: alpha, lift: 1.2 * np.sin(np.pi * alpha / 28), moment: 0.02 * (4 - alpha)})
    return lofty.fit(runs, outputs=[lift, moment])


@pytest.mark.parametrize("names", [("alpha", "CL", "Cm"), ("AoA", "Cl", "CM"), ("alpha (deg)", "C_L", "C_m")])
def test_the_answers_are_those_of_the_formulas(names):
    rows = flight(Findings(fitted(*names)))["answers"]["rows"]
    slope = 1.2 * np.pi / 28
    expected = [slope, -0.02, 0.02 / slope, 4, 1.2, 14]
    assert [float(row[1].split()[0]) for row in rows] == pytest.approx(expected, rel=0.02)


def test_only_a_model_with_such_names_gets_the_section(tmp_path):
    assert flight(Findings(fitted("speed", "CL", "Cm"))) is None
    write_report(fitted("alpha", "CL", "Cm"), tmp_path / "report.html")
    assert "Stall angle" in (tmp_path / "report.html").read_text()


def test_an_angle_that_has_no_effect_at_the_pages_point_is_passed_over(monkeypatch):
    speed, alpha = np.random.default_rng(0).uniform(0, 10, (2, 15))
    runs = pd.DataFrame({"speed": speed, "alpha": alpha, "CL": alpha * (speed > 2)})
    model = lofty.fit(runs, bounds={"speed": (0, 10), "alpha": {"bounds": (0, 10), "when": "speed > 2"}})
    monkeypatch.setattr(Findings, "anchor", np.array([1.0, 5.0]))
    assert flight(Findings(model)) is None
