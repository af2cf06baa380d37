import signal
from pathlib import Path

import pytest


@pytest.fixture
def shared():
    """Other people's data, which is kept beside the project and never in it."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the shared data folder is absent")
    return folder


def pytest_configure():
    """A suite started in the background ignores Ctrl-C, and so would the commands that it interrupts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
