"""Lines among a field's points, and values moved between meshes."""

import numpy as np
import pytest

import lofty
from lofty.aero.airfoil.baselines import load_baseline
from lofty.aero.airfoil.section import Section, cosine_spacing
from lofty.data.fields import Snapshot
from lofty.fields.gaps import filled
from lofty.fields.interpolation import common_points, on_points, resample
from lofty.fields.lines import UPPER, find_lines, is_airfoil


def on_top(coords):
    lines = find_lines(coords)
    assert is_airfoil(lines)
    return np.isin(np.arange(len(coords)), next(line.points for line in lines if line.label == UPPER))


@pytest.mark.parametrize("code", ["0012", "6409", "9306", "23015"])
@pytest.mark.parametrize("count", [25, 150])
def test_the_sides_of_an_outline_are_found_in_any_order(code, count):
    outline = Section(load_baseline(code)).outline(cosine_spacing(count))
    order = np.random.default_rng(0).permutation(len(outline))
    inner = (outline[order, 0] > 0) & (outline[order, 0] < 1)
    assert np.array_equal(on_top(outline[order])[inner], (order < count)[inner])


def test_x_alone_gives_the_sides_by_its_order():
    x = np.linspace(0.01, 1, 10)
    for coords in (np.r_[x[::-1], x * 0.99 + 0.01], np.r_[x, x], np.r_[x, x[::-1] * 0.99]):
        assert on_top(coords).tolist()[:9] == [True] * 9
        assert not on_top(coords)[10:].any()


def test_a_cloud_and_a_shuffled_line_are_no_airfoils():
    rng = np.random.default_rng(0)
    assert find_lines(rng.random((200, 2))) == []
    (line,) = find_lines(x := rng.random(30))
    assert np.array_equal(x[line.points], np.sort(x))


def test_values_cross_from_an_outline_to_stations_and_round_the_nose():
    def cp(x, side):
        return np.sin(4 * side * np.sqrt(x))

    angle = np.linspace(0, 2 * np.pi, 120)  # No point is at the nose.
    x, side = (1 + np.cos(angle)) / 2, np.where(angle < np.pi, 1, -1)
    outline = np.c_[x, side * 0.1 * np.sqrt(x) * (1.02 - x)]
    taps = np.array([(at, on) for on in (1, -1) for at in (0, 0.001, 0.1, 0.5, 0.9)])
    for coords in (outline, x):
        assert resample(cp(x, side)[None], coords, taps)[0] == pytest.approx(cp(*taps.T), abs=2e-3)


@pytest.mark.parametrize("scale", [[1, 1], [1000, 0.001], [1, 1, 1]])
def test_a_plane_is_kept_between_scattered_meshes(scale):
    rng = np.random.default_rng(0)
    source, target = rng.random((2000, len(scale))), 0.1 + 0.8 * rng.random((50, len(scale)))
    slope = np.arange(1, len(scale) + 1)
    moved = resample((source @ slope)[None], source * scale, np.r_[target, source[:3]] * scale)[0]
    assert moved[:50] == pytest.approx(target @ slope, abs=0.01)
    assert moved[50:] == pytest.approx(source[:3] @ slope, abs=1e-8)


def test_a_deformed_mesh_keeps_its_nodes_and_a_shuffled_one_is_put_in_order():
    rng = np.random.default_rng(0)
    mesh, values, order = rng.random((300, 3)), rng.random(300), rng.permutation(300)
    assert np.array_equal(on_points(Snapshot(values, mesh * [1, 1.03, 1] + 0.2, ()), mesh), values)
    assert np.array_equal(on_points(Snapshot(values[order], mesh[order], ()), mesh), values)


def test_runs_that_each_leave_out_a_tap_share_the_whole_set():
    taps = np.linspace(0, 1, 12)
    runs = [Snapshot(np.delete(taps**2, dead), np.delete(taps, dead), ()) for dead in (0, 4, 7)]
    assert np.array_equal(common_points(runs), taps)
    assert np.flatnonzero(np.isnan(on_points(runs[1], taps))).tolist() == [4]


def test_gaps_are_filled_from_the_other_runs_where_neighbours_tell_nothing():
    rng = np.random.default_rng(0)
    true = rng.normal(size=(20, 2)) @ rng.normal(size=(2, 40)) + rng.normal(size=40)
    dead = rng.random(true.shape) < 0.05
    error = (filled(np.where(dead, np.nan, true), np.arange(40.0)) - true)[dead]
    assert np.sqrt(np.mean(error**2)) < 0.1 * true.std(axis=0).mean()


def test_dead_taps_that_are_left_out_do_not_mix_an_airfoils_sides():
    angles = np.linspace(0, 2 * np.pi, 61)[:-1] + 0.03
    x, sides = (1 + np.cos(angles)) / 2, np.sign(np.sin(angles))
    designs = np.linspace(0, 1, 5)[:, None]
    live = [np.arange(60) != 5 + 9 * run for run in range(5)]
    runs = [lofty.Field((sides * (1 + a))[on], x[on]) for a, on in zip(designs, live, strict=True)]
    values = lofty.fit((designs, {"Cp": runs})).field("Cp", [[0.5]]).values[0]
    assert np.count_nonzero(np.diff(np.sign(values))) == 1


def test_a_cheap_field_may_pass_the_limits():
    designs, x = np.linspace(0, 1, 8)[:, None], np.linspace(0, 1, 20)
    levels = [(designs, {"Cp": lofty.Field(designs * x + shift, x)}) for shift in (-2, 1)]
    model = lofty.fit(*levels, limits={"Cp": (0, None)})
    assert model.level(0).field("Cp", [[0.5]]).values[0] == pytest.approx(0.5 * x - 2, abs=0.01)
