"""Reading a source's records: by stretch of time, and one by one from where they are kept."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote, unquote

from msgspec import Struct

from docportrait.cluster.client import Json
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.floods import Lane
from docportrait.pipeline.store.actions import now, where
from docportrait.sources.source import Noise, Reading, Source, Unscorable

PAGE = 5000
# One preference sends the counting and the reading of a stretch to the same copy of each shard.
SEARCH = {"preference": "docportrait", "ignore_unavailable": True}


class Span(Struct, frozen=True, array_like=True):
    """From `start` up to `end`, in milliseconds. With no end, it also holds the records that have no time."""

    start: int
    end: int | None


def in_spans(source: Source, spans: Sequence[Span], *, unscored: bool, lane: Lane | None = None) -> Json:
    field = source.time_field
    times: list[Json] = []
    for span in spans:
        end = {} if span.end is None else {"lt": span.end}
        times.append({"range": {field: {"gte": span.start, **end, "format": "epoch_millis"}}})
        if span.end is None:
            times.append({"bool": {"must_not": {"exists": {"field": field}}}})
    query = where(source.query, {"bool": {"should": times}}, *([lane.query()] if lane and lane.accounts else []))
    if unscored:
        query["bool"]["must_not"] = {"exists": {"field": "docportrait.status"}}
    return query


def by_time(source: Source, order: str) -> list[Json]:
    """A sort that gives each hit's time in milliseconds."""
    return [{source.time_field: {"order": order, "unmapped_type": "date", "numeric_type": "date"}}]


def pages(
    deployment: Deployment, source: Source, query: Json, size: int = PAGE, **more: object
) -> Iterator[list[Json]]:
    # Only a whole record shows whether an update would leave it as it is.
    body = {"query": query, "_source": source.fields if source.read_only else True, "seq_no_primary_term": True}
    return deployment.cluster.scan(source.index, body | more, size, **SEARCH)


def read(source: Source, hits: Sequence[Json]) -> list[Reading | Unscorable | Noise]:
    moment = now()
    return [source.read(hit.get("_source", {}), place_of(hit), moment) for hit in hits]


def place_of(hit: Json) -> str:
    """`index/id`, or `index?routing/id`. An index's name can hold neither mark."""
    routing = f"?{quote(hit['_routing'], safe='')}" if "_routing" in hit else ""
    return f"{hit['_index']}{routing}/{hit['_id']}"


def fetch(deployment: Deployment, source: Source, places: Sequence[str]) -> list[Json | None]:
    """None for a record that is gone."""
    wanted = []
    for place in places:
        target, _, key = place.partition("/")
        index, _, routing = target.partition("?")
        wanted.append({"_index": index, "_id": key} | ({"routing": unquote(routing)} if routing else {}))
    if not wanted:
        return []
    fields = [*source.fields, "docportrait"]
    hits = deployment.cluster.request("POST", "_mget", {"docs": wanted}, _source_includes=fields)["docs"]
    return [hit if hit.get("found") else None for hit in hits]
