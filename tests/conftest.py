import functools
import os
import signal
from pathlib import Path

import pytest

import lofty


@pytest.fixture
def shared():
    """Other people's data, which is kept beside the project and never in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the shared data folder is absent")
    return folder


@pytest.fixture(scope="session")
def shipped():
    """A model of the stall example, or of the airfoil or the UAV at the demo's size, by that name."""

    @functools.cache
    def model(name):
        from lofty.aero.cases import get_case

        if name == "stall":
            return lofty.fit(Path(__file__).parents[1] / "examples/stall/train.csv", outputs=["CL", "CD"])
        case = get_case(name)
        return lofty.fit(case.cheap[:100], case.pool[:15], bounds=case.bounds, outputs=case.outputs)

    return model


def pytest_configure():
    # The workers use every core, so the threads of linear algebra would only wait for each other.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A suite started in the background ignores Ctrl-C, and so would the commands that it interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
