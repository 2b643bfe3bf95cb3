"""What to tell the user about any error: its cause in plain words, and the way on."""

from __future__ import annotations

import errno
import os
import sqlite3

from tsa_engine.errors import InputError

_FULL = "The disk is full. Nothing that was stored is lost. Free some space, then try again."
_UNWRITABLE = (
    "The workspace cannot be written: its disk is full, read-only or failing. Mend that, then try again."
)
_DAMAGED = "The workspace's database is damaged. Restore a backup, or set TSA_WORKSPACE to another folder."
_BY_SQLITE_CODE = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_BUSY: "Another program keeps the workspace locked. Try again when it is done.",
}


def known_cause(error: BaseException) -> str | None:
    """The message for bad input or a fault of the machine. None for a fault in Swingwatch itself."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for this. Close other programs, or split the work."
    if isinstance(error, sqlite3.Error):
        return _BY_SQLITE_CODE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
    # CatBoost and safetensors give the system's words, but not its number.
    if any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
        return _FULL
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS, errno.EIO):
        return f"Cannot use {error.filename or 'the disk'}: {error.strerror}. Mend that, then try again."
    return None


def plain_message(error: BaseException) -> str:
    return known_cause(error) or (
        f"Swingwatch met an unexpected error ({type(error).__name__}: {str(error)[:200]}). "
        "Try again; the server's log has the details."
    )
