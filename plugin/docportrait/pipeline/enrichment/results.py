"""Writes a record's result: onto the record where that is safe, and otherwise to the sidecar index."""

import re
from collections.abc import Sequence

from cachetools import TTLCache
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from docportrait.cluster.blockers import prepare
from docportrait.cluster.client import Action, Json
from docportrait.cluster.raw import in_place
from docportrait.cluster.writeback import CHANGED, GONE, WRITTEN, update_in_place
from docportrait.detection.access import Access
from docportrait.detection.results import Score
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.access_fields import access_fields, detail_fields
from docportrait.pipeline.enrichment.records import place_of
from docportrait.pipeline.enrichment.writers import require_sole_writer
from docportrait.pipeline.store.actions import now, put, scan_hits, where
from docportrait.pipeline.store.state import State
from docportrait.sources.source import Source

FAILED, FORGOTTEN = "failed", "forgotten"
STATUSES = (
    "scored",
    "learning",
    "no_time",
    "bad_time",
    "future_time",
    "no_user",
    "bad_user",
    "no_document",
    FAILED,
    FORGOTTEN,
)
READ_ONLY = "the source is read-only"
# the prefixes that index lifecycle management adds to an index's name
_MOVED = re.compile(r"(restored-|partial-|shrink-\w+-)+")
_blockers: TTLCache[tuple[str, str], dict[str, str | None]] = TTLCache(1024, ttl=10)


class Result(Struct, frozen=True, gc=False):
    hit: Json
    status: str
    access: Access | None = None
    score: Score | None = None
    model: str = ""
    kept: Json | None = None  # fields of an earlier result that stay


def _fields(result: Result, tag: str) -> Json:
    """The fields under `docportrait`. Making them is faster when done for one record at a time, as it is sent."""
    fields, score = access_fields(result.access) if result.access else {}, result.score
    fields["status"], fields["deployment"] = result.status, tag
    if score is not None and score.score is not None:
        fields["score"], fields["reasons"], fields["model"] = score.score, score.reasons, result.model
        fields["fm"] = {"context": score.context, "ownership": score.ownership}
        fields["topics"] = {"vector": score.vector, "top": score.top, "fit": score.fit, "others": score.others}
    return result.kept | fields if result.kept else fields


def existing(deployment: Deployment, source: Source, hits: Sequence[Json]) -> list[Json]:
    """Returns each hit's result from the sidecar index, or else the one in place. Empty if there is neither."""
    index = deployment.index("scores")
    any_sidecar = {"size": 0, "track_total_hits": 1, "query": where(**{"docportrait.source": source.name})}
    if not hits or not (source.read_only or deployment.cluster.search(index, any_sidecar)["hits"]["total"]["value"]):
        return list(map(in_place, hits))
    ids = [sidecar_id(source.name, hit) for hit in hits]
    # A search is much faster than a multi-get of absent ids, but it sees only what has been refreshed. So what it finds
    # is read again, and for the rest `write` is told not to overwrite.
    found = scan_hits(deployment.cluster, index, {"query": {"ids": {"values": ids}}, "_source": False}, size=len(ids))
    fields = ["docportrait.deployment", "docportrait.status"]
    current = deployment.cluster.get_many(index, [each["_id"] for each in found], fields)
    sidecar = {each["_id"]: each for each in current if each}
    for hit, key in zip(hits, ids, strict=True):
        hit["_sidecar"] = key, "index" if key in sidecar else "create"
    return [in_place(sidecar.get(key, hit)) for hit, key in zip(hits, ids, strict=True)]


def write(
    deployment: Deployment, source: Source, results: Sequence[Result], state: State, *, refresh: bool
) -> list[str]:
    """Writes results. Returns for each "written", "gone", "changed" (read it again), or why it went to the sidecar."""
    done, failed = state.tags

    def fields(result: Result, old: Json) -> Json:
        new = _fields(result, failed if result.status == FAILED else done)
        # An update merges, so what an earlier result had and this one lacks is set to null.
        return dict.fromkeys(old) | new if old else new

    indices = [result.hit["_index"] for result in results]
    blockers = _blockers_of(deployment, source, set(indices))
    outcomes = [blockers[index] or "" for index in indices]
    if direct := [n for n, blocker in enumerate(outcomes) if not blocker]:
        hits = [results[n].hit for n in direct]
        olds = list(map(in_place, hits))
        require_sole_writer(
            deployment, {str(old["deployment"]).partition("/")[0] for old in olds if "deployment" in old}
        )
        new = (fields(results[n], old) for n, old in zip(direct, olds, strict=True))
        # Until a refresh, the next poll would find these records pending again.
        for n, outcome in zip(direct, update_in_place(deployment.cluster, hits, new, refresh), strict=True):
            outcomes[n] = outcome
    index = deployment.index("scores")
    left = [n for n, why in enumerate(outcomes) if why not in (WRITTEN, GONE, CHANGED)]
    actions = (_to_sidecar(index, source, results[n], fields(results[n], {}), outcomes[n]) for n in left)
    for position in deployment.cluster.write(actions, ignore=(409,), refresh=refresh, ordered=False):
        outcomes[left[position]] = CHANGED
    return outcomes


def sidecar_id(source: str, hit: Json) -> str:
    moved = _MOVED.match(place := place_of(hit))
    return xxh3_128_hexdigest(f"{source}\0{place[moved.end() :] if moved else place}".encode())


def _to_sidecar(index: str, source: Source, result: Result, own: Json, why: str) -> Action:
    hit, access = result.hit, result.access
    own["source"], own["record"], own["aside"] = source.name, place_of(hit), why
    document: Json = {"@timestamp": access.time if access else now(), "docportrait": own}
    if access:
        own |= detail_fields(access)
        document["user"], document["file"] = {"name": access.user}, {"name": access.name, "path": access.path or None}
    key, how = hit.get("_sidecar") or (sidecar_id(source.name, hit), "index")
    return put(index, key, document, how=how)


def _blockers_of(deployment: Deployment, source: Source, indices: set[str]) -> dict[str, str | None]:
    if source.read_only:
        return dict.fromkeys(indices, READ_ONLY)
    known = _blockers.setdefault((deployment.config.name, source.name), {})
    for index in indices - known.keys():
        known[index] = prepare(deployment.cluster, index).get(index, GONE)
    return known
