"""Reads the analysts' decisions for assessment: suppressions, the watchlist, verdicts, and revised earlier days."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from docportrait.cluster.client import Json
from docportrait.codec import pack, unpack
from docportrait.detection.days import UserDay
from docportrait.detection.decisions import Coverage, Decisions, Revision
from docportrait.detection.model import Model
from docportrait.pipeline.alerting.suppressions import Suppression, list_suppressions
from docportrait.pipeline.deployment import Deployment
from docportrait.pipeline.store.actions import data_of, put, scan_hits, where
from docportrait.pipeline.store.user_days import entry_id
from docportrait.pipeline.watchlist import Entry, list_entries

SUMMED_DAYS = 30  # the longest span that a detector sums over
_VERDICT, _REVISION = "verdict", "revision"


class StoredDecisions:
    """Reads the stored decisions.

    Create it after listing the outbox: a decision is stored before its day is reopened.
    """

    def __init__(self, deployment: Deployment) -> None:
        self._deployment, self._index = deployment, deployment.index("evidence")
        self._coverage: dict[int, dict[str, Coverage | None]] = {}

    def on_accesses(self, day: int, user: str) -> Decisions:
        """Returns the decisions on a day's accesses, without the revisions of earlier days."""
        if day not in self._coverage:
            hits = self._read(where(kind=_VERDICT, day=day)) if day in self._days[_VERDICT] else ()
            self._coverage[day] = {_user(hit): unpack(Coverage | None, data_of(hit)) for hit in hits}  # type: ignore[arg-type]
        folders = tuple(one.as_folder() for one in self._suppressions if one.applies(user, day))
        return Decisions(folders, self._coverage[day].get(user))

    def of(self, day: int, users: Sequence[str], model: Model) -> dict[str, Decisions]:
        revisions: dict[str, dict[int, Revision]] = defaultdict(dict)
        if days := sorted(self._days[_REVISION].intersection(range(day - SUMMED_DAYS, day))):
            missed = {
                "range": {"event.ingested": {"gte": self._deployment.start_of(model.day), "format": "epoch_millis"}}
            }
            theirs = {"terms": {"user.name": list(users)}}
            for hit in self._read(where(theirs, {"terms": {"day": days}}, missed, kind=_REVISION)):
                revisions[_user(hit)][hit["_source"]["day"]] = unpack(Revision, data_of(hit))
        return {user: replace(self.on_accesses(day, user), revisions=revisions[user]) for user in users}

    def revise(self, summaries: Sequence[UserDay]) -> None:
        """Stores revisions of past days.

        A stored model never changes, so later assessments learn from these what is now suppressed.
        """
        actions = []
        for summary in summaries:
            fields = {"kind": _REVISION, "day": summary.day, "user": {"name": summary.user}}
            key = entry_id(_REVISION, summary.user, summary.day)
            actions.append(put(self._index, key, fields, pack(summary.revision())))
            self._days[_REVISION].add(summary.day)
        self._deployment.cluster.write(actions, refresh=True)

    @cached_property
    def watchlist(self) -> list[Entry]:
        return list_entries(self._deployment)

    @cached_property
    def _suppressions(self) -> list[Suppression]:
        return list_suppressions(self._deployment)

    @cached_property
    def _days(self) -> dict[str, set[int]]:
        """Returns the days that have a verdict, and those that have a revision."""
        days = {"days": {"terms": {"field": "day", "size": 10_000}}}
        kinds = {kind: {"filter": where(kind=kind), "aggs": days} for kind in (_VERDICT, _REVISION)}
        body = {"size": 0, "query": {"terms": {"kind": list(kinds)}}, "aggs": kinds}
        found = self._deployment.cluster.search(self._index, body)["aggregations"]
        return {kind: {bucket["key"] for bucket in found[kind]["days"]["buckets"]} for kind in kinds}

    def _read(self, query: Json) -> Iterator[Json]:
        return scan_hits(self._deployment.cluster, self._index, {"query": query})


def _user(hit: Json) -> str:
    return str(hit["_source"]["user"]["name"])
