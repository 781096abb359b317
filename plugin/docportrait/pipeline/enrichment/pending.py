"""Finds pending work from what is in the cluster, so that a record is found however late it comes."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from more_itertools import chunked, map_reduce
from msgspec import Struct
from msgspec.structs import replace

from docportrait.cluster.client import Json, RefusedError
from docportrait.cluster.pages import PAGE
from docportrait.cluster.sources import require_date_field
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment.floods import lane_query
from docportrait.pipeline.enrichment.noise import NO_FILTER, NoiseFilter, noise_filter
from docportrait.pipeline.enrichment.records import SEARCH, Span, has_time_in, in_spans, pages
from docportrait.pipeline.store.actions import now
from docportrait.pipeline.store.checkpoints import COARSE, FINE, NO_DAY, Checkpoint, Checkpoints, Done, regrouped, total
from docportrait.sources.source import Source

_FEW = 250  # re-reading this many finished records costs less than another request
_SPANS_PER_QUERY = 200
_LONGEST_FINE = 2 * COARSE  # milliseconds of a range whose noise is counted in fine buckets
_MOST_NOISE = 0.98  # the largest share of noise that a range is sized for


class Bucket(Struct, frozen=True):
    span: Span
    count: int  # of the records that match
    done: int  # how many of them the checkpoint covers
    checkpointed: bool  # whether that is all of them
    filtered: int = 0  # how many of them are noise that the cluster filters, where that was asked

    @property
    def pending(self) -> int:
        """Estimates the pending records. It includes noise that can only be recognised by reading it."""
        if self.checkpointed:
            return 0
        return min(max(self.count - self.done, 1), self.count - self.filtered)


@dataclass(frozen=True)
class Pending:
    deployment: Deployment
    source: Source
    everything: bool = False  # also the records that are done
    lane: str = ""  # "fast" or "slow"; without one, the records of all users

    @property
    def page(self) -> int:
        """The records in a page. Large ones cost the cluster less, and small ones are done sooner."""
        return PAGE // 2 if self.lane else PAGE

    def query(self, spans: Sequence[Span], without: Iterable[Json] = ()) -> Json:
        query = in_spans(self.source, spans)
        done = {"terms": {"docportrait.deployment": self.deployment.state.get().tags}}
        query["bool"]["filter"] += lane_query(self.deployment, self.source, self.lane)
        query["bool"]["must_not"] = [*without, *[done] * (not self.everything)]
        return query

    def days(self, spans: Sequence[Span], *, count_noise: bool = False) -> dict[int, Bucket]:
        """Returns the days that have pending records, each cut to the spans that it lies in."""
        deployment, by_day = self.deployment, {"calendar_interval": "1d", "time_zone": self.deployment.config.zone}
        counted = self._histogram(spans, by_day)
        checkpoints = self._load([deployment.day_of(start) for start in counted])
        found: dict[int, Bucket] = {}
        for start, fingerprint in counted.items():
            day = deployment.day_of(start)
            if span := _cut(start, deployment.start_of(day + 1), spans):
                bucket = _bucket(span, fingerprint, total([each for each in checkpoints[day] if _overlap(each, span)]))
                found |= {} if bucket.checkpointed else {day: bucket}
        spans = [bucket.span for bucket in found.values()]
        if count_noise and found and (noise := noise_filter(deployment, self.source, spans).queries(exact=False)):
            counted = self._histogram(spans, by_day, noise.values())
            left = {deployment.day_of(start): count for start, (count, _) in counted.items()}
            return {day: replace(each, filtered=max(each.count - left.get(day, 0), 0)) for day, each in found.items()}
        return found

    def read(self, spans: Sequence[Span], most: int = PAGE) -> tuple[Iterator[list[Json]], list[Done]]:
        """Returns the pages to score, and what to checkpoint for the noise that the cluster leaves out of them."""
        deployment, end = self.deployment, spans[-1].end
        days = [Span(deployment.start_of(deployment.day_of(spans[0].start)), end)]
        reasons, noise = self._filter(spans, noise_filter(deployment, self.source, days) if end else NO_FILTER)
        found = pages(deployment, self.source, self.query(spans), most, list(reasons.values()))
        if end is None:
            return found, noise
        # Lucene 10 has returned records from outside a range, and they would get another day's model.
        within = ([hit for hit in hits if has_time_in(hit, spans[0].start, end)] for hits in found)
        return filter(None, within), noise

    def _filter(self, spans: Sequence[Span], noise: NoiseFilter) -> tuple[dict[str, Json], list[Done]]:
        """Returns queries that find only noise in these spans, and their counts."""
        reasons = noise.queries(exact=False)
        counts = self._filtered(spans, reasons) if reasons else []
        # Asked after the count: a record that arrives later is in no checkpoint, and so stays pending.
        if noise.has_arrays(partial(self._search, self.query(spans))):
            reasons = noise.queries(exact=True)
            counts = self._filtered(spans, reasons)
        return reasons, counts

    def _filtered(self, spans: Sequence[Span], reasons: Mapping[str, Json]) -> list[Done]:
        """Counts the filtered noise by reason. A record counts for the first reason that it matches."""
        width = FINE if (spans[-1].end or 0) - spans[0].start <= _LONGEST_FINE else COARSE
        aggs, found = self._sum, []
        for query in reversed(list(reasons.values())):
            aggs = {"rest": {"filter": {"bool": {"must_not": query}}, "aggs": aggs}}
        unscored = dataclasses.replace(self, everything=False)
        for bucket in unscored._buckets(spans, {"fixed_interval": f"{width}ms"}, self._sum | aggs):
            rest, noise = bucket, Counter[str]()
            for reason in reasons:
                noise[reason], rest = rest["doc_count"] - rest["rest"]["doc_count"], rest["rest"]
            if count := noise.total():
                times = int(bucket["times"]["value"]) - int(rest["times"]["value"])
                found.append(Done(bucket["key"], width, count, times, dict(+noise), False))
        return found

    def invalid(self) -> Bucket | None:
        """Finds the records that have no time, one before 1980, or one in a day that has not begun."""
        span = Span(self.deployment.start_of(self.deployment.today() + 1), None)
        answer = self._search(self.query([span]), {"aggs": self._sum, "track_total_hits": True})
        if not (count := answer["hits"]["total"]["value"]):
            return None
        bucket = _bucket(span, (count, answer["aggregations"]["times"]["value"]), total(self._load([NO_DAY])[NO_DAY]))
        return None if bucket.checkpointed else bucket

    def ranges(self, day: int, whole: Bucket) -> list[Span]:
        """Splits what must be read of a day into time ranges of about a page, in order."""
        ranges: list[Span] = []
        room = skipped = 0
        noisy = day != NO_DAY and whole.count > self.page
        share = noise_filter(self.deployment, self.source, [whole.span]).share if noisy else 0
        page = int(self.page / (1 - min(share, _MOST_NOISE)))
        for bucket in self._finest(day, whole, page):
            if bucket.checkpointed:
                skipped += bucket.count
                continue
            if not ranges or bucket.count + skipped > room or skipped > _FEW:
                ranges.append(bucket.span)
                room, skipped = page, 0
            ranges[-1] = Span(ranges[-1].start, bucket.span.end)
            room, skipped = room - bucket.count - skipped, 0
        return ranges

    def checkpoint(self, read: Mapping[int, Sequence[Span]], done: Sequence[Done], *, whole: bool) -> None:
        """Checkpoints the records found done in these ranges of each day. `whole` means that no range was left out."""
        old, new = self._checkpoints.load(list(read)), {}
        by_day = map_reduce(done, lambda bucket: NO_DAY if NO_DAY in read else self.deployment.day_of(bucket.start))
        for day, spans in read.items():
            kept = [bucket for bucket in old[day] if not any(_overlap(bucket, span) for span in spans)]
            buckets = kept + by_day.get(day, [])
            # Fine buckets save live scoring from re-reading the last minutes. Older ones would only take up space.
            if day == NO_DAY:
                buckets = [total(buckets)] if buckets else []
            elif whole:
                recent = (now() // COARSE - 1) * COARSE
                older = regrouped((bucket for bucket in buckets if bucket.start < recent), COARSE)
                buckets = [*older.values(), *(bucket for bucket in buckets if bucket.start >= recent)]
            if (buckets := sorted(buckets, key=lambda bucket: bucket.start)) != old[day]:
                new[day] = buckets
        self._checkpoints.save(new)

    def _finest(self, day: int, whole: Bucket, page: int) -> list[Bucket]:
        """Splits a bucket into finer ones where that gives smaller ranges, or skips finished records."""
        buckets, checkpoint = [whole], self._load([day])[day] if whole.done else []
        for width in (COARSE, FINE) if day != NO_DAY else ():
            large = [b.span for b in buckets if not b.checkpointed and (b.count > page or b.done > _FEW)]
            buckets = [bucket for bucket in buckets if bucket.span not in large]
            buckets += self._children(large, width, checkpoint)
        return sorted(buckets, key=lambda bucket: bucket.span.start)

    def _children(self, parents: list[Span], width: int, checkpoint: Checkpoint) -> Iterator[Bucket]:
        """Returns the finer buckets, including those whose records are gone, so that their checkpoint is updated."""
        counted, done = self._histogram(parents, {"fixed_interval": f"{width}ms"}), regrouped(checkpoint, width)
        for start in {*counted, *(bucket.start // width * width for bucket in checkpoint)} if parents else ():
            if span := _cut(start, start + width, parents):
                bucket = _bucket(span, counted.get(start, (0, 0)), done.get(start) or total([]))
                yield replace(bucket, checkpointed=bucket.checkpointed and start in done)

    def _histogram(
        self, spans: Sequence[Span], interval: Json, without: Collection[Json] = ()
    ) -> dict[int, tuple[int, float]]:
        """Returns the count of records and the sum of their times, by bucket start."""
        buckets = self._buckets(spans, interval, self._sum, without)
        return {bucket["key"]: (bucket["doc_count"], bucket["times"]["value"]) for bucket in buckets}

    def _buckets(self, spans: Sequence[Span], interval: Json, aggs: Json, without: Collection[Json] = ()) -> list[Json]:
        # No record here lacks a time. `missing` only disables the cluster's date histogram optimisation, which on
        # OpenSearch 3.5 has counted records under a day that the query excluded.
        plainly = {"missing": "0", "format": "epoch_millis"}
        histogram = {"field": self.source.time_field, "min_doc_count": 1, **plainly, **interval}
        body = {"aggs": {"buckets": {"date_histogram": histogram, "aggs": aggs}}, "track_total_hits": False}
        answers = (self._search(self.query(some, without), body) for some in chunked(spans, _SPANS_PER_QUERY))
        return [
            bucket
            for answer in answers
            if "aggregations" in answer
            for bucket in answer["aggregations"]["buckets"]["buckets"]
        ]

    def _search(self, query: Json, body: Json) -> Json:
        cluster, index = self.deployment.cluster, self.source.index
        try:
            return cluster.search(index, {"size": 0, "query": query, **body}, **SEARCH)
        except RefusedError:
            require_date_field(cluster, index, self.source.time_field)
            raise

    def _load(self, days: Sequence[int]) -> dict[int, Checkpoint]:
        return {day: [] for day in days} if self.everything else self._checkpoints.load(days)

    @property
    def _sum(self) -> Json:
        return {"times": {"sum": {"field": self.source.time_field}}}

    @cached_property
    def _checkpoints(self) -> Checkpoints:
        return Checkpoints(self.deployment, self.source, "slow" if self.lane == "slow" else "")


def _bucket(span: Span, fingerprint: tuple[int, float], done: Done) -> Bucket:
    return Bucket(span, fingerprint[0], done.count, done.matches(*fingerprint))


def _cut(start: int, end: int, spans: Sequence[Span]) -> Span | None:
    touching = [span for span in spans if span.start < end and (span.end or end) > start]
    if not touching:
        return None
    return Span(max(start, min(span.start for span in touching)), min(end, max(span.end or end for span in touching)))


def _overlap(bucket: Done, span: Span) -> bool:
    return span.end is None or (bucket.start < span.end and bucket.start + bucket.width > span.start)
