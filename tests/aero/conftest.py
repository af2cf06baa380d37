import pytest

from lofty.aero.programs import find_program


def _installed(program):
    if not find_program(program):
        pytest.skip(f"{program} is not installed: run `make solvers`")


@pytest.fixture
def xfoil():
    _installed("xfoil")


@pytest.fixture
def su2():
    _installed("SU2_CFD")


@pytest.fixture
def openfoam():
    _installed("simpleFoam")
