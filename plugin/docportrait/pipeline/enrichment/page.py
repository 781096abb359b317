"""A page of one source's records, from being read to being stored. Every score takes this way."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from more_itertools import map_reduce
from msgspec.structs import replace

from docportrait.cluster.client import Json
from docportrait.cluster.raw import in_place
from docportrait.cluster.writeback import CHANGED, GONE, WRITTEN
from docportrait.detection.access import Access
from docportrait.detection.calendar import date_of
from docportrait.detection.document import Document
from docportrait.detection.model import Model
from docportrait.detection.results import Scored
from docportrait.detection.score import score
from docportrait.pipeline.alerting.publish import publish_watched
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment import records, results
from docportrait.pipeline.enrichment.documents import documents_of
from docportrait.pipeline.enrichment.results import FAILED, FORGOTTEN, Result
from docportrait.pipeline.monitoring import tally
from docportrait.pipeline.store import outbox
from docportrait.pipeline.store.checkpoints import FINE, Done
from docportrait.sources.source import Noise, Reading, Source, Unscorable

_NOISE = "noise:"  # before its reason, in place of a status


class Stored(NamedTuple):
    done: list[Done]  # what to checkpoint
    whole: bool  # false if a record is still pending, as when somebody changed it meanwhile


_Unscored = tuple[Json, Access, tuple[str, Document], Access]  # its hit, itself, its keyed document, itself unmasked


class Page:
    def __init__(self, deployment: Deployment, source: Source, hits: Sequence[Json], *, rescore: bool) -> None:
        """Parses the records, and finds their documents."""
        self._deployment, self._source, self._rescore = deployment, source, rescore
        self._state = state = deployment.state.get(0)
        self._results: list[Result] = []
        self._entries: list[outbox.Entry] = []
        self._unchanged: list[tuple[Json, str]] = []  # the hits that get no result in place, and what became of each

        new, tags = [], state.tags
        for hit, old in zip(hits, results.existing(deployment, source, hits), strict=True):
            if old.get("deployment") in tags and (not rescore or old.get("status") == FORGOTTEN):
                self._unchanged.append((hit, old.get("status", "")))
            elif old.get("status") == FORGOTTEN:
                self._results.append(Result(hit, FORGOTTEN))
            else:
                new.append(hit)
        self.records = len(new)
        parsed, readings = self._parse(new)
        found, unmasked = documents_of(deployment, source.name, readings), [each.access for each in readings]
        self._unscored: list[_Unscored] = list(zip(parsed, deployment.masked(unmasked), found, unmasked, strict=True))
        self._with_text = sum(document.text is not None for _, document in found)

    def _parse(self, hits: Sequence[Json]) -> tuple[list[Json], list[Reading]]:
        """Returns the hits that are accesses to score, and what was read from each."""
        accesses, readings, is_forgotten = [], [], self._deployment.forgotten(self._state)
        for hit, parsed in zip(hits, records.read(self._source, hits), strict=True):
            if isinstance(parsed, Noise):
                self._unchanged.append((hit, _NOISE + parsed.reason))
            elif isinstance(parsed, Unscorable):
                self._results.append(Result(hit, parsed.status))
            elif is_forgotten(parsed.access.user, parsed.access.time):
                self._results.append(Result(hit, FORGOTTEN))
            else:
                erased = is_forgotten(parsed.access.owner, parsed.access.time)
                accesses.append(hit)
                readings.append(replace(parsed, access=replace(parsed.access, owner="")) if erased else parsed)
        return accesses, readings

    @classmethod
    def failed(cls, deployment: Deployment, source: Source, hit: Json) -> Page:
        """For a record that crashes whatever reads it."""
        page = cls(deployment, source, [], rescore=False)
        page._results, page.records = [Result(hit, FAILED)], 1
        return page

    def score(self, model_of: Callable[[int], Model], day: int | None = None) -> list[outbox.Entry]:
        """Scores the records of one day, or of all. An access's own time may fall on another day than its record's."""
        deployment, scored = self._deployment, list[Scored]()
        waiting = self._unscored if day is None else self._by_day.pop(day, [])
        for own_day, some in map_reduce(waiting, lambda one: one[1].day).items():
            model, (hits, accesses, keyed, unmasked) = model_of(own_day), zip(*some, strict=True)
            keys, documents = zip(*keyed, strict=True)
            scores = score(
                deployment.model_store, deployment.config.detection, model, list(accesses), documents, unmasked
            )
            statuses, version = [each.status for each in scores], date_of(model.day).isoformat()
            self._results += map(Result, hits, statuses, accesses, scores, repeat(version))
            scored += map(Scored, accesses, keys, scores, strict=True)
        entries = outbox.entries_of(scored)
        self._entries += entries
        return entries

    @cached_property
    def _by_day(self) -> dict[int, list[_Unscored]]:
        """By the day of the record's time field."""
        deployment = self._deployment
        tomorrow = deployment.start_of(deployment.today() + 1)
        return map_reduce(self._unscored, lambda one: deployment.day_of(min(max(records.time_of(one[0]), 0), tomorrow)))

    def store(self, *, refresh: bool) -> Stored:
        deployment, source = self._deployment, self._source
        # The results go last, since a record that has one is not read again.
        outbox.add(deployment, self._entries)
        publish_watched(deployment, [one for entry in self._entries for one in entry.scored])
        outcomes = results.write(deployment, source, self._results, self._state, refresh=refresh)
        statuses = [result.status for result in self._results]
        tally.count(deployment, source.name, statuses, self._with_text)
        for result, status, outcome in zip(self._results, statuses, outcomes, strict=True):
            if outcome not in (WRITTEN, GONE, CHANGED):
                self._unchanged.append((result.hit, status))
        return Stored(self._done(), CHANGED not in outcomes)

    def _done(self) -> list[Done]:
        """A rescore also reads records that have a result in place. The query for pending ones does not find those."""
        matching, buckets = self._unchanged, []
        if self._rescore:
            matching = [each for each in matching if in_place(each[0]).get("deployment") not in self._state.tags]
        timed = [(records.time_of(hit), what) for hit, what in matching]
        for start, members in map_reduce(timed, lambda each: each[0] // FINE * FINE).items():
            times, outcomes = zip(*members, strict=True)
            noise = {what.removeprefix(_NOISE): outcomes.count(what) for what in {*outcomes} if what.startswith(_NOISE)}
            buckets.append(Done(start, FINE, len(times), sum(times), noise, FAILED in outcomes))
        return buckets
