"""The machines that the fake can be, as data."""

from collections.abc import Sequence
from typing import NamedTuple

from fakedev.errors import FakeError
from npukube.domain.chips import ChipIds
from npukube.domain.families import Family, classify
from npukube.domain.ids import Address, CardId, DeviceId, LogicId, PhysicalId

DRIVER_VERSION = "24.1.0"
SUPER_POD_ANSWERS = ("member", "outside")


class Media(NamedTuple):
    """A chip's media units, under the driver's names."""

    vpc: float
    venc: float
    vdec: float
    jpegd: float
    jpege: float
    pngd: float = 0


class Splittable(NamedTuple):
    """What a chip that supports vNPUs has to share out, beside its AI cores."""

    ai_cpus: int
    media: Media
    reserved_mb: int = 0  # Memory that is not free even before the first split.
    groups: int = 0
    max_vnpus: int = 16
    unreported: str | None = "pngd"  # The media unit that npu-smi shows as NA.
    ai_cpus_gained_when_split: int = 0  # The first vNPU turns SR-IOV on.
    memory_mb: int | None = None  # Where it is not the chip's.


class Profile(NamedTuple):
    chip_name: str
    board_id: int
    ai_cores: int
    memory_mb: int
    pci_device: int | None  # None on a system on a chip.
    cards: Sequence[int]
    chips_per_card: int = 1
    # In card order. Each defaults to counting from 0.
    physical_ids: Sequence[int] | None = None
    logic_ids: Sequence[int] | None = None
    hccs_group: int = 1  # So many consecutive physical ids are joined by HCCS.
    product: str | None = None
    npu_name: str = ""
    mainboard_id: int | None = None
    has_mcu: bool = True
    splittable: Splittable | None = None
    # The rest is set only for a chip that was recorded.
    driver_version: str = DRIVER_VERSION
    dcmi_version: str = DRIVER_VERSION
    chip_info_cores: int | None = None
    super_pod: str | None = None  # One of SUPER_POD_ANSWERS.

    @property
    def family(self) -> Family:
        return classify(self.chip_name, self.board_id)

    def chip_ids(self) -> list[ChipIds]:
        devices = range(self.chips_per_card)
        addresses = [Address(CardId(card), DeviceId(device)) for card in self.cards for device in devices]
        counting = range(len(addresses))
        rows = zip(addresses, self.logic_ids or counting, self.physical_ids or counting, strict=True)
        return [ChipIds(address, LogicId(logic), PhysicalId(physical)) for address, logic, physical in rows]


_SPLIT_910A = Splittable(ai_cpus=14, media=Media(16, 0, 16, 16, 8, 24), unreported="venc")
_SPLIT_910B = Splittable(
    ai_cpus=6, media=Media(9, 0, 2, 24, 4), reserved_mb=4096, ai_cpus_gained_when_split=1
)
# The totals of 24-core chips are not published. These are the least that hold two half-chip templates.
_SPLIT_24_CORES = _SPLIT_910B._replace(media=Media(10, 0, 2, 28, 4))
_SPLIT_310P = Splittable(ai_cpus=7, media=Media(12, 3, 12, 16, 8), groups=4, max_vnpus=8)

_910B3 = Profile(
    chip_name="910B3",
    board_id=0x32,
    ai_cores=20,
    memory_mb=65536,
    pci_device=0xD802,
    cards=range(8),
    hccs_group=8,
    splittable=_SPLIT_910B,
)

PROFILES = {
    "910a": Profile(
        chip_name="910A",
        board_id=0x21,
        ai_cores=32,
        memory_mb=32768,
        pci_device=0xD801,
        cards=range(8),
        # Not its own inverse, so that converting in the wrong direction shows.
        logic_ids=(5, 6, 7, 4, 1, 2, 3, 0),
        hccs_group=4,
        has_mcu=False,
        splittable=_SPLIT_910A,
    ),
    "910b": _910B3,
    # The same cores under nearly the same name, with other templates.
    "910b4": _910B3._replace(chip_name="910B4", board_id=0x34, memory_mb=32768),
    "910b4-1": _910B3._replace(chip_name="910B4-1", board_id=0x38),
    "910b-box16": Profile(
        chip_name="910B2C",
        board_id=0x51,
        ai_cores=24,
        memory_mb=65536,
        pci_device=0xD802,
        cards=range(16),
        hccs_group=8,
        splittable=_SPLIT_24_CORES,
    ),
    "a3": Profile(
        chip_name="Ascend910",
        board_id=0xB0,
        ai_cores=24,
        memory_mb=65536,
        pci_device=0xD803,
        cards=range(8),
        chips_per_card=2,
        hccs_group=16,
        npu_name="9392",
        mainboard_id=0x18,
        splittable=_SPLIT_24_CORES,
    ),
    "310p": Profile(
        chip_name="310P3",
        board_id=0x64,
        ai_cores=8,
        memory_mb=21525,
        pci_device=0xD500,
        cards=(1, 8, 2944, 3072),
        physical_ids=(0, 2, 4, 7),
        product="Atlas 300I Pro",
        splittable=_SPLIT_310P,
    ),
    "310p-duo": Profile(
        chip_name="310P3",
        board_id=0x97,
        ai_cores=8,
        memory_mb=44280,
        pci_device=0xD500,
        cards=(8, 16, 32, 40),
        chips_per_card=2,
        logic_ids=(2, 3, 4, 5, 6, 7, 0, 1),
        product="Atlas 300I Duo",
        splittable=_SPLIT_310P,
    ),
    "310": Profile(
        chip_name="310",
        board_id=0x03,
        ai_cores=2,
        memory_mb=8192,
        pci_device=0xD100,
        cards=(2, 5),
        chips_per_card=4,
        product="Atlas 300I Model 3000",
    ),
    "310b": Profile(
        chip_name="310B1",
        board_id=0x42,
        ai_cores=1,
        memory_mb=12288,
        pci_device=None,
        cards=(0,),
        product="Atlas 200I A2",
        has_mcu=False,
    ),
}


def find_profile(name: str) -> Profile:
    if name not in PROFILES:
        raise FakeError(f"unknown profile {name!r}; choose from {', '.join(PROFILES)}")
    return PROFILES[name]
