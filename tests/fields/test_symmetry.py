"""Fields under a symmetry."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lofty
from lofty import DataError, Field
from lofty.cli.app import app
from lofty.rows.assembly import assemble

SPAN = np.linspace(-1, 1, 11)
BOUNDS = {"alpha": (0, 1), "beta": (-1, 1)}
POINTS = np.random.default_rng(1).uniform([0, -1], [1, 1], (40, 2))
RUNS = np.c_[np.linspace(0, 1, 12), np.random.default_rng(0).permutation(np.linspace(0.1, 1, 12))]


def load(x, span=SPAN):
    alpha, beta = x.T[..., None]
    return (1 + alpha) * (1 - span**2 / 2) + np.sin(2 * beta) * span + beta**2 / 2


def symmetry(mirror, odd=()):
    return {"inputs": ["beta"], "odd": odd, "mirror": {"load": mirror}}


def level(values, span=SPAN):
    return RUNS, {"load": Field(values, span, ["y"])}


@pytest.mark.parametrize(
    ("truth", "declared", "image"),
    [
        (load, symmetry("y"), lambda values: values[:, ::-1]),
        (lambda x: load(x) * SPAN, symmetry("Y", ["load"]), lambda values: -values[:, ::-1]),
        (lambda x: load(x, abs(SPAN)) + load(x, -abs(SPAN)), symmetry("same"), lambda values: values),
    ],
)
def test_runs_on_one_side_give_the_field_on_both(tmp_path, truth, declared, image):
    lofty.fit(level(truth(RUNS)), bounds=BOUNDS, symmetry=declared, method="hk").save(tmp_path / "m.npz")
    model = lofty.load(tmp_path / "m.npz")
    assert model.fitted_fields
    assert not model.notes
    field = model.field("load", POINTS)
    mirrored = model.field("load", POINTS * [1, -1])
    assert mirrored.values == pytest.approx(image(field.values), abs=1e-9)
    assert mirrored.upper - mirrored.lower == pytest.approx(abs(image(field.upper - field.lower)), abs=1e-9)
    assert (field.values - truth(POINTS)).std() < 0.05 * truth(POINTS).std(axis=0).mean()


def test_a_box_on_one_side_and_a_cheap_level_on_half_the_span():
    half = np.linspace(0, 1, 7)
    model = lofty.fit(
        level(0.9 * load(RUNS, half), half),
        level(load(RUNS)),
        bounds=BOUNDS | {"beta": (0, 1)},
        symmetry=symmetry("y"),
        method="hk",
    )
    assert model.field("load", [0.5, -0.4]).values == pytest.approx(load(np.array([[0.5, -0.4]])), abs=0.05)
    assert model.level(0).field("load", [0.5, 0.4]).values.shape == (1, 7)


@pytest.mark.parametrize(
    ("declared", "span", "message"),
    [
        ({"inputs": ["beta"]}, SPAN, "load is a field, so name its coordinate that changes sign with beta"),
        (symmetry("z"), SPAN, "load has no coordinate 'z'"),
        (symmetry("y"), SPAN + 0.05, "not each other's mirror images in y = 0"),
        ({"inputs": ["beta"], "mirror": "y"}, SPAN, "symmetry.mirror names a coordinate of each field"),
    ],
)
def test_a_symmetry_that_cannot_be_applied_is_refused(declared, span, message):
    x, fields = level(load(RUNS), span)
    with pytest.raises(DataError, match=message):
        assemble([(x, fields | {"CL": RUNS[:, 0]})], bounds=BOUNDS, symmetry=declared)


@pytest.mark.parametrize("declared", [symmetry("same"), symmetry("y", ["load"])])
def test_runs_that_contradict_the_mirror_get_a_warning(declared):
    with pytest.warns(lofty.DataWarning, match="runs of load speak against its symmetry"):
        assemble([(POINTS, {"load": Field(load(POINTS), SPAN, ["y"])})], bounds=BOUNDS, symmetry=declared)


def test_the_command_takes_a_mirror(tmp_path):
    table = pd.DataFrame(np.repeat(RUNS, len(SPAN), axis=0), columns=list(BOUNDS))
    table.assign(y=np.tile(SPAN, len(RUNS)), load=load(RUNS).ravel()).to_csv(tmp_path / "r.csv", index=False)
    options = ["--field", "load:y", "--symmetry", "beta", "--mirror", "load=y", "--method", "hk"]
    result = CliRunner().invoke(
        app, ["fit", str(tmp_path / "r.csv"), *options, "-o", str(tmp_path / "m.npz")]
    )
    assert result.exit_code == 0, result.output
    values = lofty.load(tmp_path / "m.npz").field("load", [[0.5, 0.6], [0.5, -0.6]]).values
    assert values[0] == pytest.approx(values[1, ::-1])
