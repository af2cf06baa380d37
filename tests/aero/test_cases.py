import os
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest

from lofty.aero.cases import CASES, get_case
from lofty.aero.programs import find_program
from lofty.errors import NotInstalled

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["airfoil", "uav"])
def test_the_example_file_describes_the_case(name):
    study, case = tomllib.loads((ROOT / f"examples/{name}/study.toml").read_text()), get_case(name)
    assert {input: tuple(bounds) for input, bounds in study["inputs"].items()} == case.bounds
    for level, solver in case.solvers.items():
        kind = type(solver)
        assert study["levels"][level]["python"] == f"{kind.__module__}:{kind.__name__}"
        assert kind(**study["levels"][level].get("options", {})) == solver


@pytest.mark.parametrize(("name", "sizes"), [("airfoil", [500, 200, 100]), ("uav", [360, 60, 40])])
def test_the_tables_are_whole(name, sizes):
    case = get_case(name)
    assert [len(case.cheap), len(case.pool), len(case.test)] == sizes


@pytest.mark.parametrize("name", CASES)
def test_no_test_design_can_be_trained_on(name):
    case = get_case(name)
    assert len(case.test)
    assert case.test.merge(case.cheap, on=case.inputs).empty
    assert case.test.merge(case.pool, on=case.inputs).empty


@pytest.mark.parametrize("name", ["airfoil", "uav"])
def test_the_two_tables_line_up(name):
    case = get_case(name)
    shuffled = case.test.sample(frac=1, random_state=0)
    for output, cheap in case.cheap_at(shuffled).items():
        assert np.corrcoef(cheap, shuffled[output])[0, 1] > 0.75


def fake_program(folder, name, script=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)
    return folder / name


def test_a_program_on_path_comes_before_an_installed_one(tmp_path, monkeypatch):
    monkeypatch.setenv("LOFTY_SOLVERS", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "own"))
    for solver in get_case("airfoil").solvers.values():
        with pytest.raises(NotInstalled, match="make solvers"):
            solver.check()
    assert fake_program(tmp_path / "su2/bin", "SU2_CFD") == find_program("SU2_CFD")
    assert fake_program(tmp_path / "own", "SU2_CFD") == find_program("SU2_CFD")


def test_the_installer_asks_for_conda_and_installs_only_once(tmp_path):
    def install():
        environment = {"PATH": str(tmp_path / "own"), "LOFTY_SOLVERS": str(tmp_path / "solvers")}
        script = ROOT / "scripts/install_solvers.sh"
        return subprocess.run([script, "su2"], env=environment, capture_output=True, text=True)

    refused = install()
    assert refused.returncode == 2
    assert "micromamba" in refused.stderr

    calls, program = tmp_path / "calls", tmp_path / "solvers/su2/bin/SU2_CFD"
    script = f'PATH={os.defpath}; echo "$@" >> {calls}; mkdir -p {program.parent}; cp "$0" {program}'
    fake_program(tmp_path / "own", "conda", script)
    assert [install().stdout, install().stdout] == [f"SU2_CFD: {program}\n"] * 2
    assert calls.read_text().count("su2=") == 1
