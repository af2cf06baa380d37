"""Studies that have earlier campaigns, or whose levels are meshes."""

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.study import tables
from lofty.workflows.setup import Setup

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
