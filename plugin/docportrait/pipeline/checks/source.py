"""Checks one source: its indices, the right to write to them, and what a sample of its records holds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter

from more_itertools import map_reduce

from docportrait.cluster.blockers import UNMAPPED, write_blockers
from docportrait.cluster.client import Cluster, Json, escape
from docportrait.cluster.install import require_source
from docportrait.cluster.pages import shuffled
from docportrait.cluster.sources import open_indices
from docportrait.config import Config
from docportrait.detection.access import Access
from docportrait.detection.calendar import date_of, day_and_hour
from docportrait.errors import DocportraitError
from docportrait.pipeline.checks.findings import Finding, Level, forbidden, guarded, some
from docportrait.pipeline.checks.join import check_join
from docportrait.pipeline.checks.updates import update_failure
from docportrait.sources.identity import split_account
from docportrait.sources.preset import shipped_presets
from docportrait.sources.source import CLOCK_SKEW, Noise, Reading, Source, Unscorable
from docportrait.sources.values import EARLIEST

_HOUR = 3_600_000
_SAMPLE_SPAN = 30 * 24 * _HOUR  # back from the newest record
_TOLERATED = 0.1  # the share of records that may go unscored before it is a problem
_TRIED_INDICES = 20  # the last by name, which are the newest
_READS = ("read", "download", "sync")
_FIXES = {
    "no_time": "Set overrides.fields.time to the field that holds the event's time.",
    "bad_time": "Times must be ISO 8601 or epoch numbers. Convert them on ingest, or set overrides.fields.time.",
    "future_time": "Correct the sender's clock.",
    "no_user": "Set overrides.fields.user to the field that holds the person, or filter such records out.",
    "bad_user": "Set overrides.fields.user to a field that holds an account's name.",
    "no_document": "Set overrides.fields.path, url, id or name, or filter out the events that are not about files.",
}


@dataclass(frozen=True)
class SourceCheck:
    cluster: Cluster
    config: Config
    source: Source
    sample_size: int
    now: int
    accesses: list[Access] = field(default_factory=list)  # those of the sample

    @property
    def users(self) -> set[str]:
        return {access.user for access in self.accesses}

    @property
    def _subject(self) -> str:
        return f"source {self.source.name}"

    def findings(self) -> Iterator[Finding]:
        readings: list[Reading] = []
        try:
            require_source(self.cluster, self.source.index)
        except DocportraitError as error:
            yield self._say("problem", str(error))
        else:
            yield from guarded(self._subject, self._parts())
            yield from guarded(self._subject, self._records(readings), "Check the source's `filter` and time_field.")
            yield from guarded(self._subject, self._write_back())
        self.accesses.extend(reading.access for reading in readings)
        yield from guarded(self._subject, check_join(self._subject, self.cluster, self.source, readings))

    def _say(self, level: Level, text: str, fix: str = "") -> Finding:
        return Finding(level, self._subject, text, fix)

    def _parts(self) -> Iterator[Finding]:
        """A search passes over a part that matches nothing, and over one that the account may not read."""
        parts = [part for part in self.source.index.split(",") if not part.startswith("-")]
        if len(parts) > 1 and (unseen := [part for part in parts if not open_indices(self.cluster, part)]):
            fix = "Check the spelling, and that the account's role names it."
            yield self._say("warning", f"No index that this account may read matches {some(unseen)}.", fix)

    def _records(self, readings: list[Reading]) -> Iterator[Finding]:
        source, time = self.source, self.source.time_field
        if not (total := self._count(source.query)):
            if self._count({"match_all": {}}):
                fix = "Check the source's `filter` and `preset`."
                yield self._say("problem", "Its filter and its preset's `select` leave no record.", fix)
            else:
                yield self._say("problem", "It holds no records.", "Send records to it, or correct its `index`.")
            return
        types = self.cluster.request("GET", f"{escape(source.index)}/_field_caps", fields=time)["fields"].get(time, {})
        fix = "Set overrides.time_field to a field that every record has, mapped as a date."
        filters = [source.query]
        if wrong := set(types) - {"date", "date_nanos"}:
            yield self._say("problem", f"{time} is mapped as {some(sorted(wrong))}, not as a date.", fix)
        else:
            if lost := self._count({"bool": {"filter": source.query, "must_not": {"exists": {"field": time}}}}):
                text = f"{lost:,} of {total:,} records have no searchable {time}, and will never be found."
                yield self._say(_severity(lost / total), text, fix)
            if (newest := self._newest()) is not None:
                yield self._age(total, newest)
                recent = {"range": {time: {"gte": max(newest - _SAMPLE_SPAN, 0), "format": "epoch_millis"}}}
                if self._count({"bool": {"filter": [source.query, recent]}}) >= self.sample_size:
                    filters.append(recent)
        query = shuffled({"bool": {"filter": filters}})
        hits = self.cluster.search(source.index, {"query": query, "size": self.sample_size, "_source": source.fields})
        yield from self._sample([hit.get("_source", {}) for hit in hits["hits"]["hits"]], readings)

    def _count(self, query: Json) -> int:
        body = {"query": query, "size": 0, "track_total_hits": True}
        return int(self.cluster.search(self.source.index, body)["hits"]["total"]["value"])

    def _newest(self) -> int | None:
        time = self.source.time_field
        past = {"range": {time: {"lte": self.now + CLOCK_SKEW, "format": "epoch_millis"}}}
        body = {"query": {"bool": {"filter": [self.source.query, past]}}, "size": 0}
        found = self.cluster.search(self.source.index, body | {"aggs": {"newest": {"max": {"field": time}}}})
        value = found["aggregations"]["newest"]["value"]
        return None if value is None else int(value)

    def _age(self, total: int, newest: int) -> Finding:
        if newest < EARLIEST:
            fix = "Epoch seconds were probably taken for milliseconds: map the field with the format epoch_second."
            return self._say("problem", f"The cluster dates every {self.source.time_field} before 1980.", fix)
        text = f"{total:,} records, the newest from {date_of(day_and_hour(newest, self.config.zone)[0])}."
        if self.now - newest > self.config.service.silent_after_hours * _HOUR:
            return self._say("warning", text, "Check its shipper. Score old records with `backfill --from DATE`.")
        return self._say("ok", text)

    def _sample(self, records: list[Json], readings: list[Reading]) -> Iterator[Finding]:
        results = [self.source.read(record, "", self.now) for record in records]
        readings += [result for result in results if isinstance(result, Reading)]
        noise = Counter(result.reason for result in results if isinstance(result, Noise))
        kept = [self.source.filled(r) for r, it in zip(records, results, strict=True) if not isinstance(it, Noise)]
        if noise:
            reasons = ", ".join(f"{reason} {count:,}" for reason, count in noise.most_common())
            text = f"{noise.total():,} of {len(records):,} sampled records are noise: {reasons}."
            fix = f"Choose the right `preset` ({', '.join(shipped_presets())}), or override its rules."
            yield self._say("ok", text) if kept else self._say("problem", text, fix)
        ignored = Counter(
            " ".join(" ".join(self.source.filled(record).get("action", ["(none)"])).split())
            for record, result in zip(records, results, strict=True)
            if result == Noise("other_action")
        )
        if ignored:
            actions = ", ".join(f"{action} {count:,}" for action, count in ignored.most_common())
            yield self._say("ok", f"Ignored actions: {actions}. List any that matter in overrides.actions.")
        if not kept:
            return
        have = Counter(name for filled in kept for name in filled)
        user, action, whole = (f"{n / len(kept):.1%}" for n in (have["user"], have["action"], len(readings)))
        text = f"Of {len(kept):,} sampled records, {user} have a user, {action} an action, and {whole} can be scored."
        yield self._say("ok", text)

        statuses = Counter(result.status for result in results if isinstance(result, Unscorable))
        # A record's status names only the first thing that it lacks.
        statuses["no_user"] = max(statuses["no_user"], len(kept) - have["user"])
        statuses["no_document"] = sum(
            filled.keys().isdisjoint(("id", "path", "url", "hash", "name")) for filled in kept
        )
        for status, count in (+statuses).most_common():
            yield self._say(_severity(count / len(kept)), f"{count / len(kept):.1%} are {status}.", _FIXES[status])
        if not have["action"]:
            fix = "Set overrides.fields.action, if the records tell reads from downloads."
            yield self._say("warning", "No record has an action.", fix)
        if sum(reading.access.action in _READS for reading in readings) < len(readings) / 100:
            fix = "Turn on the auditing of reads. In Elastic Defend, set event_on_access.file_paths in the policy."
            yield self._say("warning", "It logs almost no reads, so opening a document goes unseen.", fix)
        yield from self._fields(have, readings)
        yield from self._domains(kept)

    def _domains(self, records: list[dict[str, tuple[str, ...]]]) -> Iterator[Finding]:
        """Until the own domains are listed, every Windows domain is taken for one of them."""
        accounts = {split_account(each["user"][0], each.get("domain", ("",))[0]) for each in records if "user" in each}
        spellings = map_reduce(sorted(a for a in accounts if a[1] and "." not in a[1]), itemgetter(0), itemgetter(1))
        merged = [" / ".join(f"{d}\\{name}" for d in domains) for name, domains in spellings.items() if domains[1:]]
        if merged and not self.config.identity.domains:
            fix = "List your own domains in identity.domains. An account in any other is then another person."
            yield self._say("problem", f"These count as one person, and may be several: {some(merged)}.", fix)

    def _fields(self, have: Counter[str], readings: list[Reading]) -> Iterator[Finding]:
        settings = self.source.settings
        asked = [*settings.extra, *(fields[0] for fields in settings.overrides.fields.values() if fields)]
        if absent := [name for name in asked if not have[name]]:
            yield self._say("warning", f"No sampled record has {some(absent)}.", "Check the spelling in the config.")
        values = Counter(name for name, _ in {pair for reading in readings for pair in reading.access.extra})
        if unique := [name for name, count in values.items() if count > max(len(readings) / 2, 50)]:
            fix = "Take it out of `extra`: every access would look unusual."
            yield self._say("warning", f"Most records have a value of their own for {some(unique)}.", fix)
        if applications := Counter(r.access.application for r in readings if r.access.application):
            shares = (f"{name} {count / len(readings):.0%}" for name, count in applications.most_common())
            yield self._say("ok", f"Applications: {some(shares, 5)}. List any that run alone in exclude_applications.")

    def _write_back(self) -> Iterator[Finding]:
        aside = f"{self.config.name}-scores"
        if self.source.read_only:
            yield self._say("ok", f"Read-only: scores go to {aside}.")
            return
        reasons = write_blockers(self.cluster, self.source.index)
        hopeful = [index for index, reason in reasons.items() if reason in (None, UNMAPPED)]
        reasons |= dict.fromkeys(forbidden(self.cluster, hopeful, ("update",)), "the account may not update it")
        for index in sorted(index for index in reasons if not reasons[index])[-_TRIED_INDICES:]:
            reasons[index] = update_failure(self.cluster, self.source, index)
        for reason in sorted(set(filter(None, reasons.values()))):
            indices = some(sorted(index for index in reasons if reasons[index] == reason))
            if reason == UNMAPPED:
                yield self._say("warning", f"Our fields are not mapped in {indices}.", "Run `docportrait install`.")
            else:
                fix = "Nothing is lost. Remove the cause, or set read_only = true."
                yield self._say("warning", f"Scores of {indices} go to {aside}: {reason}.", fix)
        if not any(reasons.values()):
            yield self._say("ok", "Scores can be written onto its records.")


def _severity(lost: float) -> Level:
    return "problem" if lost > _TOLERATED else "warning"
