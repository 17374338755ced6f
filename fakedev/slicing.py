"""The driver's accounting of vNPUs, as changes from one state of the node to the next. No I/O."""

from collections.abc import Sequence

from fakedev.errors import RefusedError
from fakedev.profiles import Profile, Splittable
from fakedev.state import Chip, NodeState, Slice
from npukube.domain.chips import ChipSpec
from npukube.domain.families import ASCEND_910A
from npukube.domain.templates import Units, lacking, templates_for, total_of
from npukube.domain.vnpus import ids_of_chip
from npukube.driver.abi import Code

EVERY_VNPU = 65535
# A vGroup has at least so many cores. Smaller vNPUs share one; any other has its own.
_GROUP_CORES = 2


def splittable(profile: Profile) -> Splittable:
    if profile.splittable is None:
        raise RefusedError(Code.NOT_SUPPORTED, f"a {profile.chip_name} cannot be split into vNPUs")
    return profile.splittable


def capacity(profile: Profile, is_split: bool) -> Units:
    whole = splittable(profile)
    ai_cpus = whole.ai_cpus + (whole.ai_cpus_gained_when_split if is_split else 0)
    memory_mb = profile.memory_mb if whole.memory_mb is None else whole.memory_mb
    return Units(profile.ai_cores, memory_mb / 1024, ai_cpus, **whole.media._asdict())


def free_units(profile: Profile, slices: Sequence[Slice]) -> Units:
    reserved = Units(memory_gb=splittable(profile).reserved_mb / 1024)
    taken = total_of([reserved, *(piece.units for piece in slices)])
    return _less(capacity(profile, bool(slices)), taken)


def template_units(profile: Profile, template: str) -> Units:
    splittable(profile)
    spec = ChipSpec(
        profile.family,
        profile.chip_name,
        profile.board_id,
        ai_cores=profile.ai_cores,
        memory_mb=profile.memory_mb,
    )
    templates = templates_for(spec)
    if template not in templates:
        reason = f"a {profile.chip_name} has no template {template!r}; it has {', '.join(templates)}"
        raise RefusedError(Code.BAD_PARAMETER, reason)
    return templates[template]


def new_slice(
    node: NodeState,
    chip: Chip,
    template: str,
    units: Units,
    vnpu: int | None = None,
    group: int | None = None,
) -> Slice:
    """The vNPU that the driver would make. It chooses what is None."""
    profile = node.profile_of(chip)
    whole = splittable(profile)
    if node.smp_mode:
        raise RefusedError(Code.NOT_SUPPORTED, "the node is in SMP mode, and vNPUs need AMP")
    vnpu = _choose_id(whole, chip, vnpu)
    taken = total_of(piece.units for piece in chip.slices)
    if short := lacking(_less(capacity(profile, is_split=True), taken), units):
        reason = f"chip {chip.ids.physical} has too few {', '.join(short)} left for {template}"
        raise RefusedError(Code.RESOURCE_OCCUPIED, reason)
    # A template's memory is nominal: what it gets is its cores' share of what the driver leaves.
    memory_mb = (profile.memory_mb - whole.reserved_mb) * units.cores // profile.ai_cores
    return Slice(
        vnpu,
        template,
        units._replace(memory_gb=memory_mb / 1024),
        _choose_group(profile, chip, units.cores, group),
        recorded=node.recovers_vnpus,
    )


def with_slice(node: NodeState, chip: Chip, piece: Slice) -> NodeState:
    """Adds it, in place of any with its id."""
    others = (other for other in chip.slices if other.id != piece.id)
    return node.with_chip(chip._replace(slices=tuple(sorted([*others, piece]))))


def find_slice(node: NodeState, chip: Chip, vnpu: int) -> Slice:
    splittable(node.profile)
    for piece in chip.slices:
        if piece.id == vnpu:
            return piece
    known = ", ".join(str(piece.id) for piece in chip.slices) or "none"
    raise RefusedError(Code.BAD_PARAMETER, f"chip {chip.ids.physical} has no vNPU {vnpu}; it has {known}")


def without_slice(node: NodeState, chip: Chip, vnpu: int) -> NodeState:
    splittable(node.profile)
    doomed = chip.slices if vnpu == EVERY_VNPU else (find_slice(node, chip, vnpu),)
    return node.with_chip(chip._replace(slices=tuple(piece for piece in chip.slices if piece not in doomed)))


def with_vm_mode(node: NodeState, vm_mode: bool) -> NodeState:
    splittable(node.profile)
    if vm_mode != node.vm_mode:
        _require_no_slices(node)
    return node._replace(vm_mode=vm_mode)


def with_smp_mode(node: NodeState, smp_mode: bool) -> NodeState:
    if node.profile.family is not ASCEND_910A:
        raise RefusedError(Code.NOT_SUPPORTED, f"a {node.profile.chip_name} has no work mode")
    if smp_mode:
        _require_no_slices(node)
    return node._replace(smp_mode=smp_mode)


def rebooted(node: NodeState) -> NodeState:
    def restarted(chip: Chip) -> Chip:
        recovered = (piece for piece in chip.slices if piece.recorded and node.recovers_vnpus)
        unused = tuple(piece._replace(container=0, is_open=False) for piece in recovered)
        return chip._replace(slices=unused, processes=())

    return node._replace(chips=tuple(map(restarted, node.chips)))


def _less(units: Units, taken: Units) -> Units:
    return Units(*(have - used for have, used in zip(units, taken, strict=True)))


def _require_no_slices(node: NodeState) -> None:
    if any(chip.slices for chip in node.chips):
        raise RefusedError(Code.RESOURCE_OCCUPIED, "the mode cannot change while vNPUs exist")


def _choose_id(whole: Splittable, chip: Chip, wanted: int | None) -> int:
    used = {piece.id for piece in chip.slices}
    every_id = ids_of_chip(chip.ids.physical)[: whole.max_vnpus]
    return _choose("vNPU id", chip, wanted, every_id, [vnpu for vnpu in every_id if vnpu not in used])


def _choose_group(profile: Profile, chip: Chip, cores: float, wanted: int | None) -> int:
    every_group = range(splittable(profile).groups)
    if not every_group and wanted is None:
        return 0
    held = [sum(piece.units.cores for piece in chip.slices if piece.group == group) for group in every_group]
    unclaimed = profile.ai_cores - sum(max(size, _GROUP_CORES) for size in held if size)
    shared = [group for group in every_group if held[group] and held[group] + cores <= _GROUP_CORES]
    empty = [group for group in every_group if not held[group] and max(cores, _GROUP_CORES) <= unclaimed]
    return _choose("vGroup", chip, wanted, every_group, shared + empty)


def _choose(what: str, chip: Chip, wanted: int | None, valid: range, available: list[int]) -> int:
    if wanted is not None and wanted not in valid:
        span = f"{valid[0]} to {valid[-1]}" if valid else "none"
        raise RefusedError(
            Code.BAD_PARAMETER, f"chip {chip.ids.physical} has no {what} {wanted}; it has {span}"
        )
    for candidate in available:
        if wanted in (None, candidate):
            return candidate
    which = f"any {what}" if wanted is None else f"{what} {wanted}"
    raise RefusedError(Code.RESOURCE_OCCUPIED, f"chip {chip.ids.physical} has no room in {which}")
