import contextlib

import numpy as np
import pytest
from scipy.signal import lfilter

from lofty import RunFailed
from lofty.solvers.convergence import settled
from lofty.solvers.results import ResultReader

STEPS = np.arange(400)
START = np.exp(-STEPS / 15)
NOISE = np.random.default_rng(0).normal(size=400)


def test_the_value_is_the_mean_of_the_window():
    assert settled({"CL": 0.5 + START + 1e-4 * (-1) ** STEPS})["CL"] == pytest.approx(0.5, abs=1e-9)


@pytest.mark.parametrize(
    "history",
    [0 * STEPS, 1e-7 * NOISE, 2e-5 + 1e-7 * NOISE, np.exp(-STEPS / 25), 5000 * START + 1e-4 * NOISE],
)
def test_an_output_that_has_settled_near_zero_passes(history):
    assert abs(settled({"CM": history})["CM"]) < 1e-4


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_a_drift_fails_in_any_unit(unit):
    with pytest.raises(RunFailed, match=r"CD moved by .*\(1.8\d* %\) over the last 100 rows"):
        settled({"CD": unit * 0.02 * (1 + 2e-4 * STEPS + START)})


@pytest.mark.parametrize(
    "history",
    [
        np.sin(STEPS),
        1 + 0.01 * np.sin(STEPS),
        np.r_[STEPS * 0 + 1, np.nan],
        STEPS * 0 + 1e93,
        [1, 1],
        np.r_[1e5, 0.01 * np.sin(STEPS)],
    ],
)
def test_oscillating_diverged_and_stunted_histories_fail(history):
    with pytest.raises(RunFailed):
        settled({"CL": history})


def test_real_histories(shared):
    folder, outputs = shared / "data/files", ["CL", "CD"]
    assert ResultReader("su2_history.csv").read(folder, outputs, ()) == pytest.approx(
        {"CL": 0.02453028, "CD": 0.00505073, "CL_std": 0, "CD_std": 0}, abs=1e-8
    )
    with pytest.raises(RunFailed, match="CD moved by"):
        ResultReader("openfoam_coefficient.dat").read(folder, ["CD"], ())
    with pytest.raises(RunFailed, match="not converged"):
        ResultReader("openfoam_forceCoeffs.dat").read(folder, outputs, ())


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"Inner_Iter",   "CD"   ,   "CMz"  \n', "{},  {},  0.1\n"),
        ("# Force coefficients\n# lRef : 1\n#\n# Time \tCd \tCMz\n", "{}\t{}\t0.1\n"),
    ],
    ids=["su2", "openfoam"],
)
def test_histories_of_our_own(tmp_path, header, row):
    def read(drags):
        (tmp_path / "history.dat").write_text(
            header + "".join(row.format(*pair) for pair in enumerate(drags))
        )
        return ResultReader("*.dat", {"CM": "CMz"}).read(tmp_path, ["CD", "CM"], ())

    assert read(0.02 + START) == pytest.approx({"CD": 0.02, "CM": 0.1, "CD_std": 0, "CM_std": 0}, abs=1e-9)
    for drags in (0.02 + START[:80], [0.02]):
        with pytest.raises(RunFailed, match="not converged"):
            read(drags)


@pytest.mark.parametrize("rows", [40, 49, 50, 60, 99, 100])
def test_a_run_that_converges_quickly_passes_whatever_its_length(rows):
    assert settled({"CL": 0.5 + 0.5 ** STEPS[:rows]})["CL"] == pytest.approx(0.5, abs=1e-6)


def test_the_history_of_openfoams_second_start_is_read(tmp_path):
    (folder := tmp_path / "postProcessing/forces/0").mkdir(parents=True)
    for name, drag in {"coefficient.dat": 9, "coefficient_0.dat": 0.02}.items():
        (folder / name).write_text("# Time Cd\n" + "".join(f"{step} {drag}\n" for step in range(9)))
    history = ResultReader("postProcessing/*/*/coefficient.dat")
    assert history.read(tmp_path, ["CD"], ()) == pytest.approx({"CD": 0.02, "CD_std": 0})


def test_two_force_objects_are_named_and_a_restart_is_not_one(tmp_path):
    def write(place, drag):
        (folder := tmp_path / "postProcessing" / place).mkdir(parents=True)
        (folder / "coefficient.dat").write_text("# Time Cd\n" + "".join(f"{n} {drag}\n" for n in range(9)))

    write("total/0", 9)
    write("total/500", 0.03)
    history = ResultReader("postProcessing/*/*/coefficient.dat")
    assert history.read(tmp_path, ["CD"], ())["CD"] == pytest.approx(0.03)
    write("wing/0", 0.02)
    with pytest.raises(RunFailed, match=r"total/500/coefficient.dat and postProcessing/wing/0/coeff"):
        history.read(tmp_path, ["CD"], ())


def test_an_unsteady_history_is_judged_over_its_time_steps(tmp_path):
    def read(lifts):
        rows = (
            f"{step},0,{inner},{lift + 0.5**inner}\n"
            for step, lift in enumerate(lifts)
            for inner in range(99)
        )
        (tmp_path / "history.csv").write_text('"Time_Iter","Outer_Iter","Inner_Iter","CL"\n' + "".join(rows))
        return ResultReader("history.csv").read(tmp_path, ["CL"], ())["CL"]

    assert read(0.4 + 0.3 ** STEPS[:40]) == pytest.approx(0.4)
    with pytest.raises(RunFailed, match="over the last 20 rows"):
        read(0.4 + 0.1 * np.sin(STEPS[:40]))


def test_a_real_unsteady_history(shared):
    with pytest.raises(RunFailed, match="not converged"):
        ResultReader("su2_unsteady.csv").read(shared / "data/awkward", ["CL", "CD"], ())


LONG = np.arange(20_000)


@pytest.mark.parametrize(
    "history",
    [
        1 + 0.18 * LONG / 20_000,
        1 + 0.05 * np.cos(2 * np.pi * (LONG + 25) / 2000),
        1 + 0.05 * np.cos(2 * np.pi * (LONG + 25) / 625) + np.exp(-LONG / 2500),
        1 + 0.02 * (LONG >= 19_980),
    ],
    ids=["drift", "crest of a long swing", "swing that averages out", "late jump"],
)
def test_a_long_history_that_moves_fails(history):
    with pytest.raises(RunFailed, match="over the last 5000 rows"):
        settled({"CL": history})


@pytest.mark.parametrize("rows", [100, 1000, 20_000])
def test_a_run_that_stops_as_soon_as_it_has_arrived_passes(rows):
    assert settled({"CL": 1 + np.exp(-8 * LONG[:rows] / rows)})["CL"] == pytest.approx(1, rel=1e-3)


KINDS = ("settled", "noisy", "drifting", "decaying", "oscillating")


def seeded_history(seed):
    """Its kind, its rows and its limit. A drift's limit is where it would be after as many rows again."""
    rng, kind = np.random.default_rng(seed), KINDS[seed % 5]

    def between(low, high):
        return np.exp(rng.uniform(np.log(low), np.log(high)))

    time = np.linspace(0, 1, round(between(100, 50_000)))
    size = rng.choice([-1, 1]) * between(0.003, 0.5)
    error = rng.normal() * np.exp(-time / between(0.01, 0.1))
    error += rng.normal(size=len(time)) * (
        rng.uniform(3e-4, 1e-3) if kind == "noisy" else between(1e-7, 1e-3)
    )
    if kind == "drifting":
        error += size * (2 - time)
    elif kind == "decaying":
        error += size * np.exp(-time / rng.uniform(0.1, 1))
    elif kind == "oscillating":
        damping = np.exp(-time / rng.uniform(0.1, 1)) if seed % 2 else 1
        period = rng.choice([between(0.02, 1), rng.uniform(0.5, 1)])
        error += size * damping * np.sin(2 * np.pi * (time / period + rng.random()))
    limit = rng.choice([-1, 1]) * between(0.002, 2000)
    return kind, limit * (1 + error), limit


def test_no_seeded_history_is_accepted_far_from_its_limit_and_the_settled_ones_pass():
    passed = dict.fromkeys(KINDS, 0)
    for kind, rows, limit in map(seeded_history, range(200)):
        with contextlib.suppress(RunFailed):
            assert settled({"CL": rows})["CL"] == pytest.approx(limit, rel=0.01)
            passed[kind] += 1
    assert min(passed["settled"], passed["noisy"]) >= 38


@pytest.mark.parametrize("memory", [0, 0.7])
def test_the_standard_error_is_the_scatter_of_the_mean(memory):
    noise = lfilter([1e-4], [1, -memory], np.random.default_rng(0).normal(size=(300, 400)))
    found = [settled({"CL": 1 + rows}) for rows in noise]
    stated = np.mean([row["CL_std"] for row in found])
    assert stated == pytest.approx(np.std([row["CL"] for row in found]), rel=0.25)


@pytest.mark.parametrize("unit", [1e-3, 1, -1])
@pytest.mark.parametrize("start", [np.r_[1, 0 * STEPS[1:]], START])
def test_a_small_output_that_keeps_growing_fails(unit, start):
    with pytest.raises(RunFailed, match="not converged"):
        settled({"m": unit * (1e-2 * start + 2e-6 + 2e-8 * STEPS + 1e-8 * NOISE)})


@pytest.mark.parametrize(
    "history",
    [
        np.exp(-STEPS / 40),
        np.exp(-STEPS / 30) * np.cos(STEPS / 90),
        START + 1e-10 * STEPS,
        START + 1e-3 + lfilter([1e-5], [1, -0.95], NOISE),
    ],
    ids=["decay", "long swing", "creep of rounding", "wandering"],
)
def test_a_small_output_that_falls_to_zero_passes(history):
    assert abs(settled({"m": 1e-2 * history})["m"]) < 2e-5
