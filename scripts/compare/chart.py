"""The headline ratios as a bar chart that reads on a light or a dark page."""

import math
from collections.abc import Callable
from html import escape

from .cases import names_in
from .report import TITLES, format_ratio
from .results import CaseResult, Results, geometric_mean

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 720, 120, 250, 78, 22

_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 15px; font-weight: 600 } .group { font-weight: 600 }
.bound { fill-opacity: 0.45 } .faint { fill: #656d76; font-size: 12px }
.page { fill: #fff } .win { fill: #2f7ed8 } .loss { fill: #d1493f } line { stroke: #d0d7de }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .faint { fill: #9198a1 } .page { fill: #0d1117 } line { stroke: #3d444d }
}"""


def _bar(result: CaseResult, top: int, x: Callable[[float], float]) -> list[str]:
    ratio, rival = result.ratio(), result.rival()
    name = f'<text x="{_LEFT - 8}" y="{top + 13}" text-anchor="end">{result.case.name}</text>'
    if ratio is None or rival is None:
        why = "no peer ran" if not (rival or result.ours.given_up) else "lrgpu did not get there"
        return [name, f'<text class="faint" x="{x(1) + 6}" y="{top + 13}">{why}</text>']
    left, right = sorted([x(1), x(ratio.value)])
    style = ("win" if ratio.value >= 1 else "loss") + (" bound" if ratio.at_least else "")
    return [
        name,
        f'<rect class="{style}" x="{left}" y="{top}" width="{right - left:.1f}" height="16" '
        'rx="2"/>',
        f'<text x="{right + 6:.1f}" y="{top + 13}">{format_ratio(ratio)}'
        f'<tspan class="faint" dx="8">{escape(rival.entry.title)}</tspan></text>',
    ]


def svg(results: Results) -> str:
    groups = {title: results.of(names_in(group)) for group, title in TITLES.items()}
    values = [ratio.value for group in groups.values() for r in group if (ratio := r.ratio())]
    # Ratios multiply, so the axis is logarithmic and the bars grow from 1x.
    low, high = math.log(min([1, *values])), math.log(max([2, *values]))
    ticks = [tick for tick in (0.1, 0.3, 1, 3, 10, 30, 100, 300) if low <= math.log(tick) <= high]

    def x(value: float) -> float:
        return round(_LEFT + (math.log(value) - low) / (high - low) * (_WIDTH - _LEFT - _RIGHT), 1)

    title = "Speed-up over the quickest other tool"
    parts = [
        f"<title>{title}</title><style>{_STYLE}</style>",
        '<rect class="page" width="100%" height="100%"/>',
        f'<text class="title" x="12" y="24">{title}</text>',
        '<text class="faint" x="12" y="43">Time to within 1e-6 of the optimum. '
        f"{escape(results.hardware)}.</text>",
        '<text class="faint" x="12" y="59">'
        "A pale bar is a lower bound: the other tool was stopped before it got there.</text>",
    ]
    top = _TOP
    for heading, group in groups.items():
        if mean := geometric_mean(group):
            parts.append(
                f'<text class="group" x="12" y="{top + 13}">{heading}: {format_ratio(mean)}'
                '<tspan class="faint" dx="8" font-weight="400">geometric mean</tspan></text>'
            )
            span = f'y1="{top + _ROW - 3}" y2="{top + _ROW * (len(group) + 1) - 3}"'
            parts += [f'<line x1="{x(tick)}" x2="{x(tick)}" {span}/>' for tick in ticks]
            for row, result in enumerate(group, 1):
                parts += _bar(result, top + _ROW * row, x)
            top += _ROW * (len(group) + 1) + 8
    parts += [
        f'<text class="faint" x="{x(tick)}" y="{top + 4}" text-anchor="middle">{tick}x</text>'
        for tick in ticks
    ]
    size = f'width="{_WIDTH}" height="{top + 16}" viewBox="0 0 {_WIDTH} {top + 16}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size}>', *parts, "</svg>\n"]
    )
