"""Reading a source's records: by range of time, and one by one from where they are kept."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple
from urllib.parse import quote, unquote

from docportrait.cluster.client import Json, top_level
from docportrait.cluster.pages import PAGE, bounded_pages
from docportrait.cluster.raw import source_of
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.store.actions import now, where
from docportrait.sources.source import Noise, Reading, Source, Unscorable
from docportrait.sources.values import EARLIEST

# One preference sends the counting and the reading of a range to the same copy of each shard.
SEARCH: Json = {"preference": "docportrait", "ignore_unavailable": True}


class Span(NamedTuple):
    """A time range from `start` up to `end`, in milliseconds.

    Without an end, it means the records with an invalid timestamp.
    """

    start: int
    end: int | None


def in_spans(source: Source, spans: Sequence[Span]) -> Json:
    def between(**bounds: int) -> Json:
        return {"range": {source.time_field: {**bounds, "format": "epoch_millis"}}}

    times: list[Json] = []
    for start, end in spans:
        if end is None:
            times.append({"bool": {"must_not": between(gte=EARLIEST, lt=start)}})
        else:
            times.append(between(gte=start, lt=end))
    return where(source.query, {"bool": {"should": times}})


def by_time(source: Source, order: str) -> list[Json]:
    """A sort that gives each hit's time in milliseconds."""
    return [{source.time_field: {"order": order, "unmapped_type": "date", "numeric_type": "date"}}]


def pages(
    deployment: Deployment, source: Source, query: Json, most: int = PAGE, without: Sequence[Json] = ()
) -> Iterator[list[Json]]:
    # Only a whole record shows whether an update would leave it as it is, and how much that update weighs.
    fields = [*source.fields, "docportrait.deployment", "docportrait.status"] if source.read_only else True
    times = [{"field": source.time_field, "format": "epoch_millis"}]
    body = {"query": query, "_source": fields, "seq_no_primary_term": True, "docvalue_fields": times}
    return bounded_pages(deployment.cluster, source.index, body, most, without, **SEARCH)


def fields_but_text(source: Source) -> list[str]:
    """Returns the fields to fetch for a sample, without the text, since a sample's size is not bounded in bytes."""
    return [field for field in source.fields if field not in source.preset.fields.get("text", ())]


def time_of(hit: Json) -> int:
    """Returns the indexed time of a hit from `pages`: the earliest of several, or 0."""
    time: int | None = hit.get("_time")
    if time is None:
        times = next(iter(hit.get("fields", {}).values()), None)
        time = hit["_time"] = int(times[0].partition(".")[0]) if times else 0
    return time


def has_time_in(hit: Json, start: int, end: int) -> bool:
    return start <= time_of(hit) < end or any(start <= float(at) < end for at in chain(*hit.get("fields", {}).values()))


def read(source: Source, hits: Sequence[Json]) -> list[Reading | Unscorable | Noise]:
    moment = now()
    return [source.read(source_of(hit), place_of(hit), moment) for hit in hits]


def place_of(hit: Json) -> str:
    """Returns a record's address: `index/id`, or `index?routing/id`. An index name cannot contain either separator."""
    routing = f"?{quote(hit['_routing'], safe='')}" if "_routing" in hit else ""
    return f"{hit['_index']}{routing}/{hit['_id']}"


def fetch(deployment: Deployment, source: Source, places: Sequence[str]) -> list[Json | None]:
    """Fetches records by address. A deleted one is None."""
    wanted = []
    for place in places:
        target, _, key = place.partition("/")
        index, _, routing = target.partition("?")
        wanted.append({"_index": index, "_id": key} | ({"routing": unquote(routing)} if routing else {}))
    if not wanted:
        return []
    fields = top_level([*source.fields, "docportrait"])
    hits = deployment.cluster.request("POST", "_mget", {"docs": wanted}, _source_includes=fields)["docs"]
    return [hit if hit.get("found") else None for hit in hits]
