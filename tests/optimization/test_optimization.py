from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import ndtri

import lofty
from lofty.data.runs import Dataset
from lofty.space.space import Space
from lofty.surrogate.sensitivity import sobol_indices

BOUNDS = {"alpha": (-5, 10), "camber": (0, 4), "Re": (1e5, 1e7, "log")}
SPREAD = np.array([0.02, 0.001])


@dataclass
class Wing:
    """A model in closed form, whose optima can be worked out by hand."""

    constraints: tuple = ()

    @property
    def data(self):
        return Dataset(Space.from_bounds(BOUNDS, self.constraints), ("CL", "CD"), (), ())

    def predict(self, x):
        alpha, camber, re = x.T
        return np.c_[0.1 * (alpha + camber), 1e-4 * (alpha**2 + 3 * camber**2) + 10 / re**0.5]

    def gradient(self, x):
        return np.array([[[0.1, 0.1, 0], [2e-4 * a, 6e-4 * c, -5 / re**1.5]] for a, c, re in x])

    def interval(self, x, level):
        half = ndtri((1 + level) / 2) * SPREAD
        return self.predict(x) - half, self.predict(x) + half


@pytest.mark.parametrize("constraint", ["CL >= 0.6", "cl == 0.6", "0.6 <= CL <= 2"])
def test_least_drag_for_a_lift(constraint):
    best = lofty.optimize(Wing(), minimize="CD", subject_to=constraint)
    assert best.inputs == pytest.approx({"alpha": 4.5, "camber": 1.5, "Re": 1e7}, rel=1e-3)
    assert best.at_bounds == ("Re",)
    assert best.outputs["CL"] == pytest.approx((0.6, 0.6 - 1.96 * 0.02, 0.6 + 1.96 * 0.02), rel=1e-5)
    assert best.objective == best.outputs["CD"]


def test_endurance_though_it_is_undefined_for_negative_lift():
    best = lofty.optimize(Wing(), maximize="CL**1.5 / CD", fix={"camber": 0, "re": 1.6e7})
    assert best.inputs["alpha"] == pytest.approx((3 * 0.0025 / 1e-4) ** 0.5, rel=1e-3)
    assert best.objective.lower < best.objective.value < best.objective.upper


def test_the_best_of_many_basins():
    best = lofty.optimize(
        Wing(),
        minimize="(alpha - 7)**2 / 50 - cos(2 * pi * alpha) - cos(2 * pi * camber) + (camber - 1)**2 / 9",
    )
    assert [best.inputs["alpha"], best.inputs["camber"]] == pytest.approx([7, 1], abs=1e-3)


def test_confidence_backs_off_by_the_one_sided_quantile():
    best = lofty.optimize(Wing(), minimize="CD", subject_to=["CL >= 0.6"], confidence=0.95)
    assert best.outputs["CL"].value == pytest.approx(0.6 + 1.64485 * 0.02, rel=1e-5)


def test_conditions_share_a_shape_and_keep_the_studys_constraints():
    problem = {
        "minimize": "cruise.CD + climb.CD",
        "subject_to": ["cruise.CL == 0.4", "climb.CL == 1.2"],
        "conditions": {"cruise": {"Re": 4e6, "alpha": None}, "climb": {"Re": 1e6}},
    }
    np.testing.assert_allclose(
        lofty.optimize(Wing(), **problem).points, [[2, 2, 4e6], [10, 2, 1e6]], rtol=1e-3
    )
    limited = lofty.optimize(Wing(("alpha - camber <= 6",)), **problem)
    assert limited.inputs == pytest.approx(
        {"cruise.alpha": 1, "camber": 3, "cruise.Re": 4e6, "climb.alpha": 9, "climb.Re": 1e6}, rel=1e-4
    )


def test_nothing_feasible_is_said_with_the_nearest_miss():
    with pytest.raises(lofty.Infeasible, match=r"alpha=10, camber=4.*'CL >= 2' by 0.6"):
        lofty.optimize(Wing(), minimize="CD", subject_to="CL >= 2")
    with pytest.raises(lofty.Infeasible, match="has no value"):
        lofty.optimize(Wing(), minimize="log(-CD)")


def test_every_input_may_be_fixed():
    best = lofty.optimize(Wing(), minimize="CD", fix={"alpha": 0, "camber": 0, "Re": 1e6})
    assert best.objective.value == pytest.approx(0.01)


@pytest.mark.parametrize(
    "problem",
    [{}, {"minimize": "CD", "maximize": "cd"}, {"minimize": ["CD", "CL", "Re", "alpha"]},
     {"minimize": "2"}, {"minimize": "CD", "fix": {"CL": 1}},
     {"minimize": "CD", "fix": {"Re": "high"}}, {"minimize": "CD", "confidence": 95},
     {"minimize": "CD", "subject_to": "CL"}],
)  # fmt: skip
def test_bad_problems(problem):
    with pytest.raises(lofty.DataError):
        lofty.optimize(Wing(), **problem)


def test_a_front_of_drag_against_lift_is_the_closed_form_and_evenly_spread():
    front = lofty.optimize(Wing(), minimize="CD", maximize="CL", fix={"Re": 1e6}).table()
    assert (front.CL.iloc[0], front.CL.iloc[-1]) == pytest.approx((0, 1.4), abs=0.01)
    inside = front[front.alpha < 10]
    np.testing.assert_allclose(inside.CD, 0.01 + 0.0075 * inside.CL**2, rtol=1e-4)
    assert len(front) >= 30
    assert 0 < np.diff(front.CL).min() <= np.diff(front.CL).max() < 0.12


def test_a_concave_front_of_three_objectives_keeps_its_constraint():
    ball = "alpha**2 + camber**2 + log10(Re)**2 >= 49"
    front = lofty.optimize(Wing(("alpha >= 0",)), minimize=["alpha", "camber", "log10(Re)"], subject_to=ball)
    corners = front.table()[["alpha", "camber", "log10(Re)"]].to_numpy()
    np.testing.assert_allclose(np.linalg.norm(corners, axis=1), 7, rtol=1e-5)
    assert len(front) >= 60
    assert np.ptp(corners, axis=0) == pytest.approx([24**0.5, 4, 2], abs=0.05)


def test_objectives_that_agree_have_one_design_and_impossible_ones_none():
    assert len(lofty.optimize(Wing(), minimize=["CD", "alpha**2"], fix={"Re": 1e6})) == 1
    with pytest.raises(lofty.Infeasible, match=r"by 0\.6"):
        lofty.optimize(Wing(), minimize=["CD", "camber"], subject_to="CL >= 2")


def test_sobol_indices_of_the_ishigami_function():
    def ishigami(unit):
        a, b, c = (2 * np.pi * unit - np.pi).T
        return np.c_[1e9 + np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a), np.ones(len(a))]

    alone, total = sobol_indices(ishigami, 3)
    np.testing.assert_allclose(alone, [[0.314, 0.442, 0], [0, 0, 0]], atol=0.03)
    np.testing.assert_allclose(total, [[0.558, 0.442, 0.244], [0, 0, 0]], atol=0.03)
