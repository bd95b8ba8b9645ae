"""Runs each contender in a process of its own, so that none disturbs or hangs another."""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from . import cases, ours
from .cpu_peers import CPU_PEERS
from .gpu_peers import GPU_PEERS
from .peer import Variant, Work
from .report import describe
from .results import TARGET, CaseResult, Entry, Trial
from .scoring import score
from .search import Search

PEERS = {**CPU_PEERS, **GPU_PEERS}

Send = Callable[[tuple[str, Any]], None]

_SHORTEST_LIMIT = 0.5  # seconds; waiting this long costs little, and gives slower peers a time
_HOPELESS_GAP = 1e-3  # float32 is at most twice as fast, which does not close a gap this wide


def _child(connection: Connection, job: Callable[..., None], *arguments: Any) -> None:
    os.setpgid(0, 0)  # so that the workers a peer starts end with it
    for stream in sys.stdout, sys.stderr:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    try:
        job(connection.send, *arguments)
    except Exception as error:
        connection.send(("note", f"failed: {type(error).__name__}: {error}".splitlines()[0]))
    connection.send(("done", None))


def _messages(seconds: float, job: Callable[..., None], *arguments: Any) -> Iterator[Any]:
    """What job(send, *arguments) sends before it ends or its time is up."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(sender, job, *arguments))
    process.start()
    sender.close()
    group = process.pid
    assert group is not None
    deadline = time.monotonic() + seconds
    try:
        while receiver.poll(max(0, deadline - time.monotonic())):
            message = receiver.recv()
            if message[0] == "done":
                process.join(0.5)
                return
            yield message
        yield "note", "out of time"
    except EOFError:
        process.join()
        late = process.exitcode == -signal.SIGALRM
        yield "note", "a run was out of time" if late else f"died with status {process.exitcode}"
    finally:
        process.kill()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        process.join()


@dataclass
class Runner:
    """One case. Each method that takes `send` runs in a child process."""

    result: CaseResult
    device: str
    folder: Path
    program: str
    threads: int

    def __post_init__(self) -> None:
        for name in ("OMP", "OPENBLAS", "MKL"):
            os.environ[f"{name}_NUM_THREADS"] = str(self.threads)
        os.environ["PYTHONWARNINGS"] = "ignore"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        self._data = self.folder / "data.bin"
        cases.generate(self.result.case, self.program, self._data)

    def _work(self, variant: Variant) -> Work:
        X, y = cases.load(self._data)
        return Work.of(self.result.case, X, y, variant, self.device, self.threads)

    def _announce(self, entry: Entry) -> None:
        print(
            f"{self.result.case.name}: {entry.title}: {describe(self.result, entry)}",
            file=sys.stderr,
        )

    def run_ours(self) -> None:
        for kind, value in _messages(3600, self._measure_ours):
            if kind == "note":
                sys.exit(f"{self.result.case.name}: lrgpu {value}")
            self.result.hardware, self.result.reference, self.result.ours = value
        for entry in self.result.ours.values():
            self._announce(entry)

    def _measure_ours(self, send: Send) -> None:
        hardware = ""
        if self.device == "gpu":
            hardware = import_module("cupy").cuda.runtime.getDeviceProperties(0)["name"].decode()
        work = self._work(Variant("float32"))
        send(("ours", (hardware, *ours.measure(work, self.program, self._data))))

    def run_peers(self, names: list[str] | None, budget: float, patience: float) -> None:
        if names is None:
            names = [name for name, peer in PEERS.items() if peer.device == self.device]
            if PEERS["cuml"].installed and "stand-in" in names:
                names.remove("stand-in")
        # Newton's method is slowest on many parameters, and must not set the pace there.
        if self.result.case.columns * (self.result.case.classes - 1) > 500:
            names = sorted(names, key=lambda name: name == "newton-cholesky")
        for name in names:
            if self.result.case.task not in PEERS[name].tasks:
                continue
            if not PEERS[name].installed:
                self.result.peers[name] = Entry(PEERS[name].title, note="not installed")
                continue
            fastest = self.result.fastest_peer()
            longest = max(_SHORTEST_LIMIT, patience * fastest[0]) if fastest else budget
            # The first peer to arrive is measured in full, since all the others depend on it.
            seconds = budget if fastest else 2 * budget
            entry = self.result.peers[name] = Entry(PEERS[name].title)
            limits = min(longest, budget), seconds
            for kind, value in _messages(2 * seconds + 60, self._search, name, *limits):
                if kind == "trial":
                    entry.trials.append(value)
                else:
                    setattr(entry, kind, value)
            self._announce(entry)

    def _search(self, send: Send, name: str, longest: float, budget: float) -> None:
        peer, case = PEERS[name], self.result.case
        send(("version", peer.version))
        import_module(peer.module)
        # SciPy's wheel has a BLAS of its own, whose idle threads spin against NumPy's. It sees
        # only L-BFGS's short vectors, and with threads makes that solver many times slower.
        if name.startswith(("lbfgs", "stand-in")):
            pools = ThreadpoolController()
            paths = [
                pool.filepath for pool in pools.lib_controllers if "scipy.libs" in pool.filepath
            ]
            pools.select(filepath=paths).limit(limits=1)
        X, y = cases.load(self._data)
        optimum = self.result.optimum

        def gap_of(result: Any) -> tuple[float, float]:
            objective = score(case, X, y, result)
            return objective, objective / optimum - 1

        def record(trial: Trial) -> None:
            send(("trial", trial))

        deadline, effort, hopeless = time.monotonic() + budget, 1, None
        for variant in peer.variants:
            if variant.options == hopeless or (
                case.sparse and variant.order == "F" and not variant.options
            ):
                continue
            if time.monotonic() > deadline and effort == 1:
                break
            search = Search(
                peer, self._work(variant), str(variant), gap_of, record, longest, deadline
            )
            point = search.best(effort)
            del search
            if point.gap <= TARGET:
                effort, longest = point.effort, min(longest, max(point.seconds, _SHORTEST_LIMIT))
            elif point.gap > _HOPELESS_GAP and variant.dtype == "float64":
                hopeless = variant.options
