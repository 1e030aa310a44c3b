"""The bytes of a file or of standard input, unpacked if need be, and within the limits on size."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any

from kcde_cli.errors import InputError

MAX_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 200_000_000  # lower, as it takes time to find that a file is past it
MAX_LINE_BYTES = 1_000_000
MAX_LINES = 5_000_000  # blank ones too; above twice the limit on rows, for double-spaced files
ZIP = b"PK\x03\x04"
TAR = re.compile(rb".{257}ustar *\x00", re.DOTALL)
_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
# Compressed files are known by their first bytes, so that they can be piped or renamed.
_OPENERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh[1-9]": bz2.open,
}
_DAMAGE = (OSError, EOFError, MemoryError, RuntimeError, ValueError)


def read_bytes(source: str) -> bytes:
    """The content of a file, or of standard input if `source` is "-". A workbook stays packed."""
    try:
        with nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as stream:
            if source != "-" and Path(source).stat().st_size > MAX_BYTES:
                raise _too_large(MAX_BYTES)
            start = stream.read(MAX_LINE_BYTES)
            opener = next((_OPENERS[magic] for magic in _OPENERS if re.match(magic, start)), None)
            if start.startswith(_OLD_WORKBOOK):
                raise InputError("an .xls workbook, or one with a password. Save it as .xlsx")
            if not (opener or start.startswith(ZIP)):
                return joined_lines(chain([start], _pieces(stream)), MAX_BYTES)
            packed = start + stream.read(MAX_UNPACKED_BYTES + 1 - len(start))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(packed) > MAX_UNPACKED_BYTES:
        raise _too_large(MAX_UNPACKED_BYTES)
    with _unpacking():
        unpacked = opener(io.BytesIO(packed)) if opener else _only_member(packed)
        return packed if unpacked is None else joined_lines(_pieces(unpacked), MAX_UNPACKED_BYTES)


def joined_lines(pieces: Iterable[bytes], limit: int) -> bytes:
    """Join the pieces of a text, and stop at the first that takes it past a limit."""
    joined = io.BytesIO()
    lines = line_length = 0
    for piece in pieces:
        joined.write(piece)
        if joined.tell() > limit:
            raise _too_large(limit)
        ends = [place for place in (piece.find(b"\n"), piece.find(b"\r")) if place >= 0]
        if line_length + min(ends, default=len(piece)) > MAX_LINE_BYTES:
            raise InputError(
                f"line {lines + 1} is longer than {MAX_LINE_BYTES:,} bytes, which "
                "is the limit. A table has a line for each row"
            )
        last_end = max(piece.rfind(b"\n"), piece.rfind(b"\r"))
        line_length = line_length + len(piece) if last_end < 0 else len(piece) - last_end - 1
        lines += piece.count(b"\n") or piece.count(b"\r")
        if lines > MAX_LINES:
            raise InputError(f"more than {MAX_LINES:,} lines, which is the limit; fit a sample")
    return joined.getvalue()


def checked_zip(packed: bytes) -> zipfile.ZipFile:
    """Open a zip archive, such as a workbook, if the sizes that it states are within the limit."""
    with _unpacking():
        archive = zipfile.ZipFile(io.BytesIO(packed))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise _too_large(MAX_UNPACKED_BYTES)
    # Python unpacks a zip's other methods in pieces of any size, which no limit could stop.
    if any(member.compress_type > zipfile.ZIP_DEFLATED for member in archive.infolist()):
        raise InputError("the archive is packed by an unusual method; unpack it first")
    return archive


def _only_member(packed: bytes) -> Any:
    """The one file in a zip archive, opened; None if the archive is a workbook."""
    archive = checked_zip(packed)
    # macOS adds a hidden twin of each file.
    names = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
    if "xl/workbook.xml" in names:
        return None
    if len(names) != 1:
        raise InputError(
            f"an archive of {len(names)} files. Unpack the table or, if this is a spreadsheet, "
            "save it as .xlsx or CSV"
        )
    return archive.open(names[0])


def _pieces(stream: Any) -> Iterator[bytes]:
    """Pieces no longer than a line may be, so that a longer line crosses the end of one."""
    return iter(lambda: stream.read(MAX_LINE_BYTES), b"")


@contextmanager
def _unpacking() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot be unpacked; it is damaged or locked ({error})") from None


def _too_large(limit: int) -> InputError:
    state = " once unpacked" if limit == MAX_UNPACKED_BYTES else ""
    return InputError(
        f"larger than {limit // 10**6} MB{state}, which is the limit; keep only the columns to fit"
    )
