"""Writing files whole or not at all.

The content goes to a temporary file beside its target, and takes the target's name once it is on
the disk. So a full disk, a kill or a power cut leaves the old file or the new, never a part.
"""

import os
import secrets
import shutil
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from kcde_cli.errors import InputError

_STANDARD_STREAMS = (1, 2)  # the descriptors of standard output and standard error
_PAUSES = (0.02, 0.1, 0.4)  # seconds; on Windows, a virus scanner holds a new file for a moment


class WriteError(InputError):
    """A file could not be written. What it held before is kept."""


def write_whole(path: Path, content: bytes) -> None:
    """Write a file, or leave it as it was and raise a WriteError that names it.

    A symbolic link is followed, an existing file keeps its permissions, and a read-only one is
    refused. A device or a pipe, such as /dev/stdout, cannot be replaced and is written directly.
    """
    with _explained(path), ExitStack() as cleanup:
        if (stream := _as_stream(path)) is None:
            _put(_staged(path, content, cleanup), path)
        else:
            with open(stream, "wb", closefd=stream is path) as output:
                output.write(content)


def write_together(files: Mapping[Path, bytes | None]) -> None:
    """Write several files in order, and remove those whose content is None: all of it, or none.

    A file that already has its content is not touched. Only a kill can stop this half way.
    """
    before: dict[Path, bytes | None] = {}
    staged: dict[Path, Path | None] = {}
    with ExitStack() as cleanup:
        for path, content in files.items():
            with _explained(path):
                before[path] = path.read_bytes() if path.exists() else None
                if content != before[path]:
                    staged[path] = None if content is None else _staged(path, content, cleanup)
        with ExitStack() as undo:
            for path, temporary in staged.items():
                with _explained(path):
                    _put(temporary, path)
                if (old := before[path]) is None:
                    undo.callback(path.unlink)
                else:
                    undo.callback(write_whole, path, old)
            undo.pop_all()


def _as_stream(path: Path) -> Path | int | None:
    """What to open if the path is not a file that may be replaced; else None."""
    if not path.exists():
        return None
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        return path
    for descriptor in _STANDARD_STREAMS:  # as in `--grid /dev/stdout > all.txt`
        with suppress(OSError):  # it may be closed
            if os.path.samestat(status, os.fstat(descriptor)):
                return descriptor
    return None


def _staged(path: Path, content: bytes, cleanup: ExitStack) -> Path:
    """A temporary file with this content, which `cleanup` removes unless it has been put."""
    temporary = Path(os.path.realpath(path)).with_name(f".kcde-{secrets.token_hex(4)}.tmp")
    with temporary.open("xb") as output:
        cleanup.callback(temporary.unlink, missing_ok=True)
        with suppress(FileNotFoundError):
            path.open("r+b").close()  # renaming would overwrite even a read-only file
        with suppress(OSError):  # a new file, or a disk that has no permissions
            shutil.copymode(path, temporary)
        output.write(content)
        output.flush()
        os.fsync(output.fileno())
    return temporary


def _put(temporary: Path | None, path: Path) -> None:
    """Give the temporary file the path's place or, if there is none, remove the path."""
    for pause in (*_PAUSES, None):
        try:
            if temporary is None:
                path.unlink()
            else:
                temporary.replace(os.path.realpath(path))
            return
        except PermissionError:
            if pause is None:
                raise
            time.sleep(pause)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # the reader has gone, which is no fault
    except OSError as error:
        reason = error.strerror or str(error)
        if isinstance(error, PermissionError):
            if not os.access(Path(os.path.realpath(path)).parent, os.W_OK):
                reason += ", as its folder is read-only"
            elif os.access(path, os.W_OK):  # this is how Windows reports a file that is in use
                reason += ". If another program has it open, close the file and try again"
        raise WriteError(f"cannot write {path}: {reason}.") from None
