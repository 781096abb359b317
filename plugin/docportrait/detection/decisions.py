"""Which of a day's accesses an analyst has decided on: those that a suppression or a verdict covers."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from docportrait.detection.access import Access
from docportrait.detection.evidence import CONTEXTS, context_of, fingerprint, hash_of, kind_of, sampling_bounds, strata
from docportrait.detection.results import Scored


class SuppressedFolder(Struct, frozen=True, array_like=True):
    suppression: str  # its id
    steps: tuple[str, ...]  # of the folder's path; empty matches all accesses


class Seen(Struct, frozen=True, array_like=True):
    """The accesses of one kind of action that existed when a verdict was given. Of very many, only a sample."""

    kind: int  # a fingerprint of the kind of action
    documents: frozenset[int]
    last: int  # the time of the last access
    bounds: tuple[int, float] | None  # if sampled: documents above this hash and not above this score were left out

    def includes(self, scored: Scored) -> bool:
        access = scored.access
        if fingerprint(access.document) in self.documents:
            return True
        if self.bounds is None or access.time > self.last:
            return False
        return hash_of(access.document) > self.bounds[0] and (scored.score.score or 0) <= self.bounds[1]


class Coverage(Struct, frozen=True, array_like=True):
    """What a verdict covers: the same actions on the same documents, from the same places, to the same recipients.

    It compares content, not times: a late record has an early time, and a rescore delivers old accesses again.
    """

    verdict: str  # the time at which the verdict was given
    value: str
    seen: tuple[Seen, ...]
    contexts: frozenset[int]
    busy_hours: frozenset[int]  # hours with more contexts than the evidence keeps

    def covers(self, scored: Scored) -> bool:
        access, kind = scored.access, _kind(scored.access)
        return any(
            seen.kind == kind
            and seen.includes(scored)
            and (_context(access) in self.contexts or (access.hour in self.busy_hours and access.time <= seen.last))
            for seen in self.seen
        )


class Revision(Struct, frozen=True, array_like=True):
    """A past day's contribution to the user's totals, recomputed after a suppression was added or lifted."""

    measures: dict[int, float]
    suppressed: bool


class Decisions(Struct, frozen=True, array_like=True):
    """The verdict and the suppressions that apply to one user's day."""

    suppressed: tuple[SuppressedFolder, ...] = ()
    coverage: Coverage | None = None
    revisions: dict[int, Revision] = {}  # of earlier days, which the model may not include yet

    def suppression_of(self, scored: Scored) -> str:
        """Returns the id of the first suppression that covers the access, if any."""
        if not self.suppressed:
            return ""
        steps = steps_of(scored.access.path if scored.access.is_folder else scored.access.folder)
        return next((one.suppression for one in self.suppressed if steps[: len(one.steps)] == one.steps), "")

    def is_judged(self, scored: Scored) -> bool:
        return self.coverage is not None and self.coverage.covers(scored)

    def stratified(self, accesses: Sequence[Scored]) -> Sequence[Scored]:
        """Gives each access its sampling stratum.

        Each decision has its own, so thousands of accesses cannot crowd out a dozen.
        """
        if not (self.suppressed or self.coverage):
            return accesses
        verdict = self.coverage and self.coverage.verdict
        return [
            replace(one, stratum=fingerprint(f"{self.suppression_of(one)} {verdict} {self.is_judged(one)}"))
            for one in accesses
        ]


def coverage(verdict: str, value: str, evidence: Sequence[Scored], seen: Sequence[Scored]) -> Coverage:
    """Builds a verdict's coverage from `seen`, the part of the day's evidence that the verdict is about."""
    bounds = {key: sampling_bounds(accesses) for key, accesses in strata(evidence).items()}
    kinds = tuple(
        Seen(
            _kind(accesses[0].access),
            frozenset(fingerprint(scored.access.document) for scored in accesses),
            max(scored.access.time for scored in accesses),
            bounds[key],
        )
        for key, accesses in strata(seen).items()
    )
    busy = Counter(hour for *_, hour in {context_of(scored.access) for scored in evidence})
    hours = frozenset(int(hour) for hour, count in busy.items() if count >= CONTEXTS)
    return Coverage(verdict, value, kinds, frozenset(_context(scored.access) for scored in seen), hours)


@lru_cache(maxsize=16384)
def steps_of(folder: str) -> tuple[str, ...]:
    return tuple(step for step in folder.casefold().replace("\\", "/").split("/") if step)


def _kind(access: Access) -> int:
    return fingerprint(repr(kind_of(access)))


def _context(access: Access) -> int:
    """Identifies the access's context, ignoring the hour."""
    return fingerprint(repr(context_of(access)[:-1]))
