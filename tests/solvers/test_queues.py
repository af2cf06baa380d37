"""Schedulers that cannot be installed here are stood in for by scripts that answer as their manuals say."""

import json

import pytest

from lofty import DataError
from lofty.solvers.command import Command
from lofty.solvers.job import Job, perform
from lofty.solvers.jobfile import read_job
from lofty.solvers.queues import Queued, Queueing, cancel_job
from lofty.solvers.schedulers import Lsf, Pbs, Queue, Slurm

pytest.importorskip("psij")


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a script on PATH, and gives a function that returns the arguments of its calls."""
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr("psij.JobExecutorConfig.DEFAULT_WORK_DIRECTORY", tmp_path / "psij")

    def install(name, script=""):
        (tmp_path / name).write_text(f'#!/bin/sh\ncd "{tmp_path}"\necho "$*" >> {name}.calls\n{script}')
        (tmp_path / name).chmod(0o755)
        return lambda: (tmp_path / f"{name}.calls").read_text().splitlines()

    for name in ("sbatch", "squeue", "scancel"):
        install(name, "exit 1")
    return install


@pytest.fixture
def job(tmp_path):
    solver = Command(("sh", "-c", """echo '{"y": {a}}' > results.json"""), ("a",), ("y",), tmp_path)
    return Job(solver, {"a": 2.0}, ("y",), (), tmp_path / "runs/0001-high")


def submit(job, **keys):
    return Queueing(Queued(job.solver, Queue(**keys)), 1, 0).submit(job)


def test_a_job_makes_no_new_file_that_nfs_could_hide(program, job):
    program("sbatch", "echo 7")
    program("squeue", "echo '7|RUNNING|None|x'")
    future = submit(job)
    made = {kind: job.trail.file(kind).stat().st_ino for kind in ("json", "log")}
    perform(read_job(job.trail.file("job")))
    assert future.result(60).rows == [{"y": 2}]
    assert made == {kind: job.trail.file(kind).stat().st_ino for kind in made}


@pytest.mark.parametrize(("state", "jobs"), [("PREEMPTED", 4), ("NODE_FAIL", 4), ("TIMEOUT", 1)])
def test_a_mishap_of_the_cluster_is_repeated_a_few_times(program, job, state, jobs):
    calls = program("sbatch", "wc -l < sbatch.calls")
    program("squeue", f'echo "$(wc -l < sbatch.calls | tr -d " ")|{state}|None|x"')
    assert submit(job).result(60).reason
    assert len(calls()) == jobs


def test_a_job_on_another_cluster_is_followed_and_cancelled_there(program, job):
    program("sbatch", "case $* in *--parsable*) echo '7;far';; *) echo Submitted job 7 on cluster far;; esac")
    program("squeue", "case $* in *--clusters=far) printf 'CLUSTER: far\\n7|TIMEOUT|None|x\\n';; esac")
    cancels = program("scancel")
    assert "out of time" in submit(job, options={"clusters": "far"}).result(60).reason
    cancel_job(job.trail)
    assert cancels() == ["--clusters=far 7"]


def test_a_silent_slurm_lists_nothing(program):
    assert Slurm().listing(["7"]) is None


def test_pbs(program, tmp_path):
    calls = program("qsub", 'for last; do :; done; cp "$last" script; echo 7.server')
    pbs = Pbs(Queue("pbs", cores=8, nodes=2, partition="work", options={"l": "mem=4gb"}), 100)
    assert pbs.submit("lofty-1", ["true"]) == "7.server"
    assert calls()[0].startswith("-q work -l mem=4gb -N lofty-1 ")
    script = (tmp_path / "script").read_text()
    assert "select=2:ncpus=4" in script and "walltime=0:2:0" in script
    assert "-N" not in script  # PSI/J writes -N=name, which qsub refuses.

    over = "qstat: Unknown Job Id 5.server\nqstat: 6.server Job has finished, use -x or -H"
    program("qstat", f"echo 'Job Id: 7.server'; echo '{over}' >&2; exit 153")
    assert list(pbs.listing(["5.server", "6.server", "7.server"])) == ["7.server"]
    program("qstat", "echo 'qstat: cannot connect to server' >&2; exit 1")
    assert pbs.listing(["7.server"]) is None


def test_lsf(program, job, tmp_path):
    calls = program("bsub", "cat > script; echo 'Job <7> is submitted to queue <normal>.'")
    lsf = Lsf(Queue("lsf", cores=8, nodes=2), 100)
    assert lsf.submit("lofty-1", ["true"]) == "7"
    assert calls() == ["-R span[ptile=4] -J lofty-1"]
    script = (tmp_path / "script").read_text()
    assert "#BSUB -W 0:2" in script and "#BSUB -n 8" in script and "-nnodes" not in script

    records = [{"JOBID": "6", "ERROR": "not found"}, {"JOBID": "7", "STAT": "EXIT", "JOB_NAME": "lofty-1"}]
    program("bjobs", f"echo '{json.dumps({'RECORDS': records})}'; exit 255")
    assert {number: listed.state for number, listed in lsf.listing(["6", "7"]).items()} == {"7": "FAILED"}
    program("bjobs", "echo 'LSF is down' >&2; exit 255")
    assert lsf.listing(["7"]) is None
    with pytest.raises(DataError, match="timeout"):
        Queued(job.solver, Queue("lsf")).check()
