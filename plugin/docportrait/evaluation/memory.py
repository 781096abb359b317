"""Days and a model store in memory, so that a history can be replayed without writing anywhere."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from msgspec.structs import replace

from docportrait.detection.access import Access
from docportrait.detection.assess import assess
from docportrait.detection.days import TrainingExample, Verdict
from docportrait.detection.document import Document, describe
from docportrait.detection.evidence import merge
from docportrait.detection.fit import Prepared, by_batch, prepare
from docportrait.detection.model import Job, Model
from docportrait.detection.results import Scored
from docportrait.detection.score import score
from docportrait.detection.settings import DetectionSettings
from docportrait.detection.summary import summarise
from docportrait.pipeline.replay import due_days, replay


class MemoryModelStore:
    def __init__(self) -> None:
        self._artifacts: dict[str, Any] = {}
        self._documents: list[Document] = []
        self._serial, self._kept = count(), 0

    def get[T](self, kind: type[T], keys: Sequence[str]) -> list[T]:
        return [self._artifacts[key] for key in keys]

    def put(self, artifacts: Sequence[object]) -> list[str]:
        new = {str(next(self._serial)): artifact for artifact in artifacts}
        self._artifacts |= new
        return list(new)

    def documents(self, keys: Sequence[str]) -> list[Document | None]:
        return [self._documents[int(key)] for key in keys]

    def add(self, settings: DetectionSettings, accesses: Sequence[Access], texts: Sequence[str | None]) -> list[str]:
        """Analyses each distinct document once, and returns a document key for every access."""
        labels = [(a.document, a.name, a.path, a.owner, text) for a, text in zip(accesses, texts, strict=True)]
        examples = dict(zip(labels, accesses, strict=True))
        keys = {label: str(n) for n, label in enumerate(examples, len(self._documents))}
        self._documents += describe(settings, list(examples.values()), [label[-1] for label in examples])
        return [keys[label] for label in labels]

    def keep(self, model: Model) -> None:
        """Drops the artifacts that this model does not use, once they are many enough to repay the search."""
        if len(self._artifacts) > self._kept * 1.25:
            self._artifacts = {key: self._artifacts[key] for key in self._artifacts.keys() & model.keys()}
            self._kept = len(self._artifacts)


class Memory:
    """Replays accesses whose documents are in `model_store`. Only the newest model is kept."""

    def __init__(
        self,
        settings: DetectionSettings,
        model_store: MemoryModelStore,
        accesses: Sequence[Access],
        keys: Sequence[str],
        watched: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.settings, self.model_store = settings, model_store
        self.newest: Model | None = None
        self.scored: dict[int, list[Scored]] = {}
        self.days: dict[tuple[int, str], TrainingExample] = {}
        self._watched = watched or {}
        self._due: dict[int, set[tuple[int, str]]] = defaultdict(set)
        self._pending: dict[int, list[tuple[Access, str]]] = defaultdict(list)
        for access, key in zip(accesses, keys, strict=True):
            self._pending[access.day].append((access, key))

    def replay(self, days: Iterable[int] = ()) -> Iterator[int]:
        """Replays the given days, by default those that have accesses."""
        return replay(self, self.model_store, self._map, self.settings, sorted(days or self._pending))

    def judge(self, user: str, day: int, verdict: Verdict) -> None:
        self.days[day, user] = replace(self.days[day, user], verdict=verdict)
        self._due[max(self.scored) + 1].add((day, user))

    def model(self, day: int) -> Model | None:
        return self.newest

    def keep(self, model: Model) -> Model:
        self.model_store.keep(model)
        self.newest = model
        return model

    def prepare(self, previous: Model | None, day: int) -> list[Prepared]:
        due = {key for when in list(self._due) if when <= day for key in self._due.pop(when)}
        batches = (map(self.days.__getitem__, keys) for keys in by_batch(due))
        return [prepare(self.model_store, self.settings, previous, day, examples) for examples in batches]

    def watched(self) -> Mapping[str, Sequence[str]]:
        return self._watched

    def enrich(self, day: int, model: Model) -> None:
        pending = self._pending.pop(day, [])
        accesses, keys = [access for access, _ in pending], [key for _, key in pending]
        documents = [document for document in self.model_store.documents(keys) if document is not None]
        self.scored[day] = list(
            map(Scored, accesses, keys, score(self.model_store, self.settings, model, accesses, documents), strict=True)
        )

    def assess(self, day: int, model: Model) -> None:
        by_user: dict[str, list[Scored]] = defaultdict(list)
        for scored in self.scored[day]:
            by_user[scored.access.user].append(scored)
        if not by_user:
            return
        evidence = [merge(by_user[user]) for user in sorted(by_user)]
        summaries = summarise(self.model_store, self.settings, model, evidence)
        for example in map(
            TrainingExample,
            evidence,
            summaries,
            assess(self.model_store, self.settings, model, summaries),
            strict=True,
        ):
            self.days[day, example.risk.user] = example
            for when in due_days(example.risk, self.settings):
                self._due[when].add((day, example.risk.user))

    def _map[T, R](self, job: Job[T, R], items: Sequence[T]) -> list[R]:
        return [job(self.model_store, self.settings, item) for item in items]
