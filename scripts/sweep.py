#!/usr/bin/env python3
"""Fits seeded hard problems with the program, and judges each fit by an independent oracle.

It fails if a fit is falsely `converged` or `separated`, proves a bound that is not one, misreports
its objective or ends at the iteration limit, or if over 1 fit in 50 takes over 200 passes or is
left unjudged. Anything else that is suspicious is listed too. Needs NumPy and SciPy.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the problems run side by side instead

import argparse
import json
import math
import shlex
import subprocess
import sys
import tempfile
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from sweeps.oracle import Objective, Optimum, find_optimum
from sweeps.problems import COUNT, KINDS, Array, kind_of, make_problem

PROOF_ALLOWANCE = 100  # `converged` proves this many times the tolerance
MANY_PASSES = 200
RARE = 1 / 50
FIT_SECONDS = 30
QUICK = range(0, COUNT, 11)  # 11 shares no factor with the number of kinds


@dataclass
class Verdict:
    number: int
    about: str
    command: str
    status: str = "failed"
    passes: int = 0
    seconds: float = 0
    oracle_seconds: float = 0
    gap: float = 0
    bound: float | None = None
    judged: bool = True
    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        remarks = "; ".join([fault.upper() for fault in self.faults] + self.doubts)
        bound = "none" if self.bound is None else f"{self.bound:.1e}"
        return (
            f"{self.number} {kind_of(self.number)} ({self.about}): {remarks}. {self.status} in "
            f"{self.passes} passes, gap {self.gap:.1e}, bound {bound}: {self.command}"
        )


def kept_optimum(file: Path, checksum: int, f: Objective, theta: Array) -> Optimum:
    if file.exists():
        kept = json.loads(file.read_text())
        if kept.pop("checksum") == checksum:
            return Optimum(**kept)
    optimum = find_optimum(f, theta)
    file.write_text(json.dumps({"checksum": checksum, **asdict(optimum)}))
    return optimum


def judge_fit(
    verdict: Verdict, result: Any, f: Objective, theta: Array, optimum: Optimum, tolerance: float
) -> None:
    value, rounding = f(theta), f.rounding(theta)
    verdict.gap = max(0.0, 1 - optimum.value / value)
    verdict.judged = optimum.certified
    certain_gap, converged = verdict.gap - rounding, verdict.status == "converged"
    allowed, error = PROOF_ALLOWANCE * tolerance, abs(result["objective"] / value - 1)
    bound = math.inf if verdict.bound is None else verdict.bound
    faults = {
        "falsely converged": converged and certain_gap > allowed,
        "converged with no proof": converged and bound > allowed,
        "bound below the gap": bound < certain_gap,
        "at the iteration limit": verdict.status == "iteration_limit",
        f"objective off by {error:.0e}": error > max(allowed, 1e-6),
    }
    doubts = {
        "not converged": not converged,
        "gap over 5 x tol": certain_gap > 5 * tolerance,
        "many passes": verdict.passes > MANY_PASSES,
        "the oracle has no proof": not optimum.certified,
    }
    verdict.faults = [fault for fault, holds in faults.items() if holds]
    verdict.doubts = [doubt for doubt, holds in doubts.items() if holds]


def run_problem(arguments: argparse.Namespace, folder: Path, number: int) -> Verdict:
    problem = make_problem(number)
    data, model = folder / f"{number}.bin", folder / f"{number}.model.json"
    contents = problem.to_bin()
    if not data.exists() or data.read_bytes() != contents:
        data.write_bytes(contents)
    command = [arguments.program, "--data", str(data), *problem.flags()]
    command += ["--tol", f"{arguments.tol:g}", "--device", arguments.device, *arguments.flags]
    verdict = Verdict(number, problem.describe(), shlex.join(command))
    command += ["--threads", "1", "--json", "--quiet", "--model", str(model)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=FIT_SECONDS)
    except subprocess.TimeoutExpired:
        verdict.faults.append(f"no result in {FIT_SECONDS} s")
        return verdict
    if done.returncode not in (0, 3):
        verdict.faults.append(f"exit {done.returncode}")
        verdict.doubts.append(done.stderr.strip())
        return verdict

    result, saved = json.loads(done.stdout), json.loads(model.read_text())
    verdict.status, verdict.passes = result["status"], result["passes"]
    verdict.bound, verdict.seconds = result["gap_bound"], result["seconds"]["fit"]
    began, f = time.perf_counter(), Objective(problem)
    if verdict.status != "separated":
        theta = f.theta_of(saved["coefficients"], saved["intercepts"])
        checksum = zlib.crc32(contents + repr(problem.flags()).encode())
        optimum = kept_optimum(folder / f"{number}.optimum.json", checksum, f, theta)
        judge_fit(verdict, result, f, theta, optimum, arguments.tol)
    elif math.isfinite(problem.c) or not f.is_separable():
        verdict.faults.append("falsely separated")
    verdict.oracle_seconds = time.perf_counter() - began
    if not arguments.keep:
        data.unlink()
    return verdict


def print_table(verdicts: list[Verdict]) -> None:
    line = "{:19}{:>6}{:>10}{:>10}{:>7}{:>9}{:>14}{:>6}{:>9}{:>10}{:>7}{:>9}".format
    counts = "fits", "converged", "separated", "faults", "unjudged"
    print(
        line("kind", *counts, "median passes", "most", "over 200", "worst gap", "fit s", "judge s")
    )
    groups = {kind: [v for v in verdicts if kind_of(v.number) == kind] for kind in KINDS}
    for kind, group in (groups | {"all": verdicts}).items():
        if not group:
            continue
        passes = [v.passes for v in group]
        cells = (
            len(group),
            sum(v.status == "converged" for v in group),
            sum(v.status == "separated" for v in group),
            sum(bool(v.faults) for v in group),
            sum(not v.judged for v in group),
            f"{median(passes):.0f}",
            max(passes),
            sum(count > MANY_PASSES for count in passes),
            f"{max(v.gap for v in group):.0e}",
            f"{sum(v.seconds for v in group):.1f}",
            f"{sum(v.oracle_seconds for v in group):.1f}",
        )
        print(line(kind, *cells))


def parse_selection(text: str) -> list[int]:
    numbers = []
    for word in text.split(","):
        if word in KINDS:
            numbers += [number for number in range(COUNT) if kind_of(number) == word]
        elif word.isdecimal():
            numbers.append(int(word))
        else:
            raise argparse.ArgumentTypeError(f"{word} is not a number or one of {', '.join(KINDS)}")
    return numbers


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", default="build/lr_gpu")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--tol", type=float, default=1e-8, help="a loose one tests gap_bound")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--only", type=parse_selection, metavar="N,...", help="numbers or kinds")
    which.add_argument("--quick", action="store_true", help=f"{len(QUICK)} of the {COUNT}")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the files and optima there, and reuse them"
    )
    parser.add_argument("--jobs", type=int, default=2, help="problems at a time")
    parser.add_argument("--verbose", action="store_true", help="list every fit")
    parser.add_argument("flags", nargs="*", help="after --, more options for the program")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    numbers = dict.fromkeys(arguments.only or (QUICK if arguments.quick else range(COUNT)))
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(arguments.jobs) as pool:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for verdict in pool.map(partial(run_problem, arguments, folder), numbers):
            verdicts.append(verdict)
            if verdict.faults or verdict.doubts or arguments.verbose:
                print(verdict, flush=True)
    print_table(verdicts)
    allowed = math.ceil(RARE * len(verdicts))
    failed = (
        any(verdict.faults for verdict in verdicts)
        or sum(verdict.passes > MANY_PASSES for verdict in verdicts) > allowed
        or sum(not verdict.judged for verdict in verdicts) > allowed
    )
    print("FAILED" if failed else "passed")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
