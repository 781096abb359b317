"""A user who floods a source gets a lane of their own for the day, so that nobody else's records wait behind theirs.

Ranges of time cannot do that: a flood comes faster than it is scored, and shares each range with everybody else.
"""

from collections import Counter
from collections.abc import Sequence

from docportrait.cache.client import DAY
from docportrait.cluster.client import Json
from docportrait.cluster.raw import source_of
from docportrait.pipeline.deployment import Deployment
from docportrait.sources.source import Source

_LARGE_PAGE, _SAMPLE = 3000, 100  # records
_MOST_FLOODS = 50  # of one source and day; each is a clause of every poll


def flooding(deployment: Deployment, source: Source) -> list[tuple[str, str]]:
    """The accounts in the slow lane, each as a field of the source and its value."""
    noted = deployment.cache.table(_table(deployment, source))
    return [(field, deployment.decrypted(key.removeprefix(f"{field} "))) for key, field in sorted(noted.items())]


def lane_query(deployment: Deployment, source: Source, lane: str) -> list[Json]:
    """The filters for the "slow" lane, for the "fast" one that holds all other accounts, or for "" and so both."""
    accounts = flooding(deployment, source) if lane else []
    theirs = [{"match": {field: {"query": value, "operator": "and", "lenient": True}}} for field, value in accounts]
    if lane == "slow":
        return [{"bool": {"should": theirs or [{"match_none": {}}]}}]
    return [{"bool": {"must_not": theirs}}] if theirs else []


def divert(deployment: Deployment, source: Source, hits: Sequence[Json]) -> bool:
    """If one user fills half of a large page, moves them to the slow lane and says so."""
    if len(hits) < _LARGE_PAGE or len(accounts := flooding(deployment, source)) >= _MOST_FLOODS:
        return False
    sample = Counter(source.account(source_of(hit)) for hit in hits[:: len(hits) // _SAMPLE])
    (field, value), count = sample.most_common(1)[0]
    if new := bool(field) and 2 * count >= sample.total() and (field, value) not in accounts:
        deployment.cache.update(_table(deployment, source), {f"{field} {deployment.encrypted(value)}": field}, DAY)
    return new


def _table(deployment: Deployment, source: Source) -> str:
    return f"floods:{deployment.today()}:{source.name}"
