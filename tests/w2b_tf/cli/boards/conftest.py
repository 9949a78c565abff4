from contextlib import ExitStack
from itertools import count

import pytest

from tests.support.played_board import PlayedBoard


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Makes played boards. They are all that USB has, so no test can open a real port."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr("serial.tools.list_ports.comports", list)
    numbers = count()
    with ExitStack() as stack:

        def plug_in(*arguments, **keywords):
            folder = tmp_path / f"board{next(numbers)}"
            folder.mkdir()
            return stack.enter_context(PlayedBoard(folder, *arguments, **keywords))

        yield plug_in


@pytest.fixture
def said(capsys, caplog):
    """Gives what has gone to standard error."""
    caplog.set_level("INFO", "absl")
    return lambda: caplog.text + capsys.readouterr().err
