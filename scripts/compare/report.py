"""The results as Markdown."""

from .cases import DENSE, NAMES
from .results import TARGET, CaseResult, Entry, Ratio, Results, geometric_mean


def format_seconds(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def format_ratio(value: float, at_least: bool = False) -> str:
    return f"{'over ' if at_least else ''}{value:.{0 if value >= 99.95 else 1}f}x"


def format_mean(ratios: dict[str, Ratio]) -> str:
    return format_ratio(geometric_mean(ratios), any(r.at_least for r in ratios.values()))


def describe(result: CaseResult, entry: Entry | None) -> str:
    """Its time to the target, or else how close it came."""
    trial = entry and result.best(entry)
    if not trial:
        return entry.note if entry else ""
    gap = result.gap(trial)
    if gap is None or gap <= TARGET:
        return format_seconds(trial.seconds)
    return f"gap {gap:.0e} after {format_seconds(trial.seconds)}"


def large_cases(results: Results) -> list[str]:
    return [n for n in NAMES if n in results.cases and not results.cases[n].case.small]


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(cell.replace('|', '/') for cell in line)} |\n" for line in lines)


def _headline_row(result: CaseResult) -> list[str]:
    case, ratio = result.case, result.ratio()
    shape = f"{case.rows:,} x {case.columns:,}"
    shape += f", {case.classes} classes" if case.classes > 2 else ""
    ours = [describe(result, result.ours.get(way)) for way in ("python", "c++", "program")]
    if ratio is None:
        return [case.name, shape, *ours, "", "", ""]
    peer = (
        ["none got there", ""]
        if ratio.at_least
        else [ratio.peer.title, describe(result, ratio.peer)]
    )
    return [case.name, shape, *ours, *peer, format_ratio(ratio.value, ratio.at_least)]


def _cuml_ratios(results: Results) -> dict[str, Ratio]:
    """Against its quickest run, however far from the optimum that ended."""
    ratios = {}
    for result in (results.cases[name] for name in DENSE if name in results.cases):
        cuml, ours = result.peers.get("cuml"), result.arrival(result.ours["python"])
        if cuml and cuml.trials and ours:
            quickest = min(trial.seconds for trial in cuml.trials)
            ratios[result.case.name] = Ratio(quickest / ours.seconds, cuml, False)
    return ratios


def _means(results: Results) -> str:
    groups = {
        "the dense problems": results.ratios(DENSE),
        "all but the small cases": results.ratios(large_cases(results)),
        "the dense problems, against cuML's quickest run": _cuml_ratios(results),
    }
    text = ""
    for title, ratios in groups.items():
        if ratios:
            least = min(ratios, key=lambda name: ratios[name].value)
            text += f"- Geometric mean over {title} ({len(ratios)}): {format_mean(ratios)}. "
            text += f"The least is {format_ratio(ratios[least].value)}, on {least}.\n"
    if unrated := [name for name, result in results.cases.items() if result.ratio() is None]:
        text += f"- Left out, as lrgpu missed the target or no peer ran: {', '.join(unrated)}.\n"
    return text


def _detail_rows(result: CaseResult) -> list[list[str]]:
    rows = []
    for entry in [result.ours["python"], *result.peers.values()]:
        trial = result.best(entry)
        gap = result.gap(trial) if trial else None
        arrived = gap is not None and gap <= TARGET
        rows.append(
            [
                result.case.name,
                f"{entry.title} {entry.version}",
                describe(result, entry),
                f"{gap:.0e}" if arrived else "",
                trial.settings if trial else "",
            ]
        )
    return rows


def markdown(results: Results) -> str:
    ordered = [results.cases[name] for name in NAMES if name in results.cases]
    headline = _table(
        ["Case", "Shape", "Python", "C++", "Whole process", "Fastest peer", "Its time", "Ratio"],
        [_headline_row(result) for result in ordered],
    )
    details = _table(
        ["Case", "Contender", "Time", "Gap", "Settings"],
        [row for result in ordered for row in _detail_rows(result)],
    )
    commands = "".join(f"    {command}\n" for command in dict.fromkeys(results.commands))
    return (
        f"Time to within 1e-6 of the optimal objective, on {results.hardware}. The ratio is the "
        f"fastest peer's time over lrgpu's from Python.\n\n{commands}\n{headline}\n"
        f"{_means(results)}\nA peer shown with a gap stopped short of the target, or was stopped "
        f"once it could not be the fastest.\n\n{details}"
    )
