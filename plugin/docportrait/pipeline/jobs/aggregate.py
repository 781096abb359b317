"""The first step of assessment: adds the outbox to each user's evidence, and summarises the days that changed."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from more_itertools import chunked, map_reduce
from msgspec import Struct

from docportrait.codec import pack, unpack
from docportrait.detection.days import Keyed, UserDay
from docportrait.detection.evidence import merge_strata
from docportrait.detection.model import Model
from docportrait.detection.results import Scored
from docportrait.detection.review import keyed_findings
from docportrait.detection.summary import summarise
from docportrait.errors import UnavailableError
from docportrait.pipeline.alerting.decisions import StoredDecisions
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.people import people
from docportrait.pipeline.store import outbox
from docportrait.pipeline.store.user_days import UserDays

_MERGE_FROM = 20_000  # the accesses of one user that are held before they are merged
USERS_AT_ONCE = 100  # the users whose stored days and baselines are held at once


class Summaries(Struct, frozen=True):
    """The daily summaries of a few users. They wait in Redis until the whole day is reviewed, to bound memory."""

    keyed: dict[str, Keyed]  # by user
    key: str

    @classmethod
    def put(cls, deployment: Deployment, summaries: Sequence[UserDay]) -> Summaries:
        key = f"summaries:{uuid.uuid4().hex}"
        deployment.cache.put({key: pack(summaries)}, 6 * 3600)
        return cls({one.user: keyed_findings(deployment.config.detection, one) for one in summaries}, key)

    def take(self, deployment: Deployment) -> list[UserDay]:
        (data,) = deployment.cache.get([self.key])
        if data is None:
            raise UnavailableError("Redis lost its data in the middle of an assessment. It will be done again.")
        deployment.cache.delete([self.key])
        return unpack(list[UserDay], data)


def aggregate(deployment: Deployment, day: int, model: str, entries: list[str]) -> bytes:
    """Celery task: takes a group of outbox entries, and returns a list of Summaries."""
    user_days, found = UserDays(deployment), []
    scored, of_day = outbox.read(deployment, entries), deployment.models.for_scoring(model, day)
    for summaries in summarised(deployment, user_days, StoredDecisions(deployment), day, of_day, scored):
        user_days.commit_evidence()
        found.append(summaries)
    return pack(found)


def summarised(
    deployment: Deployment,
    user_days: UserDays,
    stored: StoredDecisions,
    day: int,
    model: Model,
    scored: Iterable[Scored],
) -> Iterator[Summaries]:
    """Merges and summarises a few users at a time. A record's new score replaces its old one."""
    new: dict[str, list[Scored]] = defaultdict(list)
    records, state = set[str](), deployment.state.get()
    if state.forgotten:  # their accesses were already in the outbox when `forget` began
        scored = (one for one in scored if not state.is_forgotten(one.access.user, one.access.time))
    for some in chunked(scored, _MERGE_FROM):
        records.update(map(attrgetter("access.record"), some))
        for user, own in map_reduce(some, attrgetter("access.user")).items():
            (held := new[user]).extend(stored.on_accesses(day, user).stratified(own))
            if len(held) >= _MERGE_FROM:
                held[:] = merge_strata(held)
    for users in chunked(list(new), USERS_AT_ONCE):
        days = []
        for user, (old, version) in zip(users, user_days.evidence([(day, user) for user in users]), strict=True):
            days.append(merge_strata([*(one for one in old if one.access.record not in records), *new.pop(user)]))
            user_days.put_evidence((day, user), days[-1], version)
        known = people(deployment, day, stored.watchlist), stored.of(day, users, model)
        summaries = summarise(deployment.model_store, deployment.config.detection, model, days, *known)
        yield Summaries.put(deployment, summaries)
