"""A user who floods a source gets a lane of their own for the day, so that nobody else's records wait behind theirs."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from docportrait.cache.client import DAY
from docportrait.cluster.client import Json
from docportrait.pipeline.deployment import Deployment
from docportrait.sources.source import Source

_LARGE_PAGE, _SAMPLE = 3000, 100  # records
_MOST_FLOODS = 50  # of one source and day; each is a clause of every poll


class Lane(Struct, frozen=True, array_like=True):
    """The slow lane holds the records of these accounts, and the fast lane all others."""

    accounts: list[tuple[str, str]]  # a field of the source, and its value
    slow: bool

    def query(self) -> Json:
        theirs = [{"match": {f: {"query": value, "operator": "and", "lenient": True}}} for f, value in self.accounts]
        return {"bool": {"should" if self.slow else "must_not": theirs}}


def lane(deployment: Deployment, source: Source, *, slow: bool) -> Lane:
    noted = deployment.cache.table(_table(deployment, source))
    return Lane([(field, key.removeprefix(f"{field} ")) for key, field in sorted(noted.items())], slow)


def divert(deployment: Deployment, source: Source, fast: Lane, hits: Sequence[Json]) -> bool:
    """If one user fills half of a large page, moves them out of the fast lane and says so."""
    if fast.slow or len(hits) < _LARGE_PAGE or len(fast.accounts) >= _MOST_FLOODS:
        return False
    sample = Counter(source.account(hit.get("_source", {})) for hit in hits[:: len(hits) // _SAMPLE])
    (field, value), count = sample.most_common(1)[0]
    if new := bool(field) and 2 * count >= sample.total() and (field, value) not in fast.accounts:
        deployment.cache.update(_table(deployment, source), {f"{field} {value}": field}, DAY)
    return new


def _table(deployment: Deployment, source: Source) -> str:
    return f"floods:{deployment.today()}:{source.name}"
