"""Bytes to text, for configs and data alike."""

import chardet

from kcde_cli.errors import InputError

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# A table has few words to judge by. Given every encoding, chardet takes a French header above
# rows of numbers for Thai or Chinese more often than not.
_CODE_PAGES = (*(f"cp{page}" for page in range(1250, 1257)), "cp437", "mac-roman")


def decoded(raw: bytes, remedy: str, encoding: str | None = None) -> tuple[str, str]:
    """The text without its byte-order mark, and its encoding, which is detected unless given.

    `remedy` ends the message about bytes that are not text.
    """
    candidates = UNICODE + _CODE_PAGES
    encoding = encoding or chardet.detect(
        raw, max_bytes=len(raw) + 1, include_encodings=candidates, no_match_encoding=None
    ).get("encoding")
    if encoding is None:
        raise InputError(f"not text, or text with control characters. {remedy}")
    try:
        return raw.decode(encoding).removeprefix("\ufeff"), encoding
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}; give one such as cp1252") from None
    except ValueError as error:
        raise InputError(f"not text in {encoding} ({error}). {remedy}") from None
