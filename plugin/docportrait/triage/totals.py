"""Accesses summed by day, action, folder, recipient or user.

The cluster cannot tell exactly which events were delivered twice. So a few accesses are read and counted here, and
only many are left to its aggregations, which estimate large counts of different values.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from more_itertools import chunked

from docportrait.cluster.client import Json
from docportrait.cluster.values import each_value
from docportrait.pipeline.deployment import Deployment
from docportrait.triage.accesses import TIME, Accesses, Row

MOST_READ = 10_000  # accesses
_PRECISION, _ERROR = 3000, 0.025  # HyperLogLog++ is all but exact up to this count, and within this share beyond it
_GROUPS_PER_REQUEST = 2000  # each takes 32 KB of the cluster's memory
_FEW_VALUES = ("action", "audience")
ESTIMATED = (
    f"With over {MOST_READ:,} accesses the cluster estimates the figures, to about 2%. "
    "The list of accesses in an export is exact."
)

Groupings = Mapping[str, int | None]  # a field of `Row`, or "day", and how many of its groups are wanted at least


class Total(NamedTuple):
    accesses: int
    files: int
    size: int | None  # bytes, summed over the accesses
    top_score: float | None
    mean_score: float | None
    first: int
    last: int
    actions: dict[str, int]  # accesses, the commonest action first


class Whole(NamedTuple):
    accesses: int
    files: int
    size: int | None
    first: int
    last: int


class Totals(NamedTuple):
    whole: Whole | None
    by: dict[str, dict[Any, Total]]
    exact: bool


def sum_up(accesses: Accesses, groupings: Groupings) -> Totals:
    if accesses.count(MOST_READ + 1) <= MOST_READ:
        return Tally(accesses.deployment, groupings).of(accesses.rows(details=False))
    return aggregate(accesses, groupings)


def leading(totals: Mapping[str, Total], count: int) -> list[str]:
    """Picks the groups to show, half by score and half by count, to include both unusual reads and large copies."""
    by_score = sorted(totals, key=lambda key: (-(totals[key].top_score or 0), key))
    by_size = sorted(totals, key=lambda key: (-totals[key].accesses, key))
    chosen = set(list(dict.fromkeys([*by_score[: count // 2], *by_size]))[:count])
    return [key for key in by_size if key in chosen]


class _Sum:
    def __init__(self, first: int) -> None:
        self.first = self.last = first
        self.documents, self.actions = set[str](), Counter[str]()
        self.size: int | None = None
        self.top, self.points, self.scored = 0.0, 0.0, 0

    def add(self, row: Row) -> None:
        self.last = row.time
        self.documents.add(row.document_id)
        self.actions[row.action] += 1
        if row.size is not None:
            self.size = (self.size or 0) + row.size
        if row.score is not None:
            self.top, self.points, self.scored = max(self.top, row.score), self.points + row.score, self.scored + 1

    def total(self) -> Total:
        top, mean = (self.top, self.points / self.scored) if self.scored else (None, None)
        counts = self.actions.total(), len(self.documents)
        return Total(*counts, self.size, top, mean, self.first, self.last, _commonest_first(self.actions))


class Tally:
    """Exact totals of rows that come in order of time."""

    def __init__(self, deployment: Deployment, fields: Iterable[str]) -> None:
        self._deployment = deployment
        self._sums: dict[str, dict[Any, _Sum]] = {field: {} for field in ("", *fields)}

    def add(self, row: Row) -> None:
        for field, sums in self._sums.items():
            key = self._deployment.day_of(row.time) if field == "day" else getattr(row, field, None)
            if key != "":
                (sums.get(key) or sums.setdefault(key, _Sum(row.time))).add(row)

    def of(self, rows: Iterable[Row] = ()) -> Totals:
        """Returns the totals of these rows and of all that were added before."""
        for row in rows:
            self.add(row)
        by = {field: {key: each.total() for key, each in sums.items()} for field, sums in self._sums.items()}
        every = by.pop("").get(None)
        return Totals(every and Whole(every.accesses, every.files, every.size, every.first, every.last), by, exact=True)


_METRICS: Json = {
    "events": {"cardinality": {"field": "docportrait.access_hash", "precision_threshold": _PRECISION}},
    "files": {"cardinality": {"field": "docportrait.document_hash", "precision_threshold": _PRECISION}},
    "sizes": {"stats": {"field": "docportrait.size"}},
    "scores": {"stats": {"field": "docportrait.score"}},
    "times": {"stats": {"field": TIME}},
    "actions": {"terms": {"field": "docportrait.action", "size": 20}},
}


def aggregate(accesses: Accesses, groupings: Groupings) -> Totals:
    """Computes totals with cluster aggregations.

    The first grouping must hold every access, so that it adds up to the whole.
    """
    with ThreadPoolExecutor() as threads:
        asked = {field: threads.submit(groups_of, accesses, field, most) for field, most in groupings.items()}
        files = accesses.search({"aggs": {"files": _METRICS["files"]}})["aggregations"]["files"]["value"]
    by = {field: answer.result() for field, answer in asked.items()}
    if not (parts := next(iter(by.values())).values()):
        return Totals(None, by, exact=False)
    count, sizes = sum(part.accesses for part in parts), [part.size for part in parts if part.size is not None]
    times = min(part.first for part in parts), max(part.last for part in parts)
    return Totals(Whole(count, _at_most(files, count), sum(sizes) if sizes else None, *times), by, exact=False)


def groups_of(accesses: Accesses, field: str, most: int | None = None) -> dict[Any, Total]:
    """Returns the groups' totals, as aggregated by the cluster."""

    def totals(some: Accesses, grouping: Json) -> dict[Any, Total]:
        answer = some.search({"aggs": {"groups": grouping | {"aggs": _METRICS}}})
        return {bucket["key"]: _total(bucket) for bucket in answer["aggregations"]["groups"]["buckets"]}

    deployment, name = accesses.deployment, f"docportrait.{field}"
    if field == "day":
        # `missing` disables the cluster's date histogram optimisation, as in the search for pending records.
        daily = {"calendar_interval": "1d", "time_zone": deployment.config.zone, "min_doc_count": 1}
        days = totals(accesses, {"date_histogram": {"field": TIME, "missing": "0", "format": "epoch_millis", **daily}})
        return {deployment.day_of(start): total for start, total in days.items()}
    if field in _FEW_VALUES:
        return totals(accesses, {"terms": {"field": name, "size": _GROUPS_PER_REQUEST}})
    found: dict[Any, Total] = {}
    values = each_value(accesses.search, name) if most is None else _leading_values(accesses, name, most)
    for keys in chunked(values, _GROUPS_PER_REQUEST):
        found |= totals(accesses.where({"terms": {name: keys}}), {"terms": {"field": name, "size": len(keys)}})
    return found


def _leading_values(accesses: Accesses, field: str, most: int) -> set[str]:
    terms, top = {"field": field, "size": most}, {"top": {"max": {"field": "docportrait.score"}}}
    aggs = {"largest": {"terms": terms}, "highest": {"terms": terms | {"order": {"top": "desc"}}, "aggs": top}}
    answer = accesses.search({"aggs": aggs})["aggregations"]
    return {bucket["key"] for each in answer.values() for bucket in each["buckets"]}


def _total(bucket: Json) -> Total:
    results, sizes, scores, times = bucket["doc_count"], bucket["sizes"], bucket["scores"], bucket["times"]
    accesses = _at_most(bucket["events"]["value"], results)
    share = accesses / results  # the share of results that are not duplicates
    actions = {each["key"]: max(round(each["doc_count"] * share), 1) for each in bucket["actions"]["buckets"]}
    return Total(
        accesses,
        _at_most(bucket["files"]["value"], accesses),
        round(sizes["sum"] * share) if sizes["count"] else None,
        scores["max"],
        scores["avg"],
        int(times["min"]),
        int(times["max"]),
        _commonest_first(actions),
    )


def _at_most(estimate: int, limit: int) -> int:
    """Rounds an estimate to the limit if it is within its error of it."""
    return limit if estimate >= limit * (1 - _ERROR * (limit > _PRECISION)) else estimate


def _commonest_first(actions: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(actions.items(), key=lambda each: (-each[1], each[0])))
