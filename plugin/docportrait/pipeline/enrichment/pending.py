"""Finds pending work from what is in the cluster, so that a record is found however late it comes.

A record that is scored in place stops matching the query. Noise, and records whose results go aside, match for ever.
So a stretch of time in which a reading found only those is noted as settled, with a fingerprint of what it held, and
is read again only when that changes. The notes are in Redis; without them each stretch is read once more.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec import Struct

from docportrait.cache.client import DAY
from docportrait.cluster.client import Json
from docportrait.errors import UnavailableError
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.floods import Lane
from docportrait.pipeline.enrichment.records import PAGE, SEARCH, Span, in_spans
from docportrait.sources.source import Source

_FINER = (600_000, 5_000)  # milliseconds; the stretches into which a day is cut, and then each of those
_NOTE_SECONDS = 100 * DAY


class Stretch(Struct, frozen=True, array_like=True):
    span: Span
    count: int
    fingerprint: str  # the count and the sum of the times
    settled_count: int | None  # what it held when it last settled

    @property
    def pending(self) -> int:
        """An estimate: it counts noise that has not been read yet."""
        return max(self.count - (self.settled_count or 0), 1)


@dataclass(frozen=True)
class Pending:
    deployment: Deployment
    source: Source
    everything: bool = False  # for a rescore
    lane: Lane | None = None  # without one, the records of all users

    def query(self, spans: Sequence[Span]) -> Json:
        return in_spans(self.source, spans, unscored=not self.everything, lane=self.lane)

    def days(self, spans: Sequence[Span]) -> dict[int, Stretch]:
        """The days that have changed since they settled, each cut to the span that it lies in."""
        if not spans:
            return {}
        deployment, notes = self.deployment, self._notes("days")
        interval = {"calendar_interval": "1d", "time_zone": deployment.config.zone}
        found = {}
        for bucket in self._histogram(spans, interval):
            day = deployment.day_of(bucket["key"])
            if stretch := _unsettled(notes, _cut(bucket["key"], deployment.start_of(day + 1), spans), bucket):
                found[day] = stretch
        return found

    def untimely(self) -> Stretch | None:
        """The records that have no time, or whose day has not begun."""
        span = Span(self.deployment.start_of(self.deployment.today() + 1), None)
        answer = self._search([span], {"aggs": self._sum(), "track_total_hits": True})
        count = answer["hits"]["total"]["value"]
        return _unsettled(self._notes("days"), span, answer["aggregations"] | {"doc_count": count}) if count else None

    def batches(self, day: Stretch) -> list[list[Stretch]]:
        """A day's unsettled stretches, in order, in groups of about a page."""
        groups: list[list[Stretch]] = []
        room = 0
        for stretch in self._finest(day):
            # A group is read as one span, so it must not reach over a long run of settled time.
            near = bool(groups) and (day.settled_count is None or stretch.span.start == groups[-1][-1].span.end)
            if stretch.count > room or not near:
                groups.append([])
                room = PAGE
            groups[-1].append(stretch)
            room -= stretch.count
        if not groups:
            self._settle([day])
        return groups

    def after_reading(self, stretches: Sequence[Stretch], seen: int, outcomes: Collection[str]) -> None:
        """Settles them if all their records were seen, and all will go on matching."""
        if set(outcomes) <= {"aside"} and seen >= sum(stretch.count for stretch in stretches):
            self._settle(stretches)

    def _settle(self, stretches: Sequence[Stretch]) -> None:
        if stretches and not self.everything:
            start, end = stretches[0].span.start, stretches[0].span.end
            whole = end is None or end - start > _FINER[0]
            table = "days" if whole else str(self.deployment.day_of(start))
            notes = {_label(stretch.span): stretch.fingerprint for stretch in stretches}
            self.deployment.cache.update(self._table(table), notes, _NOTE_SECONDS if whole else 2 * DAY)

    def _finest(self, day: Stretch) -> list[Stretch]:
        found, large = [], [day]
        notes: dict[str, str] | None = None
        for width in _FINER:
            found += [stretch for stretch in large if not _worth_cutting(stretch)]
            parents = [stretch for stretch in large if _worth_cutting(stretch)]
            if not parents:
                return sorted(found, key=lambda stretch: stretch.span.start)
            notes = self._notes(str(self.deployment.day_of(day.span.start))) if notes is None else notes
            large = list(self._children(parents, width, notes))
        return sorted(found + large, key=lambda stretch: stretch.span.start)

    def _children(self, parents: list[Stretch], width: int, notes: dict[str, str]) -> Iterator[Stretch]:
        spans = [parent.span for parent in parents]
        busy = set()
        for bucket in self._histogram(spans, {"fixed_interval": f"{width}ms"}):
            span = _cut(bucket["key"], bucket["key"] + width, spans)
            if child := _unsettled(notes, span, bucket):
                busy.add(max(parent.start for parent in spans if parent.start <= span.start))
                yield child
        self._settle([parent for parent in parents if parent.span.start not in busy])

    def _histogram(self, spans: Sequence[Span], interval: Json) -> list[Json]:
        # No record here lacks a time. `missing` only keeps the cluster off its shortcuts for date histograms, which
        # on OpenSearch 3.5 have counted records under a day that the query left out.
        plainly = {"missing": "0", "format": "epoch_millis"}
        histogram = {"field": self.source.time_field, "min_doc_count": 1, **plainly, **interval}
        aggs = {"stretches": {"date_histogram": histogram, "aggs": self._sum()}}
        answer = self._search(spans, {"aggs": aggs, "track_total_hits": False})
        return list(answer["aggregations"]["stretches"]["buckets"]) if "aggregations" in answer else []

    def _search(self, spans: Sequence[Span], body: Json) -> Json:
        return self.deployment.cluster.search(
            self.source.index, {"size": 0, "query": self.query(spans), **body}, **SEARCH
        )

    def _sum(self) -> Json:
        return {"times": {"sum": {"field": self.source.time_field}}}

    def _notes(self, table: str) -> dict[str, str]:
        return {} if self.everything else self.deployment.cache.table(self._table(table))

    def _table(self, table: str) -> str:
        slow = ":slow" * bool(self.lane and self.lane.slow)
        return f"settled:{self.deployment.reading_rules(self.source)}:{table}{slow}"


def _worth_cutting(stretch: Stretch) -> bool:
    return stretch.span.end is not None and (stretch.count > PAGE or (stretch.settled_count or 0) > PAGE // 20)


def _cut(start: int, end: int, spans: Sequence[Span]) -> Span:
    touching = [span for span in spans if span.start < end and (span.end is None or span.end > start)]
    if not touching:
        raise UnavailableError("The cluster counted records outside the range that it was asked about.")
    return Span(max(start, touching[0].start), min(end, touching[-1].end or end))


def _label(span: Span) -> str:
    return f"{span.start}-{span.end}"


def _unsettled(notes: dict[str, str], span: Span, bucket: Json) -> Stretch | None:
    fingerprint, noted = f"{bucket['doc_count']} {bucket['times']['value']}", notes.get(_label(span))
    if fingerprint == noted:
        return None
    return Stretch(span, bucket["doc_count"], fingerprint, int(noted.split()[0]) if noted else None)
