"""The results for a terminal. Their length does not grow with the cluster."""

from collections import Counter
from collections.abc import Iterator, Sequence

from npukube.admin.doctor.findings import Finding, Result
from npukube.admin.terminal import Colour, Style, plain

MOST_PLACES = 3
LONGEST_DETAIL = 600
_COLOURS = {"passed": Colour.GREEN, "warned": Colour.YELLOW, "failed": Colour.RED, "skipped": Colour.DIM}


def render(results: Sequence[Result], style: Style) -> str:
    lines = []
    for result in results:
        reason = f": {'the rest is skipped: ' * bool(result.findings)}{_short(result.skipped)}"
        status = style.paint(f"{result.status:8}", _COLOURS[result.status])
        lines.append(f"{status}{result.check}{reason if result.skipped else ''}")
        lines += [" " * 8 + line for finding in result.findings for line in _lines(finding)]
    counts = Counter[str](result.status for result in results)
    return "\n".join([*lines, "", ", ".join(f"{counts[each]} {each}" for each in _COLOURS if counts[each])])


def _lines(finding: Finding) -> Iterator[str]:
    yield plain(finding.cause)
    for place in finding.places[:MOST_PLACES]:
        yield "  " + _short(f"{place.where}: {place.detail}" if place.detail else place.where)
    if (more := len(finding.places) - MOST_PLACES) > 0:
        yield f"  and {more} more, which -o json lists"
    yield f"  Fix: {plain(finding.fix)}"


def _short(text: str) -> str:
    return plain(text[:LONGEST_DETAIL]) + "..." * (len(text) > LONGEST_DETAIL)
