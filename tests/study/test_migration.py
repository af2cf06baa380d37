"""Folders that lofty 0.1 and 0.2 wrote. Never rewrite them.

In format-1-under-way/out, five jobs were submitted to Slurm. Run 1 is stored. Run 2 has written its outcome.
Run 3's command exited with 0, but its worker was killed. Jobs 4 and 5 have not started. Beside it,
`lofty evaluate -o trial.csv` was stopped when the last of four points had finished, but was not in the file.

In format-2-under-way/out, runs 8 to 12 are in those same states, and their solver gives 10, 20 or 30 for the
choice, plus `a`. There is also a table with a rejected and a failed row, and a level that is swept by hand.
The folder was at /study.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import lofty
from lofty.solvers.queues import Ticket
from lofty.solvers.runners import WORKER
from lofty.study.store.database import Store

FIXTURES = Path(__file__).with_name("fixtures")
HOLD = (
    "import sys, filelock; lock = filelock.FileLock('out/.lock'); lock.acquire(); print(flush=True); input()"
)


@pytest.fixture
def old(queue):
    shutil.copytree(FIXTURES / "format-1-under-way", queue.folder, dirs_exist_ok=True)
    return queue


@pytest.fixture
def second(queue):
    shutil.copytree(FIXTURES / "format-2-under-way", queue.folder, dirs_exist_ok=True)
    for job in queue.folder.glob("out/runs/.trail/*.job"):
        job.write_text(job.read_text().replace('"/study', json.dumps(str(queue.folder))[:-1]))
    return queue


@pytest.fixture
def queue(project):
    programs = {"sbatch": 'for last; do :; done; sh "$last"; echo 9', "squeue": "", "sacct": ""}
    programs["scancel"] = 'echo "$@" >> cancelled'
    for name, script in programs.items():
        project.write(f"../bin/{name}", f"#!/bin/sh\n{script}")
        (project.folder.parent / "bin" / name).chmod(0o755)
    project.monkeypatch.setenv("PATH", str(project.folder.parent / "bin"), prepend=":")
    return project


@pytest.mark.parametrize(
    "fixture", ["format-1", "format-1-under-way/out", "format-2", "format-2-under-way/out"]
)
def test_reading_changes_nothing_and_migrating_loses_nothing(tmp_path, fixture):
    folder = shutil.copytree(FIXTURES / fixture, tmp_path / "study")
    assert lofty.Study.open(folder).has_model
    assert (folder / "study.db").read_bytes() == (FIXTURES / fixture / "study.db").read_bytes()
    before = Store(folder)
    with Store(folder).editing():
        pass
    after = Store(folder)
    assert after._pragma("user_version") == 3
    assert after.records == before.records
    assert vars(after.notes) == vars(before.notes) | {"history": [*map(list, before.notes.history)]}


@pytest.mark.parametrize("started_after_the_upgrade", [False, True])
def test_a_study_with_runs_pending_adopts_their_outcomes_and_submits_the_rest_again(
    old, started_after_the_upgrade
):
    planned = old.runs().a.tolist()
    assert "submitted (slurm 4)" in old.lofty("status", "out").out
    if started_after_the_upgrade:
        subprocess.run([*WORKER, "out/runs/.trail/0004-high.job"], check=True)
    old.run()
    assert old.runs("ok").a.tolist() == old.runs().y.tolist() == planned
    assert [*map(float, old.lines("paid"))] == pytest.approx(planned[3:])
    assert old.lines("cancelled") == ["4", "5"][started_after_the_upgrade:]
    old.write("run.sh", "exit 1")
    assert "Changed: script run.sh" in old.run(code=2)


def test_status_says_why_a_job_waits_and_how_often_it_was_repeated(old):
    store = Store(Path("out"))
    Ticket("slurm", "4", repeats=2, waits_for="QOSMaxJobsPerUserLimit").write(store.journal(store.records[4]))
    assert "(repeat 2 of 3) is waiting: QOSMaxJobsPerUserLimit" in old.lofty("status", "out").out


def test_a_study_that_an_earlier_lofty_is_still_running_is_not_migrated_under_it(old):
    with subprocess.Popen(
        [sys.executable, "-c", HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert "Another lofty" in old.lofty("reject", "out", 1, code=2).err
        assert "Pending" in old.lofty("status", "out").out
        other.communicate(b"\n")
    assert Store(Path("out"))._pragma("user_version") == 1


def test_an_old_evaluate_folder_resumes(old):
    command = ("evaluate", "trial.toml", "points.csv", "-o", "trial.csv")
    old.write("points.csv", Path("points.csv").read_text() + "0.125\n")
    old.edit('"{a}"', '"{a}", "--fine"', "trial.toml")
    assert "another solver" in old.lofty(*command, code=2).err
    old.edit(', "--fine"', "", "trial.toml")
    old.lofty(*command)
    assert pd.read_csv("trial.csv").y.fillna(-1).tolist() == [0.25, -1, 0.5, 0.75, 0.125]
    assert old.lines("paid") == ["0.125"]
    old.lofty(*command, "--retry")
    assert old.lines("paid") == ["0.125", "1"]


@pytest.mark.parametrize("fixture", ["format-2", "format-2-under-way/out"])
def test_a_study_of_the_second_format_shows_the_table_that_it_had(tmp_path, fixture):
    folder = shutil.copytree(FIXTURES / fixture, tmp_path / "study")
    assert lofty.Study.open(folder).save_table()
    pd.testing.assert_frame_equal(
        pd.read_csv(folder / "runs.csv"), pd.read_csv(FIXTURES / fixture / "runs.csv")
    )


@pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
def test_a_search_of_the_second_format_keeps_its_settings_and_carries_on(tmp_path):
    folder = shutil.copytree(FIXTURES / "format-2", tmp_path / "study")
    study = lofty.Study.open(folder)
    now, then = study.spec.stored(), Store(folder).notes.definition
    assert now.pop("goal").items() >= then.pop("goal").items()
    assert now.items() >= then.items()
    assert study.best()[["run", "tip"]].to_numpy().tolist() == [[20, "winglet"]]
    assert study.model.fields == ("Cp",)
    assert study.model.data.levels[-1].scatter[0, 0] == 0.001

    cp = study.model.field("Cp", study.table().tail(2))
    results = {
        "CL": [0.601, 0.6001],
        "CD": [0.01228, 0.01227],
        "Cp": lofty.Field(cp.values, cp.coords, cp.axes),
    }
    assert study.tell(study.table().tail(2)[["alpha", "camber", "tip"]], results) == 2
    assert len(study.ask(1)) == 1
    again = lofty.Study.open(folder)
    assert again.best().run.tolist() == [26]
    assert again.table().tail(3).status.tolist() == ["ok", "ok", "pending"]


def test_jobs_that_the_second_release_submitted_finish_under_their_own_choices(second):
    before = second.runs()
    second.edit('["E387", "S1223", "0012"]', '["new", "0012", "S1223", "E387"]')
    for run in (10, 11, 12):
        (job,) = Path("out/runs/.trail").glob(f"00{run}-*.job")
        subprocess.run([*WORKER, job], check=True)
    second.run()
    after = second.runs()
    pd.testing.assert_frame_equal(after[["run", "a", "foil"]], before[["run", "a", "foil"]])
    high = after[after.level == "high"]
    assert high.y.tolist() == pytest.approx(
        (high.a + high.foil.map({"E387": 10, "S1223": 20, "0012": 30})).tolist()
    )
    assert after.status[after.level != "high"].tolist() == before.status[before.level != "high"].tolist()
    assert len(second.lines("paid")) == 2


def test_an_evaluate_folder_of_the_second_format_resumes(second):
    second.edit('["E387", "S1223", "0012"]', '["0012", "E387", "S1223"]', "trial.toml")
    second.write("points.csv", Path("points.csv").read_text() + "0.125,E387\n")
    second.lofty("evaluate", "trial.toml", "points.csv", "-o", "trial.csv")
    assert second.lines("trial.csv")[1:] == ["0.25,S1223,20.25", "0.5,0012,30.5", "0.125,E387,10.125"]
    assert second.lines("paid") == ["0.125 E387"]
