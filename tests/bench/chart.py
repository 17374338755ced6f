"""The ratios of the vendor's medians to ours, as bars on a logarithmic scale."""

import math
from html import escape

from tests.bench.table import describe, number, our_variants, ratio

_WIDTH, _LEFT, _RIGHT, _LINE, _BAR = 860, 450, 810, 16, 11
_WON, _LOST = "#0969da", "#cf5c00"


def render(results) -> str:
    variants = [each for each in our_variants(results) if not each.size]
    ratios = {
        row: {each: times for each in variants if (times := ratio(row, found, each))}
        for row, found in results.items()
        if row.target is not None
    }
    powers = [math.log10(times) for found in ratios.values() for times in found.values()]
    lowest, highest = math.floor(min([-1, *powers])), math.ceil(max([1, *powers]))

    def x_of(times):
        return _LEFT + (_RIGHT - _LEFT) * (math.log10(times) - lowest) / (highest - lowest)

    def opacity(variant):
        return 1 / (1 + variants.index(variant))

    parts = [_text(10, 20, "The vendor's median divided by ours. Left of 1x, in orange, we lose.")]
    for index, variant in enumerate(variants):
        parts.append(_bar(10, 24, 29 + _LINE * index, _WON, opacity(variant)))
        parts.append(_text(30, 39 + _LINE * index, describe(variant)))
    top = y = 40 + _LINE * len(variants)
    for row, found in ratios.items():
        if found:
            title = row.title + (" (vendor: recorded)" if row.recorded else "")
            parts.append(_text(_LEFT - 10, y + 4 + (_BAR + 1) * len(found) / 2, title, "end"))
            for variant, times in found.items():
                left, right = sorted((x_of(1), x_of(times)))
                parts.append(_bar(left, right, y, _WON if times >= 1 else _LOST, opacity(variant)))
                parts.append(_text(right + 4, y + _BAR - 1, f"{number(times)}x", size=10))
                y += _BAR + 1
            y += 8
    grid = []
    for times in (10**power for power in range(lowest, highest + 1)):
        grid.append(
            f'<path d="M{x_of(times):.0f} {top - 4}V{y}" stroke="{"#000" if times == 1 else "#ddd"}"/>'
        )
        grid.append(_text(x_of(times), y + 14, f"{times:,g}x", "middle"))
    size = f'width="{_WIDTH}" height="{y + 24}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    return "\n".join([opening, f'<rect {size} fill="#fff"/>', *grid, *parts, "</svg>\n"])


def _bar(left, right, y, colour, opacity) -> str:
    place = f'x="{left:.1f}" y="{y}" width="{right - left:.1f}" height="{_BAR}"'
    return f'<rect {place} fill="{colour}" opacity="{opacity:.2f}"/>'


def _text(x, y, words, anchor="start", size=12) -> str:
    words = escape(words.replace("`", ""))
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" font-size="{size}">{words}</text>'
