"""What a check finds, and how the checks are run."""

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, Literal, NamedTuple, TypeVar

from msgspec import Struct

T = TypeVar("T")


class UnknownError(Exception):
    """A fact could not be had. The message says why."""


class Fact(Generic[T]):
    """Using one that could not be had skips the rest of that check."""

    def __init__(self, value: T | UnknownError) -> None:
        self._value = value

    @property
    def value(self) -> T:
        if isinstance(self._value, UnknownError):
            raise self._value
        return self._value

    def otherwise(self, default: T) -> T:
        return default if isinstance(self._value, UnknownError) else self._value


class Problem(NamedTuple):
    """Those with the same cause and fix are shown together, so whatever varies belongs in `detail`."""

    cause: str
    fix: str
    where: str
    detail: str = ""
    # A problem is only a symptom, and is left out, if an earlier check's problem breaks what it needs.
    breaks: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    is_warning: bool = False


class Place(Struct, frozen=True):
    where: str
    detail: str


class Finding(Struct, frozen=True):
    severity: Literal["error", "warning"]
    cause: str
    fix: str
    places: list[Place]


class Result(Struct, frozen=True):
    check: str
    status: Literal["passed", "warned", "failed", "skipped"]
    findings: list[Finding]
    skipped: str  # Why all or the rest of the check was not made.


SYMPTOMS = "it shows only symptoms of another finding"


def examine(checks: Mapping[str, Callable[[T], Iterable[Problem]]], facts: T) -> list[Result]:
    results, broken = [], set[str]()
    for name, check in checks.items():
        found, skipped = [], ""
        try:
            for problem in check(facts):
                found.append(problem)
        except UnknownError as error:
            skipped = str(error)
        causes = [problem for problem in found if broken.isdisjoint(problem.needs)]
        broken.update(part for problem in found for part in problem.breaks)
        results.append(_result(name, causes, skipped or (SYMPTOMS if found and not causes else "")))
    return results


def is_well(results: Iterable[Result]) -> bool:
    """Not if nothing at all could be checked."""
    statuses = {result.status for result in results}
    return "failed" not in statuses and statuses != {"skipped"}


def _result(check: str, problems: list[Problem], skipped: str) -> Result:
    findings: dict[tuple[str, str], Finding] = {}
    for each in problems:
        new = Finding("warning" if each.is_warning else "error", each.cause, each.fix, [])
        findings.setdefault((each.cause, each.fix), new).places.append(Place(each.where, each.detail))
    if not problems:
        return Result(check, "skipped" if skipped else "passed", [], skipped)
    is_mild = all(each.is_warning for each in problems)
    return Result(check, "warned" if is_mild else "failed", list(findings.values()), skipped)
