"""Replays planned days on the cluster, in batches. It is both `backfill` and the daily refit."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

from more_itertools import consume
from msgspec.structs import replace

from docportrait.cache.lease import is_held, lease
from docportrait.cluster.client import RefusedError
from docportrait.cluster.raw import drop_source
from docportrait.detection.calendar import date_of
from docportrait.detection.fit import Prepared
from docportrait.detection.model import Model
from docportrait.errors import DocportraitError
from docportrait.pipeline.crashes import attempt, crashes
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.enrichment import records
from docportrait.pipeline.enrichment.documents import watched_documents
from docportrait.pipeline.enrichment.page import Page
from docportrait.pipeline.enrichment.pending import Pending
from docportrait.pipeline.jobs.assess import Assessor
from docportrait.pipeline.jobs.plan import Plan
from docportrait.pipeline.jobs.score import Options, score_day
from docportrait.pipeline.jobs.train import on_workers, prepared
from docportrait.pipeline.monitoring import tally
from docportrait.pipeline.replay import replay
from docportrait.pipeline.store import outbox
from docportrait.pipeline.store.checkpoints import Done
from docportrait.pipeline.store.models import newest_key, scoring_key
from docportrait.pipeline.store.retention import delete_matching
from docportrait.pipeline.store.state import State
from docportrait.pipeline.store.training_queue import TrainingQueue
from docportrait.sources.source import Source

log = logging.getLogger(__name__)
SMALL_DAY = 2000  # records; below this, a day's requests would cost more than its work
_MOST_RECORDS, _MOST_DAYS = 20_000, 60  # in one batch
_TRIES = 2


def batches(plan: Plan, options: Options) -> Iterator[list[int]]:
    """Groups consecutive small days into batches. A large day is a batch of its own."""
    batch: list[int] = []
    for day, about in plan.days.items():
        days = [*(plan.days[each] for each in batch), about]
        fits = len(days) <= _MOST_DAYS and sum(each.size for each in days) <= _MOST_RECORDS and not options.rate
        if batch and not (fits and all(each.size <= SMALL_DAY and each.rescore == about.rescore for each in days)):
            yield batch
            batch = []
        batch.append(day)
    if batch:
        yield batch


def begin_repair(deployment: Deployment, plan: Plan) -> None:
    """Records that a repair has begun, so that any later replay continues it."""
    if plan.stale and plan.stale != deployment.state.get(0).stale:
        delete_matching(deployment, "portraits", {"range": {"docportrait.day": {"gte": str(date_of(plan.stale[0]))}}})
        deployment.state.update(lambda state: replace(state, stale=plan.stale))


def replay_batch(deployment: Deployment, plan: Plan, days: list[int], options: Options) -> None:
    """Replays a batch. After a crash it takes the days one by one, to find the record that caused it."""
    options, work = replace(options, rescore=plan.days[days[0]].rescore), f"batch:{days[0]}"
    while is_held(deployment.cache, "forget"):  # or `forget` would wait for the whole replay
        time.sleep(0.2)
    with lease(deployment.cache, "replay", wait=True):
        if len(days) > 1 and crashes(deployment.cache, work) < _TRIES:
            try:
                with attempt(deployment.cache, work):
                    if _Batch(deployment, plan, days, options).run():
                        return
            except DocportraitError:
                raise
            except Exception:
                log.exception("Replaying %d days at once failed", len(days))
        for day in days:
            _Batch(deployment, plan, [day], options).run()


def refresh_results(deployment: Deployment, sources: Iterable[Source]) -> None:
    """Makes new results searchable. Without the refresh privilege, the index's refresh interval does it."""
    for index in (*(source.index for source in sources if not source.read_only), deployment.index("scores")):
        with suppress(RefusedError):
            deployment.cluster.refresh(index)


class _Read(NamedTuple):
    """What one source has pending in a batch of several days."""

    pending: Pending
    days: dict[int, records.Span]
    noise: list[Done]
    pages: list[Page]


class _Batch:
    """The store that `replay` is given. Whatever its size, it writes in one order, and each step can be repeated:

    models, outbox, results, evidence, assessments, alerts, and last the state, which makes the days final.

    A day that goes alone is read and stored by tasks. Several days are read at once, and stored at the end.
    """

    def __init__(self, deployment: Deployment, plan: Plan, days: list[int], options: Options) -> None:
        self._deployment, self._plan, self._days, self._options = deployment, plan, days, options
        self._state, entries = deployment.state.get(0), deployment.models.entries()
        self._versions = {entry["day"]: entry["version"] for entry in entries}
        self._keys = {entry["day"]: entry["key"] for entry in entries if not self._state.needs_fit(entry["day"])}
        self._parent = newest_key(self._keys, min(filter(self._state.needs_fit, days), default=0))
        self._unlisted: dict[int, str] = {}  # the new models
        self._assessor = Assessor(deployment, self._keys, deferred=len(days) > 1)
        self._queue: TrainingQueue | None = None
        self._reads: list[_Read] = []
        self._held: dict[int, list[outbox.Entry]] = defaultdict(list)
        self._exits = ExitStack()

    def run(self) -> bool:
        """Replays the batch. Returns False if somebody changed a record meanwhile."""
        deployment, settings = self._deployment, self._deployment.config.detection
        if len(self._days) > 1:
            self._read()
        with self._exits:
            for day in self._days:
                if self._state.needs_fit(day):
                    consume(replay(self, deployment.model_store, partial(on_workers, deployment), settings, [day]))
                else:
                    model = self._model_of(day, day)
                    self.enrich(day, model)
                    self.assess(day, model)
            self._list_models()
            whole = self._store_pages()
            self._assessor.commit()
        refresh_results(deployment, self._plan.sources)
        deployment.state.update(self._advanced)
        if self._queue:
            self._queue.commit()
        if self._keys:
            used = [self._parent, *(scoring_key(self._keys, day) for day in self._days)]
            deployment.models.release(used, self._keys[max(self._keys)])
        return whole

    def model(self, day: int) -> Model | None:
        key = newest_key(self._keys, day)
        return self._deployment.models.load(key) if key else None

    def keep(self, model: Model) -> Model:
        store, last = self._deployment.model_store, list(self._unlisted.values())[-1:]
        (key,) = store.put([model])
        store.flush(wait=False)
        self._deployment.models.release(last, key)
        self._keys[model.day] = self._unlisted[model.day] = key
        return model

    def prepare(self, previous: Model | None, day: int) -> list[Prepared]:
        after = previous.day if previous else None
        self._queue = self._queue or TrainingQueue(
            self._deployment, self._assessor.user_days, after, day, self._days[-1]
        )
        due = self._queue.take(after, day)
        return prepared(self._deployment, self._assessor.user_days, newest_key(self._keys, day), day, due)

    def watched(self) -> Mapping[str, Sequence[str]]:
        return self._watched

    def enrich(self, day: int, model: Model) -> None:
        if len(self._days) > 1:
            for page in (page for read in self._reads for page in read.pages):
                for entry in page.score(partial(self._model_of, day), day):
                    self._held[entry.day].append(entry)
        elif span := self._plan.days[day].span:
            self._list_models()
            for source in self._plan.sources:
                self._score_alone(source, day, span)

    def assess(self, day: int, model: Model) -> None:
        stored = self._outbox
        if self._plan.days[day].size > SMALL_DAY:
            # The cluster has little else to do now, and this shortens the refresh at the end.
            thread = self._exits.enter_context(ThreadPoolExecutor(1))
            thread.submit(refresh_results, self._deployment, self._plan.sources)
        for each in sorted(each for each in {*stored, *self._held} if each <= day):
            anew = each == day and self._state.is_stale(day)
            self._assessor.assess(each, stored.pop(each, []), self._held.pop(each, []), anew=anew)

    def _model_of(self, day: int, own_day: int) -> Model:
        return self._deployment.models.for_scoring(scoring_key(self._keys, min(day, own_day)), own_day)

    def _score_alone(self, source: Source, day: int, span: records.Span) -> None:
        for tried in count():
            # A rescore can keep conflicting with live scoring. Then only what is still pending is retried.
            options = replace(self._options, rescore=self._options.rescore and tried < _TRIES)
            pending = Pending(self._deployment, source, options.rescore)
            bucket = pending.days([span]).get(day)
            if not bucket or not (left := score_day(pending, day, bucket, scoring_key(self._keys, day), options)):
                return
            span = records.Span(left[0].start, left[-1].end)
            time.sleep(0.5)
            refresh_results(self._deployment, [source])

    def _read(self) -> None:
        deployment, rescore = self._deployment, self._options.rescore
        spans = [span for day in self._days if (span := self._plan.days[day].span)]
        for source in self._plan.sources:
            pending = Pending(deployment, source, rescore)
            if days := {day: bucket.span for day, bucket in sorted(pending.days(spans).items())}:
                pages, noise = pending.read(list(days.values()))
                self._reads.append(read := _Read(pending, days, noise, []))
                for hits in pages:
                    read.pages.append(Page(deployment, source, hits, rescore=rescore))
                    for hit in hits:  # only the page is bounded in bytes, not the batch
                        drop_source(hit)

    def _store_pages(self) -> bool:
        whole = True
        for pending, days, noise, pages in self._reads:
            stored = [page.store(refresh=False) for page in pages]
            tally.progress(self._deployment, self._options.progress, sum(page.records for page in pages))
            done = [*noise, *(each for part in stored for each in part.done)]
            pending.checkpoint({day: [span] for day, span in days.items()}, done, whole=True)
            whole &= all(part.whole for part in stored)
        return whole

    def _list_models(self) -> None:
        self._deployment.model_store.flush()
        self._deployment.models.enter(self._unlisted, self._parent, self._versions)
        self._unlisted = {}

    def _advanced(self, state: State) -> State:
        fitted = set(filter(self._state.needs_fit, self._days))
        replayed = {
            source.name: sorted(fitted.union(state.replayed.get(source.name, ()))) for source in self._plan.sources
        }
        stale = state.stale
        if stale and stale == self._state.stale:  # unless another repair has begun meanwhile
            stale = (max(stale[0], self._days[-1] + 1), stale[1]) if self._days[-1] < stale[1] else None
        return replace(state, replayed=state.replayed | replayed, stale=stale)

    @cached_property
    def _outbox(self) -> dict[int, list[list[str]]]:
        """The outbox entries, listed once the first day has been scored."""
        first_live = self._deployment.first_live_day()
        if any(
            day >= first_live or not self._state.needs_fit(day) for day in self._days
        ):  # live assessment handles these
            self._exits.enter_context(lease(self._deployment.cache, "assess", wait=True))
        waiting = outbox.waiting(self._deployment, outbox.between(None, self._days[-1]))
        self._assessor.user_days.load_headers(self._days)
        return waiting

    @cached_property
    def _watched(self) -> Mapping[str, Sequence[str]]:
        return watched_documents(self._deployment, [source.name for source in self._plan.sources])
