"""What a run records, and what follows from it."""

import dataclasses
import json
import statistics
from dataclasses import dataclass, field
from pathlib import Path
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
    over: float | None = None  # it was stopped after these seconds, short of the target
    note: str = ""  # why it failed or did not run

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Entry":
        return cls(**{**fields, "trials": [Trial(**trial) for trial in fields["trials"]]})


@dataclass
class Ours:
    """lrgpu on one case."""

    version: str
    gpu: str
    default: Trial  # from Python, with default settings
    stopped: Trial | None = None  # the same, to its first iterate within the target
    status: str = ""
    passes: int | None = None
    native_seconds: float | None = None  # the C++ call within `default`
    program_seconds: float | None = None  # the whole of lr_gpu's process
    path_seconds: float | None = None
    data_bytes: int = 0
    peak_bytes: int = 0  # of the host's memory, beyond what was resident before the fit

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Ours":
        trials = {key: Trial(**fields[key]) for key in ("default", "stopped") if fields[key]}
        return cls(**{**fields, **trials})

    @property
    def given_up(self) -> bool:
        return self.status == "interrupted"

    @property
    def trials(self) -> list[Trial]:
        return [self.default, self.stopped] if self.stopped else [self.default]


@dataclass(frozen=True)
class Rival:
    """The quickest peer."""

    entry: Entry
    seconds: float
    at_least: bool  # no peer got there, so that `seconds` is a lower bound


@dataclass(frozen=True)
class Ratio:
    value: float
    at_least: bool


@dataclass
class CaseResult:
    case: Case
    ours: Ours
    peers: dict[str, Entry] = field(default_factory=dict)  # by PEER:VARIANT

    @property
    def optimum(self) -> float:
        """The best known objective. For predict, the log-loss that lrgpu's probabilities have."""
        trials = self.ours.trials
        if self.case.task != "predict":
            trials += [trial for entry in self.peers.values() for trial in entry.trials]
        return min(trial.objective for trial in trials if trial.objective is not None)

    def arrival(self, trials: list[Trial]) -> Trial | None:
        """The quickest of them within the target."""
        optimum = self.optimum
        close = [t for t in trials if t.objective and abs(t.objective / optimum - 1) <= TARGET]
        return min(close, key=lambda trial: trial.seconds, default=None)

    def rival(self) -> Rival | None:
        entries = self.peers.values()
        arrived = [Rival(e, t.seconds, False) for e in entries if (t := self.arrival(e.trials))]
        stopped = [Rival(e, e.over, True) for e in entries if e.over is not None]
        gave_up = [Rival(e, max(t.seconds for t in e.trials), True) for e in entries if e.trials]
        return min(arrived or stopped or gave_up, key=lambda rival: rival.seconds, default=None)

    def ratio(self, with_defaults: bool = False) -> Ratio | None:
        """The quickest peer's time over ours. None unless we reached the target."""
        ours = self.arrival([self.ours.default] if with_defaults else self.ours.trials)
        rival = self.rival()
        if ours is None or rival is None or self.ours.given_up:
            return None
        return Ratio(rival.seconds / ours.seconds, rival.at_least)


@dataclass
class Results:
    device: str
    machine: str
    commands: list[str] = field(default_factory=list)
    cases: dict[str, CaseResult] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Results":
        fields = json.loads(path.read_text())
        cases = {
            name: CaseResult(
                Case(**result["case"]),
                Ours.from_json(result["ours"]),
                {key: Entry.from_json(entry) for key, entry in result["peers"].items()},
            )
            for name, result in fields["cases"].items()
        }
        return cls(**{**fields, "cases": cases})

    def save(self, path: Path) -> None:
        """Replaces the file whole, so that a run that is cut short keeps what it had."""
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(dataclasses.asdict(self), indent=1) + "\n")
        partial.replace(path)

    @property
    def hardware(self) -> str:
        gpus = {result.ours.gpu for result in self.cases.values() if result.ours.gpu}
        return "; ".join([*sorted(gpus), self.machine])

    def of(self, names: list[str]) -> list[CaseResult]:
        return [self.cases[name] for name in names if name in self.cases]


def geometric_mean(results: list[CaseResult], with_defaults: bool = False) -> Ratio | None:
    ratios = [ratio for result in results if (ratio := result.ratio(with_defaults))]
    if not ratios:
        return None
    mean = statistics.geometric_mean(ratio.value for ratio in ratios)
    return Ratio(mean, any(ratio.at_least for ratio in ratios))
