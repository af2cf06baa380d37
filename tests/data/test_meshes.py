"""Runs on several meshes make up one expensive level."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lofty
from lofty.cli.app import app
from lofty.rows.assembly import assemble
from lofty.study.earlier import read_campaigns
from lofty.surrogate.file import read_data


def runs(h, count):
    alpha, flap = (np.random.default_rng(0).random((count, 2)) * [10, 30]).round(3).T
    return pd.DataFrame({"alpha": alpha, "flap": flap, "h": h, "CL": 0.1 * alpha + 0.02 * flap + 0.1 * h**2})


PARTS = [runs(2.0, 12), runs(1.0, 8), runs(0.5, 4)]
ALL = pd.concat(PARTS, ignore_index=True)


def assert_is_the_family(data):
    family = data.levels[-1]
    assert data.space.names == ("alpha", "flap")
    np.testing.assert_allclose(np.c_[family.x, family.cell_size, family.y], ALL, rtol=1e-12)
    assert len(set(family.run)) == len(ALL)


@pytest.mark.parametrize("inputs", [None, ["alpha", "flap"]])
@pytest.mark.parametrize(
    "levels",
    [
        [ALL],
        PARTS,
        [ALL.assign(level=ALL["h"].map({2: "coarse", 1: "medium", 0.5: "fine"}))],
        [ALL.assign(grid=ALL["h"].map({2: "A", 1: "B", 0.5: "C"}))],
        [(ALL[["alpha", "h", "flap"]], ALL[["CL"]])],
    ],
)
def test_one_table_or_one_a_mesh(levels, inputs):
    data = assemble(levels, inputs=inputs, outputs=["CL"], mesh="h")
    assert len(data.levels) == 1
    assert_is_the_family(data)
    assert not any("repeats" in note or "far more" in note for note in data.notes)


def test_a_folder_of_files(tmp_path):
    for number, part in enumerate(PARTS):
        part.to_csv(tmp_path / f"mesh{number}.csv", index=False)
    assert_is_the_family(assemble([tmp_path], outputs=["CL"], mesh="h"))


@pytest.mark.parametrize("dimensions", [2, 3])
def test_a_count_of_cells(dimensions):
    counted = ALL.assign(h=ALL["h"] ** -dimensions).rename(columns={"h": "cells"})
    assert_is_the_family(assemble([counted], outputs=["CL"], mesh="cells", dimensions=dimensions))


def test_every_run_may_have_a_mesh_of_its_own():
    own = ALL.assign(h=ALL["h"] * np.linspace(1, 1.05, len(ALL)))
    data = assemble([own], outputs=["CL"], mesh="h")
    assert data.space.names == ("alpha", "flap")
    assert data.levels[0].cell_size.tolist() == own["h"].tolist()


def test_a_table_without_the_column_stays_a_cheap_level():
    cheap = runs(3.0, 30).drop(columns="h")
    data = assemble([cheap, *PARTS], outputs=["CL"], mesh="h")
    assert (len(data.levels), len(data.levels[0]), data.levels[0].cell_size) == (2, 30, None)
    assert_is_the_family(data)
    with pytest.raises(lofty.DataError, match=r"high has no column 'h'.* come last"):
        assemble([ALL, cheap], outputs=["CL"], mesh="h")


def test_failed_rows_scatter_and_groups_stay_with_their_rows():
    coarse, fine = (part.assign(case=range(len(part))) for part in PARTS[1:])
    coarse.loc[0, ["CL", "h"]] = np.nan
    (family,) = assemble(
        [coarse, fine.assign(CL_std=0.01)], inputs=["alpha", "flap"], outputs=["CL"], mesh="h", group="case"
    ).levels
    assert family.cell_size.tolist() == [1] * 7 + [0.5] * 4
    np.testing.assert_array_equal(family.scatter[:, 0], [np.nan] * 7 + [0.01] * 4)
    assert family.run.tolist() == [*range(1, 8), *range(4)]


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (ALL, {"mesh": "size"}, "has no column 'size'"),
        (ALL, {"mesh": 0.5}, "mesh must be the name"),
        (ALL, {"mesh": "h", "dimensions": 4}, "1, 2 or 3"),
        (ALL, {"dimensions": 2}, "needs mesh"),
        (ALL, {"mesh": "h", "inputs": ["alpha", "h"]}, "no input"),
        (ALL.replace({"h": {0.5: 0}}), {"mesh": "h"}, "row 21 of column h must be a cell size above 0"),
        (ALL.replace({"h": {0.5: np.nan}}), {"mesh": "h"}, "row 21 .* not empty"),
        (ALL.assign(h="fine"), {"mesh": "h"}, "'fine', which is not a number"),
    ],
)
def test_mistakes_are_named(table, arguments, message):
    with pytest.raises(lofty.DataError, match=message):
        assemble([table], outputs=["CL"], **arguments)


def test_the_file_holds_the_meshes_and_a_campaign_brings_one(tmp_path):
    lofty.fit(ALL, outputs=["CL"], mesh="h").save(tmp_path / "model.npz")
    data = read_data(tmp_path / "model.npz")
    assert_is_the_family(data)
    assert (data.mesh.name, data.mesh.dimensions) == ("h", None)
    earlier = read_campaigns([tmp_path / "model.npz", ALL])
    for campaign in assemble(
        [ALL.assign(CL=1.1 * ALL["CL"])], outputs=["CL"], mesh="h", earlier=earlier
    ).earlier:
        assert campaign.levels[-1].y[:, 0].tolist() == PARTS[1]["CL"].tolist()


def test_a_model_of_one_mesh_is_still_that_when_it_is_loaded(tmp_path):
    lofty.fit(ALL, outputs=["CL"], mesh="h").at_mesh(2.0).save(tmp_path / "model.npz")
    model = lofty.load(tmp_path / "model.npz")
    assert model.data.mesh.predicted == 2
    np.testing.assert_allclose(model.predict(PARTS[0])["CL"], PARTS[0]["CL"], atol=0.01)


def test_the_command_takes_a_count_of_cells(tmp_path):
    ALL.assign(cells=400 / ALL["h"] ** 2).drop(columns="h").to_csv(tmp_path / "runs.csv", index=False)
    arguments = ["fit", str(tmp_path / "runs.csv"), "-o", str(tmp_path / "model.npz"), "--outputs", "CL"]
    done = CliRunner().invoke(app, [*arguments, "--mesh", "cells", "--dimensions", "2"])
    assert "Meshes: 12 at cells = 100, 8 at cells = 400, 4 at cells = 1600" in done.output
    exact = ALL["CL"] - 0.1 * ALL["h"] ** 2
    np.testing.assert_allclose(lofty.load(tmp_path / "model.npz").predict(ALL)["CL"], exact, atol=0.0125)


@pytest.mark.parametrize(
    ("name", "finest"),
    [("cells", 64), ("n", 64), ("grid", 4), ("mesh_size", 64), ("cells (M)", 4.8), ("h", 800)],
)
def test_what_may_count_cells_needs_dimensions(name, finest):
    counted = ALL.assign(h=finest / 2 / ALL["h"]).rename(columns={"h": name})
    with pytest.raises(lofty.DataError, match="may count cells"):
        assemble([counted], outputs=["CL"], mesh=name)


@pytest.mark.parametrize("name", ["h", "dx", "Cell size", "grid (mm)"])
def test_whole_numbers_under_the_name_of_a_length_are_cell_sizes(name):
    data = assemble([ALL.assign(h=2 * ALL["h"]).rename(columns={"h": name})], outputs=["CL"], mesh=name)
    assert set(data.levels[-1].cell_size) == {1, 2, 4}


def test_cells_along_one_side_are_extrapolated_to_many():
    table = pd.DataFrame([(a, n) for n in (16, 32, 64) for a in range(0, 11, 2)], columns=["alpha", "cells"])
    table = table.eval("CD = 0.01 + 1e-4 * alpha**2 + 0.5 / cells**2")
    model = lofty.fit(table, outputs=["CD"], mesh="cells", dimensions=1)
    assert model.predict([5.0]).item() == pytest.approx(0.0125, abs=6e-5)  # The finest mesh is 12e-5 off.
