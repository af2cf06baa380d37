import threading
import time

import pytest

from lofty import progress
from lofty.progress import counted, shown_when_slow, stage


def test_a_quick_job_shows_nothing(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 600)
    threads = threading.active_count()
    with shown_when_slow(), stage("Thinking"):
        assert list(counted("Counting", "abc")) == ["a", "b", "c"]
    with pytest.raises(KeyError), shown_when_slow(), stage("Failing"):
        raise KeyError
    assert capsys.readouterr() == ("", "")
    assert threading.active_count() == threads


def test_a_slow_job_is_shown_in_the_middle_of_a_long_call(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0.01)
    with shown_when_slow():
        with stage("Thinking"):
            while "Thinking: 0 of 1" not in capsys.readouterr().err:
                time.sleep(0.01)
        with shown_when_slow():
            list(counted("Counting", "ab"))
    lines = ["Thinking: 1 of 1", "Counting: 0 of 2", "Counting: 1 of 2", "Counting: 2 of 2"]
    assert capsys.readouterr().err.splitlines() == lines
