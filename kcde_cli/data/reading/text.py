"""Bytes to text, for configs and data alike."""

from charset_normalizer import from_bytes

NOT_TEXT = "not text in UTF-8, UTF-16 or Windows-1252"


def decoded(raw: bytes) -> str | None:
    """The text without its byte-order mark, or None if the bytes are not text."""
    matches = from_bytes(
        raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False
    )
    # The first encoding that fits, as a table has too few words to judge the likeliest by.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    return None if match is None else str(match).removeprefix("\ufeff")
