"""`fit`, `tell` and a level's `table` take rows by one set of rules."""

import numpy as np
import pandas as pd
import pytest

import lofty

BOX = {"a": (0, 1), "b": (0, 1)}
GOOD = pd.DataFrame(np.random.default_rng(0).random((9, 2)).round(4), columns=["a", "b"]).eval(
    "y = a * a + b"
)
PROBES = [[0.3, 0.3], [0.5, 0.5], [0.8, 0.1]]


def with_row(**cells):
    return pd.concat([GOOD, pd.DataFrame([{"a": 0.5, "b": 0.5, "y": 40.0} | cells])])


def csv(frame, **keys):
    return lambda path: frame.to_csv(path, index=False, **keys)


@pytest.mark.parametrize(
    ("name", "save", "reason"),
    [
        ("r.csv", csv(with_row(y=-999)), "y is -999"),
        ("r.csv", csv(with_row(status="diverged").fillna("ok")), "status is diverged"),
        ("r.csv", csv(with_row(converged=False).fillna(True)), "converged is"),
        ("r.csv", csv(with_row(y=None), sep=";", decimal=",", lineterminator="\r\n"), "no result"),
        ("r.txt", csv(with_row(y=-999)[["y", "b", "a"]], sep="\t", encoding="utf-16"), "y is -999"),
        ("r.csv", csv(with_row(y=-9999).rename(columns=str.upper), encoding="utf-8-sig"), "y is -9999"),
        ("r.xlsx", lambda path: with_row(y=-999).to_excel(path, index=False), "y is -999"),
    ],
)
def test_every_door_gives_the_model_of_the_good_rows_and_a_failed_run(project, name, save, reason):
    save(name)
    project.study("[levels.high]\n")
    assert reason in project.lofty("tell", "study.toml", name, "--out", "told").err
    project.study(f'[levels.high]\ntable = "{name}"\n')
    project.run()
    in_python, frame = lofty.Study(BOX, ["y"], ["high"], method="hk"), lofty.read(name)
    in_python.tell(frame, frame)
    studies = [lofty.Study.open("told"), lofty.Study.open("out"), in_python]
    for study in studies:
        assert study.table().status.tolist() == ["ok"] * 9 + ["failed"]
        assert reason in study.table().reason[9]
    clean, fitted = (lofty.fit(rows, outputs=["y"], bounds=BOX, method="hk") for rows in (GOOD, name))
    for model in (fitted, *(study.model for study in studies)):
        assert model.predict(PROBES) == pytest.approx(clean.predict(PROBES), rel=1e-6)


@pytest.mark.parametrize("column", ["level", "Fidelity"])
def test_rows_go_to_the_level_that_they_name(project, column):
    GOOD.assign(**{column: ["low"] * 6 + ["HIGH"] * 3}).to_csv("r.csv", index=False)
    project.study("[levels.low]\n[levels.high]\n")
    assert "6 low, 3 high" in project.lofty("tell", "study.toml", "r.csv", "--out", "out").err
    assert project.runs().level.tolist() == ["low"] * 6 + ["high"] * 3
    project.study('[levels.low]\ntable = "r.csv"\n[levels.high]\ntable = "r.csv"\n')
    project.lofty("run", "study.toml", "--out", "tables")
    assert lofty.read("tables/runs.csv").level.tolist() == ["low"] * 6 + ["high"] * 3
    project.edit("HIGH", "rans", "r.csv")
    project.study("[levels.low]\n[levels.high]\n")
    assert (
        "names the levels low, rans"
        in project.lofty("tell", "study.toml", "r.csv", "--out", "new", code=2).err
    )
    assert not (project.folder / "new").exists()


@pytest.mark.parametrize(
    "answer", [{"y": -999}, {"y": 1, "status": "diverged"}, {"y": 1, "converged": False}]
)
def test_a_solver_is_held_to_the_same_rules(answer):
    answers = iter([answer])
    study = lofty.Study(BOX, ["y"], method="hk").run(lambda point: next(answers, {"y": point["a"]}), 5)
    assert study.table().status.tolist() == ["failed"] + ["ok"] * 5


def test_results_in_other_units_than_the_earlier_ones_are_refused(project):
    project.study("[levels.high]\n")
    project.write("first.csv", "a,b,y\n[m],[m],[N]\n0,0,1\n1,1,2\n")
    project.write("second.csv", "a,b,y\n[m],[m],[kN]\n0.5,0,1\n1,0.5,2\n")
    project.lofty("tell", "study.toml", "first.csv", "--out", "out")
    assert (
        "Convert it to [N]" in project.lofty("tell", "study.toml", "second.csv", "--out", "out", code=2).err
    )
    project.study('[levels.high]\ntable = "second.csv"\n')
    assert "Convert it to [N]" in project.run(code=2)
    assert lofty.Study.open("out").model.data.space.units == ("m", "m")


def test_scatter_and_derivatives_reach_the_model_through_the_store(tmp_path):
    lofty.Study(BOX, ["y"], method="hk", path=tmp_path).tell(GOOD.assign(y_std=0.01, dy_db=1.0))
    runs = lofty.Study.open(tmp_path).model.data.levels[-1]
    assert runs.scatter.ravel().tolist() == [0.01] * 9
    assert runs.slopes[:, 0, 1].tolist() == [1] * 9


@pytest.mark.parametrize("declared", ["m/s", ""])
def test_the_unit_of_an_input_that_has_runs_cannot_change(tmp_path, declared):
    def opened(unit):
        return lofty.Study({"V": {"bounds": (10, 40), "unit": unit}}, ["CL"], path=tmp_path / "study")

    opened("kt")
    (file := tmp_path / "runs.csv").write_text(f"V,CL\n{'' if declared else '[m/s],[-]'}\n20,0.5\n")
    opened(declared).tell(file)
    with pytest.raises(lofty.DataError, match=r"V in \[m/s\], not \[km/h\]"):
        opened("km/h")
    assert opened("m/sec").table()["V"].tolist() == [20]
