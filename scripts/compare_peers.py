#!/usr/bin/env python3
"""Times lrgpu beside every peer that is installed, on the same data and cores.

The measure is the time to come within 1e-6 of the optimal objective, scored by one float64 NumPy
function. lrgpu runs with its defaults. A peer gets its best dtype and layout, and is stopped at
the earliest iteration that is close enough, which is what its best tolerance would do. Putting
the data in a peer's format is not timed. Each time is the least of its repeats.

It writes OUT.json, OUT.md and OUT.svg, and needs the lrgpu package. The peers are scikit-learn,
scikit-learn-intelex, glum, liblinear-official, snapml and statsmodels; on a GPU, with CuPy, they
are cuML, PyTorch and JAX with Optax.

  compare_peers.py                                everything, at sizes that suit two cores
  compare_peers.py --cases wide l1 --seed 7 --odd fresh data, at odd widths
  compare_peers.py --only-ours                    time lrgpu again, and keep the peers' results
  compare_peers.py --device gpu                   full sizes, with the data on the GPU
"""

import argparse
import dataclasses
import json
import os
import platform
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from compare import cases, chart, report
from compare.results import CaseResult, Results
from compare.runner import PEERS, Runner


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--out", type=Path, default=Path("build/comparison"), help="default: %(default)s")
    add("--device", choices=["cpu", "gpu"], default="cpu")
    add("--cases", nargs="+", choices=cases.NAMES, metavar="CASE", help=", ".join(cases.NAMES))
    add("--peers", nargs="+", choices=PEERS, metavar="PEER", help=", ".join(PEERS))
    add("--rows", type=int, help="rows of every case")
    add("--scale", type=float, default=1, help="multiplies the rows of all but the small cases")
    add("--cols", type=int, help="columns of every dense case")
    add("--odd", action="store_true", help="adds 3 columns to every dense case")
    add("--seed", type=int, default=0)
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--budget", type=float, default=25, help="seconds for a peer on a case (%(default)s)")
    add(
        "--patience",
        type=float,
        default=1.5,
        help="give up on a peer at this multiple of the fastest peer's time (%(default)s)",
    )
    add("--program", help="the lr_gpu to time; default: the one installed with the package")
    add("--only-ours", action="store_true", help="rerun lrgpu on the cases in OUT.json")
    add("--add", action="store_true", help="keep the other cases in OUT.json")
    add("--report", action="store_true", help="only write OUT.md and OUT.svg from OUT.json")
    return parser.parse_args()


def describe_machine(threads: int) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{names[0] if names else platform.machine()}, {threads} threads"


def chosen_cases(arguments: argparse.Namespace) -> list[cases.Case]:
    chosen = []
    for case in cases.catalogue(arguments.device):
        if case.name not in (arguments.cases or cases.NAMES):
            continue
        rows = case.rows if case.small else max(1000, round(case.rows * arguments.scale))
        columns = case.columns
        if not case.sparse:
            columns = (arguments.cols or columns) + (3 if arguments.odd else 0)
        chosen.append(
            dataclasses.replace(
                case, rows=arguments.rows or rows, columns=columns, seed=arguments.seed
            )
        )
    return chosen


def write(results: Results, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    Path(f"{out}.json").write_text(json.dumps(dataclasses.asdict(results), indent=1) + "\n")
    Path(f"{out}.md").write_text(report.markdown(results))
    Path(f"{out}.svg").write_text(chart.svg(results))


def main() -> None:
    arguments = parse_arguments()
    results = Results(arguments.device, describe_machine(arguments.threads))
    if arguments.only_ours or arguments.add or arguments.report:
        results = Results.from_json(json.loads(Path(f"{arguments.out}.json").read_text()))
    if arguments.only_ours:
        names = arguments.cases or cases.NAMES
        todo = [result for name, result in results.cases.items() if name in names]
    else:
        todo = [] if arguments.report else [CaseResult(case) for case in chosen_cases(arguments)]

    search_path = os.pathsep.join([sysconfig.get_path("scripts"), "build", os.environ["PATH"]])
    program = arguments.program or shutil.which("lr_gpu", path=search_path)
    if todo:
        if program is None:
            sys.exit("lr_gpu was not found: install the package, or give --program")
        results.commands.append(" ".join(["scripts/compare_peers.py", *sys.argv[1:]]))
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    for result in todo:
        with tempfile.TemporaryDirectory(prefix="lrgpu-compare-") as folder:
            runner = Runner(result, results.device, Path(folder), str(program), arguments.threads)
            runner.run_ours()
            if not arguments.only_ours:
                runner.run_peers(arguments.peers, arguments.budget, arguments.patience)
        results.cases[result.case.name] = result
        write(results, arguments.out)
    write(results, arguments.out)
    print(report.markdown(results))


if __name__ == "__main__":
    main()
