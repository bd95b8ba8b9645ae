import os
import signal
import subprocess

import pytest
from cli_support import PROGRAM


def pytest_sessionstart(session):
    if not PROGRAM.is_file():
        raise pytest.UsageError(f"{PROGRAM} is missing: build it, or name it in LR_GPU")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start():
    """Starts commands in the background, and ends those that outlive the test."""
    started = []

    def hear_signals():
        """A background job inherits SIGINT as ignored, and one under nohup, SIGHUP."""
        for number in signal.SIGINT, signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)

    def popen(words, **environment):
        started.append(
            subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                env=os.environ | environment,
                preexec_fn=hear_signals,
            )
        )
        return started[-1]

    yield popen
    for process in started:
        if process.poll() is None:
            process.terminate()  # mpirun then ends its ranks
        try:
            process.wait(timeout=10)
        except subprocess.TimeoutExpired:
            process.kill()
