"""All that one source has pending in a few small days, read as one page and written back as one."""

from collections import Counter
from itertools import chain

from docportrait.cluster.client import Json
from docportrait.detection.results import Scored
from docportrait.pipeline.backlog import Manner
from docportrait.pipeline.enrichment import records, results
from docportrait.pipeline.enrichment.page import Page
from docportrait.pipeline.enrichment.pending import Pending, Stretch
from docportrait.pipeline.monitoring import tally


class PendingDays:
    def __init__(self, pending: Pending, days: list[Stretch]) -> None:
        self._pending, self._days = pending, days
        deployment, source, query = pending.deployment, pending.source, pending.query([day.span for day in days])
        hits = list(chain(*records.pages(deployment, source, query, sort=records.by_time(source, "asc"))))
        self._seen = Counter(map(self._listed_on, hits))
        self._new = results.without_result(deployment, source, hits)
        self.page = Page(deployment, source, self._new)

    def days_with_strays(self) -> set[int]:
        """A stray's own time falls on another day than the time by which its record is listed."""
        accesses = (reading.access for reading in self.page.readings)
        return {day for a in accesses if (day := self._listed_on(self.page.hits[a.record])) != a.day}

    def write(self, scored: dict[int, list[Scored]], manner: Manner) -> bool:
        """False if somebody has changed a record meanwhile."""
        deployment = self._pending.deployment
        for day, of_day in scored.items():
            self.page.add([one for one in of_day if one.access.source == self._pending.source.name], day)
        outcomes = self.page.write(manner)
        tally.progress(deployment, manner.progress, len(self._new))
        for stretch in self._days:
            self._pending.after_reading([stretch], self._seen[deployment.day_of(stretch.span.start)], outcomes)
        return not outcomes["changed"]

    def _listed_on(self, hit: Json) -> int:
        return self._pending.deployment.day_of(hit["sort"][0])
