import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import lofty

CONFIG = """ClusterName=local
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.sock
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
MinJobAge=2
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes={host} Default=YES GraceTime=300 State=UP
PartitionName=urgent Nodes={host} PriorityTier=9 State=UP
PartitionName=short Nodes={host} MaxTime=1 State=UP
"""
SOLVER = """echo "$SLURM_JOB_ID $1" >> ../../../started
until [ -e ../../../gate ]; do sleep 0.1; done
case $PWD in */0003-high) echo "negative volume"; exit 3;; esac
echo "{\\"y\\": $1}" > results.json
"""
HIGH = '[levels.high]\nruns = 5\ncommand = ["sh", "run.sh", "{a}"]\nqueue = { kind = "slurm", jobs = 4 }\n'


def ask_slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def slurm(project, monkeypatch):
    """A real Slurm of one node with two cores, on loopback. Calling it makes it forget its jobs."""
    host = socket.gethostname().split(".")[0]
    if os.geteuid() or not all(map(shutil.which, ["munged", "slurmctld", "slurmd", "sbatch"])):
        pytest.skip("Slurm's daemons are not installed, or need root")
    if not socket.gethostbyname(host).startswith("127."):
        pytest.skip("Slurm would listen beyond loopback")
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        Path(folder, "slurm.conf").write_text(
            CONFIG.format(host=host, folder=folder, ports=[free_port(), free_port()])
        )
        monkeypatch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        monkeypatch.setenv("HOME", folder)
        monkeypatch.setattr("lofty.solvers.queues.TICK", 0.1)
        subprocess.run(["mungekey", "--create", "--keyfile", f"{folder}/munge.key"], check=True)
        files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        munge = [
            "munged",
            "--foreground",
            "--force",
            *(f"--{key}={folder}/munge.{end}" for key, end in files.items()),
        ]

        def start(*command):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            daemon = stack.enter_context(subprocess.Popen(command, **quiet))
            stack.callback(daemon.terminate)
            return daemon

        def start_slurm():
            daemons = [start("slurmctld", "-D", "-c"), start("slurmd", "-D")]
            project.until(lambda: ask_slurm("sinfo", "-h", "-o", "%T") == ["idle"])
            return daemons

        def forget_jobs():
            """By a cold start, which is much quicker than waiting for Slurm to purge them."""
            for daemon in daemons:
                daemon.terminate()
                daemon.wait()
            start_slurm()

        start(*munge)
        project.until(Path(folder, "munge.sock").exists)
        daemons = start_slurm()
        yield forget_jobs
        ask_slurm("scancel", "--me")
        project.until(lambda: not ask_slurm("squeue", "-h"))


def test_a_study_on_slurm_survives_a_kill_and_a_queue_that_forgets(project, slurm):
    project.monkeypatch.setattr("lofty.study.run.loop.PATIENCE", 1)
    project.write("run.sh", SOLVER)
    project.study(HIGH)
    driver = project.start()
    project.until(lambda: sorted(ask_slurm("squeue", "-h", "-o", "%t")) == ["PD", "PD", "R", "R"])
    project.until(lambda: len(project.lines("started")) == 2)
    driver.kill()
    driver.communicate()
    assert set(ask_slurm("squeue", "-h", "-o", "%l")) == {"UNLIMITED"}

    # As if lofty had died between submitting a job and noting its id.
    project.write("out/runs/.trail/0004-high.queue", "")
    assert "still under way" in project.run("--once")
    assert len(ask_slurm("squeue", "-h", "-o", "%i")) == 4

    ask_slurm("scancel", "1")
    project.until(lambda: len(project.lines("started")) == 3)
    project.write("gate", "")
    project.until(lambda: not ask_slurm("squeue", "-h"))
    slurm()
    assert not ask_slurm("squeue", "-h", "-t", "all")
    for _ in range(10):
        project.until(lambda: not ask_slurm("squeue", "-h"))
        if "still under way" not in project.run("--once"):
            break

    table = project.runs()
    assert table.status.tolist() == ["failed", "ok", "failed", "ok", "ok", "ok", "ok"]
    assert "cancelled" in table.reason[0]
    assert "exited with code 3: negative volume" in table.reason[2]
    jobs, points = zip(*map(str.split, project.lines("started")), strict=True)
    assert sorted(map(float, points)) == sorted(table.a)
    assert ask_slurm("sbatch", "--parsable", "--hold", "--wrap", "true") == [str(len(jobs) + 1)]


def test_a_queue_that_refuses_or_is_silent_fails_no_run(project, slurm):
    project.monkeypatch.setattr("lofty.study.run.loop.PATIENCE", 1)
    project.write("run.sh", SOLVER)
    options = '{ comment = "a&b", no-requeue = true, hold = false }'
    project.study(
        HIGH.replace("jobs = 4", f'jobs = 1, partition = "nowhere", options = {options}') + "timeout = 100"
    )
    for name, default in {"PARTITION": "main", "TIMELIMIT": "1", "JOB_NAME": "mine"}.items():
        project.monkeypatch.setenv(f"SBATCH_{name}", default)
    assert "invalid partition" in project.run(code=2)
    project.edit("nowhere", "short")
    assert "wait for ever (Partition" in project.run(code=2)
    project.edit('"short"', '"short", cores = 64')
    project.edit("timeout = 100", "timeout = 30")
    assert "wait for ever (Partition" in project.run(code=2)
    project.edit("cores = 64", "nodes = 2")
    assert "wait for ever (Partition" in project.run(code=2)
    project.edit('"short", nodes = 2', '"main"')
    project.edit("timeout = 30", "timeout = 100")
    project.edit("hold = false", "hold = true")
    project.run("--once")
    assert ask_slurm("squeue", "-h", "-o", "%t %l %k %.5j") == ["PD", "2:00", "a&b", "lofty"]
    assert ask_slurm("squeue", "-h", "-O", "Requeue") == ["0"]
    assert "is waiting: JobHeld" in project.lofty("status", "out").out

    with project.monkeypatch.context() as users_shell:
        users_shell.setenv("SQUEUE_PARTITION", "another")
        project.run("--once")
    project.write("../bin/squeue", "#!/bin/sh\nexit 1")
    (silent := project.folder.parent / "bin/squeue").chmod(0o755)
    project.monkeypatch.setenv("PATH", str(silent.parent), prepend=":")
    project.run("--once")
    assert set(project.runs().status) == {"pending"}
    silent.unlink()
    with project.monkeypatch.context() as users_shell:
        users_shell.setenv("SCANCEL_PARTITION", "another")
        project.lofty("cancel", "out", 1)
    assert not ask_slurm("squeue", "-h")


@pytest.mark.parametrize(
    ("launcher", "on_sigterm", "attempts"),
    [("srun", "-", 2), ("srun", "exit 0", 2), ("", "-", 1)],
    ids=["the solver dies", "the solver saves and exits", "the solver finishes in peace"],
)
def test_preemption_with_a_grace_time(project, slurm, launcher, on_sigterm, attempts):
    project.monkeypatch.setattr("lofty.study.run.loop.PATIENCE", 0)
    project.write("case/run.sh", f"[ -e ../../../gate ] && exec sh solve.sh; {launcher} sh solve.sh")
    project.write(
        "case/solve.sh",
        f"""trap '{on_sigterm}' TERM; echo '{{"y": -1}}' > results.json; echo >> ../../../started
        until [ -e ../../../gate ]; do sleep 0.1; done; echo '{{"y": 1}}' > results.json""",
    )
    project.study(HIGH.replace("runs = 5", "runs = 2").replace("jobs = 4", "jobs = 1") + 'template = "case"')
    project.run("--once")
    project.until(lambda: project.lines("started"))
    ask_slurm("sbatch", "-p", "urgent", "-n", "2", "-o", os.devnull, "--wrap", "true")
    project.until(
        lambda: ask_slurm("squeue", "-h", "-j", "1", "-O", "PreemptTime") not in (["N/A"], ["None"])
    )
    if not launcher:
        project.write("gate", "")
    project.until(lambda: not ask_slurm("squeue", "-h", "-j", "1"))
    project.write("gate", "")

    project.run()
    assert project.runs()[["status", "y"]].to_numpy().tolist() == [["ok", 1], ["ok", 1]]
    assert len(project.lines("started")) == attempts + 1


def test_a_dask_cluster_that_loses_a_worker_loses_no_finished_run(tmp_path):
    distributed = pytest.importorskip("distributed")
    log = tmp_path / "log"

    def solver(point):
        if log.exists() and len(log.read_text().split()) >= 3 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.1)
        with log.open("a") as file:
            print(point["a"], file=file)
        return {"y": point["a"] ** 2}

    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        study = lofty.Study({"a": (0, 1)}, ["y"], method="hk", path=tmp_path / "out")
        table = study.run(solver, 10, executor=client.get_executor()).table()
    assert (tmp_path / "killed").exists()
    assert table.status.tolist() == ["ok"] * 10
    assert sorted(map(float, log.read_text().split())) == sorted(table.a)


def test_dask_does_not_answer_a_resumed_study_with_the_error_that_stopped_it(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": None}
    study = lofty.Study({"a": (0, 1)}, ["y"], method="hk", path=tmp_path)

    def solver(point):
        return {"y": point["a"]}

    with distributed.Client(n_workers=1, threads_per_worker=1, **local) as client:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=1, free=0))
        with pytest.raises(lofty.LoftyError) as kept:  # As a notebook keeps its last error.
            study.run(solver, 3, executor=client.get_executor())
        monkeypatch.undo()
        assert study.run(solver, executor=client.get_executor()).table().status.tolist() == ["ok"] * 3
    assert "is full" in str(kept.value)
