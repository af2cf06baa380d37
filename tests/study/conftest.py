import compileall
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import psutil
import pytest

import lofty
from lofty.cli.app import main
from lofty.study.run import loop
from lofty.workflows import study as workflows

# The report has its own tests, and takes longer than any of these studies.
QUICK = """
import lofty.workflows.study as workflows, lofty.cli.app as app, lofty.study.run.loop as loop
workflows.write_study_report = lambda *_: None
loop.PATIENCE = {patience}
app.main()
"""
FORKED = """
import os, sys
os.environ.clear()
os.environ.update(environment)
os.dup2(os.open(log, os.O_WRONLY), 2)
sys.argv = ["lofty", *args]
"""
HEAD = 'outputs = ["y"]\nmethod = "hk"\n{top}\n[inputs]\na = [0, 1]\nb = [0, 1]\n'


class Forked:
    """The command in a process of its own, like a Popen, from a server that has made its imports already."""

    def __init__(self, script, args):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["pytest", "scipy.stats", "lofty.cli.app", "lofty.workflows.study"])
        self.stderr = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        names = {"environment": dict(os.environ), "log": self.stderr.name, "args": args}
        self.process = context.Process(target=exec, args=(FORKED + script, names), daemon=True)
        self.process.start()
        self.pid = self.process.pid
        self.kill = self.process.kill

    def poll(self):
        return self.process.exitcode

    def wait(self):
        self.process.join()
        return self.poll()

    def communicate(self):
        self.wait()
        with self.stderr:
            return None, self.stderr.read()


@dataclass
class Project:
    """A user's folder, which is the working directory, with a study file whose runs go to `out`."""

    folder: Path
    capsys: pytest.CaptureFixture
    monkeypatch: pytest.MonkeyPatch

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def study(self, levels, top=""):
        self.write("study.toml", HEAD.format(top=top) + levels)

    def edit(self, old, new, name="study.toml"):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def lofty(self, *args, code=0):
        """Run the command in this process, and return what it printed."""
        self.monkeypatch.setattr(sys, "argv", ["lofty", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = self.capsys.readouterr()
        assert stop.value.code == code, printed.err
        return printed

    def run(self, *args, code=0):
        return self.lofty("run", "study.toml", "--out", "out", *args, code=code).err

    def start(self, *args, cold=False):
        """`lofty run` in another process. A `cold` one starts Python and imports lofty first."""
        script = QUICK.format(patience=loop.PATIENCE)
        args = ["run", "study.toml", "--out", "out", *args]
        if cold:
            return subprocess.Popen([sys.executable, "-c", script, *args], stderr=subprocess.PIPE, text=True)
        return Forked(script, args)

    def runs(self, status=None):
        table = pd.read_csv(self.folder / "out/runs.csv")
        return table[table.status == status] if status else table

    def lines(self, name):
        return (self.folder / name).read_text().splitlines() if (self.folder / name).exists() else []

    @staticmethod
    def until(condition, seconds=180):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.02)

    @staticmethod
    def has_ended(pid):
        try:
            return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True


@pytest.fixture(scope="session")
def compiled():
    """As an install leaves it. Under PYTHONDONTWRITEBYTECODE, every worker would compile lofty anew."""
    compileall.compile_dir(lofty.__path__[0], quiet=2)


@pytest.fixture
def project(tmp_path, capsys, monkeypatch, request, compiled):
    folder = tmp_path / 'it\'s a "study"; $(touch oops)'
    folder.mkdir()
    monkeypatch.chdir(folder)
    if "report" not in request.node.name:
        monkeypatch.setattr(workflows, "write_study_report", lambda *_: None)
    yield Project(folder, capsys, monkeypatch)
    assert not list(tmp_path.rglob("oops"))
