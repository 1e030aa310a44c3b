"""The file of a saved fit: a zip of fit.json and of one .npy file for each array."""

import io
import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from kcde_cli import __version__
from kcde_cli.errors import InputError
from kcde_cli.saving.records import Flattened, Record, rebuilt
from kcde_cli.saving.stand_ins import OwnParts
from kcde_cli.writing import write_whole

FORMAT_VERSION = 1
# A format's number -> what changes its records and arrays, in place, into those of the next one.
UPGRADES: dict[int, Callable[[list[Record], list[NDArray[Any]]], None]] = {}
MAX_BYTES, MAX_JSON_BYTES = 4 * 10**9, 2 * 10**8  # once unpacked
ZIP_START = b"PK\x03\x04"
_INDEX, _FORMAT = "fit.json", "kcde fit"
_QUICKEST = 1  # level of deflation; floats hardly shrink at any other


def save(fit: object, path: str | os.PathLike[str]) -> None:
    """Write a fit whole, or leave the file as it was."""
    write_whole(Path(path), as_bytes(fit))


def as_bytes(fit: object) -> bytes:
    """The content of a fit's file."""
    flat, content = Flattened(fit), io.BytesIO()
    heading = {"format": _FORMAT, "version": FORMAT_VERSION, "kcde": __version__}
    index = {**heading, "arrays": len(flat.arrays), "records": flat.records}
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=_QUICKEST) as archive:
        # `open` gives every member one fixed date, so one fit always has the same bytes.
        with archive.open(_INDEX, "w") as member:
            member.write(json.dumps(index, allow_nan=False).encode())
        for place, array in enumerate(flat.arrays):
            with archive.open(_array_name(place), "w", force_zip64=True) as member:
                # A view is copied in its own order, as the order of a sum decides its last digit.
                np.save(member, np.array(array, order="K", copy=None), allow_pickle=False)
        _check_size(archive, "this fit cannot be saved: it")
    return content.getvalue()


def read(file: IO[bytes], own: OwnParts) -> Any:
    """The object in a saved fit's file."""
    with zipfile.ZipFile(file) as archive:
        index = None
        if _INDEX in archive.namelist():
            _check_size(archive, "it")
            index = json.loads(archive.read(_INDEX))
        if not isinstance(index, dict) or index.get("format") != _FORMAT:
            raise InputError("it is a zip file or a workbook, and not a fit that kcde saved")
        if (version := index["version"]) > FORMAT_VERSION:
            raise InputError(
                f"it has format {version}, and this kcde reads up to {FORMAT_VERSION}. Upgrade kcde"
            )
        arrays = [_read_array(archive, place) for place in range(index["arrays"])]
    for older in range(version, FORMAT_VERSION):
        UPGRADES[older](index["records"], arrays)
    return rebuilt(index["records"], arrays, own)


def _array_name(place: int) -> str:
    return f"arrays/{place}.npy"


def _read_array(archive: zipfile.ZipFile, place: int) -> NDArray[Any]:
    with archive.open(_array_name(place)) as member:
        array = np.lib.format.read_array(member, allow_pickle=False)
        if member.read(1):  # the checksum is tested only once the end is reached
            raise ValueError("an array is shorter than its file")
    return array


def _check_size(archive: zipfile.ZipFile, subject: str) -> None:
    """`zipfile` never unpacks more than the sizes that the archive states."""
    members = archive.infolist()
    if any(one.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for one in members):
        raise ValueError("other methods unpack without a bound")
    total, text = sum(one.file_size for one in members), archive.getinfo(_INDEX).file_size
    for size, limit, what in ((total, MAX_BYTES, "in all"), (text, MAX_JSON_BYTES, "of text")):
        if size > limit:
            raise InputError(
                f"{subject} unpacks to {size / 1e6:,.0f} MB {what}, and the limit is "
                f"{limit / 1e6:,.0f} MB"
            )
