"""The one interface to Elasticsearch and OpenSearch."""

import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

import orjson

from docportrait.cluster import engines, mappings
from docportrait.cluster.settings import ClusterSettings
from docportrait.cluster.transport import BUSY, RefusedError, Transport, attempts, describe, status_of
from docportrait.errors import DocportraitError, InputError, UnavailableError

__all__ = ["Action", "Cluster", "Failure", "Json", "RefusedError", "connect", "escape", "top_level"]

Json = dict[str, Any]
Action = tuple[Json, Json | None]  # ({"index": {"_index": ..., "_id": ...}}, document); a delete has no document
Parse = Callable[[bytes], Any]
_Request = tuple[dict[int, bytes], set[str]]  # some actions' lines by position, and their indices

BULK_BYTES = 5 << 20  # the smallest managed clusters take 10 MB in a request
BULK_ACTIONS = 1000  # with 7,000, an update costs the cluster 15% more, and other writes wait longer behind it
_LINE = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
_KEEP_SCROLL = "5m"
_TRUST_SECONDS = 5  # how long an own index is taken to exist after it was seen


class Failure(NamedTuple):
    status: int
    type: str
    reason: str


def connect(settings: ClusterSettings, name: str | None = None) -> Cluster:
    """Sends nothing yet. Given the deployment's name, it refuses to write to an own index that is not installed."""
    return Cluster(settings, name)


def escape(index: str) -> str:
    """An index pattern, or a list of them with commas, as one segment of a path."""
    return quote(index, safe=",*")


def top_level(fields: Iterable[str]) -> list[str]:
    """The objects that hold these fields, to ask a multi-get for.

    It compiles dotted names anew for each document, which for a preset's takes fifty times as long as the reading.
    """
    return sorted({field.partition(".")[0] for field in fields})


class Cluster:
    """Each call backs off and retries, then raises UnavailableError; a refusal raises RefusedError."""

    def __init__(self, settings: ClusterSettings, name: str | None = None) -> None:
        self.settings = settings
        self.transport = Transport(settings)
        self._trusted_until = dict.fromkeys(mappings.own_names(name) if name else (), 0.0)

    @property
    def engine(self) -> engines.Engine:
        return self.transport.engine

    def request(self, method: str, path: str, body: Json | bytes | None = None, **params: Any) -> Any:
        """Any other call. Escape what users wrote before it goes into the path. A missing thing raises with 404."""
        index, _, rest = path.lstrip("/").partition("/")
        if method in ("PUT", "POST") and rest.startswith(("_doc", "_create/", "_update/")):
            self.require_installed([index])
        data = orjson.dumps(body, option=_LINE) if isinstance(body, dict) else body
        answer = self.transport.call(method, path, data, params)
        return engines.parse(answer) if answer else None

    def search(self, index: str, body: Json, parse: Parse = engines.parse, **params: Any) -> Json:
        """The answer of every shard, or none."""
        if "filter_path" in params:
            params["filter_path"] += ",timed_out,_shards.failed"
        request, params = orjson.dumps(body, option=_LINE), params | {"allow_partial_search_results": False}
        for _ in attempts(self.settings.retry_seconds):
            page: Json = parse(self.transport.call("POST", f"{escape(index)}/_search", request, params))
            if _whole(page):
                return page
            self._close_scroll(page)
        raise self._partial(index)

    def scan(self, index: str, body: Json, size: int = 2000, **params: Any) -> Iterator[list[Json]]:
        """All hits, in pages that are never empty, in the order of `body["sort"]` if it has one."""
        hits = self.search(index, {"sort": ["_doc"], **body, "size": size, "track_total_hits": size + 1}, **params)[
            "hits"
        ]
        if hits["total"]["value"] > size:
            yield from self.scroll(index, body, size, **params)
        elif hits["hits"]:
            yield hits["hits"]

    def scroll(self, index: str, body: Json, size: int, **params: Any) -> Iterator[list[Json]]:
        """`scan`, for hits that are known to fill more than one page."""
        seen: set[tuple[str, str]] = set()
        try:
            for hits in self._scroll(index, {"sort": ["_doc"], **body, "size": size}, params):
                seen.update(map(_address, hits))
                yield hits
        except UnavailableError as error:
            if "sort" in body:
                raise
            try:  # A scroll that has ended early may do so every time, even on a healthy index.
                yield from self._by_sequence_number(index, body | {"size": size}, params, seen)
            except RefusedError:  # the index keeps no sequence numbers
                raise error from None

    def _by_sequence_number(
        self, index: str, body: Json, params: Json, seen: set[tuple[str, str]]
    ) -> Iterator[list[Json]]:
        """The hits that were not seen yet, by one plain search for each range of sequence numbers."""
        start, size = 0, body["size"]
        while True:
            query = {"bool": {"filter": [body.get("query", {"match_all": {}}), {"range": {"_seq_no": {"gte": start}}}]}}
            hits = self.search(index, body | {"query": query, "sort": ["_seq_no"], "size": size}, **params)["hits"][
                "hits"
            ]
            if new := [hit for hit in hits if _address(hit) not in seen]:
                seen.update(map(_address, new))
                yield new
            if len(hits) < size:
                return
            # Each shard counts for itself, so a page must have room for all the hits that share a number.
            start, size = hits[-1]["sort"][0], size * (2 if hits[-1]["sort"][0] == start else 1)

    def _scroll(self, index: str, body: Json, params: Json) -> Iterator[list[Json]]:
        """A scroll, unlike a point in time, is the same on both engines and needs no unique sort key."""
        page = self.search(index, body | {"track_total_hits": True}, scroll=_KEEP_SCROLL, **params)
        left, parse = page["hits"]["total"]["value"], params.get("parse", engines.parse)
        try:
            while left > 0:
                if not _whole(page):
                    raise self._partial(index)
                if not (hits := page["hits"]["hits"]):
                    raise UnavailableError(f"A scroll over {index} ended {left:,} hits before its total.")
                yield hits
                if (left := left - len(hits)) > 0:
                    # Sent twice, it would skip a page.
                    request = orjson.dumps({"scroll": _KEEP_SCROLL, "scroll_id": page["_scroll_id"]})
                    page = parse(self.transport.call("POST", "_search/scroll", request, {}, repeatable=False))
        finally:
            self._close_scroll(page)

    def _close_scroll(self, page: Json) -> None:
        if "_scroll_id" in page:
            with suppress(DocportraitError):  # it expires by itself
                request = orjson.dumps({"scroll_id": [page["_scroll_id"]]})
                self.transport.call("DELETE", "_search/scroll", request, {}, repeatable=False)

    def _partial(self, index: str) -> UnavailableError:
        return UnavailableError(f"Only some shards of {index} answered at {self.settings.url}. Check its health.")

    def get_many(self, index: str, ids: Sequence[str], source: bool | Sequence[str] = True) -> list[Json | None]:
        """Each document as the cluster gives it (`_id`, `_seq_no`, `_source`...), even if not yet refreshed."""
        if not ids:
            return []
        params = {"_source": source} if isinstance(source, bool) else {"_source_includes": top_level(source)}
        for _ in attempts(self.settings.retry_seconds):
            documents = self.request("POST", f"{escape(index)}/_mget", {"ids": list(ids)}, **params)["docs"]
            error = next((document["error"] for document in documents if "error" in document), None)
            if error is None:
                return [document if document["found"] else None for document in documents]
            kind, reason = describe(error)
            if status := _LASTING.get(kind):
                raise RefusedError(status, kind, reason)
        raise self._partial(index)

    def bulk(self, actions: Iterable[Action], refresh: bool | str = False, ordered: bool = True) -> dict[int, Failure]:
        """Returns what was refused, by position. An action may be sent twice, so give each an id.

        Unless they are `ordered`, two requests are under way at a time, so the cluster does not wait for this process.
        """
        requests = _requests(actions, sys.maxsize if refresh else BULK_ACTIONS)  # each would refresh
        send = partial(self._send_bulk, refresh)
        with ThreadPoolExecutor(2) as threads:
            answers = map(send, requests) if ordered else threads.map(send, requests, buffersize=1)
            return {position: failure for answer in answers for position, failure in answer.items()}

    def _send_bulk(self, refresh: bool | str, request: _Request) -> dict[int, Failure]:
        failures: dict[int, Failure] = {}
        params = {"refresh": refresh or None, "filter_path": "errors,items.*.status,items.*.error"}
        lines, indices = request
        self.require_installed(indices)
        for _ in attempts(self.settings.retry_seconds):
            reply = self.transport.call("POST", "_bulk", b"".join(lines.values()), params)
            succeeded = reply.startswith(b'{"errors":false')  # then thousands of items need no parsing
            failed = {} if succeeded else dict(_failures(lines, engines.parse(reply)["items"]))
            failures |= {position: failure for position, failure in failed.items() if failure.status not in BUSY}
            if not (lines := {position: lines[position] for position in failed if position not in failures}):
                return failures
        reason = failed[next(iter(lines))].reason
        raise UnavailableError(f"The cluster at {self.settings.url} keeps turning writes away: {reason}")

    def write(
        self,
        actions: Iterable[Action],
        ignore: Collection[int] = (404, 409),
        refresh: bool | str = False,
        ordered: bool = True,
    ) -> list[int]:
        """A bulk in which any failure but those ignored is an error. Returns the positions of the ignored ones."""
        failures = self.bulk(actions, refresh, ordered)
        for failure in failures.values():
            if failure.status >= 500:
                raise UnavailableError(f"A write failed at {self.settings.url}: {failure.reason}")
            if failure.status not in ignore:
                raise RefusedError(*failure)
        return list(failures)

    def refresh(self, *indices: str) -> None:
        if indices:
            self.request("POST", f"{escape(','.join(indices))}/_refresh")

    def require_installed(self, indices: Iterable[str]) -> None:
        """Precedes each write, which would create a missing index with guessed mappings."""
        now = time.monotonic()
        due = [index for index in indices if self._trusted_until.get(index, now) < now]
        if not due:
            return
        marks = self.marks(due)
        for index in due:
            if not marks.get(index):
                raise InputError(f"The index {index} is missing or is not docportrait's. Run `docportrait install`.")
            self._trusted_until[index] = now + _TRUST_SECONDS

    def exists(self, index: str) -> bool:
        """Raises with 403 for want of a right, which under `ignore_unavailable` Elasticsearch answers as an absence."""
        try:
            self.request("GET", f"{escape(index)}/_mapping", filter_path="*.mappings.dynamic")
        except RefusedError as error:
            if error.status != 404:
                raise
            return False
        return True

    def marks(self, indices: Sequence[str]) -> dict[str, Json | None]:
        """For each of these indices that exists: the mark that `install` left in its mapping, if any.

        Raises if one of them holds data of another format, or if the account may not see it.
        """
        marks = self.stored_marks(indices)
        for index, mark in marks.items():
            if mark:
                mappings.require_format(index, mark["format"])
        return marks

    def stored_marks(self, indices: Sequence[str]) -> dict[str, Json | None]:
        """`marks`, whatever their format."""
        found = self.request("GET", f"{escape(','.join(indices))}/_mapping", ignore_unavailable=True)
        if absent := [index for index in indices if index not in found]:
            self.exists(",".join(absent))
        metas = {index: about["mappings"].get("_meta", {}) for index, about in found.items()}
        return {index: meta.get(mappings.INDEX_MARK, meta.get(mappings.MARK)) for index, meta in metas.items()}


# An error of one document in an mget carries no status. Any other type means that a shard is away.
_LASTING = {
    "index_not_found_exception": 404,
    "security_exception": 403,
    "illegal_argument_exception": 400,
    "routing_missing_exception": 400,
    "index_closed_exception": 400,
}


def _address(hit: Json) -> tuple[str, str]:
    return hit["_index"], hit["_id"]


def _whole(page: Json) -> bool:
    return not (page["timed_out"] or page["_shards"]["failed"])


def _requests(actions: Iterable[Action], most: int) -> Iterator[_Request]:
    """Up to `most` actions or BULK_BYTES in each. A larger action goes alone."""
    lines, indices, size = dict[int, bytes](), set[str](), 0
    for position, (header, body) in enumerate(actions):
        line = orjson.dumps(header, option=_LINE)
        if body is not None:
            line += orjson.dumps(body, option=_LINE)
        if len(lines) == most or (lines and size + len(line) > BULK_BYTES):
            yield lines, indices
            lines, indices, size = {}, set(), 0
        lines[position] = line
        size += len(line)
        for target in header.values():
            indices.add(target.get("_index"))
    if lines:
        yield lines, indices


def _failures(positions: Iterable[int], items: list[Json]) -> Iterator[tuple[int, Failure]]:
    for position, item in zip(positions, items, strict=True):
        (result,) = item.values()
        if "error" in result:
            kind, reason = describe(result["error"])
            yield position, Failure(status_of(result["status"], kind, reason), kind, reason)
