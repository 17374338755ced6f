"""Whether a job can have its table now, and what to tell its owner."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from npukube.daemon.events import Notice
from npukube.domain.families import Family
from npukube.domain.ranks import Table
from npukube.kube.objects import Key, Pod
from npukube.operator.tables.publish import map_key
from npukube.wire.ranktable import INITIALIZING, RankError, encode_table
from npukube.wire.tablemap import LARGEST_TABLE
from npukube.workloads.ranking import annotated_rank, assign_ranks, spare_pod
from npukube.workloads.shapes import Shape, ShapeError
from npukube.workloads.tables import Awaiting, absentee, check_shape, draft_table, setting_of

State = Literal["completed", "waiting", "refused"]

_REASONS = {"completed": "RankTableCompleted", "waiting": "RankTableWaiting", "refused": "RankTableRefused"}


class Verdict(NamedTuple):
    state: State
    reason: str
    blocker: Key | None = None
    new_ranks: Sequence[tuple[Pod, int]] = ()
    ranked: Sequence[Pod] = ()
    table: Table | None = None  # Still to be checked.
    spare: str = ""  # The name of a pod for which no rank is left.


def judge(shape: Shape, pods: Mapping[Key, Pod]) -> Verdict:
    try:
        check_shape(shape)
        ranks = assign_ranks(shape, pods.values()) if len(pods) >= shape.size else {}
        if len(ranks) < shape.size:
            return Verdict("waiting", absentee(shape, pods).reason)
        # A rank must be on record before a table rests on it, or a restart could give out another.
        if new := [(pod, rank) for rank, pod in ranks.items() if annotated_rank(pod) != rank]:
            return Verdict("waiting", f"pod {new[0][0].key.name} has yet to be given its rank", new_ranks=new)
        ranked = list(ranks.values())
        table = draft_table(shape, ranked)
    except ShapeError as error:
        return Verdict("refused", str(error))
    if isinstance(table, Awaiting):
        return Verdict("waiting", table.reason, blocker=table.pod)
    reason = f"{shape.chips} ranks in {shape.size} pods"
    return Verdict("completed", reason, ranked=ranked, table=table, spare=spare_pod(shape, pods, ranked))


def checked(shape: Shape, verdict: Verdict, family: Family | None) -> tuple[Verdict, bytes]:
    """With the text of hccl.json."""
    assert verdict.table
    try:
        text = encode_table(verdict.table, setting_of(shape, family))
    except RankError as error:
        return Verdict("refused", str(error)), INITIALIZING
    if len(text) > LARGEST_TABLE:
        return Verdict("refused", f"the table would be larger than {LARGEST_TABLE >> 20} MiB"), INITIALIZING
    return verdict._replace(table=None), text


def notices(
    shape: Shape, verdict: Verdict, reason: str, rivals: Iterable[Shape], unwritten: Iterable[str]
) -> Iterator[Notice]:
    """`reason` is the verdict's, or empty while it is too early to tell."""
    subject = shape.ref.kind.subject(shape.job)
    if reason:
        yield Notice(subject, _REASONS[verdict.state], reason, is_warning=verdict.state == "refused")
    if verdict.spare:
        advice = "If it is ready only with a table, a rolling update cannot go on: use the strategy Recreate"
        waits = f"pod {verdict.spare} gets no table until a pod that has a rank leaves. {advice}"
        yield Notice(subject, _REASONS["waiting"], waits, is_warning=False)
    for problem in unwritten:
        yield Notice(subject, "RankTableNotWritten", problem)
    for rival in rivals:
        problem = f"ConfigMap {map_key(shape.ref.key).name} serves the older {shape.ref}: rename one of them"
        yield Notice(rival.ref.kind.subject(rival.job), _REASONS["refused"], problem)
