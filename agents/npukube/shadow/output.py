"""A comparison, for people and for programs."""

from collections.abc import Iterator, Sequence

from npukube.admin.terminal import Colour, Style, plain
from npukube.deviceplugin.snapshot import Snapshot
from npukube.shadow.differences import Difference


def as_data(node: str, snapshot: Snapshot, found: Sequence[Difference]) -> dict[str, object]:
    return {
        "node": node,
        "agrees": all(each.is_harmless for each in found),
        "devices": [
            {
                "id": name,
                "healthy": snapshot.is_offered(name),
                "faults": [str(finding) for finding in snapshot.chip_of(name).findings],
                "holder": str(snapshot.holders[name].key) if name in snapshot.holders else None,
            }
            for name in snapshot.devices
        ],
        "differences": [
            {"place": place, "present": present, "ours": ours, "harmless": is_harmless, "note": note}
            for place, present, ours, note, is_harmless in found
        ],
    }


def as_lines(node: str, snapshot: Snapshot, found: Sequence[Difference], style: Style) -> Iterator[str]:
    yield style.paint(f"On {node}, npukube would offer:", Colour.BOLD)
    width = max(map(len, snapshot.devices), default=0)
    for name, device in snapshot.devices.items():
        chip, holder = snapshot.chip_of(name), snapshot.holders.get(name)
        remarks = [
            chip.describe_findings(),
            snapshot.out_of_service(device.chip),
            f"held by {holder.key}" if holder else "",
            chip.describe_processes() if device.chip in snapshot.busy else "",
        ]
        health = "healthy" if snapshot.is_offered(name) else "unhealthy"
        yield plain(f"  {name:{width}}  {health:9}  {'; '.join(filter(None, remarks))}".rstrip())
    yield ""
    for each in found:
        mark = (
            style.paint("harmless", Colour.DIM) if each.is_harmless else style.paint("DIFFERS ", Colour.RED)
        )
        yield f"{mark}  {plain(each.place)}" + (f" ({plain(each.note)})" if each.note else "")
        if (each.present, each.ours) != (None, None):
            yield f"          now:  {_show(each.present)}"
            yield f"          ours: {_show(each.ours)}"
    real = sum(not each.is_harmless for each in found)
    yield f"Differences: {real} real, {len(found) - real} harmless. Nothing was changed."


def _show(value: str | None) -> str:
    return "(absent)" if value is None else plain(value) or "(empty)"
