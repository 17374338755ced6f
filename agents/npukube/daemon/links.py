"""Which of a daemon's connections work."""

from collections.abc import Callable, Mapping

import structlog

# Takes what is wrong, or None when all is well.
Report = Callable[[str | None], None]

log = structlog.get_logger()


class Links:
    """Logs each change once, however often a retry loop reports it."""

    def __init__(self) -> None:
        self._problems: dict[str, dict[str, str]] = {}
        self._partial: set[str] = set()

    def reporter(self, link: str, use: str, initially: str | None = None, is_partial: bool = False) -> Report:
        """A link is up when none of its uses has a problem. A partial use concerns one chip or one job."""
        if is_partial:
            self._partial.add(use)
        problems = self._problems.setdefault(link, {})
        if initially:
            problems[use] = initially

        def report(problem: str | None) -> None:
            before = problems.pop(use, None)
            if problem:
                problems[use] = problem
                if problem != before:
                    log.warning("link down", link=link, use=use, problem=problem)
            elif before and before != initially:
                log.info("link up", link=link, use=use)

        return report

    def watching(self, what: str) -> Report:
        """For an informer: a daemon is not ready before it has read what it watches."""
        return self.reporter("api-server", f"watch of {what}", initially=f"{what} have not been read yet")

    def problems(self, with_partial: bool = True) -> Mapping[str, list[str]]:
        return {
            link: [problem for use, problem in uses.items() if with_partial or use not in self._partial]
            for link, uses in self._problems.items()
        }
