import os
import subprocess
from pathlib import Path

import pytest

from lofty import NotInstalled
from lofty.aero.airfoil.su2 import Su2
from lofty.aero.programs import OPENFOAM, openfoam_environment, require_program
from lofty.aero.uav.openfoam import OpenFoam

INSTALLER = Path(__file__).parents[2] / "scripts/install_solvers.sh"
OLD_SU2 = 'SU2 v8.3.0 "Harrier", The Open-Source CFD Code'
FOUNDATION = "Using: OpenFOAM-10 (see https://openfoam.org)"


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Only the folder `own` is on PATH: there is no apt-get and no sudo."""
    monkeypatch.setenv("LOFTY_SOLVERS", str(tmp_path / "solvers"))
    monkeypatch.setenv("PATH", str(tmp_path / "own"))

    def write(place, script):
        (path := tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path

    return write


def test_an_old_su2_is_refused_before_any_run_unless_a_newer_is_installed(program):
    program("own/SU2_CFD", f"echo '{OLD_SU2}'")
    with pytest.raises(NotInstalled, match=r"is SU2 v8\.3, and lofty's case needs SU2 8\.4"):
        Su2().check()
    assert program("solvers/su2/bin/SU2_CFD", "echo SU2 v8.10.0") == require_program("SU2_CFD")


@pytest.mark.parametrize("says", [FOUNDATION, "simpleFoam has been superseded and replaced"])
def test_the_foundations_openfoam_is_refused_or_passed_over(program, says, monkeypatch, tmp_path):
    monkeypatch.setenv("WM_PROJECT_DIR", "/opt/openfoam10")
    for name in OPENFOAM:
        program(f"own/{name}", f"echo '{says}'")
    with pytest.raises(NotInstalled, match=r"needs openfoam\.com's"):
        OpenFoam().check()
    ours = program("solvers/openfoam/bin/simpleFoam", "echo 'Using: OpenFOAM-v2412 - visit www.openfoam.com'")
    assert require_program("simpleFoam") == ours
    assert openfoam_environment(ours)["WM_PROJECT_DIR"] == str(tmp_path / "solvers/openfoam")


def test_the_installer_does_what_it_can_without_apt_and_replaces_unsuitable_versions(program, tmp_path):
    program("own/SU2_CFD", f"echo '{OLD_SU2}'")
    program("own/simpleFoam", f"echo '{FOUNDATION}'")
    program("own/conda", f'PATH={os.defpath}; echo "$9" >> {tmp_path}/calls')
    done = subprocess.run([INSTALLER], capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (0, "Not installed: xfoil")
    assert (tmp_path / "calls").read_text().split() == ["su2=8.5", "openfoam=2412"]
    assert subprocess.run([INSTALLER, "xfoil", "su2"], capture_output=True).returncode == 2
