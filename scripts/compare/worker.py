"""Runs a job in a process of its own, so that no contender disturbs or hangs another.

The process may be another Python's, since the peers do not all fit in one environment.
"""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

Send = Callable[[tuple[str, Any]], None]

_LONGEST_SILENCE = 3600  # seconds


def messages(python: str, job: Callable[..., None], *arguments: Any) -> Iterator[tuple[str, Any]]:
    """What job(send, *arguments) sends. A last one of kind "alarm" says that the job's own timer
    ended it, and one of kind "note" that it failed."""
    ours, theirs = multiprocessing.Pipe()
    paths = [str(Path(__file__).parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    process = subprocess.Popen(
        [python, "-m", __name__, str(theirs.fileno())],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        pass_fds=[theirs.fileno()],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # so that whatever a peer starts can be ended with it
    )
    theirs.close()
    try:
        ours.send((job, arguments))
        while ours.poll(_LONGEST_SILENCE):
            message = ours.recv()
            if message[0] == "done":
                return
            yield message
        yield "note", "hung"
    except (EOFError, ConnectionError):
        status = process.wait()
        yield ("alarm", None) if status == -signal.SIGALRM else ("note", f"died ({status})")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _serve(connection: Connection) -> None:
    os.set_inheritable(connection.fileno(), False)
    try:
        job, arguments = connection.recv()
        job(connection.send, *arguments)
    except Exception as error:
        connection.send(("note", f"failed: {type(error).__name__}: {error}".splitlines()[0]))
    connection.send(("done", None))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
