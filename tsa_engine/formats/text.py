"""Bytes to text, for every text file that users give."""

import charset_normalizer

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def decode(data: bytes) -> str | None:
    """None if the bytes are text in none of the encodings that Excel and Notepad save."""
    # The default threshold takes a table that is mostly punctuation for noise, and the ranking
    # can put valid UTF-8 second.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    return None if match is None else str(match).lstrip("\ufeff").rstrip("\x1a")
