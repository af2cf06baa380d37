"""Schedulers that cannot be installed here are stood in for by scripts that answer as their manuals say."""

import json
import subprocess
import time

import pytest

from lofty import LoftyError
from lofty.solvers.command import Command
from lofty.solvers.job import Job
from lofty.solvers.queues import Queued, Queueing, cancel_job, waiting_reason
from lofty.solvers.schedulers import Lsf, Pbs, Queue, SchedulerError, Slurm

COUNTING = "wc -l < sbatch.calls | tr -d ' '"


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a script on PATH, and gives a function that returns the arguments of its calls."""
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr("lofty.solvers.queues.TICK", 0.02)

    def install(name, script=""):
        (tmp_path / "new").write_text(f'#!/bin/sh\ncd "{tmp_path}"\necho "$*" >> {name}.calls\n{script}')
        (tmp_path / "new").chmod(0o755)
        (tmp_path / "new").replace(tmp_path / name)
        return lambda: (tmp_path / f"{name}.calls").read_text().splitlines()

    for name in ("sbatch", "squeue", "scancel", "sacct"):
        install(name, "exit 1")
    return install


@pytest.fixture
def job(tmp_path):
    solver = Command(("sh", "-c", """echo '{"y": {a}}' > results.json"""), ("a",), ("y",), tmp_path)
    return Job(solver, {"a": 2.0}, ("y",), (), tmp_path / "runs/0001-high")


@pytest.fixture
def submit(job, program):
    """Each call stands for a new lofty process, and ends the one before."""
    runners = []

    def submit(**keys):
        if runners:
            runners[-1].close(abort=False)
        runners.append(Queueing(Queued(job.solver, Queue(**keys)), 1, 0))
        return runners[-1].submit(job)

    yield submit
    runners[-1].close(abort=False)


def run_on_a_node(job):
    subprocess.run(["sh", job.journal.file("sh")], check=True)


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def test_a_job_makes_no_new_file_that_nfs_could_hide(program, job, submit):
    program("sbatch", "echo 7")
    program("squeue", "echo '7|RUNNING|None|x'")
    future = submit()
    made = {kind: job.journal.file(kind).stat().st_ino for kind in ("json", "log")}
    run_on_a_node(job)
    assert future.result(60).rows == [{"y": 2}]
    assert made == {kind: job.journal.file(kind).stat().st_ino for kind in made}


@pytest.mark.parametrize(("state", "jobs"), [("PREEMPTED", 4), ("NODE_FAIL", 4), ("TIMEOUT", 1)])
def test_a_mishap_of_the_cluster_is_repeated_a_few_times(program, submit, state, jobs):
    calls = program("sbatch", COUNTING)
    program("squeue", f'echo "$({COUNTING})|{state}|None|x"')
    assert submit().result(60).reason
    assert len(calls()) == jobs


def test_sacct_tells_of_forgotten_jobs_and_the_repeats_are_counted_across_processes(program, job, submit):
    calls = program("sbatch", COUNTING)
    program("sacct", "echo PREEMPTED")
    for number in (1, 2, 3, 4):
        program("squeue", f"echo '{number}|PENDING|Priority|x'")
        future = submit()
        until(lambda: f"job {number} " in waiting_reason(job.journal))  # noqa: B023
    assert waiting_reason(job.journal) == "job 4 (repeat 3 of 3) is waiting: Priority"
    program("squeue")
    assert future.result(60).reason == "the job was pre-empted"
    assert len(calls()) == 4
    assert not waiting_reason(job.journal)


def test_without_accounts_the_log_tells_of_a_forgotten_job(program, tmp_path):
    log = tmp_path / "log"
    log.write_text(
        "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-01-01T00:00:00 DUE TO PREEMPTION ***\n"
        "slurmstepd: error: *** JOB 8 ON n1 CANCELLED AT 2025-01-01T01:00:00 DUE TO TIME LIMIT ***\n"
    )
    assert [Slurm().ending(n, "FORGOTTEN", log) for n in "789"] == ["PREEMPTED", "TIMEOUT", "FORGOTTEN"]
    program("sacct", "echo CANCELLED by 1000")
    assert Slurm().ending("9", "FORGOTTEN", log) == "CANCELLED"


@pytest.mark.parametrize(
    "reason",
    [
        "QOSMaxWallDurationPerJobLimit",
        "AssocMaxCpuPerJobLimit",
        "QOSMinCpuNotSatisfied",
        "PartitionTimeLimit",
        "ReservationDeleted",
    ],
)
def test_a_job_that_can_never_start_is_withdrawn_and_fails_no_run(program, job, submit, reason):
    program("sbatch", "echo 7")
    program("squeue", f"echo '7|PENDING|{reason}|x'")
    cancels = program("scancel")
    with pytest.raises(LoftyError, match=reason):
        submit().result(60)
    assert cancels() == ["7"]
    assert not job.journal.outcome() and not job.journal.file("queue").exists()


@pytest.mark.parametrize(
    ("reason", "partition"),
    [
        ("QOSMaxJobsPerUserLimit", None),
        ("AssocGrpCpuLimit", None),
        ("ReqNodeNotAvail", None),
        ("Constraints", None),
        ("PartitionTimeLimit", "short,long"),
    ],
)
def test_a_job_that_may_yet_start_says_why_it_waits(program, job, submit, reason, partition):
    program("sbatch", "echo 7")
    program("squeue", f"echo '7|PENDING|{reason}|x'")
    future = submit(partition=partition)
    until(lambda: reason in waiting_reason(job.journal))
    assert not future.done()


@pytest.mark.parametrize(
    ("sizes", "state"),
    [
        ("1-infinite|8", "PENDING"),
        ("4|4", "PENDING"),
        ("", "PENDING"),
        ("1-2|8", "STUCK"),
        ("1-infinite|3", "STUCK"),
        ("6-8|8", "STUCK"),
    ],
)
def test_a_job_of_four_nodes_waits_if_it_would_fit_with_all_nodes_up(program, sizes, state):
    program("squeue", 'case "$*" in *%D*) echo "main|4";; *) echo "7|PENDING|PartitionNodeLimit|x";; esac')
    program("sinfo", f"echo '{sizes}'")
    assert Slurm().listing(["7"])["7"].state == state


def test_a_refusal_has_the_commands_own_words(program, submit):
    program("sbatch", "echo 'sbatch: error: no such account' >&2; exit 1")
    with pytest.raises(LoftyError, match="sbatch exited with code 1: sbatch: error: no such account"):
        submit()


def test_a_job_of_the_first_release_is_followed(program, job, submit):
    job.journal.file("log").parent.mkdir(parents=True)
    job.journal.file("log").touch()
    job.journal.file("queue").write_text("slurm 7")
    program("squeue", "echo '7|TIMEOUT|None|x'")
    assert "out of time" in submit().result(60).reason


def test_a_job_on_another_cluster_is_followed_and_cancelled_there(program, job, submit):
    program("sbatch", "case $* in *--parsable*) echo '7;far';; *) echo Submitted job 7 on cluster far;; esac")
    program("squeue", "case $* in *--clusters=far) printf 'CLUSTER: far\\n7|TIMEOUT|None|x\\n';; esac")
    cancels = program("scancel")
    assert "out of time" in submit(options={"clusters": "far"}).result(60).reason
    cancel_job(job.journal)
    assert cancels() == ["--clusters=far 7"]


@pytest.mark.parametrize(
    ("given", "resources"),
    [
        ("", "select=2:ncpus=4:mpiprocs=4,place=scatter,walltime=1:02:00"),
        ("mem=4gb,cput=9", "select=2:ncpus=4:mpiprocs=4:mem=4gb,place=scatter,walltime=1:02:00,cput=9"),
        ("select=1:ncpus=8:mem=1gb,place=excl", "select=1:ncpus=8:mem=1gb,place=excl,walltime=1:02:00"),
    ],
)
def test_pbs_is_given_a_nodes_resources_inside_its_select(program, tmp_path, given, resources):
    calls = program("qsub", "echo 7.server")
    pbs = Pbs(Queue("pbs", cores=8, nodes=2, partition="work", options={"l": given}), 3700)
    assert pbs.submit("lofty-1", tmp_path / "sh", tmp_path / "log") == "7.server"
    assert calls() == [f"-q work -V -o /dev/null -e /dev/null -l {resources} -N lofty-1 {tmp_path}/sh"]


def test_what_qstat_says(program):
    over = "qstat: Unknown Job Id 5.server\nqstat: 6.server Job has finished, use -x or -H"
    jobs = (
        "Job Id: 7.server\n    Job_Name = a\n    job_state = R\n    comment = Job run at noon\n\n"
        "Job Id: 8.server\n    Job_Name = b\n    job_state = Q\n"
        "    comment = Can Never Run: Insuff\n\ticient mem\n"
    )
    program("qstat", f"echo '{jobs}'; echo '{over}' >&2; exit 153")
    assert Pbs().listing(["5.server", "6.server", "7.server", "8.server"]) == {
        "7.server": ("RUNNING", "a", ""),
        "8.server": ("STUCK", "b", "Can Never Run: Insufficient mem"),
    }
    program("qstat", "echo 'qstat: cannot connect to server' >&2; exit 1")
    with pytest.raises(SchedulerError, match="cannot connect to server"):
        Pbs().listing(["7.server"])


def test_pbs_finds_a_job_whose_submission_was_cut_off(program, job, submit):
    calls = program("qsub", 'while [ "$1" != -N ]; do shift; done; echo "$2" > name; exit 1')
    program("qstat", 'printf "Job Id: 7.server\\n    Job_Name = $(cat name)\\n    job_state = R\\n"')
    with pytest.raises(LoftyError):
        submit(kind="pbs")
    future = submit(kind="pbs")
    run_on_a_node(job)
    assert future.result(60).rows == [{"y": 2}]
    assert len(calls()) == 1


def test_a_hung_qstat_delays_no_result(program, job, submit, tmp_path):
    program("qsub", "echo 7.server")
    program("qstat", "touch hung; until [ -e free ]; do sleep 0.1; done")
    future = submit(kind="pbs")
    try:
        until((tmp_path / "hung").exists)
        run_on_a_node(job)
        assert future.result(30).rows == [{"y": 2}]
    finally:
        (tmp_path / "free").touch()


def test_a_hung_qstat_is_ended_and_asked_again(program, job, submit, monkeypatch):
    program("qsub", "echo 7.server")
    program("qstat", "exec sleep 100")
    future = submit(kind="pbs")
    monkeypatch.setattr("lofty.solvers.schedulers.ANSWER_TIME", 0.2)
    until(lambda: "qstat gave no answer" in waiting_reason(job.journal))
    program("qstat", "echo 'qstat: Unknown Job Id 7.server' >&2; exit 153")
    assert "left the queue" in future.result(60).reason


@pytest.mark.parametrize(
    ("given", "needs"),
    [("", "span[ptile=4]"), ("rusage[mem=9]", "rusage[mem=9] span[ptile=4]"), ("span[hosts=1]",) * 2],
)
def test_lsf_keeps_the_nodes_beside_other_requirements(program, tmp_path, given, needs):
    calls = program("bsub", "cat > got; echo 'Job <7> is submitted to queue <normal>.'")
    (script := tmp_path / "script").write_text("#!/bin/sh\ntrue\n")
    lsf = Lsf(Queue("lsf", cores=8, nodes=2, options={"R": given}), 100)
    assert lsf.submit("lofty-1", script, tmp_path / "log") == "7"
    assert calls() == [f"-n 8 -W 2 -o /dev/null -R {needs} -J lofty-1"]
    assert (tmp_path / "got").read_text() == script.read_text()


def test_what_bjobs_says(program):
    def record(number, state, waits="", ended=""):
        return {"JOBID": number, "STAT": state, "JOB_NAME": "a", "PEND_REASON": waits, "EXIT_REASON": ended}

    records = [
        {"JOBID": "6", "ERROR": "Job <6> is not found"},
        record("7", "EXIT"),
        record("8", "EXIT", ended="TERM_PREEMPT: job killed after preemption"),
        record("9", "PEND", waits="Job slot limit reached;"),
    ]
    program("bjobs", f"echo '{json.dumps({'RECORDS': records}, indent=2)}'; exit 255")
    assert Lsf().listing(["6", "7", "8", "9"]) == {
        "7": ("FAILED", "a", ""),
        "8": ("PREEMPTED", "a", ""),
        "9": ("RUNNING", "a", "Job slot limit reached"),
    }
    program("bjobs", "echo 'No job found' >&2; exit 255")
    assert Lsf().listing([]) == {}
    program("bjobs", "echo 'LSF is down' >&2; exit 255")
    with pytest.raises(SchedulerError, match="LSF is down"):
        Lsf().listing(["7"])
