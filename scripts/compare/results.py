"""What a run records, and what follows from it."""

import statistics
from dataclasses import dataclass, field
from typing import Any

from .cases import Case

TARGET = 1e-6


@dataclass
class Trial:
    settings: str
    seconds: float
    objective: float | None  # None where the output cannot be scored


@dataclass
class Entry:
    """One contender on one case."""

    title: str
    version: str = ""
    trials: list[Trial] = field(default_factory=list)
    note: str = ""  # why it ended early

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Entry":
        return cls(**{**fields, "trials": [Trial(**trial) for trial in fields["trials"]]})


@dataclass(frozen=True)
class Ratio:
    value: float
    peer: Entry
    at_least: bool  # no peer got there, and this one gave up soonest


@dataclass
class CaseResult:
    case: Case
    reference: float = 0  # the objective of a far tighter fit
    hardware: str = ""  # the GPU
    ours: dict[str, Entry] = field(default_factory=dict)  # python, c++, program
    peers: dict[str, Entry] = field(default_factory=dict)

    @property
    def optimum(self) -> float:
        if self.case.task == "predict":
            return self.reference
        entries = [*self.ours.values(), *self.peers.values()]
        found = [t.objective for entry in entries for t in entry.trials if t.objective is not None]
        return min([self.reference, *found])

    def gap(self, trial: Trial) -> float | None:
        return None if trial.objective is None else abs(trial.objective / self.optimum - 1)

    def arrival(self, entry: Entry) -> Trial | None:
        """The entry's quickest trial within the target."""
        close = [t for t in entry.trials if (gap := self.gap(t)) is not None and gap <= TARGET]
        return min(close, key=lambda trial: trial.seconds, default=None)

    def best(self, entry: Entry) -> Trial | None:
        """Its arrival, or else its closest trial."""
        closest = min(entry.trials, key=lambda t: (self.gap(t) or 0, t.seconds), default=None)
        return self.arrival(entry) or closest

    def fastest_peer(self) -> tuple[float, Entry] | None:
        arrivals = [(t.seconds, peer) for peer in self.peers.values() if (t := self.arrival(peer))]
        return min(arrivals, key=lambda arrival: arrival[0], default=None)

    def ratio(self) -> Ratio | None:
        """The fastest peer's time over ours from Python. None unless we reached the target."""
        ours = self.arrival(self.ours["python"]) if "python" in self.ours else None
        tried = [peer for peer in self.peers.values() if peer.trials]
        if ours is None or not tried:
            return None
        if fastest := self.fastest_peer():
            return Ratio(fastest[0] / ours.seconds, fastest[1], False)
        longest = [(max(trial.seconds for trial in peer.trials), peer) for peer in tried]
        seconds, peer = min(longest, key=lambda attempt: attempt[0])
        return Ratio(seconds / ours.seconds, peer, True)


@dataclass
class Results:
    device: str
    machine: str
    commands: list[str] = field(default_factory=list)
    cases: dict[str, CaseResult] = field(default_factory=dict)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Results":
        def entries(named: dict[str, Any]) -> dict[str, Entry]:
            return {name: Entry.from_json(entry) for name, entry in named.items()}

        cases = {
            name: CaseResult(
                Case(**r["case"]),
                r["reference"],
                r["hardware"],
                entries(r["ours"]),
                entries(r["peers"]),
            )
            for name, r in fields["cases"].items()
        }
        return cls(**{**fields, "cases": cases})

    @property
    def hardware(self) -> str:
        gpus = {result.hardware for result in self.cases.values() if result.hardware}
        return "; ".join([*sorted(gpus), self.machine])

    def ratios(self, names: list[str]) -> dict[str, Ratio]:
        found = {name: self.cases[name].ratio() for name in names if name in self.cases}
        return {name: ratio for name, ratio in found.items() if ratio}


def geometric_mean(ratios: dict[str, Ratio]) -> float:
    return statistics.geometric_mean(ratio.value for ratio in ratios.values())
