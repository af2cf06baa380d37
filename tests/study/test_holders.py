"""Several holders of one study: objects in one process, and commands beside a running study."""

import inspect
import random

import pytest

import lofty
from lofty.study.plan.acquisition import Acquisition
from lofty.study.spec.file import AT_THE_TOP, PER_LEVEL
from lofty.study.spec.spec import Spec

BASE = {"A": 10, "B": 20, "C": 30, "D": 40, "E": 50, "F": 60}


def solver(point):
    return {"y": BASE[point["foil"]] + point["a"]}


def declared(path, choices="AB", upper=1, **more):
    bounds = {"foil": {"choices": list(choices)}, "a": (0, upper)}
    return lofty.Study(bounds, ["y"], ["high"], method="hk", path=path, **more)


def assert_true_to_their_inputs(table):
    done = table[table.status == "ok"]
    assert done.y.tolist() == pytest.approx((done.foil.map(BASE) + done.a).tolist())


@pytest.mark.parametrize("seed", range(3))
def test_two_holders_take_turns_at_random(tmp_path, seed):
    rng = random.Random(seed)
    choices, upper, goal = ["A", "B"], 1, None
    holders = [declared(tmp_path), lofty.Study.open(tmp_path)]
    asked, made = [], []

    def change(me):
        nonlocal upper, goal
        kind = rng.choice(["choices", "bounds", "goal"])
        if kind == "goal":
            goal = rng.choice(["y", "-y", None])
            holders[me].set_goal(minimize=goal)
            return
        if kind == "choices":
            choices[:] = rng.sample(list(BASE)[: len(choices) + 1], min(len(choices) + 1, len(BASE)))
        else:
            upper += 0.5
        holders[me] = declared(tmp_path, choices, upper)

    def interrupted(point):
        """The other holder acts while this run is under way."""
        made.append(point)
        if rng.random() < 0.5:
            change(1 - me)
        return solver(point)

    for step in rng.sample(["ask", "tell", "run", "change"] * 4, 16):
        study = holders[me := rng.randrange(2)]
        if step == "ask":
            asked += study.ask(2).to_dict("records")
        elif step == "tell" and asked:
            made.append(point := asked.pop(rng.randrange(len(asked))))
            study.tell([point], [solver(point)])
        elif step == "run":
            study.run(interrupted, runs=len(made) + len(asked) + 2)
        else:
            change(me)
        spec = lofty.Study.open(tmp_path).spec
        assert (list(spec.space.choices[0]), spec.space.upper[1]) == (choices, upper)
        assert (spec.goal and spec.goal.minimize[0]) == goal

    for table in (
        lofty.read(tmp_path / "runs.csv"),
        *(h.table() for h in holders),
    ):
        assert_true_to_their_inputs(table)
        for status, points in (("ok", made), ("pending", asked)):
            stored = table.loc[table.status == status, ["foil", "a"]].to_numpy().tolist()
            assert sorted(stored) == sorted([point["foil"], point["a"]] for point in points)
    assert len(made) >= 8


def test_an_array_means_what_it_meant_when_its_holder_opened_the_study(tmp_path):
    first = declared(tmp_path)
    lofty.Study({"a": (0, 1), "foil": {"choices": list("CBA")}}, ["y"], ["high"], method="hk", path=tmp_path)
    first.tell([[0, 0.25], [1, 0.5]], [10.25, 20.5])
    again = lofty.Study.open(tmp_path)
    assert again.table().foil.tolist() == ["A", "B"]
    assert (first.model.inputs, again.model.inputs) == (("foil", "a"), ("a", "foil"))


def test_points_that_were_chosen_while_the_settings_changed_are_chosen_again(tmp_path, monkeypatch):
    study, choose = declared(tmp_path, "ABC"), Acquisition.choose

    def slowly(*args):
        declared(tmp_path, "D", upper=0.1)
        return choose(*args)

    monkeypatch.setattr(Acquisition, "choose", slowly)
    study.ask(6)
    assert study.table().foil.tolist() == ["D"] * 6
    assert study.table().a.max() <= 0.1


def test_a_running_study_takes_up_new_bounds_also_for_runs_that_it_had_planned(tmp_path):
    def narrowing(point):
        declared(tmp_path, upper=0.2)
        return solver(point)

    table = declared(tmp_path).run(narrowing, 8).table()
    assert table.status.tolist() == ["ok"] * 8
    assert table.a[1:].max() <= 0.2


def test_solvers_that_know_nothing_of_a_new_input_are_not_given_it(tmp_path):
    def adding(point):
        lofty.Study({"a": (0, 1), "b": {"bounds": (0, 1), "was": 0.75}}, ["y"], method="hk", path=tmp_path)
        return {"y": point["a"]}

    study = lofty.Study({"a": (0, 1)}, ["y"], method="hk", path=tmp_path)
    with pytest.raises(lofty.LoftyError, match="changed while it ran"):
        study.run(adding, 8)
    assert study.table().query("status == 'ok'").b.tolist() == [0.75]
    with pytest.raises(lofty.LoftyError, match="Open it again"):
        study.run(adding, 8)
    table = lofty.Study.open(tmp_path).run(lambda point: {"y": point["a"] + point["b"] - 0.75}, 8).table()
    assert table.y.tolist() == pytest.approx((table.a + table.b - 0.75).tolist())


def test_a_goal_stays_until_it_is_set_or_declared_anew(tmp_path):
    declared(tmp_path).set_goal(minimize="y")
    assert declared(tmp_path, "ABC").spec.goal.minimize == ("y",)
    assert declared(tmp_path, maximize="y").spec.goal.maximize == ("y",)
    assert declared(tmp_path).spec.goal is None


def test_a_goal_can_be_set_between_rounds():
    study = declared(None).run(solver, 9, on_round=lambda study: study.set_goal(minimize="y"))
    assert study.table().status.tolist() == ["ok"] * 9
    assert study.best().y[0] < 10.1


GATED = """echo "$1" >> ../../../started
until [ -e ../../../gate ]; do sleep 0.05; done
case $1 in A) base=10 ;; B) base=20 ;; C) base=30 ;; esac
echo "{\\"y\\": $base.${2#0.}}" > results.json
"""


def test_a_choice_is_put_first_and_told_while_the_command_runs(project):
    project.write("run.sh", GATED)
    project.study('[levels.high]\nruns = 12\ncommand = ["sh", "run.sh", "{foil}", "{a:.6f}"]\n')
    project.edit("a = [0, 1]\nb = [0, 1]", 'a = [0, 0.9]\nfoil = { choices = ["A", "B"] }')
    driver = project.start("--jobs", "2")
    try:
        project.until(lambda: len(project.lines("started")) == 2)
        project.edit('["A", "B"]', '["C", "A", "B"]')
        project.edit("[inputs]", 'goal = { maximize = "y" }\n[inputs]')
        project.write("told.csv", "a,foil,y\n0.5,C,30.5\n")
        project.lofty("tell", "study.toml", "told.csv", "--out", "out")
    finally:
        project.write("gate", "")
        said = driver.communicate()[1]
    assert driver.poll() == 0, said
    assert len(project.runs("ok")) == 12
    assert_true_to_their_inputs(project.runs())
    assert lofty.Study.open("out").best().foil[0] == "C"


def test_every_setting_is_an_argument_a_key_of_the_file_and_stored():
    settings = {field.alias or name for name, field in Spec.model_fields.items()}
    study = declared(None, minimize="y", runs=9, costs={"high": "2 h"}, limits={"y": (0, None)})
    assert study.spec.stored().keys() == settings
    assert Spec.of(study.spec.stored()).stored() == study.spec.stored()
    assert {*AT_THE_TOP, *PER_LEVEL.values(), "bounds", "levels"} == settings
    assert inspect.signature(lofty.Study).parameters.keys() >= settings - {"goal"}
    assert all(name in lofty.Study.__doc__ for name in inspect.signature(lofty.Study).parameters)
    with pytest.raises(TypeError, match="Did you mean 'minimize'"):
        declared(None, minimise="y")
