"""From the words on the command line to one object."""

import asyncio
import re
from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from npukube.admin.errors import AdminError
from npukube.admin.names import could_exist, suggestion
from npukube.admin.reading import list_of
from npukube.kube.api import Api, ApiError
from npukube.kube.objects import Key, Object
from npukube.kube.reads import find
from npukube.workloads.jobs import Kind

JOBS = {
    "acjob": Kind.ACJOB,
    "vcjob": Kind.VCJOB,
    "deployment": Kind.DEPLOYMENT,
    "statefulset": Kind.STATEFUL_SET,
}
PLURALS = {"pod": "pods", **{word: kind.plural for word, kind in JOBS.items()}, "node": "nodes"}
_SHORT_FORMS = {
    "po": "pod",
    "no": "node",
    "ascendjob": "acjob",
    "vj": "vcjob",
    "deploy": "deployment",
    "sts": "statefulset",
}


class Query(NamedTuple):
    kinds: tuple[str, ...]
    name: str
    chip: int | None = None


def parse(words: Sequence[str]) -> Query:
    """Raises ValueError."""
    match [*words[0].split("/"), *words[1:]]:
        case ["chip", node, number] if re.fullmatch(r"(Ascend\w+-)?[0-9]{1,3}", number):
            return Query(("node",), node, int(number.rpartition("-")[2]))
        case ["chip", *_]:
            raise ValueError("name a chip by its node and physical id, as in: chip worker-1 3")
        case [name] if name:
            return Query(tuple(PLURALS), name)
        case [kind, name] if name:
            return Query(_kinds(kind), name)
    raise ValueError("name one object, as KIND/NAME, KIND NAME or NAME")


async def resolve(api: Api, query: Query, namespace: str) -> str:
    """The kind of the one object that has the name."""

    def key(kind: str) -> Key:
        return Key("" if kind == "node" else namespace, query.name)

    kinds = query.kinds if could_exist(query.name) else ()
    asked = (find(api, Object, PLURALS[kind], key(kind)) for kind in kinds)
    results = dict(zip(kinds, await asyncio.gather(*asked, return_exceptions=True), strict=True))
    found = [kind for kind, result in results.items() if isinstance(result, Object)]
    errors = [each for each in results.values() if isinstance(each, BaseException)]
    # Who may read only some kinds can still use a bare name.
    grave = [
        each for each in errors if not (isinstance(each, ApiError) and each.status == HTTPStatus.FORBIDDEN)
    ]
    if grave or (errors and len(errors) == len(kinds)):
        raise max(grave or errors, key=lambda error: getattr(error, "status", 0))
    if len(found) == 1:
        return found[0]
    if found:
        raise AdminError(
            f'"{query.name}" is ambiguous: say {" or ".join(f"{each}/{query.name}" for each in found)}'
        )
    names = []
    for kind in PLURALS if query.chip is None else query.kinds:
        try:
            items = await list_of(api, Object, PLURALS[kind], namespace=key(kind).namespace)
        except ApiError as error:
            if not error.is_refusal:
                raise
            continue
        names += [f"{kind}/{each.metadata.name}" for each in items]
    what = query.kinds[0] if len(query.kinds) == 1 else "object"
    where = "" if what == "node" else f" in namespace {namespace}"
    among = " among the kinds that you may read" if errors else ""
    raise AdminError(f'{what} "{query.name}" not found{where}{among}{suggestion(query.name, names)}')


def _kinds(typed: str) -> tuple[str, ...]:
    word = typed.lower().partition(".")[0]
    for each in (word, word.removesuffix("s")):
        if each == "job":
            return "acjob", "vcjob"
        if (kind := _SHORT_FORMS.get(each, each)) in PLURALS:
            return (kind,)
    raise ValueError(f"cannot explain a {typed!r}; the kinds are {', '.join(PLURALS)} and chip")
