"""The error for bad input, the warning about an estimate, and the wording of their advice."""

import os
import re
import shlex
from collections.abc import Iterable
from difflib import get_close_matches

_BARE_WORD = re.compile(r"[\w./:=+-]+")  # needs no quotes in any shell
# Inside double quotes, one of cmd.exe, PowerShell and a POSIX shell still acts on these.
_UNQUOTABLE = re.compile(r'[$`%!"“”„]|\\\\|\\$')


class InputError(ValueError):
    """Bad data, options or files. The command line prints the message and exits with 2.

    Args:
        message: what is wrong, and where possible how to mend it.

    Example:
        >>> try:
        ...     kcde.fit_conditional([1, 2, 3], [4, 5, 7], kernel="gausian")
        ... except kcde.InputError as error:
        ...     print(error)
        unknown kernel 'gausian'; did you mean 'gaussian'?
    """


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Word the message for a name that is not among `known`, with the nearest one if any."""
    by_folded = {choice.casefold(): choice for choice in known}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {by_folded[nearest[0]]!r}?"
    return f"unknown {kind} {name!r}; the choices are: {', '.join(by_folded.values()) or 'none'}"


def is_quotable(word: str) -> bool:
    """Whether one spelling of the word serves cmd.exe, PowerShell and a POSIX shell."""
    return not _UNQUOTABLE.search(word)


def shell_words(*words: object) -> str:
    """Words of a command that a message advises, quoted for all three shells where that can be."""

    def quoted(word: str) -> str:
        if _BARE_WORD.fullmatch(word):
            return word
        return f'"{word}"' if is_quotable(word) or os.name == "nt" else shlex.quote(word)

    return " ".join(quoted(str(word)) for word in words)


class EstimateWarning(UserWarning):
    """An estimate was asked for at an x where it extrapolates, or is undefined.

    Args:
        message: which x, and why.

    Example:
        >>> import warnings
        >>> fit = kcde.fit_conditional([1, 2, 3], [4, 5, 7], bandwidth=(1, 1))
        >>> with warnings.catch_warnings(action="ignore", category=kcde.EstimateWarning):
        ...     float(fit.mean(50))
        7.0
    """
