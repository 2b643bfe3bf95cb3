"""Bytes to text, for every text file that users give."""

import charset_normalizer

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "gb2312", "cp1252"]
# The order among readings that look equally tidy. GB2312 is the everyday part of GBK: Western text is seldom
# valid in it, though it is often valid GBK.
_ORDER = ({"gb18030", "gb2312"}, {"cp1252"}, {"gb18030"})


def decode(data: bytes) -> str | None:
    """None if the bytes are text in none of the encodings that Excel and Notepad save."""
    # The default threshold takes a table that is mostly punctuation for noise.
    matches = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10)
    match = max(matches, key=_rank, default=None)
    return None if match is None else str(match).lstrip("\ufeff").rstrip("\x1a")


def _rank(match: charset_normalizer.CharsetMatch) -> tuple[float, ...]:
    """The library's own ranking can put valid UTF-8 second, and judges the language by the header's words."""
    encodings = set(match.could_be_from_charset)
    return "utf_8" in encodings, -match.chaos, *(names <= encodings for names in _ORDER)
