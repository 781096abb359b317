"""The noise that the cluster filters: the kinds that are common in a source, as far as its mappings allow.

No result and no checkpoint depends on which noise that is, so each process works it out for itself from a sample.
"""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from cachetools import TTLCache

from docportrait.cluster.client import Json, RefusedError
from docportrait.cluster.pages import shuffled
from docportrait.cluster.sources import keyword_fields
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.records import SEARCH, Span, fields_but_text, in_spans
from docportrait.pipeline.store.actions import where
from docportrait.sources.noise_query import NoiseQueries, NoiseQuery
from docportrait.sources.source import Noise, Source

log = logging.getLogger(__name__)
_SAMPLE, _DRAWN_FROM = 500, 200_000  # records; the second of each shard
_WORTH_FILTERING = 0.2  # of the sample


class NoiseFilter(NamedTuple):
    reasons: dict[str, NoiseQuery]
    share: float  # of the records, that they find

    def queries(self, *, exact: bool) -> dict[str, Json]:
        """By reason. Those that are not `exact` are faster, and right unless `has_arrays`."""
        return {reason: each.exact() if exact else each.query for reason, each in self.reasons.items()}

    def has_arrays(self, search: Callable[[Json], Json]) -> bool:
        """Whether a record that `search` covers has several values where the queries expect one."""
        aggs = {
            str(n): {"filter": {"exists": {"field": field}}, "aggs": {"values": {"value_count": {"field": field}}}}
            for n, field in enumerate(sorted({field for each in self.reasons.values() for field in each.single_valued}))
        }
        counted = search({"aggs": aggs, "track_total_hits": False}).get("aggregations", {}) if aggs else {}
        return any(each["values"]["value"] > each["doc_count"] for each in counted.values())


NO_FILTER = NoiseFilter({}, 0)
_filters: TTLCache[Source, NoiseFilter] = TTLCache(256, ttl=60)


def noise_filter(deployment: Deployment, source: Source, spans: Sequence[Span]) -> NoiseFilter:
    if (found := _filters.get(source)) is None:
        try:
            found = _from_sample(deployment, source, spans)
        except RefusedError as error:  # as by a cluster that allows no scripts or regular expressions
            log.info("The noise of %s is read, since the cluster does not filter it. %s", source.name, error)
            found = NO_FILTER
        _filters[source] = found
    return found


def _from_sample(deployment: Deployment, source: Source, spans: Sequence[Span]) -> NoiseFilter:
    cluster, whole = deployment.cluster, Span(min(span.start for span in spans), max(span.end or 0 for span in spans))
    at_random = shuffled(in_spans(source, [whole]))
    fields = fields_but_text(source)
    body = {"query": at_random, "size": _SAMPLE, "terminate_after": _DRAWN_FROM, "_source": fields}
    hits = cluster.search(source.index, body, **SEARCH)["hits"]["hits"]
    sample = [hit.get("_source", {}) for hit in hits]
    if sum(isinstance(source.read(record, "", 0), Noise) for record in sample) <= _WORTH_FILTERING * len(hits):
        return NO_FILTER
    if not (reasons := NoiseQueries(source, keyword_fields(cluster, source.index, fields), sample).by_reason()):
        return NO_FILTER
    noise, sampled = NoiseFilter(reasons, 0), {"ids": {"values": [hit["_id"] for hit in hits]}}

    def search(body: Json) -> Json:
        return cluster.search(source.index, {"size": 0, "query": sampled, **body}, **SEARCH)

    noise.has_arrays(search)  # so that a cluster that refuses this does it here
    query = where(sampled, {"bool": {"should": list(noise.queries(exact=True).values())}})
    found = search({"query": query})["hits"]["total"]["value"] / len(hits)
    return NoiseFilter(reasons, min(found, 1)) if found > _WORTH_FILTERING else NO_FILTER
