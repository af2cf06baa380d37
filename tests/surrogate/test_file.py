"""Model files that claim more than they hold."""

import contextlib
import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import lofty
from lofty.surrogate import archive

X = np.linspace(0, 1, 5)


@pytest.fixture(scope="module")
def model():
    return lofty.fit((X, X**2), method="hk")


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def replace_member(path, name, content, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as old:
        members = {member: old.read(member) for member in old.namelist()}
    with zipfile.ZipFile(path, "w", compression) as new:
        for member, data in (members | {name: content}).items():
            new.writestr(member, data)


@pytest.mark.parametrize(
    ("shape", "kind"), [((10**12,), "<f8"), ((10**30,), "<f8"), ((10**13, 2), "|V0"), ((10**12, 0), "<f8")]
)
def test_a_header_that_claims_a_huge_array(path, shape, kind):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": kind, "fortran_order": False, "shape": shape})
    replace_member(path, "array_3.npy", header.getvalue())
    with pytest.raises(lofty.DataError, match="not a lofty model") as caught:
        lofty.load(path)
    assert "header" in str(caught.value.__cause__)


def test_a_small_file_that_unpacks_to_a_large_one(path):
    replace_member(path, "array_3.npy", bytes(10**7), zipfile.ZIP_DEFLATED)
    with pytest.raises(lofty.DataError, match="unpacks to 10 MB"):
        lofty.load(path)


def test_a_layout_too_long_to_parse(path, monkeypatch):
    monkeypatch.setattr(archive, "_MOST_LAYOUT_BYTES", 100)
    with pytest.raises(lofty.DataError, match="not a lofty model"):
        lofty.load(path)


def test_a_model_too_large_to_open_does_not_replace_the_old_one(model, path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr(archive, "MOST_BYTES", 1000)
    with pytest.raises(lofty.DataError, match="fewer outputs"):
        model.save(path)
    assert path.read_bytes() == before


def test_a_changed_byte_gives_the_same_model_or_a_message(model, path):
    whole = path.read_bytes()
    for at in [*range(0, len(whole), 97), *range(len(whole) - 80, len(whole))]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 255]) + whole[at + 1 :])
        with contextlib.suppress(lofty.DataError):
            np.testing.assert_allclose(lofty.load(path).predict(X), model.predict(X))


@pytest.mark.parametrize(
    "edit",
    [
        lambda layout: {"outputs": ["y", "z"]},
        lambda layout: {"outputs": []},
        lambda layout: {"outputs": [3]},
        lambda layout: {"bounds": {"a": [0, 1], "b": [0, 1]}},
        lambda layout: {"levels": [layout["levels"][0] | {"name": None}]},
        lambda layout: {"levels": [layout["levels"][0] | {"y": layout["levels"][0]["run"]}]},
        lambda layout: {"levels": [layout["levels"][0] | {"run": layout["probes"]["x"]}]},
    ],
)
def test_names_or_data_that_do_not_match(model, path, edit):
    with zipfile.ZipFile(path) as stored:
        layout = json.loads(np.load(io.BytesIO(stored.read("layout.npy"))).tobytes())
    np.save(buffer := io.BytesIO(), np.frombuffer(json.dumps(layout | edit(layout)).encode(), np.uint8))
    replace_member(path, "layout.npy", buffer.getvalue())
    with pytest.raises(lofty.DataError, match="damaged"):
        lofty.load(path)


def test_a_predictor_with_fewer_outputs_than_all_the_other_parts(model, path):
    replace(lofty.fit((X, np.c_[X, X**2]), method="hk"), predictor=model.predictor).save(path)
    with pytest.warns(lofty.DataWarning, match="fitted again"):
        assert lofty.load(path).predict(X).shape == (5, 2)
