"""Tries the write-back on real records, with requests that change none of them."""

from docportrait.cluster.client import Action, Cluster
from docportrait.cluster.raw import parse_page, source_of
from docportrait.cluster.writeback import LONG_DECIMAL
from docportrait.sources.source import Source

_RECORDS = 10  # of each index


def update_failure(cluster: Cluster, source: Source, index: str) -> str | None:
    """Why some of an index's records could not be updated.

    An update with no fields is checked and then skipped. A write on a version that does not exist is parsed against
    the mapping, as an updated record would be, and then refused as a conflict.
    """
    query = {"bool": {"filter": [source.query, {"term": {"_index": index}}]}}
    hits = cluster.search(source.index, {"query": query, "size": _RECORDS}, parse_page)["hits"]["hits"]
    records = list(map(source_of, hits))
    if any("_exact" not in hit for hit in hits):
        return f"of some records, {LONG_DECIMAL}"
    probes: list[Action] = []
    for hit, record in zip(hits, records, strict=True):
        target = {"_index": index, "_id": hit["_id"]} | ({"routing": hit["_routing"]} if "_routing" in hit else {})
        conflicting = target | {"if_seq_no": 2**62, "if_primary_term": 1, "pipeline": "_none"}
        probes += [({"update": target}, {"doc": {}}), ({"index": conflicting}, record)]
    for n, failure in cluster.bulk(probes).items():
        if "parsing" in failure.type or "mapping" in failure.type or (n % 2 == 0 and failure.status in (400, 403)):
            return f"the cluster refuses to update a sampled record ({failure.type})"
    return None
