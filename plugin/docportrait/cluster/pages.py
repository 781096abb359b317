"""Pages of hits that are bounded in bytes. The cluster tells no document's size, so a sample is measured first."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from more_itertools import chunked, flatten

from docportrait.cluster.client import Cluster, Json
from docportrait.cluster.raw import parse_page

PAGE, PAGE_BYTES = 10_000, 16 << 20  # the most hits that an index gives at once, by default
_SAMPLE, _LARGEST_SAMPLE, _ONE_IN = 32, 1000, 150  # hits
# The cluster fetches hits three times faster if all those of a request lie next to each other in the index. Short runs
# of a log mostly do. But each request goes to every shard, and repeats the query.
_HITS_FOR_A_SHARD = 1000


def shuffled(query: Json) -> Json:
    """Without a seed, which would need sequence numbers, and not every index keeps those."""
    return {"function_score": {"query": query, "functions": [{"random_score": {}}], "boost_mode": "replace"}}


def bounded_pages(
    cluster: Cluster, index: str, body: Json, most: int = PAGE, without: Sequence[Json] = (), **params: Any
) -> Iterator[list[Json]]:
    """All hits, in no order, at most `most` and about PAGE_BYTES at a time. Read them with `raw.source_of`.

    The hits of the queries in `without` are left out. Those are costly, so the sample is drawn without running them.
    """
    at_random, params = shuffled(body["query"]), params | {"parse": parse_page}

    def sample(size: int) -> tuple[Json, int]:
        """The answer, and how many hits fit in a page."""
        found = cluster.search(index, body | {"query": at_random, "size": size, "track_total_hits": True}, **params)
        largest = max((len(msgspec.json.encode(hit)) for hit in found["hits"]["hits"]), default=1)
        return found, max(min(most, PAGE_BYTES // largest), 1)

    found, size = sample(min(_SAMPLE, most))
    hits, count = found["hits"]["hits"], found["hits"]["total"]["value"]
    if count > PAGE:  # heavy documents may be a small share, and still fill a page
        size = min(size, sample(min(count // _ONE_IN, _LARGEST_SAMPLE, size))[1])
    at_once = size if without else min(size, _HITS_FOR_A_SHARD * found["_shards"]["total"])
    if without:
        body = body | {"query": {"bool": {"filter": body["query"], "must_not": without}}}
    if count > at_once:
        yield from chunked(flatten(cluster.scroll(index, body, at_once, **params)), size)
    elif count > len(hits) or (hits and without):
        yield from cluster.scan(index, body, size, **params)
    elif hits:
        yield hits
