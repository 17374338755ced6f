"""What must be remembered of a job's restarts.

It is written before the pods are touched, so a kill neither loses a count nor repeats one. It is an
annotation of the job, because the vendor's CRD would prune it from the status.
"""

from typing import Annotated

import msgspec
from msgspec import Meta

from npukube.kube.fields import Fields
from npukube.kube.objects import Loose
from npukube.operator.jobs.spec import MOST_REPLICAS
from npukube.wire import gojson

LEDGER = "npukube.io/ledger"
RESTARTS = "npukube.io/restarts"  # For people, and for `kubectl get`.
OWN_ANNOTATIONS = (LEDGER, RESTARTS)

LONGEST_PAUSE = 60
# After so long without a restart, the next one is at once again.
CALM_SECONDS = 600

_Count = Annotated[int, Meta(ge=0, le=2**40)]


class Ledger(Fields, frozen=True):
    uid: str  # A copy of a job has the annotations of the original.
    generation: _Count = 0  # Of new pods. It is also the number of restarts.
    oldest: _Count = 0  # Pods of a generation before this are to be replaced.
    # A bit for each position that has held a pod of this generation. A gap there is a loss.
    seen: Annotated[str, Meta(pattern="^[0-9a-f]+$", max_length=MOST_REPLICAS // 4 + 1)] = "0"
    restarted_at: _Count = 0
    pause: Annotated[int, Meta(ge=0, le=LONGEST_PAUSE)] = 0

    def restarted(self, now: float) -> "Ledger":
        is_calm = now - self.restarted_at > CALM_SECONDS
        pause = 0 if is_calm else min(2 * self.pause or 1, LONGEST_PAUSE)
        return Ledger(self.uid, self.generation + 1, self.oldest, "0", int(now), pause)

    def annotations(self) -> dict[str, str]:
        return {LEDGER: msgspec.json.encode(self).decode(), RESTARTS: str(self.generation)}


def ledger_of(source: Loose) -> Ledger:
    fresh = Ledger(source.metadata.uid)
    ledger = gojson.decode(source.metadata.annotations.get(LEDGER, ""), Ledger) or fresh
    return ledger if ledger.uid == fresh.uid and ledger.oldest <= ledger.generation else fresh
