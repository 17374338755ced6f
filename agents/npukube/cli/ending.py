"""How a command ends when it cannot finish: with one line or none, and never with a traceback."""

import os
import signal
import sys
from collections.abc import Callable

from npukube.admin.terminal import plain


def finish(prog: str, work: Callable[[], int], *expected: type[Exception]) -> int:
    """Returns the exit status: that of the work, or 1 after an expected error."""
    reported: tuple[type[Exception], ...] = (OSError, UnicodeEncodeError, *expected)
    try:
        status = work()
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Or the flush at exit would fail too, as after `| head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except reported as error:
        print(f"{prog}: {plain(str(error))}", file=sys.stderr)
        return 1
    return status
