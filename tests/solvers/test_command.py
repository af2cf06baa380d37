import json
import subprocess
import time
from dataclasses import replace

import psutil
import pytest

from lofty import LoftyError, RunFailed
from lofty.solvers.command import _RECORDING, Command
from lofty.solvers.imported import Imported
from lofty.solvers.job import DiskFull, Job, perform, salvaged
from lofty.solvers.jobfile import read_job, write_job
from lofty.solvers.process import run_program
from lofty.solvers.results import ResultReader
from lofty.solvers.template import Template


@pytest.fixture
def job(tmp_path):
    def make(script, *args, swept=(), **keys):
        solver = Command(
            ("sh", "-c", script, "sh", "{a}", *args), ("a",), ("y",), tmp_path, swept=swept, **keys
        )
        return Job(solver, {"a": 2.0}, ("y",), swept, tmp_path / "runs/1")

    return make


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo no licence", "wrote no results.json: no licence"),
        ("touch history.csv", "may name one of history.csv"),
        ("echo '{\"y\": NaN}' > results.json", "y is nan"),
        ("echo '{\"y\": 1e93}' > results.json", "y is 1e+93"),
        ("echo '{\"y\": null}' > results.json", "y is None"),
        ("echo '{\"y\": 1' > results.json", "cannot be read"),
        ("echo '{\"z\": 1}' > results.json", "no y, only: z"),
        ("echo '[1, 2]' > results.json", "not a dict"),
        ("echo '{\"y\": 1}' > results.json; echo bad mesh >&2; exit 3", "exited with code 3: bad mesh"),
        ("kill -SEGV $$", "signal 11"),
        (r"printf '\033[1;31mbad\033[0m\0\377\a mesh'; exit 1", "code 1: bad mesh"),
        ("echo bad key; echo MPI_ABORT was invoked; seq 9; exit 1", "code 1: bad key"),
    ],
)
def test_a_bad_run_is_a_failure_with_its_reason_and_log(job, script, reason):
    outcome = perform(bad := job(script))
    assert not outcome.rows
    assert reason in outcome.reason
    assert (bad.folder / "log.txt").exists()


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("r.json", '{"Y": 1.5, "note": "fine"}', {}),
        ("r.json", '{"y": 9, "forces": {"lift": 1.5}}', {"y": "forces.lift"}),
        ("r.csv", "a;lift\n2;1,5\n", {"y": "lift"}),
        ("r.csv", "time,y\n12.5,1.5\n", {}),
    ],
)
def test_results_are_found_by_name(job, name, text, columns):
    assert (
        perform(job(f'printf %s "$2" > {name}', text, results=ResultReader(name, columns))).rows[0]["y"]
        == 1.5
    )


@pytest.mark.parametrize(
    ("name", "text"), [("r.csv", "t,y\n0,1\n1,nan\n2,3\n"), ("r.json", '{"t": [0, 1, 2], "y": [1, null, 3]}')]
)
def test_a_sweep_keeps_its_good_rows(job, name, text):
    outcome = perform(job(f'printf %s "$2" > {name}', text, results=ResultReader(name), swept=("t",)))
    assert outcome.rows == [{"t": 0, "y": 1}, {"t": 2, "y": 3}]


def test_arguments_arrive_as_text(job):
    odd = ["two words", "it's", '"', "; touch oops", "$(touch oops)", "`touch oops`", "*", "", "${a}"]
    perform(echo := job('printf "%s\\n" "$@"', *odd))
    assert (echo.folder / "log.txt").read_text().splitlines() == ["2", *odd]
    assert not (echo.folder / "oops").exists()


def test_inputs_are_filled_in_among_other_braces(job):
    outcome = perform(job('echo "$2" > results.json', '{"z": {{a}}, "y": {a}}'))
    assert outcome.rows == [{"z": 2, "y": 2}]


def test_the_template_is_filled_but_its_binaries_and_old_results_are_not(job, tmp_path):
    (case := tmp_path / "case/0").mkdir(parents=True)
    (case / "U").write_bytes(b"\xb0 { U {{ a }}; }\r\n")
    (case / "mesh").write_bytes(b"\0{{a}}")
    (case.parent / "results.json").write_text('{"y": 1}')
    outcome = perform(idle := job("true", template=Template(case.parent)))
    assert (idle.folder / "0/U").read_bytes() == b"\xb0 { U 2; }\r\n"
    assert (idle.folder / "0/mesh").read_bytes() == b"\0{{a}}"
    assert "wrote no results.json" in outcome.reason


def test_a_timeout_ends_the_children_too(tmp_path):
    script = "(trap '' TERM; exec sleep 600) & echo $! > child; wait"
    with pytest.raises(RunFailed, match="timed out after 1 s"):
        run_program(["sh", "-c", script], tmp_path, timeout=1)
    time.sleep(0.5)
    child = int((tmp_path / "child").read_text())
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_a_job_is_paid_for_once_even_if_its_outcome_was_never_written(job, tmp_path):
    counted = job('echo . >> ../../paid; echo "{\\"y\\": $1}" > results.json')
    assert perform(counted) == perform(counted)
    counted.journal.file("json").write_text('{"rows": [{"y"')
    assert perform(counted).rows == [{"y": 2}]
    assert (tmp_path / "paid").read_text() == ".\n"


@pytest.mark.parametrize(("left", "value"), [("y\n1.2", 1.2), ("y\n1.2".rjust(4096), 1.25)])
def test_a_table_is_salvaged_unless_a_power_cut_tore_it(job, left, value):
    table = job('printf "y\\n1.25\\n" > r.csv', results=ResultReader("r.csv"))
    perform(table)
    table.journal.file("json").unlink()
    (table.folder / "r.csv").write_text(left)
    assert perform(table).rows == [{"y": value}]


def test_interim_results_of_a_run_that_timed_out_are_never_salvaged(job):
    slow = job('echo "$2" > results.json; sleep 600', '{"y": 1}', timeout=1)
    assert "timed out" in perform(slow).reason
    assert slow.solver.salvage(slow.folder) is None


@pytest.mark.parametrize(("end", "kept"), [("true", [{"y": 1}]), ("kill -9 0", None), ("kill -9 $$", None)])
def test_a_run_whose_end_nobody_saw_counts_only_if_it_exited_with_0(job, end, kept):
    cut = job(f'echo "$2" > results.json; {end}', '{"y": 1}')
    cut.folder.mkdir(parents=True)
    subprocess.run([*_RECORDING, *cut.solver.args], cwd=cut.folder, start_new_session=True, check=False)
    outcome = salvaged(cut)
    assert (outcome and outcome.rows) == kept


def test_every_attempt_that_was_cut_off_is_kept(job):
    again = job('echo "$2" > results.json', '{"y": 1}')
    for _ in range(3):
        perform(again)
        again.journal.forget()
    assert len(list(again.folder.parent.glob("1.cut-off*/results.json"))) == 3


def test_a_job_file_is_json_that_gives_the_job_back(job, tmp_path):
    command = job("true", template=Template(tmp_path), results=ResultReader("h.csv", {"y": "CL"}), timeout=5)
    for sent in (command, replace(command, solver=Imported("m.py:f", {"n": [1, 2.5]}, tmp_path), key="k")):
        write_job(sent)
        assert json.loads(sent.journal.read("job"))["point"] == {"a": 2}
        assert read_job(sent.journal.file("job")) == sent


def test_a_full_disk_is_no_failure_and_the_run_is_repeated(job, tmp_path):
    (tmp_path / "disk").symlink_to("/dev/full")
    writer = job('env echo 1 > ../../disk && echo "$2" > results.json', json.dumps({"y": 1}))
    with pytest.raises(DiskFull, match="is full"):
        perform(writer)
    (tmp_path / "disk").unlink()
    assert perform(writer).rows == [{"y": 1}]


def test_a_script_that_was_saved_on_windows_is_named_before_any_run(tmp_path):
    (tmp_path / "run.sh").write_bytes(b"set -e\r\ntrue\r\n")
    with pytest.raises(LoftyError, match="Windows line endings"):
        Command(("sh", "run.sh", "{a}"), ("a",), ("y",), tmp_path).check()


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(LoftyError, match=r"'no-such-solver' is neither on PATH.*Install it"):
        Command(("no-such-solver", "{a}"), ("a",), ("y",), tmp_path).check()
