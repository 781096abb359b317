"""Lists a field's distinct values, however many there are."""

from collections.abc import Callable, Iterator

from docportrait.cluster.client import Json

_PAGE = 10_000


def each_value(search: Callable[[Json], Json], field: str, query: Json | None = None) -> Iterator[str]:
    """`search` takes a request's body."""
    body, after = {"size": 0, "query": query or {"match_all": {}}}, dict[str, Json]()
    while True:
        composite = {"size": _PAGE, "sources": [{"value": {"terms": {"field": field}}}], **after}
        answer = search(body | {"aggs": {"values": {"composite": composite}}})
        page = answer.get("aggregations", {}).get("values", {"buckets": []})
        yield from (str(bucket["key"]["value"]) for bucket in page["buckets"])
        if len(page["buckets"]) < _PAGE:
            return
        after = {"after": page["after_key"]}
