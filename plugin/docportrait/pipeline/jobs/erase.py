"""Takes this deployment's results off source records, for `forget` and `uninstall`, and says what is left."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from docportrait.cluster.client import Cluster, Json, RefusedError
from docportrait.cluster.pages import bounded_pages
from docportrait.cluster.raw import in_place
from docportrait.cluster.sources import closed_indices, open_indices
from docportrait.cluster.writeback import CHANGED, GONE, WRITTEN
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.writers import writable_patterns

Erase = Callable[[Cluster, Sequence[Json]], list[str]]
_PASSES = 3  # the passes allowed for records that somebody changes meanwhile
_READ_ONLY = "its source has read_only = true; take that out for this command"


class Erasure(NamedTuple):
    erased: Counter[str]  # counts by location
    left: list[str]  # what could not be erased, and why


def written_patterns(deployment: Deployment) -> list[str]:
    """Returns the index patterns that ever got results, including sources since removed or made read-only."""
    state = deployment.state.find() if deployment.cluster.marks([deployment.index("state")]) else None
    return sorted({*writable_patterns(deployment), *(state.written if state else ())})


def erase_results(deployment: Deployment, erase: Erase, users: Collection[str] | None = None) -> Erasure:
    """Erases the results of these users, or of all."""
    cluster, done, seen = deployment.cluster, Erasure(Counter(), []), set[str]()
    sources = deployment.sources.values()
    read_only = {index for source in sources if source.read_only for index in open_indices(cluster, source.index)}
    read_only -= {index for pattern in writable_patterns(deployment) for index in open_indices(cluster, pattern)}
    for pattern in written_patterns(deployment):
        done.left.extend(f"any results in {index}: it is closed" for index in closed_indices(cluster, pattern))
        for index in sorted(open_indices(cluster, pattern) - seen):
            seen.add(index)
            for _ in range(_PASSES):
                outcomes = _pass(deployment, index, None if index in read_only else erase, users)
                done.erased[pattern] += outcomes.pop(WRITTEN, 0) + outcomes.pop(GONE, 0)
                if CHANGED not in outcomes:
                    break
            why = {CHANGED: "the records keep changing"}
            done.left.extend(f"{count:,} results in {index}: {why.get(key, key)}" for key, count in outcomes.items())
    return done


def count_results(deployment: Deployment, users: Collection[str]) -> Erasure:
    """Counts what `erase_results` would erase. It changes nothing."""
    return erase_results(deployment, lambda _, hits: [WRITTEN] * len(hits), users)


def _pass(deployment: Deployment, index: str, erase: Erase | None, users: Collection[str] | None) -> Counter[str]:
    """Makes one pass over the results.

    Each hit is checked, since on a text field the query also finds similar names.
    """
    cluster, name, outcomes = deployment.cluster, deployment.config.name, Counter[str]()
    with suppress(RefusedError):
        cluster.refresh(index)
    theirs = [
        {"match": {"docportrait.user": {"query": u, "operator": "and", "zero_terms_query": "all"}}} for u in users or ()
    ]
    query = {"exists": {"field": "docportrait.status"}} if users is None else {"bool": {"should": theirs}}

    def wanted(result: Json) -> bool:
        return str(result.get("deployment", name)).partition("/")[0] == name and (
            users is None or result.get("user") in users
        )

    for page in bounded_pages(cluster, index, {"query": query, "_source": True, "seq_no_primary_term": True}):
        if hits := [hit for hit in page if wanted(in_place(hit))]:
            outcomes.update(erase(cluster, hits) if erase else [_READ_ONLY] * len(hits))
    return outcomes
