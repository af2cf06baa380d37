import contextlib
import os
import shutil
import sqlite3
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lofty
from lofty.io.writing import replacing
from lofty.study.status import status
from lofty.study.store.database import Store
from lofty.study.store.state import Record

FIXTURE = Path(__file__).with_name("fixtures") / "format-1"


@pytest.fixture(params=[1, 3])
def stored(tmp_path, request):
    """The same study in the first format, and in today's."""
    folder = shutil.copytree(FIXTURE, tmp_path / "study")
    if request.param == 3:
        with Store(folder).editing():
            pass
    return folder


def sql(*by_format):
    def damage(path):
        with contextlib.closing(sqlite3.connect(path)) as db:
            db.executescript(by_format[0 if db.execute("PRAGMA user_version").fetchone() == (1,) else -1])

    return damage


def test_a_study_of_the_first_format_opens_and_carries_on(stored):
    study = lofty.Study.open(stored)
    assert study.table().status.value_counts().to_dict() == {
        "ok": 14,
        "failed": 1,
        "rejected": 1,
        "pending": 1,
    }
    assert study.model.predict([[0.5, 0.5]])[0, 0] == pytest.approx(1, abs=0.05)
    assert study.run(lambda point: {"y": sum(point.values())}, 6).table().run.tolist() == list(range(1, 19))


@pytest.mark.parametrize("reader", [lofty.Study.open, status])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (sql("PRAGMA user_version = 4"), "from a later lofty"),
        (sql("PRAGMA application_id = 0"), "no lofty study"),
        (sql("CREATE TRIGGER wipe AFTER INSERT ON notes BEGIN DELETE FROM runs; END"), "damaged"),
        (sql("UPDATE runs SET record = '[1]' WHERE run = 3", "UPDATE runs SET status = 'fine'"), "damaged"),
        (
            sql(
                'UPDATE runs SET record = replace(record, \'"round": \', \'"round": "x", "run": \')',
                "UPDATE runs SET round = 'x'",
            ),
            "damaged",
        ),
        (sql("UPDATE notes SET value = '3' WHERE key = 'definition'"), "damaged"),
        (lambda path: path.write_text("run,level\n" * 99), "no lofty study"),
        (lambda path: os.truncate(path, 0), "damaged"),
        (lambda path: os.truncate(path, 5000), "damaged"),
        (lambda path: os.truncate(path, path.stat().st_size - 1), "damaged"),
        (lambda path: os.truncate(path, 5 * 10**9), "limit"),
        (Path.unlink, "holds no study"),
    ],
)
def test_a_file_that_is_no_good_is_refused(stored, reader, damage, message):
    damage(stored / "study.db")
    with pytest.raises(lofty.DataError, match=message):
        reader(stored)


def test_corrupted_bytes_give_an_answer_or_a_message(stored):
    rng, whole, refused = np.random.default_rng(0), (stored / "study.db").read_bytes(), 0
    for _ in range(150):
        damaged = np.frombuffer(whole, np.uint8).copy()
        damaged[rng.choice(np.flatnonzero(damaged), 2)] = rng.integers(256, size=2)
        (stored / "study.db").write_bytes(damaged.tobytes())
        try:
            status(stored)
            lofty.Study.open(stored).table()
        except lofty.LoftyError:
            refused += 1
    # Today's format keeps numbers as bytes, so more of the damage leaves a file that reads.
    assert refused > (100 if whole == (FIXTURE / "study.db").read_bytes() else 50)


def test_a_value_that_is_no_number_is_refused(stored):
    sql(
        'UPDATE runs SET record = replace(record, \'"y": \', \'"y": "x", "z": \')',
        "UPDATE cells SET value = 'x'",
    )(stored / "study.db")
    with pytest.raises(lofty.DataError, match="damaged"):
        lofty.Study.open(stored)


def test_the_store_gives_back_exactly_what_it_was_given(tmp_path):
    rows = [{"t": 0.1, "y": -0.0, "y_std": 5e-324, "dy_da": 1 / 3, "Cp": bytes(range(256))}, {"t": 1e300}]
    given = Record("high", {"z": 1.0, "airfoil": "12"}, "solver", "ok", rows, "", 0.25, key="k", excused=True)
    store = Store(tmp_path, create=True)
    with store.editing():
        added = store.add(given)
        store.notes.remarks = ["One."]
    again = Store(tmp_path)
    assert (again.records, again.notes) == ({1: added}, store.notes)
    assert repr((again.records[1].point, again.records[1].rows)) == repr((given.point, rows))


def test_runs_csv_that_cannot_be_replaced_stops_nothing_and_is_written_later(tmp_path, monkeypatch):
    study, calls, move = lofty.Study({"a": (0, 1)}, ["y"], method="hk", path=tmp_path), [], Path.replace

    def as_under_excel(draft, target):
        if target.name == "runs.csv" and len(calls) < 7:
            raise PermissionError(13, "Permission denied")
        return move(draft, target)

    def solver(point):
        calls.append(point)
        return {"y": point["a"]}

    monkeypatch.setattr(Path, "replace", as_under_excel)
    with pytest.warns(lofty.DataWarning, match="runs.csv is out of date"):
        assert len(study.run(solver, 5).table()) == 5
        assert not (tmp_path / "runs.csv").exists()
        study.run(solver, 9)
    assert lofty.read(tmp_path / "runs.csv").status.tolist() == ["ok"] * 9


def test_status_shows_what_the_model_says_of_its_runs(stored, monkeypatch):
    monkeypatch.setattr(lofty.Surrogate, "notes", property(lambda _: ("No run varied b.",)), raising=False)
    lofty.Study.open(stored).save()
    assert "No run varied b." in status(stored)


def test_two_holders_of_a_study_see_each_other(stored):
    one, other = lofty.Study.open(stored), lofty.Study.open(stored)
    one.tell([[0.1, 0.2]], [0.3])
    other.tell([[0.3, 0.4]], [0.7])
    assert one.table().tail(2)[["run", "y"]].to_numpy().tolist() == [[18, 0.3], [19, 0.7]]


@pytest.mark.parametrize("name", ["runs", "runs.csv", "model.npz"])
def test_a_folder_with_other_peoples_files_is_not_taken_over(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(lofty.DataError, match="another folder"):
        lofty.Study({"a": (0, 1)}, ["y"], path=tmp_path)


def test_a_full_disk_starts_nothing_new_and_fails_nothing(tmp_path, monkeypatch):
    calls, study = [], lofty.Study({"a": (0, 1)}, ["y"], method="hk", path=tmp_path)

    def filling(point):
        calls.append(point)
        if len(calls) == 3:
            monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=1, free=0))
            raise lofty.RunFailed("could not write the mesh")
        return {"y": point["a"]}

    for _ in range(2):
        with pytest.raises(lofty.LoftyError, match="is full"):
            study.run(filling, 5)
        assert len(calls) == 3
    monkeypatch.undo()
    assert study.run(filling).table().status.tolist() == ["ok"] * 5
    assert calls[3] == calls[2]


def test_a_run_that_the_store_had_no_room_for_is_not_made_again(tmp_path):
    calls, study = [], lofty.Study({"a": (0, 1)}, ["y"], method="hk", path=tmp_path)

    def wordy(point):
        calls.append(point)
        study.state._db.execute("PRAGMA max_page_count = 1")
        return {"y": point["a"]} | {f"extra {n}": n for n in range(999)}

    with pytest.raises(lofty.LoftyError, match="is full"):
        study.run(wordy, 5)
    assert lofty.Study.open(tmp_path).run(wordy).table().status.tolist() == ["ok"] * 5
    assert len(calls) == 5


def test_a_store_restored_from_a_copy_gives_no_new_point_an_old_runs_results(tmp_path):
    def solver(point):
        return {"y": point["a"]}

    def study(seed):
        return lofty.Study({"a": (0, 1)}, ["y"], method="hk", path=tmp_path, seed=seed)

    study(0).run(solver, 3)
    copy = (tmp_path / "study.db").read_bytes()
    study(0).run(solver, 6)
    (tmp_path / "study.db").write_bytes(copy)
    table = study(1).run(solver, 6).table()
    assert table.y.tolist() == table.a.tolist()
    assert table.run.tolist() == [1, 2, 3, 7, 8, 9]


def test_the_store_keeps_a_rollback_journal_and_syncs_its_removal(stored):
    with contextlib.closing(sqlite3.connect(stored / "study.db")) as viewer:
        viewer.executescript("PRAGMA journal_mode = WAL; SELECT * FROM runs")
        assert "Failed" in status(stored)
    database, keys = Store(stored), ("journal_mode", "synchronous", "fullfsync")
    assert [database._db.execute(f"PRAGMA {key}").fetchone()[0] for key in keys] == ["delete", 3, 1]


@pytest.mark.parametrize("reader", [lofty.Study.open, status])
def test_a_store_that_does_not_fit_in_memory_is_named(stored, reader, monkeypatch):
    monkeypatch.setattr("lofty.study.store.schema.json", SimpleNamespace(loads=lambda _: bytes(2**62)))
    with pytest.raises(lofty.DataError, match=r"not enough memory to read .*study\.db"):
        reader(stored)


def test_a_draft_left_by_a_kill_is_removed_but_one_being_written_is_not(stored):
    with replacing(stored / "runs.csv") as left:
        left.touch()
    left.touch()
    os.utime(left, (0, 0))
    with replacing(stored / "report.html") as live:
        live.touch()
        lofty.Study.open(stored).run({})
    assert not left.exists()
