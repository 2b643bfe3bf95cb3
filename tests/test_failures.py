import errno
import os
import sqlite3

import pytest

from tsa_engine.cli import main
from tsa_engine.errors import InputError
from tsa_engine.failures import known_cause, plain_message
from tsa_engine.workspace.history import History


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (InputError("Bus 99 is unknown."), "Bus 99 is unknown."),
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), "The disk is full."),
        (RuntimeError(f"I/O error: {os.strerror(errno.ENOSPC)} (os error 28)"), "The disk is full."),
        (OSError(errno.EACCES, "Permission denied", "batches"), "Cannot use batches: Permission denied."),
        (MemoryError(), "There is not enough memory"),
    ],
)
def test_a_known_cause_is_named(error, words):
    assert plain_message(error).startswith(words)


def test_any_other_error_is_called_unexpected():
    with pytest.raises(sqlite3.OperationalError) as caught:
        sqlite3.connect(":memory:").execute("SELECT * FROM nothing_here")
    assert known_cause(caught.value) is None
    assert "unexpected error (OperationalError: no such table" in plain_message(caught.value)


def test_a_command_names_a_full_disk(tmp_path, monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setenv("TSA_WORKSPACE", str(tmp_path))
    monkeypatch.setattr(History, "import_sections", refuse)
    assert main(["history", "import", "past.csv", "--grid", "ieee9"]) == 2
    assert "The disk is full" in capsys.readouterr().err
