import contextlib
import os
import random
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest

from lofty.solvers.process import is_logging

KILLS = int(os.environ.get("LOFTY_KILLS", "4"))

SOLVER = """echo "start $1 $2" >> ../../../log
echo '{"y": -1}' > results.json
sleep 0.3
echo "{\\"y\\": $2}" > results.json
echo "done $1 $2" >> ../../../log
sleep 0.05
"""
GATED = """echo $$ >> ../../../started
until [ -e ../../../gate ]; do sleep 0.05; done
echo "{\\"y\\": $1}" > results.json
"""
HIGH = '[levels.high]\nruns = 2\ncommand = ["sh", "run.sh", "{a}"]\n'


def kill(driver, whom):
    """lofty alone, with its workers, or with the solvers too, as at a power cut."""
    with contextlib.suppress(psutil.NoSuchProcess):
        others = [] if whom == "lofty" else psutil.Process(driver.pid).children(recursive=whom == "all")
        driver.kill()
        for process in others:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    driver.wait()
    driver.stderr.close()


@pytest.fixture
def gated(project):
    """A study with two runs that are under way until there is a file `gate`."""
    project.write("run.sh", GATED)
    project.study(HIGH)
    driver = project.start("--jobs", "2")
    project.until(lambda: len(project.lines("started")) == 2)
    yield driver
    project.write("gate", "")
    driver.kill()
    driver.communicate()


def test_a_study_that_is_killed_at_random_moments_pays_for_no_finished_run_twice(project):
    """The solver writes an interim result first. LOFTY_KILLS=50 gives the long form."""
    rng, runs = random.Random(0), 3 * KILLS
    project.write("run.sh", SOLVER)
    level = '[levels.{0}]\nruns = {1}\ncommand = ["sh", "run.sh", "{0}", "{{a}}"]\n'
    project.study(level.format("low", runs) + level.format("high", runs))
    for turn in range(KILLS):
        starting_up = turn % 5 == 4
        before = len(project.lines("log"))
        driver = project.start("--jobs", "2", cold=starting_up)
        if not starting_up:
            project.until(lambda: len(project.lines("log")) > before + 1 or driver.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 3 if starting_up else 0.9))
        assert driver.poll() is None, driver.stderr.read()
        kill(driver, ["lofty", "workers", "all"][turn % 3])
    project.run("--jobs", "2")

    table, log = project.runs(), [line.split(" ", 1) for line in project.lines("log")]
    assert table.status.tolist() == ["ok"] * 2 * runs
    assert table.y.tolist() == table.a.tolist()
    stored = [f"{level} {a!r}" for level, a in zip(table.level, table.a, strict=True)]
    assert sorted(stored) == sorted({point for _, point in log})
    # Each attempt has a folder. Those that were made again are those whose exit was not recorded.
    cut_off = [path.read_text().split() for path in Path("out/runs").glob("*.cut-off*/.exit")]
    assert not [words for words in cut_off if words[1:] == ["0"]]
    assert sum(event == "start" for event, _ in log) <= 2 * runs + len(cut_off)
    print(f"{2 * runs} runs, {KILLS} kills, {len(cut_off)} attempts cut off")


@pytest.mark.parametrize("whom", ["lofty", "workers"])
def test_a_solver_that_outlives_lofty_is_waited_for(project, gated, whom):
    assert "Another lofty" in project.run(code=2)
    os.kill(gated.pid, signal.SIGSTOP)
    for process in psutil.Process(gated.pid).children() if whom == "workers" else ():
        process.kill()
    gated.kill()
    gated.wait()
    project.monkeypatch.setattr("lofty.study.run.loop.PATIENCE", 1)
    once = project.start("--once")
    assert "still under way" in once.communicate()[1]
    assert once.poll() == 0
    project.write("gate", "")
    project.run()
    assert len(project.runs("ok")) == len(project.lines("started")) == 2


def test_interim_results_are_no_result_unless_the_user_recollects_them(project):
    project.write("run.sh", "echo '{\"y\": -1}' > results.json\n" + GATED)
    project.study(HIGH)
    driver = project.start("--jobs", "2")
    project.until(lambda: len(project.lines("started")) == 2)
    assert "has not finished" in project.lofty("recollect", "out", 1, code=2).err
    kill(driver, "all")
    project.until(lambda: all(map(project.has_ended, project.lines("started"))))
    project.until(lambda: not is_logging(Path("out/runs/0001-high/log.txt")))
    project.lofty("recollect", "out", 1)
    project.write("gate", "")
    project.run()
    assert project.runs().y.tolist() == [-1, project.runs().a[1]]
    assert project.lines("out/runs/0002-high.cut-off/results.json") == ['{"y": -1}']


SLOW_PYTHON = """import os, time
def solve(point):
    old = not os.path.exists("started")
    with open("started", "a") as file:
        print(os.getpid(), file=file)
    while not os.path.exists("old gate" if old else "gate"):
        time.sleep(0.05)
    return {"y": point["a"]}
"""


@pytest.mark.parametrize("removed", [True, False])
def test_a_worker_of_an_earlier_study_in_the_same_place_answers_for_no_run(project, removed):
    project.write("slow.py", SLOW_PYTHON)
    project.study('[levels.high]\nruns = 1\npython = "slow.py:solve"\n')
    driver = project.start()
    project.until(lambda: project.lines("started"))
    kill(driver, "lofty")
    if removed:  # Its worker then ends by itself.
        shutil.rmtree("out")
    else:
        shutil.move("out", "earlier")
    project.edit("a = [0, 1]", "a = [5, 6]")
    driver = project.start()
    project.until(lambda: len(project.lines("started")) == 2)
    kill(driver, "lofty")
    for gate, worker in zip(
        ["nothing" if removed else "old gate", "gate"], project.lines("started"), strict=True
    ):
        project.write(gate, "")
        project.until(lambda: project.has_ended(worker))  # noqa: B023
    project.run()
    assert project.runs().y.tolist() == project.runs().a.tolist()
    assert len(project.lines("started")) == 2


def test_ctrl_c_ends_the_solvers_fails_nothing_and_says_how_to_resume(project, gated):
    os.kill(gated.pid, signal.SIGINT)
    assert gated.wait() == 130
    said = gated.stderr.read()
    assert "To resume: lofty run study.toml --out out --jobs 2" in said
    assert "Traceback" not in said
    project.until(lambda: all(map(project.has_ended, project.lines("started"))))
    project.write("gate", "")
    project.run()
    assert project.runs().status.tolist() == ["ok", "ok"]


def test_cancelling_a_running_run_ends_it_and_the_study_carries_on(project, gated):
    assert project.lofty("status", "out").out.count("running") == 2
    project.lofty("cancel", "out", 1)
    project.until(lambda: any(map(project.has_ended, project.lines("started"))))
    project.write("gate", "")
    assert gated.wait() == 0
    assert project.runs()[["run", "status"]].to_numpy().tolist() == [[2, "ok"], [3, "ok"]]
