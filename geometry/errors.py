"""The exception for mistakes that the user can put right."""

import contextlib
import errno
from collections.abc import Iterator

_HINTS = {
    errno.EACCES: "change its permissions, or choose another place",
    errno.EROFS: "choose a place that can be written to",
    errno.ENOSPC: "free some space, and run the command again",
    errno.EDQUOT: "free some space, and run the command again",
    errno.ENOENT: "check the path",
    errno.EISDIR: "give the name of a file",
    errno.ENOTDIR: "move the file that is in the way, or choose another place",
    errno.EEXIST: "move it away, or choose another place",
}


class UserError(ValueError):
    """Bad input or a bad set-up, as opposed to a fault in this package.

    The message is one line: the file or argument at fault, the cause, and what to do about it.
    """


@contextlib.contextmanager
def error_context(context: object) -> Iterator[None]:
    """Put a file's name, or any other context, before the message of a `UserError`."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{context}: {error}") from None


def describe_os_error(error: OSError, path: object = None) -> str:
    """The system's complaint as one line, with its file and, for the usual ones, a hint."""
    path = path or error.filename
    cause = f"{path}: {error.strerror}" if path else error.strerror or str(error)
    return f"{cause}; {_HINTS[error.errno]}" if error.errno in _HINTS else cause
