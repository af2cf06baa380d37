"""Studies that have earlier campaigns, or whose levels are meshes."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lofty
from lofty.cli.app import app
from lofty.study import tables
from lofty.study.status import status
from lofty.workflows.setup import Setup
from lofty.workflows.study import write_study_report

BOUNDS = {"alpha": (0, 10), "flap": (0, 30)}
STUDY = """
outputs = ["CL"]
{top}

[inputs]
alpha = [0, 10]
flap = [0, 30]

[levels.low]
{low}

[levels.high]
{high}
"""


def lift(point, stall=0.004):
    return 0.1 * point["alpha"] + 0.02 * point["flap"] - stall * point["alpha"] ** 2


def runs(count, seed, stall=0.004):
    table = pd.DataFrame(np.random.default_rng(seed).random((count, 2)) * [10, 30], columns=list(BOUNDS))
    return table.assign(CL=lift(table, stall))


def data_of(study):
    return tables.dataset(study.spec, list(study.state.records.values()), {})


def study_file(folder, top="", low="", high=""):
    (folder / "study.toml").write_text(STUDY.format(top=top, low=low, high=high))
    return folder / "study.toml"


def test_a_study_keeps_its_campaigns_when_their_files_are_gone(tmp_path):
    old = runs(12, 0).assign(CL_std=0.01, note="ok")
    old.loc[3, "CL"] = np.nan
    old.to_csv(file := tmp_path / "old.csv", index=False)
    lofty.Study(BOUNDS, ["CL"], earlier=[file], path=tmp_path / "new")
    file.unlink()
    reordered = dict(reversed(BOUNDS.items()))
    for study in (
        lofty.Study.open(tmp_path / "new"),
        lofty.Study(reordered, ["CL"], earlier=[file], path=tmp_path / "new"),
    ):
        ((level,),) = (campaign.levels for campaign in data_of(study).earlier)
        expected = old.dropna()[[*study.spec.space.names, "CL", "CL_std"]]
        np.testing.assert_allclose(np.c_[level.x, level.y, level.scatter], expected, rtol=1e-14)
    with pytest.raises(lofty.DataError, match="no file"):
        lofty.Study(BOUNDS, ["CL"], earlier=[file], path=tmp_path / "other")
    assert not (tmp_path / "other").exists()


def test_paths_in_a_study_file_are_relative_to_it(tmp_path):
    for name, count in (("a", 5), ("low", 9), ("high", 4)):
        runs(count, 0).to_csv(tmp_path / f"{name}.csv", index=False)
    file = study_file(tmp_path, 'earlier = ["a.csv", ["low.csv", "high.csv"]]')

    def sizes():
        data = data_of(Setup.read(file).open(tmp_path / "out"))
        return {campaign.name: [*map(len, campaign.levels)] for campaign in data.earlier}

    assert sizes() == {"a.csv": [5], "high.csv": [9, 4]}
    (tmp_path / "low.csv").unlink()
    runs(7, 0).to_csv(tmp_path / "a.csv", index=False)
    assert sizes() == {"a.csv": [7], "high.csv": [9, 4]}
    study_file(tmp_path, 'earlier = { wing = "a.csv" }')
    assert sizes() == {"wing": [7]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"top": "earlier = [3]"}, "give their paths"),
        ({"top": 'earlier = "out"'}, "own runs"),
        ({"top": 'earlier = "gone.npz"'}, "no model file"),
        ({"top": "dimensions = 2"}, "needs mesh"),
        ({"low": "mesh = 2"}, "Level high has no mesh"),
        ({"low": "mesh = 1e4", "high": "mesh = 4e4"}, "no finer .* counts of cells"),
        ({"high": "mesh = 0"}, "above 0"),
        ({"top": 'method = "hk"', "high": "mesh = 1"}, "Only the method auto"),
    ],
)
def test_mistakes_are_named(tmp_path, keys, message):
    with pytest.raises(lofty.DataError, match=message):
        Setup.read(study_file(tmp_path, **keys)).open(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_each_level_has_its_cell_size(tmp_path):
    file = study_file(tmp_path, "dimensions = 2", "mesh = 100", "mesh = 400")
    study = Setup.read(file).open(tmp_path / "out")
    study.tell(runs(3, 0), level="low")
    assert [level.cell_size.tolist() for level in data_of(study).levels] == [[0.1] * 3, []]


def test_a_study_says_which_mesh_of_a_campaign_it_takes(tmp_path):
    family = pd.concat([runs(count, 0, 0.004 * h).assign(mesh=h) for h, count in ((2, 12), (1, 9))])
    old = lofty.Study(BOUNDS, ["CL"], mesh={"low": 2, "high": 1})
    old.tell(family.assign(level=family.mesh.map({2: "low", 1: "high"})))
    with pytest.warns(lofty.DataWarning, match="The 9 at mesh = 1 are taken"):
        lofty.Study(BOUNDS, ["CL"], earlier=[old], path=tmp_path).save()
    assert "The 9 at mesh = 1 are taken" in status(tmp_path)
    data = data_of(lofty.Study(BOUNDS, ["CL"], mesh={"low": 2, "high": 1}, earlier=[family]))
    assert len(data.earlier[0].levels[-1]) == 9
    assert "The 9 at mesh = 1 are taken" in data.notes[0]


def test_a_copy_of_a_studys_own_runs_is_no_earlier_campaign(tmp_path):
    lofty.Study(BOUNDS, ["CL"], path=tmp_path / "out").tell(runs(5, 0))
    runs(5, 0).to_csv(copy := tmp_path / "copy.csv", index=False)
    with pytest.raises(lofty.DataError, match="count twice"):
        lofty.Study(BOUNDS, ["CL"], path=tmp_path / "out", earlier=[copy])
    with pytest.raises(lofty.DataError, match="count twice"):
        Setup.read(study_file(tmp_path, 'earlier = ["copy.csv"]')).open(tmp_path / "out")
    assert not lofty.Study.open(tmp_path / "out").spec.earlier

    told_later = lofty.Study(BOUNDS, ["CL"], path=tmp_path / "later", earlier=[copy])
    with pytest.raises(lofty.DataError, match="count twice"):
        told_later.tell(copy)
    assert len(lofty.Study(BOUNDS, ["CL"], path=tmp_path / "later").table()) == 5


def disagreeing(count=25):
    """Campaigns that are the same wherever the flap is under 15."""
    tables = (runs(count, seed) for seed in range(3))
    return [
        table.assign(CL=table["CL"] + size * np.maximum(table["flap"] - 15, 0) ** 2)
        for table, size in zip(tables, (-0.002, 0, 0.002), strict=True)
    ]


def test_the_first_run_goes_where_the_campaigns_disagree():
    for seed in range(3):
        study = lofty.Study(BOUNDS, ["CL"], levels=["tunnel"], earlier=disagreeing(), seed=seed)
        assert study.ask(1)[0, 1] > 20
    agreed, disputed = study.model.std([[5, 8], [5, 28]])[:, 0]
    spread = 0.002 * (28 - 15) ** 2
    assert 2 * agreed < disputed and spread / 3 < disputed < 3 * spread
    assert len(np.unique(study.ask(6), axis=0)) == 6


def test_a_search_starts_from_what_the_campaigns_know():
    earlier = [runs(25, seed, stall) for seed, stall in enumerate((0.0065, 0.007, 0.0075))]
    study = lofty.Study(BOUNDS, ["CL"], levels=["tunnel"], earlier=earlier, maximize="CL")
    study.run(lambda point: {"CL": lift(point, 0.007)}, runs=2)
    assert study.best()["CL"].item() > lift({"alpha": 0.1 / 0.014, "flap": 30}, 0.007) - 0.02


def test_an_output_that_no_campaign_has_needs_a_run():
    study = lofty.Study(BOUNDS, ["CL", "CD"], earlier=disagreeing())
    assert not study.has_model
    points = study.ask(2)
    study.tell(points, [[0.5, 0.01], [0.6, 0.02]])
    assert study.model.assess()["CD"].campaigns == {}


def test_the_commands_work_before_the_first_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in zip("abc", disagreeing(), strict=True):
        table.to_csv(f"{name}.csv", index=False)
    runs(20, 9, stall=0).to_csv("low.csv", index=False)
    runs(0, 0).to_csv("none.csv", index=False)
    study_file(tmp_path, 'earlier = ["a.csv", "b.csv", "c.csv"]', 'table = "low.csv"')

    def lofty_says(command):
        done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    said = lofty_says("fit low.csv none.csv --outputs CL --earlier a.csv --earlier low.csv,b.csv")
    assert "Earlier: b.csv, 20 + 25 rows" in said
    lofty_says("run study.toml --out out")
    assert "3 earlier campaigns" in (tmp_path / "out" / "report.html").read_text()
    for name in "abc":
        (tmp_path / f"{name}.csv").unlink()
    lofty_says("ask study.toml --out out")
    assert "earlier campaigns a.csv, b.csv, c.csv" in lofty_says("status out")
    lofty_says("export out -o wing.c")
    assert "earlier campaigns a.csv, b.csv, c.csv" in (tmp_path / "wing.h").read_text()


def on_mesh(h):
    return lambda point: {"CL": lift(point) + 0.01 * h**2 * (1 + np.sin(0.2 * point["alpha"]))}


def test_with_costs_lofty_picks_the_meshes_and_answers_for_none(tmp_path):
    sizes = {"coarse": 4, "medium": 2, "fine": 1}
    study = lofty.Study(BOUNDS, ["CL"], levels=list(sizes), mesh=sizes)
    solvers = {level: on_mesh(h) for level, h in sizes.items()}
    study.run(solvers, costs={"coarse": 1, "medium": 8, "fine": 64}, budget=450)
    counts = study.table()["level"].value_counts()
    assert counts["coarse"] > counts["fine"] > 0
    test = runs(50, 1)
    own_error = abs(on_mesh(1)(test)["CL"] - test["CL"]).mean()
    assert abs(study.model.predict(test)["CL"] - test["CL"]).mean() < own_error / 3
    write_study_report(study, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    order = study.model.assess()["CL"].order
    assert order == pytest.approx(2, abs=0.3) and f"At an order of {order:.2g}" in page
    assert "those at zero cell size" in page


def test_a_search_on_meshes_judges_runs_at_zero_cell_size():
    sizes = {"coarse": 4, "medium": 2, "fine": 1}
    study = lofty.Study(BOUNDS, ["CL"], levels=list(sizes), mesh=sizes, maximize="CL")
    for (level, h), count in zip(sizes.items(), (20, 10, 5), strict=True):
        table = runs(count, 0)
        study.tell(table.assign(**on_mesh(h)(table)), level=level)
        assert "Goal" in study.standing().lines()[0]
    best = study.best()
    truth = lift(best.iloc[0])
    assert abs(best.attrs["estimate"]["CL"] - truth) < (best["CL"].item() - truth) / 3
