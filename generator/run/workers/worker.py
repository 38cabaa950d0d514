"""The process that makes frames. It reads a `Job` and then frame numbers, and answers with their files.

It writes nothing to the data set, and ends as soon as its standard input closes, as that does however
the parent ends.
"""

from __future__ import annotations

import _thread
import contextlib
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from typing import IO, Any

from ....geometry.errors import UserError

_GRACE_SECONDS = 1.0


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What libraries print must stay out of the replies.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError), contextlib.ExitStack() as stack:
        threading.Thread(target=_listen, args=(requests,), daemon=True).start()
        _serve(requests, replies, stack)
    os._exit(0)


def _listen(requests: queue.SimpleQueue[Any]) -> None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    _thread.interrupt_main()
    requests.put(None)
    time.sleep(_GRACE_SECONDS)
    os._exit(0)


def _serve(requests: queue.SimpleQueue[Any], replies: IO[bytes], stack: contextlib.ExitStack) -> None:
    def reply(*message: Any) -> None:
        pickle.dump(message, replies)
        replies.flush()

    try:
        from ..maker import FrameMaker

        maker = FrameMaker(pickle.loads(requests.get()), stack, lambda: reply("waiting", None))
    except Exception as error:
        return reply("failed", _explain(error))
    reply("ready", maker.tools)
    while (index := requests.get()) is not None:
        try:
            files = maker.files(index)
        except UserError as error:
            reply("refused", str(error))
        except Exception as error:  # Nobody knows what state that has left, so a new worker takes over.
            return reply("failed", _explain(error))
        else:
            reply("made", files)
    return None


def _explain(error: Exception) -> tuple[str, str]:
    """One line, and the traceback unless the mistake is the user's."""
    if isinstance(error, UserError):
        return str(error), ""
    return " ".join(f"{type(error).__name__}: {error}".split()), traceback.format_exc()


if __name__ == "__main__":
    main()
