import sys

import pytest

from data_pipeline.io import progress as module
from data_pipeline.io.progress import progress


@pytest.mark.parametrize("terminal", [True, False])
def test_only_a_terminal_is_shown_progress(terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(module, "DELAY_S", 0)
    assert list(progress(iter("abc"), 3, "frames", "Reading")) == ["a", "b", "c"]
    out, err = capsys.readouterr()
    assert not out
    assert "Reading" in err and "1/3" in err and "frames" in err if terminal else not err


def test_short_work_shows_nothing(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(module, "DELAY_S", 1e6)
    assert list(progress(range(3), 3, "frames")) == [0, 1, 2]
    assert not capsys.readouterr().err.strip()
