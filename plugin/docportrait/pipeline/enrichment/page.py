"""A page of one source's records, between being read and being written back."""

from collections import Counter
from collections.abc import Sequence

from docportrait.cluster.client import Json
from docportrait.detection.calendar import date_of
from docportrait.detection.document import Document
from docportrait.detection.results import Scored
from docportrait.pipeline.alerting.publish import publish_watched
from docportrait.pipeline.backlog import Manner
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment import records, results
from docportrait.pipeline.enrichment.documents import documents_of
from docportrait.pipeline.monitoring import tally
from docportrait.sources.source import Noise, Reading, Source, Unscorable


class Page:
    def __init__(self, deployment: Deployment, source: Source, hits: Sequence[Json]) -> None:
        self._deployment, self._source = deployment, source
        self.readings: list[Reading] = []
        self.hits: dict[str, Json] = {}  # of the readings, by `Access.record`
        self._results: list[results.Result] = []
        self._scored: list[Scored] = []
        self._counts: Counter[str] = Counter()
        for hit, reading in zip(hits, records.read(source, hits), strict=True):
            if isinstance(reading, Noise):
                self._counts[f"noise:{reading.reason}"] += 1
            elif isinstance(reading, Unscorable):
                self._results.append((hit, None, {"status": reading.status}))
            else:
                self.readings.append(reading)
                self.hits[reading.access.record] = hit

    def documents(self, readings: Sequence[Reading]) -> list[tuple[str, Document]]:
        """For some of its readings, once each."""
        found = documents_of(self._deployment, self._source.name, readings)
        self._counts["with_text"] += sum(document.text is not None for _, document in found)
        return found

    def add(self, scored: Sequence[Scored], model_day: int) -> None:
        version = date_of(model_day).isoformat()
        self._scored += scored
        self._results += [(self.hits[s.access.record], s.access, results.fields_of(s, version)) for s in scored]

    def write(self, manner: Manner) -> Counter[str]:
        """Only once the scores are marked or assessed: a record that has its result is not read again."""
        publish_watched(self._deployment, self._scored)
        outcomes = results.write(self._deployment, self._source, self._results, live=manner.live, again=manner.rescore)
        tally.count(self._deployment, self._source.name, self._counts + Counter(r[2]["status"] for r in self._results))
        return outcomes
