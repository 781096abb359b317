"""Assesses marked days: folds the marks into each user's evidence, weighs the day, and publishes what changed."""

from collections import defaultdict

from more_itertools import chunked
from msgspec import Struct

from docportrait.cache.lease import lease
from docportrait.cluster.client import Json
from docportrait.codec import unpack
from docportrait.detection.assess import assess
from docportrait.detection.days import UserDay
from docportrait.detection.evidence import merge, summarise
from docportrait.detection.results import Scored
from docportrait.errors import UnavailableError
from docportrait.pipeline.alerting.publish import publish
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.replay import due_days
from docportrait.pipeline.spread import spread
from docportrait.pipeline.store import ledger, marks
from docportrait.pipeline.store.actions import data_of, unchanged
from docportrait.pipeline.store.ledger import Assessment
from docportrait.pipeline.store.models import newest_key

_MERGE_FROM = 20_000  # accesses of one user held at once
_USERS_AT_ONCE = 100  # whose stored days and habits are held
_MANY_USERS = 3000  # whose summaries, of about 35 KB each, should not come on top of full caches


class Fold(Struct, frozen=True, array_like=True):
    day: int
    model: str
    marks: list[str]


def assess_marked(deployment: Deployment, which: Json, models: dict[int, str], *, live: bool) -> None:
    """Every step can be repeated, and the marks go last, so a crash loses nothing."""
    with lease(deployment.cache, "assess", wait=True):
        for day, groups in marks.waiting(deployment, which).items():
            _assess_day(deployment, day, groups, models, live)


def _assess_day(deployment: Deployment, day: int, groups: list[list[str]], models: dict[int, str], live: bool) -> None:
    settings, key = deployment.config.detection, newest_key(models, day)
    model = deployment.models.for_scoring(key, day)
    if len(model.users) > _MANY_USERS:
        deployment.shelf.make_room()
    stored = ledger.assessments(deployment, day)
    folded = spread(deployment, fold, [Fold(day, key, group) for group in groups])
    fresh = {summary.user: summary for summaries in folded for summary in summaries}
    # A colleague's new accesses can change anyone's risk, so the whole day is weighed again.
    summaries = [fresh.get(user) or unpack(Assessment, stored[user]).summary for user in sorted({*stored, *fresh})]
    changed = []
    for summary, risk in zip(summaries, assess(deployment.shelf, settings, model, summaries), strict=True):
        old = unpack(Assessment, stored[risk.user]) if risk.user in stored else None
        # A record that was merely scored twice changes nothing, and must not have its day taught again.
        if old is None or (old.summary, old.risk) != (summary, risk):
            changed.append(Assessment(summary, risk, sorted({*due_days(risk, settings), *(old.due if old else ())})))
    publish(deployment, {day: model}, [assessed.risk for assessed in changed])

    # The next model has passed this day by, or may be passing it by right now.
    late = max(models, default=day) > day or (live and day < deployment.today())
    deployment.cluster.write([ledger.assessment_entry(deployment, assessed, late=late) for assessed in changed])
    deployment.cluster.write(marks.removals(deployment, groups))


def fold(deployment: Deployment, job: Fold) -> list[UserDay]:
    new: dict[str, list[Scored]] = defaultdict(list)
    records: set[str] = set()
    for marked in marks.read(deployment, job.marks):
        for scored in marked:
            records.add(scored.access.record)
            held = new[scored.access.user]
            held.append(scored)
            if len(held) >= _MERGE_FROM:
                held[:] = merge(held)
    model, summaries = deployment.models.for_scoring(job.model, job.day), []
    for users in chunked(list(new), _USERS_AT_ONCE):
        days = _add_to_evidence(deployment, job.day, {user: new.pop(user) for user in users}, records)
        summaries += summarise(deployment.shelf, deployment.config.detection, model, days)
    return summaries


def _add_to_evidence(
    deployment: Deployment, day: int, new: dict[str, list[Scored]], records: set[str]
) -> list[list[Scored]]:
    """The scores of `records` replace their old ones."""
    ids = [ledger.entry_id("evidence", user, day) for user in new]
    days, entries = [], []
    for user, hit in zip(new, deployment.cluster.get_many(deployment.index("evidence"), ids), strict=True):
        stored = unpack(list[Scored], data_of(hit)) if hit else []
        days.append(merge([*(old for old in stored if old.access.record not in records), *new[user]]))
        entries.append(ledger.evidence_entry(deployment, days[-1], **(unchanged(hit) if hit else {"how": "create"})))
    if failures := deployment.cluster.bulk(entries):
        reason = failures.popitem()[1].reason
        raise UnavailableError(f"A day's evidence could not be stored, and is still marked: {reason}")
    return days
