"""Runs lrgpu and then the peers on a case, each in a process of its own."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from . import cases, ours
from .cases import Case
from .cpu_peers import CPU_PEERS
from .gpu_peers import GPU_PEERS
from .lasso_peers import LASSO_PEERS
from .peer import Traced, Variant, Work
from .results import CaseResult, Entry, Ours
from .scoring import score
from .search import Search
from .worker import Send, messages

PEERS = {**CPU_PEERS, **LASSO_PEERS, **GPU_PEERS}

_LEAST_LIMIT = 10  # seconds; waiting this long costs little, and turns a bound into a time
_PATIENCE = 1.2  # once a peer has arrived, the others get this multiple of its time
_LEAST_PATIENCE = 0.5  # seconds; a first call can take that long however small the data


def _send_versions(send: Send, names: list[str]) -> None:
    for name in names:
        version = PEERS[name].find_version(PEERS[name].module)
        if version is not None:
            send(("found", (name, version)))


def find_peers(pythons: list[str]) -> dict[str, tuple[str, str]]:
    """For each installed peer, the first of `pythons` that has it, and its version there."""
    found: dict[str, tuple[str, str]] = {}
    for python in pythons:
        missing = [name for name in PEERS if name not in found]
        for kind, value in messages(python, _send_versions, missing):
            if kind != "found":
                sys.exit(f"{python} cannot run peers: it needs NumPy and SciPy ({value})")
            found[value[0]] = python, value[1]
    return found


def variants_of(case: Case, names: list[str]) -> list[str]:
    """PEER:VARIANT for each of `names` that takes the case. A bare PEER stands for all of its."""
    keys = []
    for name in names:
        peer, _, variant = name.partition(":")
        if PEERS[peer].takes(case):
            keys += [name] if variant else [f"{peer}:{each}" for each in PEERS[peer].variants]
    return keys


def limit_threads(threads: int) -> None:
    """Of this process and all that it starts."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    for name in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{name}_NUM_THREADS"] = str(threads)
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@dataclass(frozen=True)
class Runner:
    """One case. Each method that takes `send` runs in a child process."""

    case: Case
    data: Path
    scratch: Path
    device: str
    threads: int

    def _work(self, variant: Variant) -> Work:
        X, y = cases.load(self.data)
        X, y = variant.copy(X), np.array(y)
        return Work(self.case, X, y, variant.options, self.device, self.threads, self.scratch)

    def run_ours(self, program: str) -> Ours:
        kind, value = next(messages(sys.executable, self._measure_ours, program))
        if kind != "ours":
            raise RuntimeError(f"lrgpu {value}")
        assert isinstance(value, Ours)
        return value

    def _measure_ours(self, send: Send, program: str) -> None:
        send(("ours", ours.measure(self._work(Variant("float32")), program, self.data)))

    def run_peers(
        self, result: CaseResult, keys: list[str], found: dict[str, tuple[str, str]], limit: float
    ) -> Iterator[str]:
        """Adds each peer's entry to `result`, and yields its key. `limit` is in seconds a run."""
        for key in keys:
            name = key.partition(":")[0]
            if name not in found:
                result.peers[key] = Entry(PEERS[name].title, note="not installed")
                yield key
                continue
            if (rival := result.rival()) and not rival.at_least:
                limit = min(limit, max(_PATIENCE * rival.seconds, _LEAST_PATIENCE))
            python, version = found[name]
            entry = Entry(PEERS[name].title, version)
            for kind, value in messages(python, self._search, key, result.optimum, limit):
                if kind == "trial":
                    entry.trials.append(value)
                elif kind == "alarm":
                    entry.over = limit
                else:
                    setattr(entry, kind, value)
            if isinstance(PEERS[name].stop, Traced):
                entry.trials = entry.trials[-1:]
            result.peers[key] = entry
            yield key

    def _search(self, send: Send, key: str, optimum: float, limit: float) -> None:
        name, _, variant = key.partition(":")
        peer = PEERS[name]
        work = self._work(peer.variants[variant])
        run = peer.prepare(work)
        # SciPy's wheel has a BLAS of its own, whose idle threads spin against NumPy's. It sees
        # only L-BFGS's vectors, and with threads makes that solver many times slower.
        if name.startswith(("lbfgs", "stand-in", "intelex")):
            pools = import_module("threadpoolctl").ThreadpoolController()
            paths = [p.filepath for p in pools.lib_controllers if "scipy.libs" in p.filepath]
            pools.select(filepath=paths).limit(limits=1)
        scorer = partial(score, self.case, *cases.load(self.data))
        Search(run, work, scorer, optimum, limit, send).find(peer.stop)


def peer_limit(result: CaseResult, multiple: float, cap: float | None) -> float:
    """The seconds after which a peer's run is stopped."""
    ours = result.arrival(result.ours.trials) or result.ours.default
    return min(cap or result.case.cap, max(multiple * ours.seconds, _LEAST_LIMIT))
