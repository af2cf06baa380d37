"""Goals along a sweep. With CL = 0.1 (alpha + camber), the drag is a parabola in the lift."""

import numpy as np
import pandas as pd
import pytest

import lofty

BOUNDS = {"alpha": (-2, 16), "camber": (0, 4)}
ANGLES = np.arange(-2.0, 17, 2)


def drag(lift, camber):
    return 0.008 + 0.02 * (lift - 0.15 * camber) ** 2 + 2e-4 * camber**2


def polar(camber, lifts=None):
    """It stalls at 10 degrees, and loses its lift again."""
    attached = 0.1 * (np.minimum(ANGLES, 10) + camber) if lifts is None else lifts
    stall = np.maximum(ANGLES - 10, 0)
    table = pd.DataFrame({"alpha": ANGLES, "camber": camber, "CL": attached - 0.15 * stall})
    return table.assign(CD=drag(attached, camber) + 0.02 * stall, Cm=-0.01 * ANGLES)


def told(*polars, **goal):
    study = lofty.Study(BOUNDS, ["CL", "CD", "Cm"], sweep=["alpha"], **goal)
    for table in polars:
        study.tell(table)
    return study


@pytest.mark.parametrize("lift", [0.07, 0.53, 0.6, 1.13])
@pytest.mark.parametrize("relation", ["==", ">="])
def test_the_answer_is_the_row_at_that_lift_and_the_run_that_it_is_from(lift, relation):
    study = told(polar(0.1), polar(2.0), minimize="CD + 0.1 * CL", subject_to=f"CL {relation} {lift}")
    camber = min([2.0] + [0.1] * (lift < 1), key=lambda camber: drag(lift, camber))
    best = study.best().iloc[0]
    assert lift <= best.CL == pytest.approx(lift, abs=1e-12)
    alpha = 10 * lift - camber
    expected = {"alpha": alpha, "camber": camber, "CD": drag(lift, camber), "Cm": -0.01 * alpha}
    assert best[list(expected)].to_dict() == pytest.approx(expected, abs=1e-12)
    assert best.run == study.table().query("camber == @camber").run.iloc[0]


def test_a_parabola_in_the_lift_is_exact_where_the_lift_curve_bends():
    study = told(polar(1.0, np.tanh(0.1 * ANGLES)), minimize="CD", subject_to="CL == 0.45")
    assert study.best().CD[0] == pytest.approx(drag(0.45, 1.0), abs=1e-12)
    assert study.best().alpha[0] == pytest.approx(10 * np.arctanh(0.45), abs=0.03)
    assert "interpolated along the sweep" in study.standing().lines()[1]


def test_a_polar_that_stalls_just_short_of_the_lift_is_infeasible():
    with pytest.raises(lofty.Infeasible, match=r"alpha=10.*by 0\.001"):
        told(polar(1.0), minimize="CD", subject_to="CL == 1.101").best()


@pytest.mark.parametrize("lift", [0.7, 0.75])
def test_only_the_first_crossing_counts_even_if_the_second_is_better(lift):
    table = polar(0.0).round({"CL": 9})
    best = told(table.iloc[::-1], maximize="alpha", subject_to=f"CL == {lift}").best()
    assert best.alpha[0] == pytest.approx(10 * lift)


def test_a_held_angle_and_a_best_angle_may_lie_between_the_rows():
    held = told(polar(1.0), minimize="CD", fix={"alpha": 3.3}).best()
    assert (held.alpha[0], held.CD[0]) == pytest.approx((3.3, drag(0.43, 1.0)))
    glide = told(polar(0.0), maximize="CL / CD").best()
    assert glide.CL[0] == pytest.approx(np.sqrt(0.008 / 0.02), abs=1e-5)


def test_a_search_finds_the_least_drag_at_two_lifts():
    """The sum of the two drags is least at a camber of 3."""

    def solver(point):
        return polar(point["camber"]).to_dict("records")

    study = told(
        minimize="cruise.CD + climb.CD",
        subject_to=["cruise.CL == 0.45", "climb.CL == 0.85"],
        conditions={"cruise": {"alpha": None}, "climb": {"alpha": None}},
    )
    best = study.run(solver, 7).best()
    assert (list(best.condition), best.run.nunique()) == (["cruise", "climb"], 1)
    assert list(best.CL) == pytest.approx([0.45, 0.85], abs=1e-12)
    assert list(best.CD) == pytest.approx(drag(best.CL, best.camber).tolist(), abs=1e-12)
    assert best.CD.sum() < 1.02 * (drag(0.45, 3) + drag(0.85, 3))


def test_the_model_has_an_optimum_when_every_polar_reaches_the_lift():
    study = told(*map(polar, np.linspace(0, 4, 9)), minimize="CD", subject_to="CL == 0.5")
    optimum = study.best().attrs["optimum"]
    assert optimum["camber"] == pytest.approx(0.0015 / 0.00065, abs=0.3)
    assert optimum["CD"] == pytest.approx(drag(0.5, optimum["camber"]), rel=0.02)
