"""The rings-config ConfigMap, which carries a job's hccl.json to its nodes."""

import base64
import gzip
import hashlib
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

import msgspec

from npukube.wire import gojson

PREFIX = "rings-config-"
LABEL = "npukube.io/rank-table"
STAMP = "npukube.io/rank-table"
AWAITING = "npukube.io/awaiting"
MOUNT_PATH = "/user/serverid/devindex/config"
TABLE_FILE, VERSION_FILE, WAIT_FILE = "hccl.json", "version", "wait-for-table"
PART_KEY = "part"

MOST_PODS = 20_000
LARGEST_TABLE = 48 * 2**20
# A ConfigMap holds 1 MiB, and this one has other keys too.
LARGEST_INLINE = 2**20 - 2**13

WAIT_SCRIPT = f"""\
# Usage: sh {MOUNT_PATH}/{WAIT_FILE} COMMAND [ARGUMENT...]
# Runs the command once {TABLE_FILE} is complete.
table=$(dirname "$0")/{TABLE_FILE}
for program in cat dirname sleep; do
  command -v $program >/dev/null || {{ echo "{WAIT_FILE} needs $program in the image" >&2; exit 127; }}
done
is_complete() {{ case $(cat "$table" 2>/dev/null) in *'"completed"'*) ;; *) false ;; esac; }}
trap 'exit 143' TERM
is_complete || echo "Waiting for $table. The job's events say what is missing." >&2
until is_complete; do sleep 0.1 2>/dev/null || sleep 1; done
# A job that forms its group from the CM_ variables must not be given a table as well.
[ -n "$CM_CHIEF_IP" ] || export RANK_TABLE_FILE="$table"
exec "$@"
"""


class Stamp(msgspec.Struct, frozen=True):
    """Says for which pods a table was made, so that no other pod takes it for its own."""

    format: int
    version: str
    sha256: str
    pods: str
    # The ConfigMaps whose parts, joined and unzipped, are a table too large for this one.
    parts: Annotated[tuple[str, ...], msgspec.Meta(max_length=32)] = ()

    def includes(self, uid: str) -> bool:
        return _short(uid) in self.pods.split(",")

    def describes(self, table: bytes) -> bool:
        return hashlib.sha256(table).hexdigest() == self.sha256


def new_stamp(table: bytes, uids: Iterable[str], version: str) -> Stamp:
    return Stamp(1, version, hashlib.sha256(table).hexdigest(), ",".join(map(_short, uids)))


def stamp_of(annotations: Mapping[str, str], data: Mapping[str, str]) -> Stamp | None:
    """None if someone else, such as the vendor's operator, wrote the table last."""
    stamp = gojson.decode(annotations.get(STAMP, ""), Stamp)
    return stamp if stamp and stamp.format == 1 and stamp.version == data.get(VERSION_FILE) else None


def split_table(table: bytes) -> list[str]:
    """As binaryData. None are needed for a table that fits."""
    if len(table) <= LARGEST_INLINE:
        return []
    packed = gzip.compress(table, compresslevel=6, mtime=0)
    starts = range(0, len(packed), LARGEST_INLINE)
    return [base64.b64encode(packed[start : start + LARGEST_INLINE]).decode() for start in starts]


def join_table(parts: Sequence[str], stamp: Stamp) -> bytes | None:
    """None if they are not the parts of that table."""
    try:
        packed = b"".join(map(base64.b64decode, parts))
        table = zlib.decompressobj(wbits=31).decompress(packed, LARGEST_TABLE)
    except (ValueError, zlib.error):
        return None
    return table if stamp.describes(table) else None


def _short(uid: str) -> str:
    """The 32 random bits that a UID starts with. Annotations have room for 256 KiB."""
    return uid[:8]
