"""The headline ratios as a bar chart that reads on a light or a dark page."""

import math
from html import escape

from .report import format_mean, format_ratio, large_cases
from .results import Results

_WIDTH, _LEFT, _RIGHT, _TOP, _ROW = 720, 110, 270, 62, 24

_STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-size: 15px; font-weight: 600 } .faint { fill: #656d76; font-size: 12px }
.page { fill: #fff } .win { fill: #2f7ed8 } .loss { fill: #d1493f } line { stroke: #d0d7de }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .faint { fill: #9198a1 } .page { fill: #0d1117 } line { stroke: #3d444d }
}"""


def svg(results: Results) -> str:
    ratios = results.ratios(large_cases(results))
    values = [ratio.value for ratio in ratios.values()]
    # Ratios multiply, so the axis is logarithmic and the bars grow from 1x.
    low, high = math.log(min([1, *values])), math.log(max([2, *values]))
    bottom = _TOP + _ROW * len(ratios)

    def x(value: float) -> float:
        return round(_LEFT + (math.log(value) - low) / (high - low) * (_WIDTH - _LEFT - _RIGHT), 1)

    title = "Speed-up over the fastest peer"
    title += f": {format_mean(ratios)} (geometric mean)" if ratios else ""
    parts = [
        f"<title>{title}</title><style>{_STYLE}</style>",
        '<rect class="page" width="100%" height="100%"/>',
        f'<text class="title" x="12" y="24">{title}</text>',
        '<text class="faint" x="12" y="43">Time to within 1e-6 of the optimum. '
        f"{escape(results.hardware)}</text>",
    ]
    for tick in (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000):
        if low <= math.log(tick) <= high:
            parts += [
                f'<line x1="{x(tick)}" x2="{x(tick)}" y1="{_TOP - 4}" y2="{bottom}"/>',
                f'<text class="faint" x="{x(tick)}" y="{bottom + 16}" text-anchor="middle">'
                f"{tick}x</text>",
            ]
    for row, (name, ratio) in enumerate(ratios.items()):
        top = _TOP + _ROW * row
        left, right = sorted([x(1), x(ratio.value)])
        peer = "no peer got there" if ratio.at_least else ratio.peer.title
        parts += [
            f'<text x="{_LEFT - 8}" y="{top + 13}" text-anchor="end">{name}</text>',
            f'<rect class="{"win" if ratio.value >= 1 else "loss"}" x="{left}" y="{top}" '
            f'width="{right - left:.1f}" height="17" rx="2"/>',
            f'<text x="{right + 6:.1f}" y="{top + 13}">{format_ratio(ratio.value, ratio.at_least)}'
            f'<tspan class="faint" dx="8">{escape(peer)}</tspan></text>',
        ]
    size = f'width="{_WIDTH}" height="{bottom + 28}" viewBox="0 0 {_WIDTH} {bottom + 28}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size}>', *parts, "</svg>\n"]
    )
