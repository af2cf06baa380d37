"""Earlier campaigns reach the model as the same runs, in whatever form they are given."""

import numpy as np
import pandas as pd
import pytest

import lofty
from lofty.rows.assembly import assemble
from lofty.study.earlier import read_campaigns
from lofty.surrogate.file import read_data

NAMES = {"inputs": ["alpha", "flap"], "outputs": ["CL", "CD"]}


def runs(count, seed, shift=0.0):
    alpha, flap = (np.random.default_rng(seed).random((count, 2)) * [10, 30]).round(3).T
    lift = 0.1 * alpha + 0.02 * flap + shift
    return pd.DataFrame({"alpha": alpha, "flap": flap, "CL": lift, "CD": 0.01 + 0.05 * lift**2})


LOW, HIGH = runs(20, 0, 0.1), runs(4, 1)
OLD_LOW, OLD_HIGH = runs(12, 2, 0.3), runs(6, 3, 0.2)


def taken(earlier, *levels, **names):
    return assemble(levels or (LOW, HIGH), earlier=read_campaigns(earlier), **(names or NAMES))


def assert_holds(campaign, *tables):
    assert len(campaign.levels) == len(tables)
    for level, table in zip(campaign.levels, tables, strict=True):
        np.testing.assert_allclose(np.c_[level.x, level.y], table[["alpha", "flap", "CL", "CD"]], rtol=1e-14)


def test_every_form_gives_the_same_runs(tmp_path):
    model = lofty.fit(OLD_LOW, OLD_HIGH, inputs=["flap", "alpha"], outputs=["CD", "CL"], method="hk")
    model.save(tmp_path / "old.npz")
    study = lofty.Study({"flap": (0, 30), "alpha": (0, 10)}, ["CL", "CD"], method="hk", path=tmp_path / "old")
    study.tell(OLD_HIGH)
    study.tell(OLD_LOW, level="low")
    study.ask(1)
    (tmp_path / "old" / "model.npz").unlink()
    OLD_LOW.to_csv(tmp_path / "low.csv", index=False)
    OLD_HIGH.rename(columns={"alpha": "AoA"}).to_csv(tmp_path / "high.csv", index=False)
    forms = [
        model,
        tmp_path / "old.npz",
        study,
        str(tmp_path / "old"),
        tmp_path / "old" / "runs.csv",
        (OLD_LOW, OLD_HIGH),
        (tmp_path / "low.csv", tmp_path / "high.csv"),
        pd.concat([OLD_HIGH.assign(level="high"), OLD_LOW.assign(level="low")]),
        tuple((table.to_numpy()[:, :2], table.to_numpy()[:, 2:]) for table in (OLD_LOW, OLD_HIGH)),
    ]
    data = taken(forms)
    assert [one.name for one in data.earlier[:2]] == ["earlier 1", str(tmp_path / "old.npz")]
    assert len(data.earlier) == len(forms)
    for campaign in data.earlier:
        assert_holds(campaign, OLD_LOW, OLD_HIGH)


@pytest.mark.parametrize(
    "form",
    [
        OLD_HIGH,
        [OLD_HIGH.to_dict("records")],
        [(OLD_HIGH[["alpha", "flap"]], OLD_HIGH[["CL", "CD"]])],
        [(OLD_HIGH.to_numpy()[:, :2], OLD_HIGH.to_numpy()[:, 2:])],
        {"wing": OLD_HIGH},
        [(OLD_LOW[:0], OLD_HIGH)],
    ],
)
def test_a_campaign_may_lack_a_cheap_level(form):
    assert_holds(*taken(form).earlier, OLD_HIGH)


def test_a_campaign_may_lack_outputs_and_lie_beyond_the_bounds():
    old = OLD_HIGH.drop(columns="CD").assign(alpha=OLD_HIGH["alpha"] + 5, CL_std=0.01)
    old.loc[0, "CL"] = np.nan
    data = taken([old])
    assert_holds(data.earlier[0], old[1:].assign(CD=np.nan))
    assert (data.earlier[0].levels[0].scatter[:, 0] == 0.01).all()
    assert data.space.upper[0] <= 10


def test_rows_at_other_choices_are_left_out():
    new = HIGH.assign(tip=["plain", "winglet"] * 2)
    old = lofty.fit(
        OLD_HIGH.assign(tip=["fence", "winglet"] * 3), inputs=["alpha", "tip"], outputs=["CL"], method="hk"
    )
    (campaign,) = taken([old], new, inputs=["alpha", "tip"], outputs=["CL"]).earlier
    assert campaign.levels[0].x.tolist() == [[alpha, 1] for alpha in OLD_HIGH["alpha"][1::2]]


@pytest.mark.parametrize(
    ("old", "message"),
    [
        (OLD_HIGH.drop(columns="flap"), "lacks flap, but the inputs here are alpha, flap"),
        (OLD_HIGH.assign(Mach=np.linspace(0.1, 0.6, 6)), "varies Mach"),
        (OLD_HIGH.rename(columns={"alpha": "alpha (rad)"}), r"alpha \(rad\)"),
        (OLD_HIGH.rename(columns={"CD": "CD (counts)"}), r"CD \(counts\)"),
        (OLD_HIGH.rename(columns={"CL": "CT", "CD": "CP"}), "no expensive run with a value of CL or CD"),
        (3.5, "must be a model"),
    ],
)
def test_other_inputs_or_units_get_one_message(old, message):
    with pytest.raises(lofty.DataError, match=f"The earlier campaign wing .*{message}"):
        taken({"wing": old})


def test_a_model_of_more_inputs_is_refused():
    old = lofty.fit(OLD_HIGH.assign(span=range(6)), inputs=["alpha", "flap", "span"], method="hk")
    with pytest.raises(lofty.DataError, match="varies span"):
        taken([old])


def test_units_that_are_not_written_get_a_warning():
    with pytest.warns(lofty.DataWarning, match="CD reaches .* in the earlier campaign .* drag counts"):
        taken([OLD_HIGH.assign(CD=1e4 * OLD_HIGH["CD"])])


def test_with_a_campaign_the_expensive_table_may_be_empty(tmp_path):
    HIGH[:0].to_csv(tmp_path / "none.csv", index=False)
    for empty in (HIGH[:0], tmp_path / "none.csv", (np.empty((0, 2)), np.empty((0, 2)))):
        data = taken([OLD_HIGH], LOW, empty, outputs=["CL", "CD"])
        assert (data.space.names, [*map(len, data.levels)]) == (("alpha", "flap"), [20, 0])
    alone = taken([OLD_HIGH], HIGH[:0], outputs=["CL", "CD"])
    assert alone.space.upper.tolist() == OLD_HIGH[["alpha", "flap"]].max().tolist()
    with pytest.raises(lofty.DataError, match="at least one expensive run"):
        taken(None, LOW, HIGH[:0])


def test_the_file_holds_the_campaigns_and_a_model_brings_only_its_own_runs(tmp_path):
    lofty.fit(LOW, HIGH, earlier={"wing": (OLD_LOW, OLD_HIGH)}, **NAMES).save(tmp_path / "new.npz")
    (campaign,) = read_data(tmp_path / "new.npz").earlier
    assert campaign.name == "wing"
    assert_holds(campaign, OLD_LOW, OLD_HIGH)
    assert_holds(*taken(tmp_path / "new.npz", OLD_LOW, OLD_HIGH).earlier, LOW, HIGH)
