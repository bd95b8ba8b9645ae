"""Looks for the least work with which a peer comes within the target."""

import math
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .peer import Peer, Run, Work
from .results import TARGET, Trial

_REPEAT_SECONDS = 0.3
_SHORT_SECONDS = 1.5


def least_seconds(work: Callable[[], float], first: float, repeats: int = 0) -> float:
    """Repeats work that times itself, while that is cheap."""
    times = [first]
    while len(times) <= repeats or (sum(times) < _REPEAT_SECONDS and len(times) < 30):
        times.append(work())
    return min(times)


def timed(run: Run, setting: Any, work: Work) -> tuple[float, Callable[[], Any]]:
    work.wait()
    start = time.perf_counter()
    fetch = run(setting)
    work.wait()
    return time.perf_counter() - start, fetch


@dataclass(frozen=True)
class Point:
    effort: int  # iterations, or a place among the peer's tolerances, from 1
    seconds: float
    gap: float


class Search:
    """One variant of one peer. No run is planned to take longer than `longest` seconds."""

    def __init__(
        self,
        peer: Peer,
        work: Work,
        label: str,
        gap_of: Callable[[Any], tuple[float, float]],
        record: Callable[[Trial], None],
        longest: float,
        deadline: float,
    ) -> None:
        self._peer, self._work, self._run = peer, work, peer.prepare(work)
        self._label, self._gap_of, self._record = label, gap_of, record
        self._longest, self._deadline = longest, deadline

    def best(self, first_effort: int) -> Point:
        """The quickest point within the target, or else the last one tried."""
        missed, point = None, self._try(first_effort)
        while point.gap > TARGET:
            effort = self._next_effort(missed, point)
            if effort <= point.effort:
                return point
            missed, point = point, self._try(effort)
        if missed is None:  # another variant's effort, which is close to this one's
            return point
        low = missed.effort
        while point.effort - low > max(1, point.effort // 8) and self._has_time(point.seconds):
            middle = self._try((low + point.effort) // 2)
            low, point = (low, middle) if middle.gap <= TARGET else (middle.effort, point)
        return point

    def _has_time(self, seconds: float) -> bool:
        return time.monotonic() + seconds < self._deadline

    def _try(self, effort: int) -> Point:
        tolerances = self._peer.tolerances
        setting = tolerances[effort - 1] if tolerances else effort
        # Native code cannot be interrupted, so a run far over its time ends the process.
        signal.setitimer(signal.ITIMER_REAL, 2 * self._longest + 1)
        seconds, fetch = timed(self._run, setting, self._work)
        signal.setitimer(signal.ITIMER_REAL, 0)
        objective, gap = self._gap_of(fetch())
        if gap <= TARGET:
            seconds = least_seconds(lambda: timed(self._run, setting, self._work)[0], seconds)
        elif self._longest / 2 < seconds < _SHORT_SECONDS:
            # This time may end the search, and one hiccup of the machine must not.
            seconds = min(seconds, timed(self._run, setting, self._work)[0])
        stop = f", {'tol' if tolerances else 'max_iter'}={setting:g}" if setting else ""
        self._record(Trial(self._label + stop, seconds, objective))
        return Point(effort, seconds, gap)

    def _next_effort(self, before: Point | None, last: Point) -> int:
        allowed = min(self._longest, self._deadline - time.monotonic())
        if self._peer.tolerances:
            more = last.effort < len(self._peer.tolerances) and last.seconds < allowed
            return last.effort + more
        wanted, each = 3.0 * last.effort, last.seconds / last.effort
        if before is not None:
            if last.gap == before.gap:  # it stopped by itself
                return last.effort
            steps = last.effort - before.effort
            each = max((last.seconds - before.seconds) / steps, each / 4)
            # The gap's rate of fall so far says about how many more iterations it needs.
            rate = math.log(before.gap / last.gap) / steps
            needed = math.log(last.gap / TARGET) / rate if rate > 0 else math.inf
            most = last.effort * (2 if last.effort < 8 else 5)  # Newton's method speeds up
            wanted = min(max(last.effort + needed, 1.3 * last.effort), most)
        affordable = last.effort + int((allowed - last.seconds) / each)
        effort = min(math.ceil(wanted), affordable)
        return effort if effort > 1.15 * last.effort else last.effort
