"""Finds the time in which a peer comes within the target, with as few runs as it can."""

import contextlib
import math
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .peer import Iterations, Run, Stop, Tolerance, Traced, Work
from .results import TARGET, Trial
from .worker import Send

_REPEAT_SECONDS = 1.0
_BARELY = TARGET / 5  # a run that ends between this gap and the target did no needless work
_OVERRUN = 1.25  # a number of iterations is planned to fit the limit, and may take this much more


def least_seconds(work: Callable[[], float], first: float, repeats: int = 0) -> float:
    """Repeats work that times itself, while that is cheap."""
    times = [first]
    while len(times) <= repeats or (sum(times) < _REPEAT_SECONDS and len(times) < 10):
        times.append(work())
    return min(times)


def timed(run: Run, setting: Any, work: Work) -> tuple[float, Callable[[], Any]]:
    work.wait()
    start = time.perf_counter()
    fetch = run(setting)
    work.wait()
    return time.perf_counter() - start, fetch


def _end_process_in(seconds: float | None) -> None:
    """Native code cannot be interrupted in any other way. None cancels it."""
    signal.setitimer(signal.ITIMER_REAL, 0 if seconds is None else max(seconds, 1e-6))


class _ArrivedError(Exception):
    """Leaves a traced run."""


@dataclass(frozen=True)
class _Point:
    setting: float
    seconds: float
    gap: float


@dataclass
class Search:
    """One variant of one peer. It sends each Trial, and is given up at `limit` seconds a run."""

    run: Run
    work: Work
    score: Callable[[Any], float]
    optimum: float
    limit: float
    send: Send

    def find(self, stop: Stop) -> None:
        if isinstance(stop, Traced):
            self._trace()
        elif isinstance(stop, Iterations):
            self._search_iterations(stop.first)
        elif isinstance(stop, Tolerance):
            self._search_tolerance(stop)
        else:
            self._try("", 0, self.limit)

    def _trace(self) -> None:
        """Scores the iterates of one run, with the clock stopped meanwhile."""
        seconds, iteration, objective, resumed = 0.0, 0, math.inf, 0.0

        def watch(fetch: Callable[[], Any], claimed: float | None) -> None:
            nonlocal seconds, iteration, objective, resumed
            seconds, iteration = seconds + time.perf_counter() - resumed, iteration + 1
            _end_process_in(None)
            # Scoring costs as much as an iteration, so the peer's word is taken while it is far.
            if claimed is not None and claimed / self.optimum - 1 > 10 * TARGET:
                objective = float(claimed)
            else:
                objective = self.score(fetch())
            self.send(("trial", Trial(f"iteration {iteration}", seconds, objective)))
            if objective / self.optimum - 1 <= TARGET:
                raise _ArrivedError
            _end_process_in(self.limit - seconds)
            resumed = time.perf_counter()

        _end_process_in(self.limit)
        resumed = time.perf_counter()
        try:
            self.run(watch)
        except _ArrivedError:
            seconds = least_seconds(lambda: self._time_to_iterate(iteration), seconds)
            self.send(("trial", Trial(f"iteration {iteration}", seconds, objective)))
        _end_process_in(None)

    def _time_to_iterate(self, last: int) -> float:
        times = [time.perf_counter()]

        def watch(_fetch: Callable[[], Any], _claimed: float | None) -> None:
            times.append(time.perf_counter())
            if len(times) > last:
                raise _ArrivedError

        with contextlib.suppress(_ArrivedError):
            self.run(watch)
        return times[-1] - times[0] if len(times) > last else math.inf

    def _try(self, name: str, setting: float, limit: float) -> _Point:
        _end_process_in(limit)
        seconds, fetch = timed(self.run, setting, self.work)
        _end_process_in(None)
        objective = self.score(fetch())
        gap = objective / self.optimum - 1
        if gap <= TARGET:
            seconds = least_seconds(lambda: timed(self.run, setting, self.work)[0], seconds)
        self.send(("trial", Trial(f"{name}={setting:.3g}" if name else "", seconds, objective)))
        return _Point(setting, seconds, max(gap, 1e-16))

    def _search_tolerance(self, stop: Tolerance) -> None:
        """Each run's gap predicts the loosest tolerance that arrives."""
        missed = arrived = None
        tolerance, power = stop.first, stop.power
        for runs in range(1, 7):
            point = self._try("tol", tolerance, self.limit)
            if point.gap <= TARGET:
                arrived = point
            elif missed is None or arrived is not None:
                missed = point
            elif point.gap < 0.99 * missed.gap:
                seen = math.log(missed.gap / point.gap) / math.log(missed.setting / point.setting)
                missed, power = point, min(max(seen, 1), 2)
            elif point.setting < missed.setting / 100:  # its objective or precision is not ours
                return
            factor = (TARGET / 2 / point.gap) ** (1 / power)
            if arrived is None:
                tolerance *= min(max(factor, 1e-3), 0.5)
            elif arrived.gap > _BARELY or runs >= 3:
                return
            elif missed is None:
                tolerance *= min(factor, 30)
            elif missed.seconds > 0.85 * arrived.seconds:
                return
            else:
                tolerance = math.sqrt(missed.setting * arrived.setting)

    def _search_iterations(self, first: int) -> None:
        def attempt(iterations: int) -> _Point:
            return self._try("max_iter", iterations, _OVERRUN * self.limit)

        missed, point = None, attempt(first)
        while point.gap > TARGET:
            # A dual solver's gap may rise for a few iterations, but not over twice as many.
            if missed and point.gap >= missed.gap and point.setting >= 2 * missed.setting:
                return
            affordable = int(point.setting * self.limit / point.seconds)
            if affordable <= 1.1 * point.setting:
                self.send(("over", point.seconds))
                return
            missed, point = point, attempt(min(_iterations_needed(missed, point), affordable))
        low = missed.setting if missed else 0
        while point.gap < _BARELY and point.setting - low > max(1, point.setting // 6):
            middle = attempt(int(max(low + point.setting, 1.5 * point.setting) // 2))
            low, point = (low, middle) if middle.gap <= TARGET else (middle.setting, point)


def _iterations_needed(before: _Point | None, last: _Point) -> int:
    """By the gap's rate of fall so far, from about 1 at the start."""
    before = before or _Point(0, 0, max(1, 2 * last.gap))
    rate = math.log(before.gap / last.gap) / (last.setting - before.setting)
    more = math.log(2 * last.gap / TARGET) / rate if rate > 0 else last.setting
    return math.ceil(min(last.setting + more, 4 * last.setting))
